"""Brightness, contrast, saturation and hue in an order that differs between images."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar
from jaxaug.ops.color_ops import grey_of
from jaxaug.ops.fast_math import clamped, larger, smaller
from jaxaug.ops.hues import Planes, adjust_hsv
from jaxaug.ops.pixels import clipped

ADJUSTMENTS = ("brightness", "contrast", "saturation", "hue")


@dataclasses.dataclass(frozen=True)
class Jitter:
    """Its params are the four amounts, and "order": the index of the adjustment in each place.

    Every image takes one path: saturation, hue, and saturation again, with a curve before and after
    each. One of the two saturations changes nothing. A curve does the brightness and the contrast
    that fall in its place, since two clipped straight lines make one.
    """

    turns_hue: bool = True
    tensorflow: bool = False
    """Contrast pivots on each channel's mean, and saturation is HSV's."""
    adds_brightness: bool = False
    """Adds the factor less 1, as a share of the range."""

    def averages(self, params: Mapping[str, Any], planes: Planes) -> dict[str, jax.Array]:
        """The maps whose means are the contrast's pivots."""
        planes = self._adjusted(params, planes, None)
        maps = planes if self.tensorflow else [grey_of(planes)]
        return {f"pivot{channel}": values for channel, values in enumerate(maps)}

    def __call__(self, params: Mapping[str, Any], planes: Planes) -> Planes:
        pivots = [params[f"pivot{c}"] for c in range(len(planes) if self.tensorflow else 1)]
        return self._adjusted(params, planes, pivots)

    def _adjusted(self, params: Mapping[str, Any], planes: Planes, pivots: Any) -> Planes:
        """Without `pivots`, it stops ahead of the contrast."""
        brightness, contrast, saturation, hue = (
            jnp.where(params["order"] == index, jnp.arange(4), 0).sum() for index in range(4)
        )
        end = 4 if pivots else contrast

        def curve_of(place: jax.Array) -> jax.Array:
            """Which of the four curves does the adjustment in that place, or -1 for none."""
            curve = 2 * (place > hue) + (
                (place > saturation) & ((place < hue) | (saturation > hue))
            )
            return jnp.where(place < end, curve, -1)

        lighter, steeper = [
            jnp.where(curve_of(place) == jnp.arange(4), params[name], 1)
            for name, place in (("brightness", brightness), ("contrast", contrast))
        ]
        first = brightness < contrast
        curves = [self._curves(lighter, steeper, pivot, first) for pivot in pivots or [0.0]]
        done = jnp.stack([saturation < hue, saturation > hue]) & (saturation < end)
        amounts = (
            jnp.where(done, params["saturation"] - 1, 0),
            jnp.where(hue < end, params["hue"], 0),
        )
        # The barrier keeps this arithmetic out of the loop over the pixels.
        curves, (changes, turns) = jax.lax.optimization_barrier((curves, amounts))

        def curved(planes: Planes, index: int) -> Planes:
            lines = ([numbers[index] for numbers in each] for each in itertools.cycle(curves))
            pairs = zip(planes, lines, strict=False)
            return [clamped(gain * x + offset, low, high) for x, (gain, offset, low, high) in pairs]

        planes = curved(self._saturated(curved(planes, 0), changes[0]), 1)
        if self.turns_hue and len(planes) == 3:
            planes = adjust_hsv(planes, turns)
        return curved(self._saturated(curved(planes, 2), changes[1]), 3)

    def _curves(
        self, brightness: jax.Array, contrast: jax.Array, pivot: Scalar, brightness_first: jax.Array
    ) -> tuple[jax.Array, ...]:
        """The gain, the offset, and the lowest and highest result of the two in turn."""
        lighter: Any = (1.0, 255 * (brightness - 1)) if self.adds_brightness else (brightness, 0.0)
        steeper = contrast, (1 - contrast) * pivot
        (gain, offset), (then_gain, then_offset) = (
            [jnp.where(brightness_first, a, b) for a, b in zip(one, other, strict=True)]
            for one, other in ((lighter, steeper), (steeper, lighter))
        )
        ends = (clipped(then_gain * clipped(gain * x + offset) + then_offset) for x in (0, 255))
        return then_gain * gain, then_gain * offset + then_offset, *ends

    def _saturated(self, planes: Planes, change: jax.Array) -> Planes:
        """Not clipped, since the curve that follows it is."""
        if self.tensorflow:
            grey = functools.reduce(larger, planes)
            chroma = grey - functools.reduce(smaller, planes)
            change = smaller((grey - chroma) / larger(chroma, 1e-6), change)
        else:
            grey = grey_of(planes)
        return [(1 + change) * x - change * grey for x in planes]
