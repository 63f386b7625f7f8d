"""How fast the loop runs, and how long it waits for data."""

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

    def leave_out(self, since: float) -> None:
        """The time from `since` until now was not spent on training."""
        self._start += time.perf_counter() - since

    def take(self) -> dict[str, float]:
        """The figures since the last call."""
        now = time.perf_counter()
        seconds, images = now - self._start, self._steps * self._batch_size
        figures = {"images_per_second": images / seconds, "input_wait": self._waited / seconds}
        self._steps, self._waited, self._start = 0, 0.0, now
        return figures
