"""Random affine warps, in torchvision's way and in Albumentations'."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug.core.geometric import GeometricTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked, optional
from jaxaug.errors import InputError, brief
from jaxaug.ops import matrices
from jaxaug.ops.checks import Range, Scalar, check_counts, check_range, check_scalar
from jaxaug.ops.matrices import Matrix
from jaxaug.ops.moves import Size
from jaxaug.ops.pixels import BLACK
from jaxaug.ops.warp import Fill, check_fill, check_interpolation
from jaxaug.transforms.geometry import check_position


def _check_shares(what: str, ends: Any) -> Range:
    return check_range(f"{what} (a share of the side)", ends, -1, 1, about=0)


def _check_translate(what: str, most: Any) -> Any:
    """One share for both axes, or torchvision's pair of them."""
    if not isinstance(most, list | tuple):
        return check_scalar(f"{what} (a share of the side)", 0 if most is None else most, 0, 1)
    if len(most) != 2 or any(isinstance(x, int | float) and x < 0 for x in most):
        raise InputError(
            f"{what} is the most that an image moves, as shares of (width, height); got "
            f"{brief(most)}. For (lowest, highest), write translate_x= and translate_y=."
        )
    return tuple(_check_translate(what, share) for share in most)


def _check_scale(what: str, ends: Any) -> Range:
    return check_range(what, 0.0 if ends is None else ends, 0.01, about=1)


def _check_shear(what: str, ends: Any) -> Range:
    return check_range(what, 0.0 if ends is None else ends, -89, 89, about=0)


@dataclasses.dataclass(frozen=True)
class RandomAffine(GeometricTransform):
    """Scales, shears and turns about the centre, then translates, as torchvision does.

    Each range is (lowest, highest), or n for (-n, n).

    Args:
        degrees: clockwise, as in torchvision's `RandomAffine`, and unlike `Rotate`.
        translate: the most that it moves either way, as a share of each side. A pair is the shares
            of (width, height), and moves by whole pixels.
        scale: a factor, where n means (1 - n, 1 + n). Above 1 enlarges.
        shear_x: in degrees, within 89 of 0. A positive one moves the lower rows to the left.
        shear_y: in degrees, within 89 of 0. A positive one moves the right-hand columns up.
        translate_x: a range of shares of the width, in place of `translate`.
        translate_y: a range of shares of the height, in place of `translate`.
        scale_x: a factor for the width alone, on top of `scale`.
        scale_y: a factor for the height alone, on top of `scale`.
        centre: the (x, y) in pixels that stays, if not the image's centre.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomAffine(translate_x=(0.5, 0.5)))[0])
        RandomAffine(degrees=0, scale=1, shear_x=0, shear_y=0, x=16, y=0)
    """

    degrees: Range = checked(0.0, check_range, about=0)
    translate: Any = checked(0.0, _check_translate)
    scale: Range | None = checked(0.0, _check_scale)
    shear_x: Range | None = checked(0.0, _check_shear)
    _: dataclasses.KW_ONLY
    shear_y: Range | None = checked(0.0, _check_shear)
    interpolation: str = checked("nearest", check_interpolation)
    fill: Fill = checked(BLACK, check_fill)
    translate_x: Range | None = optional(_check_shares)
    translate_y: Range | None = optional(_check_shares)
    scale_x: Range | None = optional(check_range, 0.01, about=1)
    scale_y: Range | None = optional(check_range, 0.01, about=1)
    centre: Sequence[Scalar] | None = optional(check_position)

    def sample(self, rng: Rng) -> Named:
        x, y = self.translate if isinstance(self.translate, tuple) else (self.translate,) * 2
        ranges = {name: getattr(self, name) for name in ("scale", "shear_x", "shear_y")}
        ranges |= {"x": self.translate_x or (-x, x), "y": self.translate_y or (-y, y)}
        ranges |= {"scale_x": self.scale_x, "scale_y": self.scale_y}
        # From the highest down, so that a key turns an image the same way as `Rotate` does.
        degrees = rng.between(check_range("degrees", self.degrees)[::-1])
        return {"degrees": degrees} | {k: rng.between(ends) for k, ends in ranges.items() if ends}

    def in_pixels(self, params: Named, size: Size) -> Named:
        shifts = {"x": params["x"] * size[1], "y": params["y"] * size[0]}
        whole = isinstance(self.translate, tuple)
        return {**params, **(jax.tree.map(jnp.round, shifts) if whole else shifts)}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        across, down = (jnp.tan(jnp.deg2rad(params[name])) for name in ("shear_x", "shear_y"))
        wide, tall = (params["scale"] * params.get(name, 1) for name in ("scale_x", "scale_y"))
        shape = 1.0 / wide, across / wide, down / tall, (1 + across * down) / tall
        matrix = matrices.shift(params["x"], params["y"])
        matrix = matrices.then(matrix, matrices.rotation(size, -params["degrees"]))
        about_centre = matrices.then(matrix, matrices.about_centre(size, *shape))
        return matrices.pivoted(about_centre, size, self.centre)


