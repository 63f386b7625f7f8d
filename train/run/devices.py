"""Arrays and compiled steps on one host's devices."""

import collections
import contextlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxaug._util.progress import progress
from jaxaug.prefetch import by_device
from jaxaug.train.run.hosts import is_leader


def compiling(what: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, whose first call shows how long its compiling has taken so far."""
    first = [progress(f"Compiling {what}", log=sys.stdout, shown=is_leader())]

    def call(*arguments: Any) -> Any:
        with first.pop() if first else contextlib.nullcontext():
            return function(*arguments)

    return call


def devices_in_use() -> str:
    """A line for the start of a run, such as "Devices: 8 x NVIDIA H100, in 2 processes."."""
    kinds = collections.Counter(device.device_kind for device in jax.devices())
    processes = f", in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"Devices: {' and '.join(f'{n} x {kind}' for kind, n in kinds.items())}{processes}."


def replicate(tree: Any) -> Any:
    """A copy on each local device, already placed, or the step would compile a second time."""
    count = jax.local_device_count()
    copies = jax.tree.map(lambda x: np.broadcast_to(x, (count, *np.shape(x))), tree)
    return jax.device_put(copies, by_device())


def first_copy(tree: Any) -> Any:
    """A replicated tree as NumPy arrays that the next step's donation cannot overwrite."""
    return jax.tree.map(lambda x: np.array(np.asarray(x.addressable_data(0))[0]), tree)
