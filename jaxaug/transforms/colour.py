"""Random transforms of each pixel's colour. Neighbours in a `Chain` make one pass."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.color import ColorTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError
from jaxaug.ops import tone
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar
from jaxaug.ops.colour import blend, grey_of
from jaxaug.ops.hues import Planes, adjust_hsv
from jaxaug.ops.indexing import entry
from jaxaug.ops.pixels import clipped

_CHANNELS = ("red", "green", "blue")
_ORDERS = ((0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0))


def _planes(image: jax.Array) -> Planes:
    """XLA cancels this against `_image`, so neighbours work on planes, which vectorise well."""
    return [image[..., channel] for channel in range(image.shape[-1])]


def _image(planes: Planes) -> jax.Array:
    return jnp.stack(planes, axis=-1)


def _through(curve: tone.Curve, image: jax.Array) -> jax.Array:
    return _image([tone.through_curve(plane, curve) for plane in _planes(image)])


def _curved(planes: Planes, curve: tone.Curve) -> Planes:
    return [clipped(tone.through_curve(plane, curve)) for plane in planes]


def _is_fixed(ends: Any, value: float) -> bool:
    return all(isinstance(end, int | float) and end == value for end in ends)


@dataclasses.dataclass(frozen=True)
class RandomBrightness(ColorTransform):
    """Multiplies by a factor, as Pillow does.

    Args:
        factor: (lowest, highest), or n for (1 - n, 1 + n).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomBrightness((2, 2))(jax.random.key(0), np.uint8([[[9, 90, 200]]])).tolist()
        [[[18, 180, 255]]]
    """

    factor: Range = checked(0.2, check_range, 0, about=1)

    def sample(self, rng: Rng) -> Named:
        return {"factor": rng.between(self.factor)}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return _through(tone.brightness(params["factor"]), image)


@dataclasses.dataclass(frozen=True)
class RandomContrast(ColorTransform):
    """Scales the distance from the image's mean luma, as Pillow does.

    Args:
        factor: (lowest, highest), or n for (1 - n, 1 + n).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomContrast((2, 2))(jax.random.key(0), np.uint8([[[90], [110]]])).tolist()
        [[[80], [120]]]
    """

    factor: Range = checked(0.2, check_range, 0, about=1)

    def sample(self, rng: Rng) -> Named:
        return {"factor": rng.between(self.factor)}

    def averages(self, params: Named, image: jax.Array) -> Named:
        return {"luma": grey_of(_planes(image))}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return _through(tone.contrast(params["factor"], params["luma"]), image)


@dataclasses.dataclass(frozen=True)
class ColorJitter(ColorTransform):
    """torchvision's four adjustments, always in this order.

    Args:
        brightness: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        contrast: likewise.
        saturation: likewise.
        hue: in turns, within 0.5 of 0: (lowest, highest), or n for (-n, n).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> red = np.uint8([[[255, 0, 0]]])
        >>> jaxaug.ColorJitter(0, 0, 0, hue=(1 / 3, 1 / 3))(jax.random.key(0), red).tolist()
        [[[0, 255, 0]]]
    """

    brightness: Range = checked(0.2, check_range, 0, about=1)
    contrast: Range = checked(0.2, check_range, 0, about=1)
    saturation: Range = checked(0.2, check_range, 0, about=1)
    hue: Range = checked(0.05, check_range, -0.5, 0.5, about=0)

    def sample(self, rng: Rng) -> Named:
        names = ("brightness", "contrast", "saturation", "hue")
        return {name: rng.between(getattr(self, name)) for name in names}

    def averages(self, params: Named, image: jax.Array) -> Named:
        return {"luma": grey_of(_curved(_planes(image), tone.brightness(params["brightness"])))}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        planes = _curved(_planes(image), tone.brightness(params["brightness"]))
        if not _is_fixed(self.contrast, 1):
            planes = _curved(planes, tone.contrast(params["contrast"], params["luma"]))
        grey = grey_of(planes)
        planes = [clipped(blend(plane, grey, params["saturation"])) for plane in planes]
        keeps_hue = len(planes) == 1 or _is_fixed(self.hue, 0)
        return _image(planes if keeps_hue else adjust_hsv(planes, params["hue"]))


@dataclasses.dataclass(frozen=True)
class HSVJitter(ColorTransform):
    """Turns the hue, and multiplies HSV's saturation and value, as YOLO does.

    Args:
        hue: in turns, within 0.5 of 0: (lowest, highest), or n for (-n, n).
        saturation: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        value: likewise.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.HSVJitter(0, (0, 0), 0)(jax.random.key(0), np.uint8([[[200, 50, 0]]])).tolist()
        [[[200, 200, 200]]]
    """

    hue: Range = checked(0.015, check_range, -0.5, 0.5, about=0)
    saturation: Range = checked(0.7, check_range, 0, about=1)
    value: Range = checked(0.4, check_range, 0, about=1)

    def sample(self, rng: Rng) -> Named:
        return {name: rng.between(getattr(self, name)) for name in ("hue", "saturation", "value")}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if image.shape[-1] == 1:
            return image * params["value"]
        return _image(adjust_hsv(_planes(image), *params.values()))


@dataclasses.dataclass(frozen=True)
class RandomGamma(ColorTransform):
    """Raises values, as shares of 255, to a power.

    Args:
        gamma: the power, or (lowest, highest) to sample log-uniformly. Above 1 darkens.
        per_channel: samples one for each channel.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomGamma(2)(jax.random.key(0), np.uint8([[[0, 128, 255]]])).tolist()
        [[[0, 64, 255]]]
    """

    gamma: Range = checked((0.8, 1.25), check_range, 1e-3)
    per_channel: bool = dataclasses.field(default=False, kw_only=True)

    def sample(self, rng: Rng) -> Named:
        names = _CHANNELS if self.per_channel else ["gamma"]
        return dict(zip(names, rng.between(self.gamma, 3, log=True), strict=False))

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        def raised(x: jax.Array, gamma: jax.Array) -> jax.Array:
            # Black is set aside, since the power has no finite slope there.
            return jnp.where(x > 0, 255 * jnp.exp(gamma * jnp.log(jnp.where(x > 0, x / 255, 1))), 0)

        return _image(list(map(raised, _planes(image), [*params.values()] * 3)))


@dataclasses.dataclass(frozen=True)
class RandomGrayscale(ColorTransform):
    """Sets every channel to the luma.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomGrayscale(p=1)(jax.random.key(0), np.uint8([[[255, 0, 0]]])).tolist()
        [[[76, 76, 76]]]
    """

    p: Scalar = 0.1

    def sample(self, rng: Rng) -> Named:
        return {}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return _image([grey_of(_planes(image))] * image.shape[-1])


@dataclasses.dataclass(frozen=True)
class ChannelShuffle(ColorTransform):
    """Puts the three channels in any of their six orders.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> shuffled = jaxaug.ChannelShuffle(p=1)(jax.random.key(0), np.uint8([[[1, 2, 3]]]))
        >>> sorted(shuffled.ravel().tolist())
        [1, 2, 3]
    """

    p: Scalar = 0.5

    def sample(self, rng: Rng) -> Named:
        return dict(zip(_CHANNELS, entry(_ORDERS, rng.integers(len(_ORDERS))), strict=True))

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if image.shape[-1] == 1:
            return image
        return _image([jax.lax.select_n(params[name], *_planes(image)) for name in _CHANNELS])


@dataclasses.dataclass(frozen=True)
class ChannelDrop(ColorTransform):
    """Sets one of the three channels to one level.

    Args:
        p: the probability, 0 to 1, that an image gets it.
        fill: that level, 0 to 255.

    Example:
        >>> int(jaxaug.ChannelDrop(p=1)(jax.random.key(0), np.uint8([[[5, 5, 5]]])).sum())
        10
    """

    p: Scalar = 0.5
    _: dataclasses.KW_ONLY
    fill: float = checked(0.0, check_scalar, 0, 255)

    def sample(self, rng: Rng) -> Named:
        return {"channel": rng.integers(3)}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if image.shape[-1] == 1:
            raise InputError("ChannelDrop needs three channels: it would erase a grey image.")
        planes = enumerate(_planes(image))
        return _image([jnp.where(params["channel"] == c, self.fill, x) for c, x in planes])


@dataclasses.dataclass(frozen=True)
class Solarize(ColorTransform):
    """Inverts the values at or above a threshold.

    Args:
        threshold: a level of 0..256, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.Solarize(p=1)(jax.random.key(0), np.uint8([[[127, 128, 255]]])).tolist()
        [[[127, 127, 0]]]
    """

    threshold: Range = checked(128.0, check_range, 0, 256)
    p: Scalar = dataclasses.field(default=0.5, kw_only=True)

    def sample(self, rng: Rng) -> Named:
        return {"threshold": rng.between(self.threshold)}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return _through(tone.solarize(params["threshold"]), image)
