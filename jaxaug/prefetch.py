"""Moves batches from the host to the devices, ahead of the step that needs them."""

import collections
import functools
import math
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from jaxaug._util import limits
from jaxaug.errors import InputError, InputTypeError, check_count
from jaxaug.ops.checks import check_fits

_END = object()
_POLL_SECONDS = 0.1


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
            are equally long, and follow each other in the order of the processes. Text stays
            as it is, on the host. Whole numbers that JAX's 32 bits cannot hold are refused.
        size: how many batches a thread keeps ready.
        devices: for pmap; by default all of this process's. Each array is shaped
            (devices, images per device, ...).
        sharding: for jit, such as `jax.NamedSharding(mesh, jax.P("data"))`. Each array is the
            whole (batch, ...) of all the mesh's processes.

    Example:
        >>> batches = [{"label": np.arange(8)}]
        >>> next(jaxaug.prefetch(batches, devices=jax.local_devices()[:1]))["label"].shape
        (1, 8)
    """
    check_count("size", size, 1, limits.BATCHES_AHEAD)
    if sharding is None:
        return for_pmap(batches, size, devices)
    if devices is not None:
        raise InputError("Give prefetch devices= (for pmap) or sharding= (for jit), not both.")
    sharding = batch_sharding(sharding)
    return _ahead(batches, size, functools.partial(_for_jit, sharding), sharding)


def for_pmap(
    batches: Iterable[Any],
    size: int = 2,
    devices: Sequence[Any] | None = None,
    give_up: Callable[[], bool] | None = None,
) -> Generator[Any, None, None]:
    """`prefetch` for pmap. It ends early if `give_up()` turns true while a batch is overdue."""
    return _ahead(batches, size, functools.partial(_for_pmap, by_device(devices)), None, give_up)


def is_text(leaf: Any) -> bool:
    return isinstance(leaf, str) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind in "OSU")


def by_device(devices: Sequence[Any] | None = None) -> NamedSharding:
    """Splits an array's first axis over `devices`, as pmap does."""
    mesh = Mesh(np.array(devices or jax.local_devices()), "devices")
    return NamedSharding(mesh, PartitionSpec("devices"))


def _ahead(
    batches: Iterable[Any],
    size: int,
    place: Callable[[Any], jax.Array],
    sharding: Sharding | None = None,
    give_up: Callable[[], bool] | None = None,
) -> Generator[Any, None, None]:
    source, process = iter(batches), os.getpid()

    def fetch() -> Any:
        batch = next(source, _END)
        if batch is _END:
            return _END
        return jax.block_until_ready(jax.tree.map_with_path(placed, batch))

    def placed(path: Any, leaf: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator=".") or "batch"
        if isinstance(leaf, jax.Array):
            return place(leaf)
        return leaf if is_text(leaf) else place(check_fits(name, np.asarray(leaf)))

    def exchanged(array: Any) -> Any:
        stays = is_text(array) or sharding in (None, array.sharding)
        return array if stays else jax.device_put(array, sharding)

    def awaited(batch: Future[Any]) -> Any:
        while give_up and not wait([batch], _POLL_SECONDS).done:
            if give_up():
                return _END
        return batch.result()

    worker = ThreadPoolExecutor(1, "jaxaug-prefetch")
    ahead = collections.deque(worker.submit(fetch) for _ in range(size))
    try:
        while (batch := awaited(ahead.popleft())) is not _END:
            ahead.append(worker.submit(fetch))
            # Not in the worker: every process must start its collectives in the same order.
            yield jax.tree.map(exchanged, batch)
            if os.getpid() != process:  # a fork copies no threads, so no batch would ever come
                raise InputError("prefetch cannot go on after a fork. Use the 'spawn' method.")
    finally:
        for future in ahead:
            future.cancel()
        if give_up and hasattr(source, "close"):  # a loader's closing waits for its reads
            worker.submit(source.close)
        worker.shutdown(wait=False)


def _for_pmap(sharding: NamedSharding, leaf: Any) -> jax.Array:
    count = sharding.mesh.size
    if leaf.ndim == 0 or len(leaf) % count:
        raise InputError(f"A batch of shape {leaf.shape} does not split over {count} devices.")
    shape = count, len(leaf) // count, *leaf.shape[1:]
    if (array := _from_own_pieces(leaf, sharding, shape)) is not None:
        return array
    return jax.device_put(_kept(leaf, sharding).reshape(shape), sharding)


def _from_own_pieces(leaf: Any, sharding: Sharding, shape: tuple[int, ...]) -> jax.Array | None:
    """An array whose rows are already split as `sharding` wants them need not visit the host."""
    if not isinstance(leaf, jax.Array):
        return None
    places: Any = sharding.addressable_devices_indices_map(shape)
    devices = sorted(places, key=lambda device: places[device][0].start or 0)
    pieces = sorted(leaf.addressable_shards, key=lambda piece: piece.index[0].start or 0)
    rows, wanted = (len(leaf) // len(devices), *leaf.shape[1:]), sharding.shard_shape(shape)
    fit = [piece.data.shape for piece in pieces] == [rows] * len(devices)
    apart = len({piece.index[0].start for piece in pieces}) == len(devices)
    if not (fit and apart and math.prod(rows) == math.prod(wanted)):
        return None
    moved = map(jax.device_put, (piece.data.reshape(wanted) for piece in pieces), devices)
    return jax.make_array_from_single_device_arrays(shape, sharding, list(moved))


def _kept(leaf: Any, sharding: Sharding) -> np.ndarray:
    """A CPU device may keep the host's memory, which a loader that reuses it would overwrite."""
    leaf = np.asarray(leaf)
    device: Any = next(iter(sharding.device_set))
    return leaf.copy() if device.platform == "cpu" and leaf.flags.writeable else leaf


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
    return NamedSharding(
        sharding.mesh, PartitionSpec(*sharding.spec[:1]), memory_kind=sharding.memory_kind
    )


def _for_jit(sharding: Sharding, leaf: Any) -> jax.Array:
    """The global array, made without talking to another process.

    It has `sharding` if that leaves each row in the process that read it. Otherwise the rows lie
    where they were read, and `jax.device_put` can send them on.
    """
    if leaf.ndim == 0:
        raise InputError(f"Each field of a batch needs a batch axis, but one is just {leaf}.")
    devices: Any = sharding.device_set
    processes = {device.process_index for device in devices}
    local, whole = _local(sharding, leaf.shape), (len(leaf) * len(processes), *leaf.shape[1:])
    if (array := _from_own_pieces(leaf, local, whole)) is not None:
        return array
    return jax.make_array_from_process_local_data(local, _kept(leaf, sharding))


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
        first = processes.index(device.process_index) * length
        start, stop, _ = rows.indices(whole[0])
        return first <= start and stop <= first + length

    if all(reads_its_own(d, index[0]) for d, index in sharding.devices_indices_map(whole).items()):
        return sharding
    mesh = Mesh(np.reshape(devices, (len(processes), -1)), ("process", "device"))
    axes = "process" if length % mesh.shape["device"] else mesh.axis_names
    return NamedSharding(mesh, PartitionSpec(axes))
