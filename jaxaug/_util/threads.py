"""Work on many threads, with the results in order."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_order(work: Callable[[Any], Result], items: Iterable[Any], threads: int) -> Iterator[Result]:
    """As `Executor.map`, which would queue a whole data set, and wait for it after Ctrl-C."""
    ahead, pool = collections.deque[Future[Result]](), ThreadPoolExecutor(threads)
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 4 * threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
