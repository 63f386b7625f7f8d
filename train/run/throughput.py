"""How fast the loop runs, and how long it waits for data."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any


class Pace:
    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._steps, self._waited, self._start = 0, 0.0, time.perf_counter()

    def wait_for(self, batches: Iterator[Any]) -> Any:
        start = time.perf_counter()
        batch = next(batches)
        self._waited += time.perf_counter() - start
        self._steps += 1
        return batch

    @contextlib.contextmanager
    def paused(self, since_the_start: bool) -> Iterator[None]:
        """Leaves out the time inside or, with `since_the_start`, all the time so far."""
        since = time.perf_counter()
        yield
        self._start += time.perf_counter() - since
        if since_the_start:
            self.take()

    def take(self) -> dict[str, float]:
        """The figures since the last call."""
        now = time.perf_counter()
        seconds, images = now - self._start, self._steps * self._batch_size
        figures = {"images_per_second": images / seconds, "input_wait": self._waited / seconds}
        self._steps, self._waited, self._start = 0, 0.0, now
        return figures
