"""Ops that read a pixel's neighbours."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug.ops.op import Kernel, Op, one_number
from jaxaug.ops.pixels import Pixels, grid


@dataclasses.dataclass(frozen=True)
class Sharpen(Kernel):
    """Blends with Pillow's SMOOTH filter: 3x3 ones with centre 5. The border stays."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        height, width = image.size
        padded = jnp.pad(image.data, [(1, 1), (1, 1), (0, 0)][: image.data.ndim])
        views = [padded[y : y + height, x : x + width] for y in range(3) for x in range(3)]
        views[4] = image.data
        if image.packed:  # red and blue add up side by side, in the two halves of a word
            outer, middle = (_smooth_sum([v & m for v in views]) for m in (0xFF00FF, 0xFF00))
            sums = [part.astype(jnp.int32) for part in (outer & 0xFFFF, middle >> 8, outer >> 16)]
        else:
            planes = zip(*(image.with_data(view).planes() for view in views), strict=True)
            sums = [_smooth_sum(window) for window in planes]
        blended = []
        for plane, total in zip(image.planes(), sums[: image.channels], strict=True):
            smooth = image.rounded(total.astype(jnp.float32) * (1 / 13))
            blended.append(smooth + numbers[0] * (plane - smooth))
        rows, columns = grid(image.size)
        border = (rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)
        return image.where(border, image.with_planes(blended))


def _smooth_sum(window: Sequence[jax.Array]) -> jax.Array:
    return sum(window, 4 * window[4])


SHARPNESS = Op(Sharpen(), one_number, ("factor",))


MAX_BLUR_RADIUS = 2.0  # which keeps each box filter within five pixels


@dataclasses.dataclass(frozen=True)
class Blur(Kernel):
    """Three box filters along each axis, from the weights at distances 0, 1 and 2."""

    needs_colour: ClassVar[bool] = False

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        for axis in (1, 0):
            # A loop of fixed length: unrolled, XLA fuses the passes and repeats their work.
            image = lax.fori_loop(0, 3, lambda _, x, a=axis: _box_filter(x, numbers, a), image)
        return image


def _box_filter(image: Pixels, weights: jax.Array, axis: int) -> Pixels:
    data, length = image.data, image.size[axis]
    first, last = (lax.slice_in_dim(data, i, i + 1, axis=axis) for i in (0, length - 1))
    padded = jnp.concatenate([first, first, data, last, last], axis)
    taps = [image.with_data(lax.slice_in_dim(padded, i, i + length, axis=axis)) for i in range(5)]
    return image.with_planes(
        [
            image.rounded(weights[0] * c + weights[1] * (b + d) + weights[2] * (a + e))
            for a, b, c, d, e in zip(*(tap.planes() for tap in taps), strict=True)
        ]
    )


def _gaussian(image: Pixels, radius: jax.Array) -> Sequence[jax.Array]:
    """Pillow's Gaussian is three box filters with fractional ends (Gwosdek et al. 2011)."""
    variance = jnp.clip(radius, 0, MAX_BLUR_RADIUS) ** 2 / 3
    whole = jnp.floor((jnp.sqrt(12 * variance + 1) - 1) / 2)
    end = (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) ** 2))
    reach = whole + (2 * whole + 1) * end
    return [jnp.clip(reach + 1 - distance, 0, 1) / (2 * reach + 1) for distance in range(3)]


GAUSSIAN_BLUR = Op(Blur(), _gaussian, ("radius",))
