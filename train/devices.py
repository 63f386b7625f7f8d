"""The processes and devices of a run."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxaug.errors import InputError
from jaxaug.prefetch import by_device
from jaxaug.progress import progress
from jaxaug.train.config import Config
from jaxaug.versions import join_processes


def join_cluster(config: Config) -> None:
    """Must come before JAX's first use. Touches the network only if the config asks."""
    if config.distributed is None or jax.distributed.is_initialized():
        return
    try:
        join_processes(**config.distributed.model_dump())
    except ValueError as error:
        raise InputError(f"distributed: {error}") from None


def is_leader() -> bool:
    """Only the first process reads and writes the workdir, so hosts need share no disk."""
    return jax.process_index() == 0


def from_leader(tree: Any) -> Any:
    """The first process's arrays, in every process."""
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def compiling(what: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, whose first call shows how long its compiling has taken so far."""
    first = [progress(f"Compiling {what}", log=sys.stdout, shown=is_leader())]

    def call(*arguments: Any) -> Any:
        with first.pop() if first else contextlib.nullcontext():
            return function(*arguments)

    return call


def replicate(tree: Any) -> Any:
    """A copy on each local device, already placed, or the step would compile a second time."""
    count = jax.local_device_count()
    copies = jax.tree.map(lambda x: np.broadcast_to(x, (count, *np.shape(x))), tree)
    return jax.device_put(copies, by_device())


def first_copy(tree: Any) -> Any:
    """A replicated tree as NumPy arrays that the next step's donation cannot overwrite."""
    return jax.tree.map(lambda x: np.array(np.asarray(x.addressable_data(0))[0]), tree)
