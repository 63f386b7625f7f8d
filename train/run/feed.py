"""A loader's batches on the devices, for a loop that several hosts must leave together."""

import contextlib
import itertools
import math
from collections.abc import Generator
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
