"""A loader's batches on the devices, and how long the loop waits for them."""

import contextlib
import itertools
import math
import time
from collections.abc import Generator, Iterator
from typing import Any

import jax

from jaxaug.data.loader import Loader
from jaxaug.errors import InputError
from jaxaug.prefetch import by_device, for_pmap, is_text
from jaxaug.train.run.stopping import Stop


def feed(loader: Loader, stop: Stop, max_skipped_share: float) -> Generator[Any, None, None]:
    """Never raises an `InputError`, ends or waits once there is a reason to stop.

    It then gives blank batches, with `stop` set: the other hosts learn of that only through a
    step, which this one must be able to take part in.
    """
    step = loader.start_step
    most = math.ceil(max_skipped_share * loader.num_examples)
    try:
        with contextlib.closing(for_pmap(loader, give_up=lambda: bool(stop))) as batches:
            for batch in batches:
                if len(loader.skipped) > most:
                    name, reason = next(iter(loader.skipped.copy().items()))
                    raise InputError(
                        f"More than {most} of {loader.num_examples} files are broken or missing, "
                        f"which is over train.max_skipped_share={max_skipped_share:g}. "
                        f"The first is {name}: {reason}."
                    )
                yield {name: values for name, values in batch.items() if not is_text(values)}
                step += 1
    except InputError as error:
        stop.fail(error)
    count = jax.local_device_count()
    for later in itertools.count(step):  # each at the size that the other hosts have then
        blank = {k: x.reshape(count, -1, *x.shape[1:]) for k, x in loader.blank(later).items()}
        yield jax.device_put(blank, by_device())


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
