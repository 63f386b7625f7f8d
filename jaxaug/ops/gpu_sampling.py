"""Filters an image with one gather for each row of taps, whose neighbours then share one index."""

import functools

import jax
import jax.numpy as jnp

from jaxaug.ops.indexing import gather_runs
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.taps import Taps, blend, by_axis


def suits(image: Pixels, count: int) -> bool:
    """Whether `interpolate` takes this image and `count` taps in a row."""
    return image.packed and count <= image.size[1]


def interpolate(image: Pixels, rows: Taps, columns: Taps, rising: bool = True) -> list[jax.Array]:
    """The filtered planes. The columns' indices are `rising` unless they have been reflected."""
    (indices, weights), width = columns, image.size[1]
    first = indices[0] if rising else functools.reduce(jnp.minimum, indices)
    first = jnp.minimum(first, width - len(indices))

    def weight_at(column: jax.Array) -> jax.Array:
        pairs = zip(indices, weights, strict=True)
        return functools.reduce(jnp.add, [jnp.where(i == column, w, 0) for i, w in pairs])

    across = [weight_at(first + i) for i in range(len(indices))]
    if by_axis(rows, columns):  # worked out once for a row or column, not for each of its pixels
        first, across, rows = jax.lax.optimization_barrier((first, across, rows))

    def line(row: jax.Array) -> list[jax.Array]:
        run = gather_runs(image.data.ravel(), row * width + first, len(indices))
        # Always true. Without it, XLA takes each channel to need a gather of its own, and so
        # writes every neighbour out to memory.
        words = [jnp.where(first >= 0, word, 0) for word in run]
        return blend([image.with_data(word).planes() for word in words], across)

    return blend([line(row) for row in rows.indices], rows.weights)
