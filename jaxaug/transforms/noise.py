"""Random damage of the kinds that cameras and codecs do."""

import dataclasses
from typing import Any

import jax

from jaxaug.core.color import ColorTransform
from jaxaug.core.context import Context
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError
from jaxaug.ops.checks import Range, check_color, check_counts, check_range
from jaxaug.ops.jpeg import compressed
from jaxaug.ops.noise import with_noise
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.filters import Filter


@dataclasses.dataclass(frozen=True)
class GaussianNoise(ColorTransform):
    """Adds normal noise to each value, as torchvision does. A clip's frames get the same noise.

    Args:
        mean: the noise's mean as a share of the range, -1 to 1, or (lowest, highest).
        sigma: the standard deviation as a share of the range, 0 to 1, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.GaussianNoise(0.2, 0)(jax.random.key(0), np.uint8([[[9]]])).tolist()
        [[[60]]]
    """

    mean: Range = checked(0.0, check_range, -1, 1)
    sigma: Range = checked(0.1, check_range, 0, 1)
    other_channels = "all"
    _at_any_scale = False

    def sample(self, rng: Rng) -> Named:
        return {"mean": rng.between(self.mean), "sigma": rng.between(self.sigma), "key": rng.key()}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return with_noise(params["key"], image, 255 * params["mean"], 255 * params["sigma"])


@dataclasses.dataclass(frozen=True)
class JPEG(Filter):
    """Gives the pixels that saving as a JPEG and opening again would, without leaving the device.

    Args:
        quality: 1 to 100: one whole number, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.JPEG(quality=1)(jax.random.key(0), np.uint8([[[140]]])).tolist()
        [[[128]]]
    """

    quality: Any = checked((50, 95), check_counts, 1, 100)

    def sample(self, rng: Rng) -> Named:
        return {"quality": rng.integers(self.quality[0], self.quality[1] + 1)}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        check_color(image, self.name)
        if image.is_deep:
            raise InputError(f"JPEG has 256 levels, but the image's range has {image.max_value:g}.")
        return compressed(image, params["quality"], context.strategy)
