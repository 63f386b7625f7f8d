"""Filters over a square window of any size, with OpenCV's borders."""

from collections.abc import Sequence
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxaug.ops.fast_math import nearest
from jaxaug.ops.op import Strategy
from jaxaug.ops.passes import apart
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.taps import blend

WIDEST_BOX = 15  # whose sum still fits in 16 bits
_STEPS = 256  # to a level, in the 16 bits that a packed image has between a filter's two passes


def padded(
    image: Pixels,
    reach: Sequence[int],
    mode: Literal["reflect", "edge", "constant"],
    strategy: Strategy,
) -> Pixels:
    """With `reach` more rows and columns on each side, as `np.pad` makes them."""
    if strategy == "vmap" and image.packed and mode != "constant":
        # A GPU is slow to concatenate, and would pad again for each reader without the barrier.
        rows, columns = (
            jnp.asarray(np.pad(np.arange(side, dtype=np.int32), extra, mode))
            for side, extra in zip(image.size, reach, strict=True)
        )
        return lax.optimization_barrier(image.take(rows[:, None], columns[None]))
    widths = [(extra, extra) for extra in (*reach, 0)]
    return image.with_data(jnp.pad(image.data, widths[: image.data.ndim], mode))


def down_columns(image: Pixels, weights: jax.Array) -> list[jax.Array]:
    """The first pass of a separable filter, over a padded image. `weights` are symmetric."""
    taps = _taps(image.data, len(weights), 0)
    if not image.packed:
        return [_weighted([tap.astype(jnp.float32) for tap in taps], weights)]
    channels = zip(*(image.with_data(tap).levels() for tap in taps), strict=True)
    return [nearest(_weighted(each, weights * _STEPS)).astype(jnp.uint16) for each in channels]


def along_rows(image: Pixels, parts: Sequence[jax.Array], weights: jax.Array) -> Pixels:
    """The second pass, over what `down_columns` gave. The result is stored as `image` is."""
    if image.packed:
        channels = (_taps(part.astype(jnp.int32), len(weights), 1) for part in parts)
        return image.with_levels([nearest(_weighted(each, weights / _STEPS)) for each in channels])
    values = image.rounded(_weighted(_taps(parts[0], len(weights), 1), weights))
    return image.with_data(jnp.minimum(values, image.max_value or 255).astype(image.data.dtype))


def box_mean(image: Pixels, side: jax.Array, widest: int) -> Pixels:
    """In whole numbers, which suits a CPU: for a packed image, and odd sides up to `WIDEST_BOX`."""

    def summed(words: jax.Array, axis: int) -> jax.Array:
        taps, reach = _taps(words, widest, axis), widest // 2
        pairs = (
            jnp.where(2 * i < side, taps[reach - i] + taps[reach + i], 0)
            for i in range(1, reach + 1)
        )
        return sum(pairs, taps[reach])

    # Two channels add up side by side, in the halves of a word.
    wider = padded(image, (widest // 2,) * 2, "reflect", "map").data
    halves = [(wider >> shift) & 0xFF00FF for shift in (0, 8)[: image.channels]]
    columns = apart(lambda: [summed(half, 0) for half in halves], "map", wider)
    sums = [summed(half, 1) for half in columns]
    totals = ((sums[c % 2] >> 16 * (c // 2)) & 0xFFFF for c in range(image.channels))
    share = 1 / (side * side).astype(jnp.float32)
    return image.with_levels(
        [nearest(x.astype(jnp.int32).astype(jnp.float32) * share) for x in totals]
    )


def _taps(values: jax.Array, count: int, axis: int) -> list[jax.Array]:
    length = values.shape[axis] - count + 1
    return [lax.slice_in_dim(values, i, i + length, axis=axis) for i in range(count)]


def _weighted(taps: Sequence[jax.Array], weights: jax.Array) -> jax.Array:
    reach = len(taps) // 2
    pairs = [taps[i] + taps[-1 - i] for i in range(reach)] + [taps[reach]]
    terms = [weights[i] * pair.astype(jnp.float32) for i, pair in enumerate(pairs)]
    return sum(terms[1:], terms[0])


def along_line(
    image: Pixels,
    rows: jax.Array,
    columns: jax.Array,
    weights: jax.Array,
    reach: int,
    strategy: Strategy,
) -> Pixels:
    """The weighted sum of the pixels at int32 offsets within `reach`, mirrored about the edge."""
    data, rest = padded(image, (reach, reach), "reflect", strategy).data, image.data.ndim - 2
    corners = [
        (y + reach, x + reach, *[jnp.int32(0)] * rest) for y, x in zip(rows, columns, strict=True)
    ]
    taps = [image.with_data(lax.dynamic_slice(data, at, image.data.shape)) for at in corners]
    planes = [image.rounded(x) for x in blend([tap.planes() for tap in taps], list(weights))]
    if image.is_uint8:
        return image.with_levels([nearest(plane) for plane in planes])
    return image.with_planes(planes)


def less_neighbours(image: Pixels, own: jax.Array, each: jax.Array, strategy: Strategy) -> Pixels:
    """`own` times each pixel, less `each` times the sum of its 3x3 window, mirrored at the edge."""
    wider = padded(image, (1, 1), "reflect", strategy).data
    taps = [image.with_data(tap) for row in _taps(wider, 3, 0) for tap in _taps(row, 3, 1)]
    channels = zip(*(tap.levels() if image.packed else tap.planes() for tap in taps), strict=True)
    sums = [sum(window[1:], window[0]).astype(jnp.float32) for window in channels]
    pairs = zip(image.planes(), sums, strict=True)
    return image.with_planes([image.rounded(own * plane - each * total) for plane, total in pairs])


def median(image: Pixels, size: int, strategy: Strategy) -> Pixels:
    """The edge pixel is repeated."""
    wider = padded(image, (size // 2,) * 2, "edge", strategy).data

    def window(values: jax.Array) -> list[jax.Array]:
        return [tap for row in _taps(values, size, -2) for tap in _taps(row, size, -1)]

    if not image.packed:
        return image.with_data(jnp.moveaxis(_middle(window(jnp.moveaxis(wider, 2, 0))), 0, 2))
    if strategy == "vmap":
        channels = zip(*(image.with_data(tap).levels() for tap in window(wider)), strict=True)
        return image.with_levels([_middle(each) for each in channels])
    # In a pass that sees only bytes, a CPU compares four times as many values at once.
    shifts = 8 * lax.broadcasted_iota(jnp.uint32, (image.channels, 1, 1), 0)
    planes = lax.optimization_barrier((wider[None] >> shifts).astype(jnp.uint8))
    return image.with_levels(list(lax.optimization_barrier(_middle(window(planes)))))


def _middle(values: Sequence[jax.Array]) -> jax.Array:
    # Of more than half the values, neither the least nor the greatest can be the median.
    held = list(values[: len(values) // 2 + 1])
    for value in values[len(held) :]:
        held.append(value)
        for i in range(1, len(held)):
            held[0], held[i] = jnp.minimum(held[0], held[i]), jnp.maximum(held[0], held[i])
        for i in range(1, len(held) - 1):
            held[i], held[-1] = jnp.minimum(held[i], held[-1]), jnp.maximum(held[i], held[-1])
        held = held[1:-1]
    return held[0]
