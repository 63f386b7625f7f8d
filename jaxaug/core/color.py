"""The base of the transforms that change each pixel's colour and leave it in its place."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.context import Context
from jaxaug.core.fusion import color_together
from jaxaug.core.transform import Named, RandomTransform, Sampled
from jaxaug.errors import check_choice
from jaxaug.ops.checks import check_color
from jaxaug.ops.hues import Planes
from jaxaug.ops.pixels import Pixels, clipped
from jaxaug.ops.tone import mean


@dataclasses.dataclass(frozen=True)
class ColorTransform(RandomTransform):
    """The base class of colour transforms. Define `sample` and `color`.

    Neighbours in a `Chain` make one pass, and round once. docs/writing-transforms.md has the rest.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> @dataclasses.dataclass(frozen=True)
        ... class Dim(jaxaug.ColorTransform):
        ...     def sample(self, rng):
        ...         return {"by": rng.uniform(0, 40)}
        ...     def color(self, params, image):
        ...         return image - params["by"]
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((Dim()(key, image) <= image).all())
        True
    """

    _fuses_as = "color"
    _at_any_scale = True

    @property
    def other_channels(self) -> Any:
        """For an image with neither 1 nor 3 channels: "refused", or `color` gets "each" channel as
        a grey image, or "all" of them at once. A subclass may set it as a plain attribute."""
        return "refused"

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        """Takes and gives float32 (H, W, C) of 0..255, with 1 or 3 channels. It is then clipped."""
        raise self._lacks("color(self, params, image)")

    def averages(self, params: Named, image: jax.Array) -> Named:
        """For statistics of the image: (H, W) maps of 0..255, whose means join `color`'s params.

        For a uint8 image each map is rounded, and summed in whole numbers. Unlike `jnp.mean`, that
        gives the same mean in any batch and on any number of devices.
        """
        return {}

    def _apply(self, sampled: Sampled, image: Pixels, context: Context) -> Pixels:
        return color_together([self], [sampled], image, context)

    def _recolored(self, sampled: Sampled, planes: Planes, stored: Pixels) -> Planes:
        """`stored` says only in what form the image is kept."""
        way = check_choice("other_channels", self.other_channels, ("refused", "each", "all"))
        if way == "refused":
            check_color(stored, self.name)
        if way == "each" and len(planes) not in (1, 3):
            return [self._recolored(sampled, [plane], stored)[0] for plane in planes]
        image, params = jnp.stack(planes, axis=-1), dict(sampled.params)
        for name, values in self._call("averages", params, image).items():
            values = self._array("averages", values, stored.size)
            params[name] = mean(stored, stored.rounded(values))
        result = self._array("color", self._call("color", params, image), image.shape)
        result, applies = result.astype(jnp.float32), self._applies(sampled)
        return [jnp.where(applies, clipped(result[..., c]), old) for c, old in enumerate(planes)]
