"""Ops that map each value by a curve of two straight pieces, and the kernel they share."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxaug.ops.checks import Scalar
from jaxaug.ops.color_ops import luma
from jaxaug.ops.op import Kernel, Op
from jaxaug.ops.pixels import SLACK, Pixels, to_level

_NEVER = 1e6  # a knee that no value reaches

Curve = Any
"""Three channels' scales and offsets, the knee, the upper line, and the bits to drop."""


def through_curve(values: jax.Array, curve: Curve, channel: int = 0) -> jax.Array:
    lower, knee = values * curve[channel] + curve[3 + channel], curve[6]
    if isinstance(knee, float) and knee > 256:
        return lower
    return jnp.where(values < knee, lower, values * curve[7] + curve[8])


class Arithmetic(Kernel):
    """Scales and offsets, with another line from a knee upward; then clears the low bits."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        dropped = numbers[9].astype(jnp.int32)
        mask = jnp.int32(255) << dropped
        curve = list(numbers)
        planes = [through_curve(x, curve, c) for c, x in enumerate(image.planes())]
        if image.is_uint8:
            return image.with_levels([to_level(x) & mask for x in planes])
        cleared = [(to_level(x + 0.5) & mask).astype(jnp.float32) for x in planes]
        return image.with_planes(
            [jnp.where(dropped > 0, a, b) for a, b in zip(cleared, planes, strict=True)]
        )


def _curve(
    scale: Scalar | list[jax.Array] = 1.0,
    offset: Scalar | list[jax.Array] = 0.0,
    *,
    knee: Scalar = _NEVER,
    upper: tuple[Scalar, Scalar] = (1.0, 0.0),
    dropped_bits: Scalar = 0.0,
) -> Curve:
    """`Arithmetic`'s numbers. A list has a value for each channel."""
    scales, offsets = ((v * 3)[:3] if isinstance(v, list) else [v] * 3 for v in (scale, offset))
    return (*scales, *offsets, knee - SLACK, *upper, dropped_bits)


def brightness(factor: Scalar) -> Curve:
    return _curve(factor)


def contrast(factor: Scalar, pivot: Any) -> Curve:
    """`pivot` is the level that stays, or a list with one for each channel."""
    return _curve(factor, jax.tree.map(lambda level: (1 - factor) * level, pivot))


def solarize(threshold: Scalar) -> Curve:
    return _curve(knee=threshold, upper=(-1.0, 255.0))


def mean(image: Pixels, plane: jax.Array) -> jax.Array:
    # Whole numbers add up to the same sum in any order, so the batch's shape cannot move it.
    rows = plane.astype(jnp.int32).sum(axis=1) if image.is_uint8 else plane.sum(axis=1)
    return rows.astype(jnp.float32).sum() / plane.size


def _channel_means(image: Pixels) -> list[jax.Array]:
    if image.packed or not image.is_uint8:
        return [mean(image, plane) for plane in image.planes()]
    rows = image.data.sum(axis=1, dtype=jnp.int32)
    return _by_channel(rows.astype(jnp.float32).sum(axis=0) / math.prod(image.size))


def _by_channel(statistic: jax.Array) -> list[jax.Array]:
    # Without the barrier, XLA reads the whole image again for each channel.
    return list(lax.optimization_barrier(statistic).astype(jnp.float32))


def _extremes(image: Pixels) -> list[tuple[jax.Array, jax.Array]]:
    """Each channel's lowest and highest value, as float32."""
    if not image.is_uint8:
        return [(plane.min(), plane.max()) for plane in image.planes()]
    if not image.packed:
        ends = image.data.min(axis=(0, 1)), image.data.max(axis=(0, 1))
        return list(zip(*map(_by_channel, ends), strict=True))
    # One reduction with six results is ten times as fast as six reductions.
    levels = image.levels()
    operands = [*levels, *(255 - level for level in levels)]
    starts = [np.int32(255)] * len(operands)
    lowest = lax.reduce(operands, starts, lambda a, b: list(map(lax.min, a, b)), (0, 1))
    lowest = [value.astype(jnp.float32) for value in lowest]
    return [(lowest[c], 255 - lowest[image.channels + c]) for c in range(image.channels)]


def _brightness(image: Pixels, factor: jax.Array) -> Curve:
    return brightness(factor)


def _add(image: Pixels, levels: jax.Array) -> Curve:
    return _curve(offset=levels)


def _contrast(image: Pixels, factor: jax.Array) -> Curve:
    return contrast(factor, image.rounded(mean(image, luma(image))))


def _channel_contrast(image: Pixels, factor: jax.Array) -> Curve:
    return contrast(factor, _channel_means(image))


def _area_contrast(image: Pixels, factor: jax.Array) -> Curve:
    return contrast(factor, min(math.prod(image.size) // 256, 255))


def _autocontrast(image: Pixels) -> Curve:
    scales, offsets = [], []
    for low, high in _extremes(image):
        # Rounding leaves a constant float channel a hair wide, which must not be stretched.
        stretch = high - low > 10 * SLACK
        scales.append(255 / jnp.where(stretch, high - low, 255))
        offsets.append(jnp.where(stretch, -low * scales[-1], 0))
    return _curve(scales, offsets)


def _invert(image: Pixels) -> Curve:
    return _curve(-1.0, 255.0)


def _solarize(image: Pixels, threshold: jax.Array) -> Curve:
    return solarize(threshold)


def _solarize_add(image: Pixels, levels: jax.Array) -> Curve:
    return _curve(offset=levels, knee=128.0)


def _posterize(image: Pixels, bits: jax.Array) -> Curve:
    return _curve(dropped_bits=8 - jnp.clip(jnp.floor(bits), 0, 8))


def _add_then_solarize(image: Pixels, levels: jax.Array, threshold: jax.Array) -> Curve:
    return _curve(offset=levels, knee=threshold - levels, upper=(-1.0, 255 - levels))


BRIGHTNESS = Op(Arithmetic(), _brightness, ("factor",))
ADD = Op(Arithmetic(), _add, ("add",))
CONTRAST = Op(Arithmetic(), _contrast, ("factor",))
CHANNEL_CONTRAST = Op(Arithmetic(), _channel_contrast, ("factor",))
AREA_CONTRAST = Op(Arithmetic(), _area_contrast, ("factor",))
"""big_vision's Contrast, which pivots on H x W / 256 where the mean was meant."""
AUTOCONTRAST = Op(Arithmetic(), _autocontrast)
INVERT = Op(Arithmetic(), _invert)
POSTERIZE = Op(Arithmetic(), _posterize, ("bits",))
SOLARIZE = Op(Arithmetic(), _solarize, ("threshold",))
SOLARIZE_ADD = Op(Arithmetic(), _solarize_add, ("add",))
ADD_THEN_SOLARIZE = Op(Arithmetic(), _add_then_solarize, ("add", "threshold"))
