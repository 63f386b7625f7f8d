"""Brightness, contrast, saturation and hue in an order that differs between images."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.color_ops import grey_of
from jaxaug.ops.hues import Planes, adjust_hsv
from jaxaug.ops.pixels import clipped

ADJUSTMENTS = ("brightness", "contrast", "saturation", "hue")
_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE = range(4)


@dataclasses.dataclass(frozen=True)
class Jitter:
    """Its params are the four amounts, and "order": the index of the adjustment in each place.

    Turning the hue costs most, so it is worked out once. The other three have one form, a blend
    with a pivot, which stands in each place before the hue and in each place after it.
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
        pivots = [params[f"pivot{c * self.tensorflow}"] for c in range(len(planes))]
        return self._adjusted(params, planes, pivots)

    def _adjusted(self, params: Mapping[str, Any], planes: Planes, pivots: Any) -> Planes:
        """Without `pivots`, it stops ahead of the contrast."""
        order, last = params["order"], 3 if pivots else 2
        hue_at = jnp.argmax(order == _HUE)
        end = 4 if pivots else jnp.argmax(order == _CONTRAST)
        blend = functools.partial(self._blended, params, pivots or [0.0] * len(planes))
        for place in range(last):
            planes = blend(planes, order[place], (place < hue_at) & (place < end))
        if self.turns_hue and len(planes) == 3:
            planes = adjust_hsv(planes, jnp.where(hue_at < end, params["hue"], 0))
        for place in range(1, last + 1):
            planes = blend(planes, order[place], (place > hue_at) & (place < end))
        return planes

    def _blended(
        self, params: Any, pivots: Any, planes: Planes, which: jax.Array, active: jax.Array
    ) -> Planes:
        brightness, contrast, saturation = (
            jnp.where(active & (which == index), params[ADJUSTMENTS[index]] - 1, 0)
            for index in (_BRIGHTNESS, _CONTRAST, _SATURATION)
        )
        if self.tensorflow:
            grey = functools.reduce(jnp.maximum, planes)
            chroma = grey - functools.reduce(jnp.minimum, planes)
            saturation = jnp.minimum(saturation, (grey - chroma) / jnp.maximum(chroma, 1e-6))
        else:
            grey = grey_of(planes)
        gain = 1 + contrast + saturation + (0 if self.adds_brightness else brightness)
        shared = (255 * brightness if self.adds_brightness else 0) - saturation * grey
        pairs = zip(planes, pivots, strict=True)
        return [clipped(gain * x + (shared - contrast * pivot)) for x, pivot in pairs]
