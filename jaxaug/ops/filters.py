"""Ops that read a pixel's neighbours."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug.ops.checks import Scalar
from jaxaug.ops.color_ops import blended
from jaxaug.ops.op import Kernel, Op
from jaxaug.ops.pixels import Pixels, grid


class Sharpen(Kernel):
    """Blends with Pillow's SMOOTH filter: 3x3 ones with centre 5. The border stays."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return image.where(border(image), blended(image, smoothed(image), numbers[0]))


def smoothed(image: Pixels) -> list[jax.Array]:
    """The planes after the SMOOTH filter, which mean nothing on the `border`."""
    height, width = image.size
    padded = jnp.pad(image.data, [(1, 1), (1, 1), (0, 0)][: image.data.ndim])
    views = [padded[y : y + height, x : x + width] for y in range(3) for x in range(3)]
    views[4] = image.data
    if not image.packed:
        planes = zip(*(image.with_data(view).planes() for view in views), strict=True)
        return [image.rounded(_smooth_sum(window) * (1 / 13)) for window in planes]
    # Without green, red and blue add up side by side in the two halves of a word.
    green = _smooth_sum([view & 0xFF00 for view in views])
    outer = _smooth_sum(views) - green
    sums = (outer & 0xFFFF, green >> 8, outer >> 16)[: image.channels]
    # A 13th, rounded: exact for every sum that nine levels can have.
    return [((total + 6) * 5042 >> 16).astype(jnp.int32).astype(jnp.float32) for total in sums]


def border(image: Pixels) -> jax.Array:
    (height, width), (rows, columns) = image.size, grid(image.size)
    return (rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)


def _smooth_sum(window: Sequence[jax.Array]) -> jax.Array:
    return sum(window, 4 * window[4])


def _sharpening(image: Pixels, factor: jax.Array) -> Sequence[Scalar]:
    return factor, 1.0  # the 1 tells it from saturation, where the two share a kernel


SHARPNESS = Op(Sharpen(), _sharpening, ("factor",))


MAX_BLUR_RADIUS = 2.0  # which keeps each box filter within five pixels


class BoxGaussian(Kernel):
    """Three box filters along each axis, from the weights at distances 0, 1 and 2."""

    needs_color = False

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


GAUSSIAN_BLUR = Op(BoxGaussian(), _gaussian, ("radius",))
