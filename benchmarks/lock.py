"""How long each image holds Python's lock, and what a second thread adds: python benchmarks/lock.py

The lock's time is the process's CPU time less that inside the compiled call, which has let go of
it. That also counts what tf.data does without the lock, so it is an upper bound.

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
from jaxaug.data import worksheet

_READY = 8  # more batches than a loader keeps ready


def batches(source: Path, size: int, threads: int) -> Iterator[Any]:
    return iter(
        jaxaug.data.load(source, batch_size=size, size=SIZE, training=True, threads=threads)
    )


def take(stream: Iterator[Any], count: int) -> None:
    collections.deque(itertools.islice(stream, count), 0)


def under_the_lock(stream: Iterator[Any], count: int) -> float:
    """Seconds for one batch."""
    real, released = worksheet.run_jobs, []

    def timed(*arguments: Any) -> None:
        start = time.thread_time()
        real(*arguments)
        released.append(time.thread_time() - start)

    wait_until_idle()
    with mock.patch.object(worksheet, "run_jobs", timed):
        start = time.process_time()
        take(stream, count)
        wait_until_idle()
        return (time.process_time() - start - sum(released)) / count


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
            count, streams = TURNS[name] // size, [batches(source, size, n) for n in (1, 2)]
            for stream in streams:
                take(stream, _READY)
            figures[f"{name}: µs under the lock"] = 1e6 * under_the_lock(streams[0], count) / size
            if name != "original":  # the work is cut so finely where there are many threads
                take(small := batches(source, 64, 1), _READY)
                figures[f"{name}: the same, in chunks of 64"] = (
                    1e6 * under_the_lock(small, 4 * count) / 64
                )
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
