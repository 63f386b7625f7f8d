"""Contrast-limited adaptive histogram equalisation (Zuiderveld 1994), as OpenCV does it."""

import jax
import jax.numpy as jnp

from jaxaug.ops.hues import from_lab, to_lab
from jaxaug.ops.indexing import gather, histogram, running_sums
from jaxaug.ops.moves import Size
from jaxaug.ops.pixels import Pixels, grid, to_level


def clahe(image: Pixels, clip_limit: jax.Array, tiles: Size) -> Pixels:
    """A colour image has its lightness in Lab equalised."""
    if image.channels == 1:
        planes = [_equalized(image.levels()[0], clip_limit, tiles)]
    else:
        lightness, *colour = to_lab(image.planes())
        lightness = _equalized(to_level(lightness * 2.55 + 0.5), clip_limit, tiles) / 2.55
        planes = list(from_lab([lightness, *colour]))
    return image.with_planes([image.rounded(plane) for plane in planes])


def _equalized(levels: jax.Array, clip_limit: jax.Array, tiles: Size) -> jax.Array:
    rows, columns = tiles
    size = levels.shape[0], levels.shape[1]
    padded = levels
    if size[0] % rows or size[1] % columns:  # OpenCV then pads both sides, even one that divides
        extra = [(0, count - side % count) for side, count in zip(size, tiles, strict=True)]
        padded = jnp.pad(levels, extra, "reflect")
    height, width = padded.shape[0] // rows, padded.shape[1] // columns
    y, x = grid((rows * height, columns * width))
    bins = (y // height * columns + x // width) * 256 + padded
    counts = histogram(bins, rows * columns * 256).reshape(-1, 256)
    tables = jax.vmap(lambda each: _table(each, clip_limit, height * width))(counts).ravel()

    def neighbours(index: jax.Array, side: int, count: int) -> list[tuple[jax.Array, jax.Array]]:
        place = index.astype(jnp.float32) / side - 0.5
        first = jnp.floor(place)
        pairs = (first, 1 - (place - first)), (first + 1, place - first)
        return [(jnp.clip(tile, 0, count - 1).astype(jnp.int32), w) for tile, w in pairs]

    y, x = grid(size)
    parts = [
        down * across * gather(tables, (row * columns + column) * 256 + levels)
        for row, down in neighbours(y, height, rows)
        for column, across in neighbours(x, width, columns)
    ]
    return sum(parts[1:], parts[0])


def _table(counts: jax.Array, clip_limit: jax.Array, area: int) -> jax.Array:
    limit = jnp.maximum((clip_limit * area / 256).astype(jnp.int32), 1)
    each, rest = jnp.divmod(jnp.maximum(counts - limit, 0).sum(), 256)
    turn, within = jnp.divmod(jnp.arange(256), 256 // jnp.maximum(rest, 1))
    counts = jnp.minimum(counts, limit) + each + ((within == 0) & (turn < rest))
    return jnp.round(running_sums(counts).astype(jnp.float32) * (255 / area))
