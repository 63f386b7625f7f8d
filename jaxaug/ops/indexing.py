"""Gathers, scatters and sums that stay cheap under vmap and on every platform.

vmap would add the image's number as a second index of each pixel. XLA then keeps both in memory,
which takes a policy's temporary memory on a CPU from 9 to 16 times the batch.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap


def gather(values: jax.Array, index: jax.Array) -> jax.Array:
    """`values[index]`, for indices that are in bounds."""
    index = index.astype(jnp.uint32)  # unsigned: no test for negatives
    # custom_vmap has no reverse-mode gradient, which floats may need.
    return (_plain if jnp.issubdtype(values.dtype, jnp.floating) else _gather)(values, index)


def histogram(index: jax.Array, length: int) -> jax.Array:
    """How often each number below `length` occurs, as int32."""
    return _count(jnp.zeros_like(index, jnp.int32, shape=length), index.astype(jnp.uint32).ravel())


def running_sums(values: jax.Array) -> jax.Array:
    """`cumsum` of a vector, which jax 0.12 would export for CUDA as a loop."""
    zero, length = np.zeros((), values.dtype), len(values)
    return jax.lax.reduce_window(values, zero, jax.lax.add, [length], [1], [(length - 1, 0)])


def _plain(values: jax.Array, index: jax.Array) -> jax.Array:
    return values.at[index].get(mode="promise_in_bounds")


def _plain_count(counts: jax.Array, index: jax.Array) -> jax.Array:
    return counts.at[index].add(1, mode="promise_in_bounds")


_gather, _count = custom_vmap(_plain), custom_vmap(_plain_count)


@_gather.def_vmap
def _gather_all(
    size: int, batched: Sequence[bool], values: jax.Array, index: jax.Array
) -> tuple[jax.Array, bool]:
    if not batched[0]:
        return _gather(values, index), True
    if not batched[1] or size * values.shape[1] >= 2**31 or _spread(values, index):
        return jax.vmap(_plain, (0, 0 if batched[1] else None))(values, index), True
    return _gather(*_end_to_end(values, index)), True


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
    meshes = [jax.typeof(array).sharding.mesh for array in arrays]
    return any(n > 1 and k not in m.manual_axes for m in meshes for k, n in m.shape.items())


def _end_to_end(values: jax.Array, index: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A batch of arrays as one, and the indices into that."""
    size, length, *rest = values.shape
    first = jax.lax.broadcasted_iota(jnp.uint32, index.shape, 0) * length
    return values.reshape(size * length, *rest), index + first
