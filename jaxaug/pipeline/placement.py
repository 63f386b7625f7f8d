"""Moves batches from the host to the devices, ahead of the step that needs them."""

import collections
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxaug.errors import InputError, check_count

_END = object()


def prefetch(
    batches: Iterable[Any], size: int = 2, *, devices: Sequence[Any] | None = None
) -> Generator[Any, None, None]:
    """Yields each batch as pmap wants it: on the devices, shaped (devices, images per device, ...).

    A thread keeps `size` batches ready. `devices` are by default all of this process's.
    """
    check_count("size", size, 1)
    sharding = by_device(devices)
    count = sharding.mesh.size

    def split(leaf: Any) -> np.ndarray:
        leaf = np.asarray(leaf)
        if leaf.ndim == 0 or len(leaf) % count:
            raise InputError(f"A batch of shape {leaf.shape} does not split over {count} devices.")
        # A CPU device may keep the host's memory, which a loader that reuses it would overwrite.
        if leaf.flags.writeable and sharding.mesh.devices[0].platform == "cpu":
            leaf = leaf.copy()
        return leaf.reshape(count, -1, *leaf.shape[1:])

    source = iter(batches)

    def fetch() -> Any:
        batch = next(source, _END)
        if batch is _END:
            return _END
        return jax.block_until_ready(jax.device_put(jax.tree.map(split, batch), sharding))

    worker = ThreadPoolExecutor(1, "jaxaug-prefetch")
    ahead = collections.deque(worker.submit(fetch) for _ in range(size))
    try:
        while (batch := ahead.popleft().result()) is not _END:
            ahead.append(worker.submit(fetch))
            yield batch
    finally:
        for future in ahead:
            future.cancel()
        worker.shutdown(wait=False)


def by_device(devices: Sequence[Any] | None = None) -> NamedSharding:
    """Splits an array's first axis over `devices`, as pmap does."""
    mesh = Mesh(np.array(devices or jax.local_devices()), "devices")
    return NamedSharding(mesh, PartitionSpec("devices"))
