"""Samples an image in the ways that suit a CPU, where XLA gathers one value at a time."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.fast_math import nearest
from jaxaug.ops.indexing import gather
from jaxaug.ops.moves import Affine, Move
from jaxaug.ops.passes import apart
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.taps import Taps, blend


def is_crop(move: Move) -> bool:
    """Whether it is known beforehand to cut a window out of its input."""
    if not isinstance(move, Affine) or move.active is not True or move.interpolation or move.fill:
        return False
    a, b, _, d, e, _ = move.coefficients
    fits = move.size[0] <= move.source[0] and move.size[1] <= move.source[1]
    return fits and all(isinstance(x, float) for x in (a, b, d, e)) and (a, b, d, e) == (1, 0, 0, 1)


def cropped(image: Pixels, crop: Any) -> Pixels:
    """A slice copies whole rows. The channels join the columns, so that they vectorise."""
    (height, width), rest = crop.size, image.data.shape[2:]
    _, _, left, _, _, top = crop.coefficients
    row, column = (jnp.floor(start + 0.5).astype(jnp.int32) for start in (top, left))
    lines, depth = image.data.reshape(image.size[0], -1), math.prod(rest)
    lines = jax.lax.dynamic_slice(lines, (row, column * depth), (height, width * depth))
    return image.with_data(lines.reshape(height, width, *rest))


def take(image: Pixels, rows: jax.Array, columns: jax.Array) -> Pixels:
    """`Pixels.take`. For (H, 1) rows and (1, W) columns of many channels, it goes axis by axis."""
    if image.data.ndim == 2 or image.data.shape[2] <= 4 or (rows.shape[1], len(columns)) != (1, 1):
        return image.take(rows, columns)
    rows, columns = apart(lambda: (rows[:, 0], columns[0]), "map", rows)
    return image.with_data(image.data[rows][:, columns])


def suits(image: Pixels) -> bool:
    """Whether `along_axes` and `bilinear` take it."""
    return image.packed and min(image.size) >= 2


def along_axes(image: Pixels, rows: Taps, columns: Taps) -> list[jax.Array]:
    """The planes through (H, 1) rows and (1, W) columns: across first, and then down.

    Only the first half gathers single values, and it takes all channels at once.
    """
    every_row = jnp.arange(image.size[0], dtype=jnp.int32)[None, :, None]
    indices = jnp.stack(columns.indices)
    taps = apart(lambda: image.take(every_row, indices).data, "map", image.data)

    def across() -> list[jax.Array]:
        return blend([image.with_data(tap).planes() for tap in taps], columns.weights)

    planes = apart(across, "map", image.data)
    return blend([[gather(p, row[:, 0]) for p in planes] for row in rows.indices], rows.weights)


def bilinear(image: Pixels, x: jax.Array, y: jax.Array) -> list[jax.Array]:
    """The planes at any positions. Those outside get the edge. Four neighbours share one index."""
    (height, width), words = image.size, image.data.ravel()
    (top, down), (left, across) = _cell(y, height), _cell(x, width)
    index, count = top * width + left, len(words) - width - 1

    def line(start: int) -> list[jax.Array]:
        pair = (gather(words[i : i + count], index) for i in (start, start + 1))
        return blend([image.with_data(word).planes() for word in pair], across)

    return blend([line(0), line(width)], down)


def _cell(position: jax.Array, length: int) -> tuple[jax.Array, list[jax.Array]]:
    """The first of the two pixels about a position, and the weights of both."""
    centre = _within(position - 0.5, length - 1)
    first = jnp.floor(centre)
    first = jnp.where(first < length - 2, first, length - 2)
    return nearest(first), [1 - (centre - first), centre - first]


def rounded(image: Pixels, planes: Sequence[jax.Array]) -> Pixels:
    """Stores the planes at their nearest levels."""
    return image.with_levels([nearest(_within(jnp.floor(x + 0.5), 255)) for x in planes])


def _within(values: jax.Array, highest: int) -> jax.Array:
    """Clips to 0..`highest` in one instruction for each end, since NaN becomes 0."""
    values = jnp.where(values > 0, values, 0)
    return jnp.where(values < highest, values, highest)
