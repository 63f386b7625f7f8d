"""Gathers, scatters, lookups and sums that stay cheap under vmap and on every platform.

vmap would add the image's number as a second index of each pixel. XLA then keeps both in memory,
which takes a policy's temporary memory on a CPU from 9 to 16 times the batch.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.sharding import AxisType

from jaxaug._util.versions import axes_of, mesh_of

_OUT_OF_BOUNDS = np.uint32(2**30)  # and still so with an image's offset in its batch added


def gather(values: jax.Array, index: jax.Array) -> jax.Array:
    """`values[index]`, for indices that are in bounds."""
    index = index.astype(jnp.uint32)  # unsigned: no test for negatives
    # custom_vmap has no reverse-mode gradient, which floats may need.
    return (_plain if jnp.issubdtype(values.dtype, jnp.floating) else _joining())(values, index)


def gather_runs(words: jax.Array, first: jax.Array, length: int) -> list[jax.Array]:
    """`[words[first + i] for i in range(length)]`, in one gather."""
    runs = _joining(length)(words, first.astype(jnp.uint32))
    return [runs[..., i] for i in range(length)]


def histogram(index: jax.Array, length: int, wanted: jax.Array | bool = True) -> jax.Array:
    """How often each number below `length` occurs, as int32. Nothing is added if not `wanted`."""
    index = index.astype(jnp.uint32).ravel() | jnp.where(wanted, np.uint32(0), _OUT_OF_BOUNDS)
    return _count(jnp.zeros_like(index, jnp.int32, shape=length), index)


def entry(table: Any, index: jax.Array) -> jax.Array:
    """`table[index]` for a short table and indices in bounds, by comparing: it needs no gather."""
    table = jnp.asarray(table)
    table = jax.lax.expand_dims(table, range(1, 1 + index.ndim))
    index = jax.lax.expand_dims(index, [0, *range(1 + index.ndim, table.ndim)])
    chosen = jax.lax.broadcasted_iota(index.dtype, table.shape, 0) == index
    return jnp.where(chosen, table, 0).sum(axis=0, dtype=table.dtype)


def entries(table: jax.Array, index: jax.Array) -> jax.Array:
    """`entry` for an index at every pixel, where a gather is quicker on all but a TPU."""
    return jax.lax.platform_dependent(table, index, tpu=entry, default=_plain)


def product(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left @ right` in full float32, which is not the default on a TPU or a GPU.

    A bfloat16 factor loses nothing at the default precision, which takes a third of the passes.
    """
    first, second = (
        jax.lax.Precision.DEFAULT if factor.dtype == jnp.bfloat16 else jax.lax.Precision.HIGHEST
        for factor in (left, right)
    )
    matmul = functools.partial(
        jnp.matmul, precision=(first, second), preferred_element_type=jnp.float32
    )

    def widened(left: jax.Array, right: jax.Array) -> jax.Array:  # a CPU may lack that product
        factors = left.astype(jnp.float32), right.astype(jnp.float32)
        return matmul(*factors, precision=jax.lax.Precision.HIGHEST)

    return jax.lax.platform_dependent(left, right, cpu=widened, default=matmul)


def varying_like(values: Any, others: Any) -> Any:
    """`values`, typed as differing between devices wherever `others` do. XLA removes the selects.

    shard_map wants every branch of a switch, and both ends of a loop, to agree on that.
    """
    for other in jax.tree.leaves(others):
        if jnp.issubdtype(other.dtype, jax.dtypes.prng_key):
            other = jax.random.key_data(other)
        never = jnp.zeros_like(other, bool, shape=())
        values = jax.tree.map(lambda value, never=never: jnp.where(never, value, value), values)
    return values


def running_sums(values: jax.Array) -> jax.Array:
    """`cumsum` of a vector, which jax 0.12 would export for CUDA as a loop."""
    zero, length = np.zeros((), values.dtype), len(values)
    return jax.lax.reduce_window(values, zero, jax.lax.add, [length], [1], [(length - 1, 0)])


def _plain(values: jax.Array, index: jax.Array, run: int | None = None) -> jax.Array:
    if run is None:
        return values.at[index].get(mode="promise_in_bounds")
    numbers = jax.lax.GatherDimensionNumbers((index.ndim,), (), (0,))
    return jax.lax.gather(values, index[..., None], numbers, (run,), mode="promise_in_bounds")


@functools.cache
def _joining(run: int | None = None) -> Callable[[jax.Array, jax.Array], jax.Array]:
    """`_plain`, which under vmap reads the whole batch as one array."""
    plain = functools.partial(_plain, run=run)
    one = custom_vmap(lambda values, index: plain(values, index))

    @one.def_vmap
    def many(size: int, batched: Sequence[bool], values: Any, index: Any) -> tuple[Any, bool]:
        if not batched[0]:
            return one(values, index), True
        if not batched[1] or size * values.shape[1] >= 2**31 or _spread(values, index):
            return jax.vmap(plain, (0, 0 if batched[1] else None))(values, index), True
        return one(*_end_to_end(values, index)), True

    return one


def _plain_count(counts: jax.Array, index: jax.Array) -> jax.Array:
    # In halves, since a CPU keeps an array of ones that is as long as the index.
    for half in jnp.array_split(index, 2):
        counts = counts.at[half].add(1, mode="drop")
    return counts


_count = custom_vmap(_plain_count)


@_count.def_vmap
def _count_all(
    size: int, batched: Sequence[bool], counts: jax.Array, index: jax.Array
) -> tuple[jax.Array, bool]:
    counts, index = (
        x if has_axis else jnp.broadcast_to(x, (size, *x.shape))
        for x, has_axis in zip((counts, index), batched, strict=True)
    )
    if _spread(counts, index):
        return jax.vmap(_plain_count)(counts, index), True
    joined, index = _end_to_end(counts, index)
    return _count(joined, index.ravel()).reshape(counts.shape), True


def _spread(*arrays: jax.Array) -> bool:
    """Whether the batch may lie on several devices, so that joining it would gather it."""
    return any(
        size > 1 and name not in axes_of(mesh, AxisType.Manual)
        for mesh in map(mesh_of, arrays)
        for name, size in mesh.shape.items()
    )


def _end_to_end(values: jax.Array, index: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A batch of arrays as one, and the indices into that."""
    size, length, *rest = values.shape
    first = jax.lax.broadcasted_iota(jnp.uint32, index.shape, 0) * length
    return values.reshape(size * length, *rest), index + first
