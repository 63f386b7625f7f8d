"""Colour ops that need more than a curve: saturation and equalisation."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxaug.ops import tpu_levels
from jaxaug.ops.indexing import gather, histogram, running_sums
from jaxaug.ops.op import NUMBERS, Kernel, Op
from jaxaug.ops.pixels import Pixels, between_levels

_LUMA = (19595, 38470, 7471)  # 0.299, 0.587 and 0.114 in 16.16 fixed point


def luma(image: Pixels) -> jax.Array:
    """The (H, W) grey image in 0..255: int32 for a uint8 image, else float32."""
    if not image.is_uint8:
        return grey_of(image.planes())
    levels = image.levels()
    return levels[0] if image.channels == 1 else (_weighted(levels) + 32768) >> 16


def grey_of(planes: Sequence[jax.Array]) -> jax.Array:
    """The luma of one or three float planes."""
    return planes[0] if len(planes) == 1 else _weighted(planes) / 65536


def _weighted(planes: Sequence[jax.Array]) -> jax.Array:
    return planes[0] * _LUMA[0] + planes[1] * _LUMA[1] + planes[2] * _LUMA[2]


def blend(values: jax.Array, other: jax.Array, factor: jax.Array) -> jax.Array:
    """Pillow's blend: `other` at a factor of 0, and `values` at 1."""
    return other + factor * (values - other)


def blended(image: Pixels, others: Sequence[jax.Array], factor: jax.Array) -> Pixels:
    pairs = zip(image.planes(), others, strict=True)
    return image.with_planes([blend(plane, other, factor) for plane, other in pairs])


class Saturation(Kernel):
    """Blends each pixel with its luma."""

    mixes_channels = True

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return blended(image, [luma(image).astype(jnp.float32)] * image.channels, numbers[0])


class Equalize(Kernel):
    """Flattens each channel's histogram through a lookup table."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return looked_up(image, self._tables([histogram(level, 256) for level in image.levels()]))

    def on_gpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return looked_up(image, self.tables(image, numbers))

    def tables(self, image: Pixels, numbers: jax.Array) -> jax.Array:
        """(C, 256) levels. Unless the last number is 1, nothing is counted."""
        levels = image.array(cast=True) if image.is_uint8 else jnp.stack(image.levels(), axis=-1)
        bins = levels.astype(jnp.int32) + 256 * jnp.arange(image.channels)[None, None]
        counts = histogram(bins, 256 * image.channels, numbers[-1] > 0)
        return self._tables(list(counts.reshape(-1, 256)))

    def on_cpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        """In bands of rows, each too small for XLA to share among threads, which wastes time."""
        count = max(n for n in range(1, 9) if image.size[0] % n == 0)
        bands = image.with_data(image.data.reshape(count, -1, *image.data.shape[1:]))

        def add_band(counts: list[jax.Array], band: Pixels) -> tuple[list[jax.Array], None]:
            pairs = zip(counts, _indices(band), strict=True)
            return [
                c.at[i.ravel()].apply(_one_more, mode="promise_in_bounds") for c, i in pairs
            ], None

        tables = self._tables(
            jax.lax.scan(add_band, [_no_counts(image)] * image.channels, bands)[0]
        )
        result = jax.lax.map(lambda band: looked_up(band, tables), bands)
        return image.with_data(result.data.reshape(image.data.shape))

    def on_tpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        levels = jnp.stack(image.levels()).reshape(image.channels, -1)
        tables = jax.vmap(self._table)(tpu_levels.histograms(levels))
        if image.is_deep:
            values = jnp.stack(image.planes()).reshape(levels.shape)
            result = between_levels(functools.partial(tpu_levels.look_up, tables), values)
            return image.with_planes(list(result.reshape(-1, *image.size)))
        result = tpu_levels.look_up(tables, levels).astype(jnp.int32)
        return image.with_levels(list(result.reshape(-1, *image.size)))

    def _tables(self, counts: list[jax.Array]) -> jax.Array:
        tables = jax.vmap(self._table)(jnp.stack(counts))
        # XLA would rather work a table entry out again for every pixel, at six times the cost.
        # It cannot fuse through a scatter; jax 0.10 ignores an optimization_barrier here.
        return jnp.zeros_like(tables).at[:, jnp.arange(256)].add(tables)

    def _table(self, counts: jax.Array) -> jax.Array:
        below = running_sums(counts) - counts
        step = jnp.max(jnp.where(counts > 0, below, 0)) // 255
        table = jnp.minimum((below + step // 2) // jnp.maximum(step, 1), 255)
        return jnp.where(step > 0, table, jnp.arange(256, dtype=jnp.int32))


class OpenCVEqualize(Equalize):
    """Its darkest level becomes black, and its brightest white."""

    def _table(self, counts: jax.Array) -> jax.Array:
        levels = jnp.arange(256)
        above = running_sums(jnp.where(levels > jnp.argmax(counts > 0), counts, 0))
        spread = jnp.round(above * (255 / jnp.maximum(above[255], 1))).astype(jnp.int32)
        return jnp.where(above[255] > 0, spread, levels)


def _indices(image: Pixels) -> list[jax.Array]:
    return [level.astype(jnp.uint8) for level in image.levels()]


def _no_counts(image: Pixels) -> jax.Array:
    return jnp.zeros_like(image.data, jnp.int32, shape=256)


def _one_more(count: ArrayLike) -> jax.Array:
    return jnp.add(count, 1)


def looked_up(image: Pixels, tables: jax.Array) -> Pixels:
    if image.is_deep:
        look_ups = [functools.partial(gather, table) for table in tables]
        return image.with_planes(list(map(between_levels, look_ups, image.planes())))
    pairs = zip(tables, _indices(image), strict=True)
    return image.with_levels([gather(table, i) for table, i in pairs])


def _switched_on(image: Pixels) -> Sequence[float]:
    return [0.0] * (NUMBERS - 1) + [1.0]


COLOR = Op(Saturation(), units=("factor",))
EQUALIZE = Op(Equalize(), _switched_on)
OPENCV_EQUALIZE = Op(OpenCVEqualize(), _switched_on)
