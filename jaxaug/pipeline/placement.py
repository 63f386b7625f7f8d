"""Moves batches from the host to the devices, ahead of the step that needs them."""

import collections
import functools
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from jaxaug.errors import InputError, check_count
from jaxaug.pipeline.global_arrays import batch_sharding, from_share

_END = object()


def prefetch(
    batches: Iterable[Any],
    size: int = 2,
    *,
    devices: Sequence[Any] | None = None,
    sharding: Sharding | None = None,
) -> Generator[Any, None, None]:
    """Yields each batch on the devices: as pmap wants it or, with `sharding`, as jit does.

    Args:
        batches: arrays, or trees of them, each with this process's share of a batch. The shares
            are equally long, and follow each other in the order of the processes.
        size: how many batches a thread keeps ready.
        devices: for pmap; by default all of this process's. Each array is shaped
            (devices, images per device, ...).
        sharding: for jit, such as `jax.NamedSharding(mesh, jax.P("data"))`. Each array is the
            whole (batch, ...) of all the mesh's processes.
    """
    check_count("size", size, 1)
    if sharding is None:
        return _ahead(batches, size, functools.partial(_for_pmap, by_device(devices)))
    if devices is not None:
        raise InputError("Give prefetch devices= (for pmap) or sharding= (for jit), not both.")
    sharding = batch_sharding(sharding)
    return _ahead(batches, size, functools.partial(_for_jit, sharding), sharding)


def by_device(devices: Sequence[Any] | None = None) -> NamedSharding:
    """Splits an array's first axis over `devices`, as pmap does."""
    mesh = Mesh(np.array(devices or jax.local_devices()), "devices")
    return NamedSharding(mesh, PartitionSpec("devices"))


def _ahead(
    batches: Iterable[Any],
    size: int,
    place: Callable[[Any], jax.Array],
    sharding: Sharding | None = None,
) -> Generator[Any, None, None]:
    source = iter(batches)

    def fetch() -> Any:
        batch = next(source, _END)
        return _END if batch is _END else jax.block_until_ready(jax.tree.map(place, batch))

    def exchanged(array: jax.Array) -> jax.Array:
        return array if sharding in (None, array.sharding) else jax.device_put(array, sharding)

    worker = ThreadPoolExecutor(1, "jaxaug-prefetch")
    ahead = collections.deque(worker.submit(fetch) for _ in range(size))
    try:
        while (batch := ahead.popleft().result()) is not _END:
            ahead.append(worker.submit(fetch))
            # Not in the worker: every process must start its collectives in the same order.
            yield jax.tree.map(exchanged, batch)
    finally:
        for future in ahead:
            future.cancel()
        worker.shutdown(wait=False)


def _for_pmap(sharding: NamedSharding, leaf: Any) -> jax.Array:
    leaf, count = _kept(leaf, sharding), sharding.mesh.size
    if leaf.ndim == 0 or len(leaf) % count:
        raise InputError(f"A batch of shape {leaf.shape} does not split over {count} devices.")
    return jax.device_put(leaf.reshape(count, -1, *leaf.shape[1:]), sharding)


def _for_jit(sharding: Sharding, leaf: Any) -> jax.Array:
    return from_share(_kept(leaf, sharding), sharding)


def _kept(leaf: Any, sharding: Sharding) -> np.ndarray:
    """A CPU device may keep the host's memory, which a loader that reuses it would overwrite."""
    leaf = np.asarray(leaf)
    device: Any = next(iter(sharding.device_set))
    return leaf.copy() if device.platform == "cpu" and leaf.flags.writeable else leaf