def _check_factors(what: str, ends: Any) -> Range:
    return check_range(what, ends, 0.01)


def _check_pixels(what: str, ends: Any) -> tuple[int, int]:
    return check_counts(what, ends, -limits.SIDE, limits.SIDE)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Affine(GeometricTransform):
    """Scales, turns and shears about the centre, then shifts, as Albumentations does.

    Each range is (lowest, highest). One number is a fixed value. Shifts are cut to whole pixels.

    Args:
        scale_x: a factor for the width. Above 1 enlarges.
        scale_y: a factor for the height. Without it, the height gets the width's own factor.
        balanced: a range about 1 shrinks half of the images, and enlarges the others.
        degrees: counter-clockwise.
        shear_x: in degrees. A positive one moves the lower rows to the left.
        shear_y: in degrees. A positive one moves the right-hand columns up.
        translate_x: to the right, as a share of the width.
        translate_y: down, as a share of the height.
        pixels_x: whole pixels to the right, on top of `translate_x`.
        pixels_y: whole pixels down, on top of `translate_y`.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.Affine(pixels_x=3, p=1)(key, image)[:, 3:] == image[:, :-3]).all())
        True
    """

    scale_x: Range = checked(1.0, _check_factors)
    scale_y: Range | None = optional(_check_factors)
    balanced: bool = False
    degrees: Range = checked(0.0, check_range)
    shear_x: Range = checked(0.0, check_range, -89, 89)
    shear_y: Range = checked(0.0, check_range, -89, 89)
    translate_x: Range = checked(0.0, check_range, -1, 1)
    translate_y: Range = checked(0.0, check_range, -1, 1)
    pixels_x: Any = checked(0, _check_pixels)
    pixels_y: Any = checked(0, _check_pixels)
    p: Scalar = 0.5
    fill: Fill = checked(BLACK, check_fill)
    _soft_edge = 1

    def sample(self, rng: Rng) -> Named:
        wide = self._factor(rng, self.scale_x)
        tall = self._factor(rng, self.scale_y) if self.scale_y else wide
        params = {"scale_x": wide, "scale_y": tall}
        params |= {k: rng.between(getattr(self, k)) for k in ("degrees", "shear_x", "shear_y")}
        for axis in "xy":
            fewest, most = getattr(self, f"pixels_{axis}")
            params[f"_share_{axis}"] = rng.between(getattr(self, f"translate_{axis}"))
            params[axis] = rng.integers(fewest, most + 1)
        return params

    def _factor(self, rng: Rng, ends: Any) -> jax.Array:
        low, high = ends
        if self.balanced:
            shrinks = (low < 1) & ((high <= 1) | (rng.uniform() < 0.5))
            low, high = jnp.where(shrinks, low, 1), jnp.where(shrinks, 1, high)
        return rng.uniform(low, high)

    def in_pixels(self, params: Named, size: Size) -> Named:
        sides = zip("yx", size, strict=True)
        return {**params, **{k: params[k] + jnp.trunc(params[f"_share_{k}"] * n) for k, n in sides}}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        across, down = (-jnp.tan(jnp.deg2rad(params[name])) for name in ("shear_x", "shear_y"))
        steps = (
            matrices.shift(params["x"], params["y"]),
            matrices.inverse(matrices.about_centre(size, 1.0, across, down, 1.0)),
            matrices.rotation(size, params["degrees"]),
            matrices.about_centre(size, 1 / params["scale_x"], 0.0, 0.0, 1 / params["scale_y"]),
        )
        return functools.reduce(matrices.then, steps)
