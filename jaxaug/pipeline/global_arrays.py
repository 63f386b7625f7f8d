"""Puts the processes' shares of a batch together as one array, with its rows in their order."""

import functools
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from jaxaug.errors import InputError, InputTypeError


def batch_sharding(sharding: Any) -> Sharding:
    """Checks a user's sharding, and makes it fit a field with any number of axes."""
    if not isinstance(sharding, Sharding):
        raise InputTypeError(
            "sharding must be a sharding, such as jax.NamedSharding(mesh, jax.P('data')); "
            f"got a {type(sharding).__name__}."
        )
    if not isinstance(sharding, NamedSharding):
        return sharding
    if not isinstance(sharding.mesh, Mesh):
        raise InputTypeError("sharding needs a mesh of devices, as from jax.make_mesh.")
    if any(sharding.spec[1:]):
        raise InputError(f"sharding must split the batch axis only; got {sharding.spec}.")
    return sharding.update(spec=PartitionSpec(*sharding.spec[:1]))


def from_share(share: np.ndarray, sharding: Sharding) -> jax.Array:
    """The global array, made without talking to another process.

    It has `sharding` if that leaves each row in the process that read it. Otherwise the rows lie
    where they were read, and `jax.device_put` can send them on.
    """
    if share.ndim == 0:
        raise InputError(f"Each field of a batch needs a batch axis, but one is just {share}.")
    return jax.make_array_from_process_local_data(_local(sharding, share.shape), share)


@functools.lru_cache(64)
def _local(sharding: Sharding, shape: tuple[int, ...]) -> Sharding:
    devices: list[Any] = list(sharding.device_set)
    devices.sort(key=lambda device: (device.process_index, device.id))
    processes, length = sorted({device.process_index for device in devices}), shape[0]
    whole = (length * len(processes), *shape[1:])
    try:
        sharding.shard_shape(whole)
    except ValueError:
        raise InputError(f"A batch of shape {whole} does not split evenly by {sharding}.") from None

    def reads_its_own(device: Any, rows: slice) -> bool:
        first, (start, stop, _) = (
            processes.index(device.process_index) * length,
            rows.indices(whole[0]),
        )
        return first <= start and stop <= first + length

    if all(reads_its_own(d, index[0]) for d, index in sharding.devices_indices_map(whole).items()):
        return sharding
    mesh = Mesh(np.reshape(devices, (len(processes), -1)), ("process", "device"))
    axes = "process" if length % mesh.shape["device"] else mesh.axis_names
    return NamedSharding(mesh, PartitionSpec(axes))
