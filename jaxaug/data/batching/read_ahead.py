"""Keeps many reads from a bucket in flight, so that the decoding never waits for one of them."""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from jaxaug.data.batching import fork_and_exit
from jaxaug.data.example import Example
from jaxaug.data.storage.buckets import MOST_READS

_FOR_EACH_THREAD = 32  # a core decodes about this many photos in the time of one request
_FOR_EACH_CHUNK = 64


class ReadAhead:
    """Reads only what a chunk has asked for, and gives it in that order."""

    def __init__(self, read: Callable[[int], Example], threads: int) -> None:
        reads = min(max(_FOR_EACH_THREAD * threads, _FOR_EACH_CHUNK), MOST_READS)
        self._read, self._pool = read, ThreadPoolExecutor(reads, "jaxaug-bucket")
        self.chunks = threads + (threads + 1) // 2 + 2
        """How many to work on at once, so that some wait for the bucket while `threads` decode."""
        self.decoding = threading.Semaphore(threads)

    def __call__(self, indices: Iterable[int]) -> Iterator[Callable[[], Example]]:
        """For each index, a function that gives the example or raises what its read has raised."""
        ahead = collections.deque[tuple[int, Future[Example] | None]]()
        try:
            for index in indices:
                future = None
                with contextlib.suppress(RuntimeError):  # once the main thread has ended
                    future = self._pool.submit(self._read, index)
                ahead.append((index, future))
                if len(ahead) == _FOR_EACH_CHUNK:
                    yield self._result(*ahead.popleft())
            while ahead:
                yield self._result(*ahead.popleft())
        finally:
            for _, future in ahead:
                if future:
                    future.cancel()

    def _result(self, index: int, future: Future[Example] | None) -> Callable[[], Example]:
        if not future:
            fork_and_exit.check_running()  # or the exit would wait for them one by one
        return future.result if future else functools.partial(self._read, index)
