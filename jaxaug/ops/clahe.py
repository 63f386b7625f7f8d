"""Contrast-limited adaptive histogram equalisation (Zuiderveld 1994), as OpenCV does it."""

import jax
import jax.numpy as jnp

from jaxaug.ops import tpu_levels
from jaxaug.ops.hues import from_lab, to_lab
from jaxaug.ops.indexing import gather, histogram, running_sums
from jaxaug.ops.moves import Size
from jaxaug.ops.op import Strategy
from jaxaug.ops.pixels import Pixels, between_levels, grid, to_level


def clahe(image: Pixels, clip_limit: jax.Array, tiles: Size, strategy: Strategy) -> Pixels:
    """A colour image has its lightness in Lab equalised."""
    options = clip_limit, tiles, strategy, image.is_deep
    if image.channels == 1:
        planes = [_equalized(image.planes()[0], image.levels()[0], *options)]
    else:
        lightness, *color = to_lab(image.planes())
        lightness = _equalized(lightness * 2.55, to_level(lightness * 2.55 + 0.5), *options) / 2.55
        planes = list(from_lab([lightness, *color]))
    return image.with_planes([image.rounded(plane) for plane in planes])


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
        y, x = grid((rows * height, columns * width))
        bins = (y // height * columns + x // width) * 256 + padded
        counts = histogram(bins, rows * columns * 256).reshape(-1, 256)
    else:
        counts = tpu_levels.histograms(_by_tile(padded, (height, width)))
    tables = jax.vmap(lambda each: _table(each, clip_limit, height * width))(counts)

    def neighbours(index: jax.Array, side: int, count: int) -> list[tuple[jax.Array, jax.Array]]:
        """The tiles whose centres lie before and after a row or a column, and their weights."""
        first = (index + side // 2) // side - 1
        past = index.astype(jnp.float32) / side - 0.5 - first
        return [(jnp.clip(first + i, 0, count - 1), w) for i, w in enumerate((1 - past, past))]

    y, x = jnp.indices(size, jnp.int32, sparse=True)
    corners = [
        (row * columns + column, down * across)
        for row, down in neighbours(y, height, rows)
        for column, across in neighbours(x, width, columns)
    ]

    def looked_up(levels: jax.Array) -> jax.Array:
        if strategy != "tpu":
            values = [gather(tables.ravel(), tile * 256 + levels) for tile, _ in corners]
        else:
            values = _between_centres(tables.reshape(rows, columns, 256), levels, (height, width))
        parts = [weight * value for (_, weight), value in zip(corners, values, strict=True)]
        return sum(parts[1:], parts[0])

    return between_levels(looked_up, plane) if deep else looked_up(levels)


def _by_tile(plane: jax.Array, tile: Size) -> jax.Array:
    """(tiles, pixels), both row by row."""
    (height, width), columns = tile, plane.shape[1] // tile[1]
    return plane.reshape(-1, height, columns, width).swapaxes(1, 2).reshape(-1, height * width)


def _between_centres(tables: jax.Array, levels: jax.Array, tile: Size) -> list[jax.Array]:
    """Each pixel's entry in its four nearest tables, which are the same from centre to centre."""
    (rows, columns, _), (height, width) = tables.shape, tile
    top, left, size = height // 2, width // 2, ((rows + 1) * height, (columns + 1) * width)
    margins = (top, size[0] - top - levels.shape[0]), (left, size[1] - left - levels.shape[1])
    cells = _by_tile(jnp.pad(levels, margins), tile)
    tables = jnp.pad(tables, [(1, 1), (1, 1), (0, 0)], "edge")

    def plane(y: int, x: int) -> jax.Array:
        corner = tables[y : y + rows + 1, x : x + columns + 1].reshape(-1, 256)
        found = tpu_levels.look_up(corner, cells).reshape(rows + 1, columns + 1, height, width)
        return found.swapaxes(1, 2).reshape(size)[top : -margins[0][1], left : -margins[1][1]]

    return [plane(y, x) for y in (0, 1) for x in (0, 1)]


def _table(counts: jax.Array, clip_limit: jax.Array, area: int) -> jax.Array:
    limit = jnp.maximum((clip_limit * area / 256).astype(jnp.int32), 1)
    each, rest = jnp.divmod(jnp.maximum(counts - limit, 0).sum(), 256)
    turn, within = jnp.divmod(jnp.arange(256), 256 // jnp.maximum(rest, 1))
    counts = jnp.minimum(counts, limit) + each + ((within == 0) & (turn < rest))
    return jnp.round(running_sums(counts).astype(jnp.float32) * (255 / area))
