"""Random transforms of each pixel's colour. Neighbours in a `Chain` make one pass."""

import dataclasses
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.color import ColorTransform
from jaxaug.core.context import Context
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, Sampled, checked, fixed
from jaxaug.errors import InputError
from jaxaug.ops import tone
from jaxaug.ops.checks import Range, Scalar, check_range
from jaxaug.ops.color_ops import blend, grey_of, looked_up
from jaxaug.ops.fast_math import power
from jaxaug.ops.hues import Planes, adjust_hsv
from jaxaug.ops.indexing import entry
from jaxaug.ops.jitter import ADJUSTMENTS, Jitter
from jaxaug.ops.pixels import Pixels, clipped
from jaxaug.transforms.planes import (
    CHANNEL_NAMES,
    CHANNEL_ORDERS,
    image_of,
    is_wide,
    planes_of,
    reordered,
)

_FOUR_ORDERS = tuple(itertools.permutations(range(4)))


def _through(curve: tone.Curve, image: jax.Array) -> jax.Array:
    return image_of([tone.through_curve(plane, curve) for plane in planes_of(image)])


def _curved(planes: Planes, curve: tone.Curve) -> Planes:
    return [clipped(tone.through_curve(plane, curve)) for plane in planes]


def _is_fixed(ends: Any, value: float) -> bool:
    return all(isinstance(end, int | float) and end == value for end in ends)


def _check_jitter(
    what: str, ends: Any, low: float, high: float = math.inf, *, about: float
) -> Range:
    return check_range(what, 0.0 if ends is None else ends, low, high, about)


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
    other_channels = "each"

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
    other_channels = "each"

    def sample(self, rng: Rng) -> Named:
        return {"factor": rng.between(self.factor)}

    def averages(self, params: Named, image: jax.Array) -> Named:
        return {"luma": grey_of(planes_of(image))}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return _through(tone.contrast(params["factor"], params["luma"]), image)


@dataclasses.dataclass(frozen=True)
class ColorJitter(ColorTransform):
    """torchvision's four adjustments. One that is not given changes nothing.

    Args:
        brightness: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        contrast: scales the distance from the mean luma: (lowest, highest), or n for 1 +- n.
        saturation: scales the distance from grey: (lowest, highest), or n for 1 +- n.
        hue: a shift of up to 0.5 of the colour circle: (lowest, highest), or n for (-n, n).
        p: the probability, 0 to 1, that an image gets it.
        random_order: gives each image its own order of the four, as torchvision does. False keeps
            the order above, which is quicker.

    Example:
        >>> red = np.uint8([[[255, 0, 0]]])
        >>> jaxaug.ColorJitter(0, 0, 0, hue=(1 / 3, 1 / 3))(jax.random.key(0), red).tolist()
        [[[0, 255, 0]]]
    """

    brightness: Range | None = checked(0.0, _check_jitter, 0, about=1)
    contrast: Range | None = checked(0.0, _check_jitter, 0, about=1)
    saturation: Range | None = checked(0.0, _check_jitter, 0, about=1)
    hue: Range | None = checked(0.0, _check_jitter, -0.5, 0.5, about=0)
    random_order: bool = dataclasses.field(default=True, kw_only=True)

    @property
    def other_channels(self) -> str:
        return "each" if _is_fixed(self.saturation, 1) and _is_fixed(self.hue, 0) else "refused"

    @property
    def _in_any_order(self) -> Jitter:
        return Jitter(turns_hue=not _is_fixed(self.hue, 0))

    def sample(self, rng: Rng) -> Named:
        params = {name: rng.between(getattr(self, name)) for name in ADJUSTMENTS}
        if self.random_order:
            params["order"] = entry(_FOUR_ORDERS, rng.integers(len(_FOUR_ORDERS)))
        return params

    def averages(self, params: Named, image: jax.Array) -> Named:
        if "order" in params:
            return self._in_any_order.averages(params, planes_of(image))
        return {"luma": grey_of(_curved(planes_of(image), tone.brightness(params["brightness"])))}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if "order" in params:
            return image_of(self._in_any_order(params, planes_of(image)))
        planes = _curved(planes_of(image), tone.brightness(params["brightness"]))
        if not _is_fixed(self.contrast, 1):
            planes = _curved(planes, tone.contrast(params["contrast"], params["luma"]))
        grey = grey_of(planes)
        planes = [clipped(blend(plane, grey, params["saturation"])) for plane in planes]
        keeps_hue = len(planes) == 1 or _is_fixed(self.hue, 0)
        return image_of(planes if keeps_hue else adjust_hsv(planes, params["hue"]))


