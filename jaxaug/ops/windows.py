"""Filters over a square window of any size, with OpenCV's borders."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug.ops.pixels import Pixels
from jaxaug.ops.taps import blend


def weighted(values: jax.Array, weights: jax.Array, axis: int, black: bool = False) -> jax.Array:
    """Filters (H, W, C) values along one axis, mirrored about the edge pixel or `black` past it."""
    widths = [(len(weights) // 2,) * 2 if each == axis else (0, 0) for each in range(3)]
    padded, length = jnp.pad(values, widths, "constant" if black else "reflect"), values.shape[axis]
    taps = [
        weight * lax.slice_in_dim(padded, i, i + length, axis=axis).astype(jnp.float32)
        for i, weight in enumerate(weights)
    ]
    return sum(taps[1:], taps[0])


def along_line(
    image: Pixels, rows: jax.Array, columns: jax.Array, weights: jax.Array, reach: int
) -> Pixels:
    """The weighted sum of the pixels at int32 offsets within `reach`, mirrored about the edge."""
    data, rest = image.data, image.data.ndim - 2
    padded = jnp.pad(data, [(reach, reach)] * 2 + [(0, 0)] * rest, "reflect")
    corners = [
        (y + reach, x + reach, *[jnp.int32(0)] * rest) for y, x in zip(rows, columns, strict=True)
    ]
    taps = [image.with_data(lax.dynamic_slice(padded, at, data.shape)).planes() for at in corners]
    return image.with_planes([image.rounded(plane) for plane in blend(taps, list(weights))])


def median(image: Pixels, size: int) -> Pixels:
    """The edge pixel is repeated."""
    height, width = image.size
    # Planes, since a CPU would unpack interleaved channels again for each neighbour.
    planes = (
        jnp.uint8(jnp.stack(image.levels())) if image.packed else jnp.moveaxis(image.data, 2, 0)
    )
    padded = jnp.pad(planes, [(0, 0)] + [(size // 2,) * 2] * 2, "edge")
    waiting = [padded[:, y : y + height, x : x + width] for y in range(size) for x in range(size)]
    # Of more than half the values, neither the least nor the greatest can be the median.
    held = [waiting.pop() for _ in range(size * size // 2 + 1)]
    while waiting:
        held.append(waiting.pop())
        for i in range(1, len(held)):
            held[0], held[i] = jnp.minimum(held[0], held[i]), jnp.maximum(held[0], held[i])
        for i in range(1, len(held) - 1):
            held[i], held[-1] = jnp.minimum(held[i], held[-1]), jnp.maximum(held[i], held[-1])
        held = held[1:-1]
    if image.packed:
        return image.with_levels(list(held[0]))
    return image.with_data(jnp.moveaxis(held[0], 0, 2))
