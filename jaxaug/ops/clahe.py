"""Contrast-limited adaptive histogram equalisation (Zuiderveld 1994), as OpenCV does it."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops import tpu_levels
from jaxaug.ops.fast_math import clamped, nearest
from jaxaug.ops.hues import color_of, from_lab, lightness_of, linear_light
from jaxaug.ops.indexing import gather, histogram, running_sums
from jaxaug.ops.moves import Size
from jaxaug.ops.op import Strategy
from jaxaug.ops.pixels import SLACK, Pixels, between_levels


def clahe(image: Pixels, clip_limit: jax.Array, tiles: Size, strategy: Strategy) -> Pixels:
    """A colour image has its lightness in Lab equalised."""
    options = clip_limit, tiles, strategy, image.is_deep
    if image.channels == 1:
        planes = [_equalized(image.planes()[0], image.levels()[0], *options)]
    else:
        # The two passes share the lightness. The colour is cheaper to work out than to store.
        linear = _linear_planes(image, strategy)
        lightness = jax.lax.optimization_barrier(lightness_of(linear))
        levels = _nearest_level(lightness * 2.55)
        result = _equalized(lightness * 2.55, levels, *options) / 2.55
        planes = list(from_lab([result, *color_of(linear, lightness)]))
    if image.is_uint8:
        return image.with_levels([_nearest_level(plane) for plane in planes])
    return image.with_planes(planes)


def _linear_planes(image: Pixels, strategy: Strategy) -> list[jax.Array]:
    if not image.is_uint8 or strategy == "tpu":
        return [linear_light(plane) for plane in image.planes()]
    table = jax.lax.optimization_barrier(linear_light(jnp.arange(256, dtype=jnp.float32)))
    return [gather(table, level.astype(jnp.uint8)) for level in image.levels()]


def _nearest_level(plane: jax.Array) -> jax.Array:
    return nearest(clamped(jnp.floor(plane + (0.5 + SLACK)), 0, 255))


def _equalized(
    plane: jax.Array,
    levels: jax.Array,
    clip_limit: jax.Array,
    tiles: Size,
    strategy: Strategy,
    deep: bool,
) -> jax.Array:
    rows, columns = tiles
    size = levels.shape[0], levels.shape[1]
    padded = levels
    if size[0] % rows or size[1] % columns:  # OpenCV then pads both sides, even one that divides
        extra = [(0, count - side % count) for side, count in zip(size, tiles, strict=True)]
        padded = jnp.pad(levels, extra, "reflect")
    height, width = padded.shape[0] // rows, padded.shape[1] // columns
    if strategy != "tpu":
        down, across = (
            np.arange(n * side, dtype=np.int32) // side
            for n, side in ((rows, height), (columns, width))
        )
        bins = padded + down[:, None] * (columns * 256) + across[None] * 256
        counts = histogram(bins, rows * columns * 256).reshape(-1, 256)
    else:
        counts = tpu_levels.histograms(_by_tile(padded, (height, width)))
    tables = jax.vmap(lambda each: _table(each, clip_limit, height * width))(counts)
    # From one tile's centre to the next, a cell of pixels has the same four tables at its corners.
    tables = jnp.pad(tables.reshape(rows, columns, 256), [(1, 1), (1, 1), (0, 0)], "edge")
    corners = [tables[y : y + rows + 1, x : x + columns + 1] for y in (0, 1) for x in (0, 1)]

    def cell(index: jax.Array, side: int) -> tuple[jax.Array, list[jax.Array]]:
        """A row's or a column's, and the weights of the tiles before and after it."""
        after = jax.lax.div(index + side // 2, jnp.int32(side))
        past = index.astype(jnp.float32) / side + 0.5 - after
        return after, [1 - past, past]

    y, x = jnp.indices(size, jnp.int32, sparse=True)
    (row, downs), (column, acrosses) = jax.lax.optimization_barrier(
        (cell(y, height), cell(x, width))
    )

    def looked_up(levels: jax.Array) -> jax.Array:
        if strategy != "tpu":
            values = _gathered(corners, (row * (columns + 1) + column) * 256 + levels)
        else:
            values = _by_products(corners, levels, (height, width))
        weights = [down * across for down in downs for across in acrosses]
        parts = [weight * value for weight, value in zip(weights, values, strict=True)]
        return sum(parts[1:], parts[0])

    return between_levels(looked_up, plane) if deep else looked_up(levels)


def _gathered(corners: Sequence[jax.Array], index: jax.Array) -> list[jax.Array]:
    """The four tables are packed like four channels, so that one gather reads them all."""
    packed = Pixels(jnp.zeros((), jnp.uint32), 4, 255.0).with_levels(corners)
    words = jax.lax.optimization_barrier(packed.data.ravel())
    return packed.with_data(gather(words, index)).planes()


def _by_tile(plane: jax.Array, tile: Size) -> jax.Array:
    """(tiles, pixels), both row by row."""
    (height, width), columns = tile, plane.shape[1] // tile[1]
    return plane.reshape(-1, height, columns, width).swapaxes(1, 2).reshape(-1, height * width)


def _by_products(corners: Sequence[jax.Array], levels: jax.Array, tile: Size) -> list[jax.Array]:
    """Each pixel's entry in the four tables of its cell."""
    (rows, columns, _), (height, width) = corners[0].shape, tile
    top, left, size = height // 2, width // 2, (rows * height, columns * width)
    margins = (top, size[0] - top - levels.shape[0]), (left, size[1] - left - levels.shape[1])
    cells = _by_tile(jnp.pad(levels, margins), tile)

    def plane(corner: jax.Array) -> jax.Array:
        found = tpu_levels.look_up(corner.reshape(-1, 256), cells)
        found = found.reshape(rows, columns, height, width).swapaxes(1, 2).reshape(size)
        return found[top : -margins[0][1], left : -margins[1][1]]

    return [plane(corner) for corner in corners]


def _table(counts: jax.Array, clip_limit: jax.Array, area: int) -> jax.Array:
    """What is clipped is shared among all bins, and its remainder among every `step`th one."""
    limit = jnp.maximum((clip_limit * area / 256).astype(jnp.int32), 1)
    sums = running_sums(jnp.minimum(counts, limit))
    clipped, bins = area - sums[255], jnp.arange(256, dtype=jnp.int32)
    each, rest = clipped >> 8, clipped & 255
    step = jnp.floor(256.5 / jnp.maximum(rest, 1).astype(jnp.float32))
    # In floats, since a CPU divides whole numbers one at a time.
    extra = nearest(jnp.floor((bins.astype(jnp.float32) + 0.5) / step)) + 1
    sums += each * (bins + 1) + jnp.minimum(extra, rest)
    return nearest(jnp.round(sums.astype(jnp.float32) * (255 / area)))