@dataclasses.dataclass(frozen=True)
class RandomPhotometricDistort(ColorJitter):
    """SSD's colour changes, as torchvision's: contrast second or last, then the channels' order.

    Args:
        brightness: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        contrast: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        saturation: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        hue: a shift of up to 0.5 of the colour circle: (lowest, highest), or n for (-n, n).
        p: the probability, 0 to 1, of each of the five changes.

    Example:
        >>> jaxaug.RandomPhotometricDistort(p=0)(jax.random.key(0), np.uint8([[[9]]])).tolist()
        [[[9]]]
    """

    brightness: Range = checked((0.875, 1.125), check_range, 0, about=1)
    contrast: Range = checked((0.5, 1.5), check_range, 0, about=1)
    saturation: Range = checked((0.5, 1.5), check_range, 0, about=1)
    hue: Range = checked(0.05, check_range, -0.5, 0.5, about=0)
    p: Scalar = dataclasses.field(default=0.5, kw_only=True)
    random_order: bool = fixed(False)
    other_channels = "refused"
    _always = True

    def _sample(self, rng: Rng) -> Sampled:
        return super()._sample(rng)._replace(applied=jnp.array(True))

    def sample(self, rng: Rng) -> Named:
        params = {
            **super().sample(rng),
            "channels": entry(CHANNEL_ORDERS, rng.integers(len(CHANNEL_ORDERS))),
        }
        neutral: Any = 1, 1, 1, 0, jnp.arange(3)
        for name, unchanged in zip(params, neutral, strict=True):
            params[name] = jnp.where(rng.uniform() < self.p, params[name], unchanged)
        return params | {"order": entry([(0, 1, 2, 3), (0, 2, 3, 1)], rng.integers(2))}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return reordered(super().color(params, image), params["channels"])


@dataclasses.dataclass(frozen=True)
class HSVJitter(ColorTransform):
    """Turns the hue, and multiplies HSV's saturation and value, as YOLO does.

    Args:
        hue: a shift of up to 0.5 of the colour circle: (lowest, highest), or n for (-n, n).
        saturation: a factor: (lowest, highest), or n for (1 - n, 1 + n).
        value: a factor: (lowest, highest), or n for (1 - n, 1 + n).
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
        return image_of(adjust_hsv(planes_of(image), *params.values()))


def _check_gamma(what: str, ends: Any) -> Range:
    low, high = check_range(what, ends, 1e-3)
    if isinstance(low, float) and isinstance(high, float) and high > 10:
        raise InputError(
            f"{what} is a power, and {high:g} would make the image black. For Albumentations' "
            f"percentages, write {what}=({low / 100:g}, {high / 100:g})."
        )
    return low, high


@dataclasses.dataclass(frozen=True)
class RandomGamma(ColorTransform):
    """Raises values, as shares of 255, to a power.

    Args:
        gamma: the power, up to 10, or (lowest, highest). Above 1 darkens.
        log_uniform: False samples the power uniformly, as Albumentations does.
        per_channel: True samples a power for each channel.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomGamma(2)(jax.random.key(0), np.uint8([[[0, 128, 255]]])).tolist()
        [[[0, 64, 255]]]
    """

    gamma: Range = checked((0.8, 1.25), _check_gamma)
    _: dataclasses.KW_ONLY
    per_channel: bool = False
    log_uniform: bool = True
    other_channels = "all"

    def sample(self, rng: Rng) -> Named:
        gammas = rng.between(self.gamma, 3, log=self.log_uniform)
        if not self.per_channel:
            return {"gamma": gammas[0]}
        return dict(zip(CHANNEL_NAMES, gammas, strict=True)) | {"key": rng.key()}

    def _apply(self, sampled: Sampled, image: Pixels, context: Context) -> Pixels:
        if not image.packed or context.strategy == "tpu":
            return super()._apply(sampled, image, context)
        # With no neighbour to share a pass, the powers of 256 levels are all that it needs.
        ramp = image.with_levels([jnp.arange(256)[None]] * image.channels)
        tables = jnp.concatenate(super()._apply(sampled, ramp, context).levels())
        return context.unfused(lambda image: looked_up(image, tables), image, sampled)

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        def raised(x: jax.Array, gamma: jax.Array) -> jax.Array:
            # Black is set aside, since the power has no finite slope there.
            return jnp.where(x > 0, 255 * power(jnp.where(x > 0, x / 255, 1), gamma), 0)

        gammas: Any = [params.get(name, params.get("gamma")) for name in CHANNEL_NAMES]
        if is_wide(image) and self.per_channel:
            uniforms = jax.random.uniform(params["key"], image.shape[-1:], jnp.float32)
            gammas = Rng(None, uniforms).between(self.gamma, len(uniforms), log=self.log_uniform)
        return image_of(list(map(raised, planes_of(image), itertools.cycle(gammas))))


def _check_threshold(what: str, ends: Any) -> Range:
    low, high = check_range(what, ends, 0, 256)
    if isinstance(low, float) and isinstance(high, float) and low < 1 and 0 < high <= 1:
        meant = f"{255 * low:g}" if low == high else f"({255 * low:g}, {255 * high:g})"
        raise InputError(
            f"{what} is a level of 0..256, whatever the images' range. For that share of white, "
            f"write {what}={meant}."
        )
    return low, high


@dataclasses.dataclass(frozen=True)
class Solarize(ColorTransform):
    """Inverts the values at or above a threshold.

    Args:
        threshold: a level of 0..256 whatever the images' range, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.Solarize(p=1)(jax.random.key(0), np.uint8([[[127, 128, 255]]])).tolist()
        [[[127, 127, 0]]]
    """

    threshold: Range = checked(128.0, _check_threshold)
    p: Scalar = dataclasses.field(default=0.5, kw_only=True)
    other_channels = "each"

    def sample(self, rng: Rng) -> Named:
        return {"threshold": rng.between(self.threshold)}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return _through(tone.solarize(params["threshold"]), image)

    def _recolored(self, sampled: Sampled, planes: Planes, stored: Pixels) -> Planes:
        if _is_fixed(self.threshold, 1) and (stored.max_value or 255) <= 2:
            raise InputError(  # torchvision would read it as white
                "threshold is in levels of 0..255, whatever the images' range. For that share of "
                "white, write threshold=255."
            )
        return super()._recolored(sampled, planes, stored)
