"""How long each image holds Python's lock, and what a second thread adds: python benchmarks/lock.py

The lock's time is the CPU time of the loader's Python functions and of the reading thread, less
that inside the compiled call, which has let go of the lock. NumPy and TensorFlow let go of it for
part of the rest, so this is an upper bound.

With --memory, it reads the process's size over 5,000 batches instead. Linux only.
"""

import collections
import hashlib
import itertools
import resource
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from host_stage import FILES, SIZE, TURNS, listed, packed
from timing import arguments, in_processes, photo_paths, print_setting, print_table, wait_until_idle

import jaxaug
from jaxaug.data.batching import job_table
from jaxaug.data.batching.assemble import Assembler
from jaxaug.data.batching.tf_data import BatchStream

_READY = 8  # more batches than a loader keeps ready


def batches(source: Path, size: int, threads: int) -> Iterator[Any]:
    return iter(
        jaxaug.data.load(source, batch_size=size, size=SIZE, training=True, threads=threads)
    )


def take(stream: Iterator[Any], count: int) -> None:
    collections.deque(itertools.islice(stream, count), 0)


def under_the_lock(source: Path, size: int, threads: int, count: int) -> float:
    """Microseconds for one image."""
    spent: list[float] = []

    def timed(owner: Any, name: str, sign: int) -> Any:
        real = getattr(owner, name)

        def call(*arguments: Any) -> Any:
            start = time.thread_time()
            result = real(*arguments)
            spent.append(sign * (time.thread_time() - start))
            return result

        return mock.patch.object(owner, name, call)

    jaxaug.data.wait_until_compiled()
    with (
        timed(BatchStream, "_assemble", 1),
        timed(Assembler, "__call__", threads > 1),  # one thread calls it from within the other
        timed(job_table.run_jobs, "_code", -1),
    ):
        take(stream := batches(source, size, threads), _READY)
        wait_until_idle()
        spent.clear()
        start = time.thread_time()
        take(stream, count)
        spent.append(time.thread_time() - start)
        wait_until_idle()
    return 1e6 * sum(spent) / (count * size)


def seconds(stream: Iterator[Any], count: int) -> float:
    """By the clock, once what was kept ready is used up."""
    take(stream, _READY)
    start = time.perf_counter()
    take(stream, count)
    elapsed = time.perf_counter() - start
    wait_until_idle()
    return elapsed


def machines_gain() -> float:
    """What a second thread adds to work that needs no lock and little memory."""
    data, times = bytes(1 << 18), []
    for threads in (1, 2):
        with ThreadPoolExecutor(threads) as pool:
            start = time.perf_counter()
            list(pool.map(lambda _: [hashlib.sha512(data) for _ in range(100)], range(8)))
            times.append(time.perf_counter() - start)
    return times[0] / times[1]


def sources(options: Namespace, folder: Path) -> dict[str, Path]:
    paths = itertools.islice(itertools.cycle(photo_paths(options.images)), FILES)
    listing = listed(list(paths), folder)
    return {"original": listing, "jpg": packed(listing, "jpg"), "raw": packed(listing, "raw")}


def one_process(options: Namespace) -> dict[str, float]:
    figures, size = {}, options.batch_size
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in sources(options, Path(scratch)).items():
            count = TURNS[name] // size
            for threads in (1, 4) if name != "original" else ():  # with 4, the chunks are shortest
                title = f"{name}: µs under the lock, {threads} threads"
                figures[title] = under_the_lock(source, size, threads, count // 2)
            if not options.rounds:
                continue
            streams = [batches(source, size, threads) for threads in (1, 2)]
            rounds = [[seconds(x, count) for x in streams] for _ in range(options.rounds)]
            gains = sorted(one / two for one, two in rounds)
            figures[f"{name}: two threads against one"] = gains[len(gains) // 2]
    return figures | {"SHA-512: two threads against one": machines_gain()}


def memory(options: Namespace) -> None:
    def megabytes(stream: Iterator[Any], count: int) -> str:
        take(stream, count)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return f"{pages * resource.getpagesize() / 1e6:,.0f}"

    with tempfile.TemporaryDirectory() as scratch:
        stream = batches(sources(options, Path(scratch))["jpg"], options.batch_size, 2)
        sizes = [megabytes(stream, count) for count in (100, 900, 2000, 2000)]
    print_table(["batches", "100", "1,000", "3,000", "5,000"], [["MB", *sizes]])


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--processes", type=int, default=5)
    parser.add_argument("--memory", action="store_true")
    parser.set_defaults(batch_size=256, rounds=3)
    chosen = parser.parse_args()
    print_setting("tensorflow", "numba", "pillow")
    memory(chosen) if chosen.memory else in_processes(one_process, chosen)
