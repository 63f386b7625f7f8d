"""Colour ops that need more than a curve: saturation and equalisation."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxaug.ops.op import Kernel, Op, one_number
from jaxaug.ops.pixels import Pixels

_LUMA = (19595, 38470, 7471)  # 0.299, 0.587 and 0.114 in 16.16 fixed point


def luma(image: Pixels) -> jax.Array:
    """The (H, W) grey image in 0..255: int32 for a uint8 image, else float32."""
    planes = image.levels() if image.is_uint8 else image.planes()
    if image.channels == 1:
        return planes[0]
    total = planes[0] * _LUMA[0] + planes[1] * _LUMA[1] + planes[2] * _LUMA[2]
    return (total + 32768) >> 16 if image.is_uint8 else total / 65536


@dataclasses.dataclass(frozen=True)
class Saturation(Kernel):
    """Blends each pixel with its luma."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        grey = luma(image).astype(jnp.float32)
        return image.with_planes([grey + numbers[0] * (x - grey) for x in image.planes()])


@dataclasses.dataclass(frozen=True)
class Equalize(Kernel):
    """Flattens each channel's histogram through a lookup table."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        levels = [level.astype(jnp.uint8) for level in image.levels()]
        # A scatter for each channel takes a third of the memory of one over all three.
        empty = jnp.zeros_like(image.data, jnp.int32, shape=256)
        counts = [empty.at[level.ravel()].add(1, mode="promise_in_bounds") for level in levels]
        tables = jax.vmap(_equalizing_table)(jnp.stack(counts))
        # XLA would rather work a table entry out again for every pixel, at six times the cost.
        # It cannot fuse through a scatter; jax 0.10 ignores an optimization_barrier here.
        tables = jnp.zeros_like(tables).at[:, jnp.arange(256)].add(tables)
        return image.with_levels(
            [tables[c].at[level].get(mode="promise_in_bounds") for c, level in enumerate(levels)]
        )


def _equalizing_table(counts: jax.Array) -> jax.Array:
    below = jnp.cumsum(counts, dtype=jnp.int32) - counts
    step = jnp.max(jnp.where(counts > 0, below, 0)) // 255
    table = jnp.minimum((below + step // 2) // jnp.maximum(step, 1), 255)
    return jnp.where(step > 0, table, jnp.arange(256, dtype=jnp.int32))


COLOR = Op(Saturation(), one_number, ("factor",))
EQUALIZE = Op(Equalize())
