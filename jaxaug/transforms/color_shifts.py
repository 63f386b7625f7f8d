"""Colour transforms that add to a value, as Albumentations' do, where torchvision's multiply."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxaug.core.color import ColorTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError
from jaxaug.ops.checks import Range, Scalar, check_range
from jaxaug.ops.fast_math import larger
from jaxaug.ops.hues import from_hue, to_hue
from jaxaug.ops.pixels import clipped
from jaxaug.transforms.planes import CHANNEL_NAMES, image_of, planes_of

_HUES_IN_A_SIXTH = 30  # OpenCV has 180 in a turn


@dataclasses.dataclass(frozen=True)
class RandomBrightnessContrast(ColorTransform):
    """Multiplies every value by 1 + `contrast`, and adds `brightness` times white.

    Args:
        brightness: a share of the range: (lowest, highest), or n for (-n, n).
        contrast: (lowest, highest), or n for (-n, n).
        by_mean: `brightness` is a share of the image's mean value, and not of white.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> lighter = jaxaug.RandomBrightnessContrast((0.2, 0.2), (1, 1), p=1)
        >>> lighter(jax.random.key(0), np.uint8([[[0], [10]]])).tolist()
        [[[51], [71]]]
    """

    brightness: Range = checked(0.2, check_range, about=0)
    contrast: Range = checked(0.2, check_range, about=0)
    _: dataclasses.KW_ONLY
    by_mean: bool = False
    p: Scalar = 0.5
    other_channels = "all"

    def sample(self, rng: Rng) -> Named:
        return {"brightness": rng.between(self.brightness), "contrast": rng.between(self.contrast)}

    def averages(self, params: Named, image: jax.Array) -> Named:
        planes = planes_of(image)
        return {"mean": sum(planes) / len(planes)} if self.by_mean else {}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        gain, added = 1 + params["contrast"], params["brightness"] * params.get("mean", 255)
        return image_of([plane * gain + added for plane in planes_of(image)])


@dataclasses.dataclass(frozen=True)
class HueSaturationValue(ColorTransform):
    """Adds to HSV's hue, saturation and value. Grey stays grey.

    Each range is (lowest, highest), or n for (-n, n).

    Args:
        hue: in OpenCV's units, of which 180 are a whole turn.
        saturation: on a scale of 0..255.
        value: on a scale of 0..255.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> shift = jaxaug.HueSaturationValue((60, 60), 0, (10, 10), p=1)
        >>> shift(jax.random.key(0), np.uint8([[[200, 0, 0]]])).tolist()
        [[[0, 210, 0]]]
    """

    hue: Range = checked(20.0, check_range, about=0)
    saturation: Range = checked(30.0, check_range, about=0)
    value: Range = checked(20.0, check_range, about=0)
    p: Scalar = dataclasses.field(default=0.5, kw_only=True)

    def sample(self, rng: Rng) -> Named:
        return {name: rng.between(getattr(self, name)) for name in ("hue", "saturation", "value")}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if image.shape[-1] == 1:
            return image + params["value"]
        hue, top, chroma = to_hue(planes_of(image))
        saturation = clipped(chroma / larger(top, 1e-6) + params["saturation"] / 255, 1)
        top = clipped(top + params["value"])
        chroma = jnp.where(chroma > 0, top * saturation, 0)
        return image_of(from_hue(hue + params["hue"] / _HUES_IN_A_SIXTH, top, chroma))


@dataclasses.dataclass(frozen=True)
class RGBShift(ColorTransform):
    """Adds a number of its own to each channel.

    Each range is in levels of 0..255: (lowest, highest), or n for (-n, n).

    Args:
        red: what the first channel gets.
        green: what the second channel gets.
        blue: what the third channel gets.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RGBShift((9, 9), 0, 0, p=1)(jax.random.key(0), np.uint8([[[1, 2, 3]]])).tolist()
        [[[10, 2, 3]]]
    """

    red: Range = checked(20.0, check_range, -255, 255, about=0)
    green: Range = checked(20.0, check_range, -255, 255, about=0)
    blue: Range = checked(20.0, check_range, -255, 255, about=0)
    p: Scalar = dataclasses.field(default=0.5, kw_only=True)

    def sample(self, rng: Rng) -> Named:
        return {name: rng.between(getattr(self, name)) for name in CHANNEL_NAMES}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if image.shape[-1] != 3:
            raise InputError(f"RGBShift needs red, green and blue; got the shape {image.shape}.")
        return image_of([image[..., c] + params[name] for c, name in enumerate(CHANNEL_NAMES)])
