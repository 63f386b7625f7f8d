"""Where a transform's `sample` gets its random numbers."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug.core import keys
from jaxaug.ops.checks import Scalar
from jaxaug.ops.indexing import running_sums

Shape = int | tuple[int, ...]


class Rng:
    """Hands out one image's random numbers in turn. `sample(self, rng)` is given one.

    Each use of the generator adds to the time of compiling. So all the uniforms of a
    chain are made at once, after a first trace of each `sample` has counted them.

    Args:
        key: the transform's own, for this image.
        uniforms: the numbers in [0, 1) that were made from it, or None to count them.

    Example:
        >>> rng = jaxaug.Rng(jax.random.key(0), jnp.array([0.25, 0.5]))
        >>> float(rng.uniform(0, 40)), int(rng.integers(0, 10))
        (10.0, 5)
    """

    def __init__(self, key: Any, uniforms: jax.Array | None = None) -> None:
        self._key, self._uniforms, self._used, self._keys_used = key, uniforms, 0, 0

    def uniform(self, low: Scalar = 0.0, high: Scalar = 1.0, shape: Shape = ()) -> jax.Array:
        """Independent float32 numbers, from `low` up to but not including `high`."""
        shape = jnp.broadcast_shapes(shape, jnp.shape(low), jnp.shape(high))  # type: ignore[arg-type]
        start, self._used = self._used, self._used + math.prod(shape)
        if self._uniforms is None:
            return jnp.zeros(shape, jnp.float32)
        return low + (high - low) * self._uniforms[start : self._used].reshape(shape)

    def between(self, ends: Any, shape: Shape = (), *, log: bool = False) -> jax.Array:
        """`uniform` for a (low, high) pair. With `log`, the logarithm is uniform."""
        low, high = ends
        if log:
            return low * (high / low) ** self.uniform(shape=shape)
        return self.uniform(low, high, shape)

    def normal(self, mean: Scalar = 0.0, stddev: Scalar = 1.0, shape: Shape = ()) -> jax.Array:
        """Independent float32 numbers from a normal distribution."""
        shape = jnp.broadcast_shapes(shape, jnp.shape(mean), jnp.shape(stddev))  # type: ignore[arg-type]
        return mean + stddev * to_normal(self.uniform(shape=shape))

    def integers(self, low: int, high: int | None = None, shape: Shape = ()) -> jax.Array:
        """int32 from `low` up to but not including `high` or, given one number, from 0 to it."""
        low, high = (0, low) if high is None else (low, high)
        return low + pick(self.uniform(shape=shape), high - low)

    def key(self) -> jax.Array:
        """A new JAX key, for many numbers or for as many as the image's size calls for."""
        self._keys_used += 1
        # The uniforms take the generator's lowest counters, and these keys ones far above them.
        return keys.fold_in(self._key, 2**31 - self._keys_used)


def to_normal(uniform: jax.Array) -> jax.Array:
    """Turns [0, 1) into N(0, 1)."""
    return 2**0.5 * lax.erf_inv(2 * uniform - 1 + 2.0**-23)  # the 2**-23 keeps 0 finite


def pick(
    uniform: jax.Array, count: int, weights: Sequence[Scalar] | jax.Array | None = None
) -> jax.Array:
    """Turns numbers in [0, 1) into indices below `count`, equally likely or by `weights`."""
    if weights is None:
        return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)
    edges, total = jnp.split(running_sums(jnp.array(weights, jnp.float32)), [count - 1])
    edges = lax.expand_dims(edges / total, range(uniform.ndim))
    return jnp.sum(uniform[..., None] >= edges, axis=-1, dtype=jnp.int32)


def pick_distinct(uniforms: jax.Array, weights: Sequence[Scalar]) -> jax.Array:
    """`pick` for each of `uniforms` in turn, without replacement."""
    left, picked = jnp.array(weights, jnp.float32), []
    for uniform in uniforms:
        picked.append(pick(uniform, len(weights), left))
        left = jnp.where(jnp.arange(len(weights)) == picked[-1], 0, left)
    return jnp.array(picked, jnp.int32)
