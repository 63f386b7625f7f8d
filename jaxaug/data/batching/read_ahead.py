"""Keeps many reads from a bucket in flight, so that the decoding never waits for one of them."""

import collections
import contextlib
import functools
import heapq
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from jaxaug.data.batching import fork_and_exit
from jaxaug.data.example import Example
from jaxaug.data.storage.buckets import MOST_READS
from jaxaug.data.storage.fetching import Fetcher
from jaxaug.data.storage.snapshots import Extent

_FOR_EACH_THREAD = 32  # a core decodes about this many photos in the time of one request
_FOR_EACH_CHUNK = 64


class Turns:
    """A semaphore that lets the lowest position in first.

    With a plain one, later batches overtake the one that the caller is waiting for.
    """

    def __init__(self, threads: int) -> None:
        self._free, self._lock = threads, threading.Lock()
        self._waiting: list[tuple[int, int, threading.Event]] = []

    @contextlib.contextmanager
    def at(self, position: int) -> Iterator[None]:
        go = threading.Event()
        with self._lock:  # the thread's number settles a tie, since events have no order
            heapq.heappush(self._waiting, (position, threading.get_ident(), go))
            self._let_in()
        go.wait()
        try:
            yield
        finally:
            with self._lock:
                self._free += 1
                self._let_in()

    def _let_in(self) -> None:
        if self._free and self._waiting:
            self._free -= 1
            heapq.heappop(self._waiting)[-1].set()


class ReadAhead:
    """Reads only what a chunk has asked for, and gives it in that order.

    An example with an `extent` is fetched by `Fetcher`. Any other is read on a thread of its own.
    """

    def __init__(
        self,
        read: Callable[[int], Example],
        extent: Callable[[int], Extent | None] | None,
        threads: int,
    ) -> None:
        reads = min(max(_FOR_EACH_THREAD * threads, _FOR_EACH_CHUNK), MOST_READS)
        self._read, self._extent = read, extent
        self._fetcher, self._pool = Fetcher(reads), ThreadPoolExecutor(reads, "jaxaug-bucket")
        self.chunks = threads + (threads + 1) // 2 + 2
        """How many to work on at once, so that some wait for the bucket while `threads` decode."""
        self.decoding = Turns(threads)

    def __call__(self, indices: Iterable[int]) -> Iterator[Callable[[], Example]]:
        """For each index, a function that gives the example or raises what its read has raised."""
        ahead = collections.deque[tuple[Callable[[], Example], Future[Example] | None]]()
        try:
            for index in indices:
                ahead.append(self._start(index))
                if len(ahead) == _FOR_EACH_CHUNK:
                    yield ahead.popleft()[0]
            while ahead:
                yield ahead.popleft()[0]
        finally:
            for _, future in ahead:
                if future:
                    future.cancel()

    def _start(self, index: int) -> tuple[Callable[[], Example], Future[Example] | None]:
        """What gives the example, and its task if a thread reads it."""
        extent = self._extent and self._extent(index)
        if extent and (fetched := self._fetcher.start(extent)):
            return functools.partial(self._read_fetched, index, extent, fetched), None
        try:
            future = self._pool.submit(self._read, index)
        except RuntimeError:  # once the main thread has ended
            return functools.partial(self._read_now, index), None
        return future.result, future

    def _read_fetched(self, index: int, extent: Extent, fetched: Callable[[], bytes]) -> Example:
        return extent.answered_with(fetched(), self._read, index)

    def _read_now(self, index: int) -> Example:
        fork_and_exit.check_running()  # or the exit would wait for them one by one
        return self._read(index)
