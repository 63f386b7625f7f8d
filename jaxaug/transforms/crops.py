"""Transforms that cut a window out of the image."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from jaxaug._util.resizing import up_to
from jaxaug.core.geometric import mask_fill_field
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, Sampled, checked, fixed
from jaxaug.errors import InputError, check_count
from jaxaug.ops.checks import Scalar
from jaxaug.ops.matrices import Matrix, shift
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import BLACK
from jaxaug.ops.rescaling import times
from jaxaug.ops.warp import Fill, check_fill
from jaxaug.transforms.geometry import WholePixels
from jaxaug.transforms.padding import Pad, check_padding
from jaxaug.transforms.sized import Sized


@dataclasses.dataclass(frozen=True)
class Crop(WholePixels):
    """Cuts the same window from every image.

    Args:
        top: the window's first row.
        left: the window's first column.
        height: the window's number of rows.
        width: the window's number of columns.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.Crop(1, 2, 8, 9)(key, image) == image[1:9, 2:11]).all())
        True
    """

    top: int
    left: int
    height: int
    width: int
    _: dataclasses.KW_ONLY
    p: Scalar = fixed(1.0)

    def __post_init__(self) -> None:
        for name, least in (("top", 0), ("left", 0), ("height", 1), ("width", 1)):
            check_count(name, getattr(self, name), least)

    def output_size(self, size: Size) -> Size:
        return self.height, self.width

    def coefficients(self, params: Named, size: Size) -> Matrix:
        if self.top + self.height > size[0] or self.left + self.width > size[1]:
            raise InputError(f"{self} does not fit in {size}. Pad the image first.")
        return shift(-self.left, -self.top)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CenterCrop(Sized):
    """Cuts the centre, as torchvision does.

    Args:
        height: the output's height in pixels, or (height, width). A float up to 1 is a share of the
            image's side.
        width: the width in pixels. By default it equals the height.
        round_down: an odd pixel is left over at the bottom or right, as in Albumentations.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.CenterCrop(16)(key, image) == image[8:24, 8:24]).all())
        True
    """

    round_down: bool = False
    p: Scalar = fixed(1.0)

    def coefficients(self, params: Named, size: Size) -> Matrix:
        rounded = math.floor if self.round_down else round
        return shift(*(-rounded(spare / 2) for spare in self._spare(size)[::-1]))


@dataclasses.dataclass(frozen=True)
class RandomCrop(Sized):
    """Cuts a window anywhere in the padded image.

    Args:
        height: the output's height in pixels, or (height, width). A float up to 1 is a share of the
            image's side.
        width: by default the height. Give it by name: torchvision's second argument is `padding`.
        p: the probability, 0 to 1, of a random window. Other images get the centre.
        padding: the border in pixels: one number, (x, y), or (left, top, right, bottom).
        pad_if_needed: pads an image that is still too small by what it lacks, on both sides.
        fill: the padding's colour: a pixel value, one per channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.RandomCrop(32, padding=4)(key, image).shape
        (32, 32, 3)
    """

    _: dataclasses.KW_ONLY
    padding: int | Sequence[int] = checked(0, check_padding)
    pad_if_needed: bool = False
    fill: Fill = checked(BLACK, check_fill)
    mask_fill: int | None = mask_fill_field()

    @property
    def _traits(self) -> Trait:
        return super()._traits | Trait.CUTS_ON_GRID

    def sample(self, rng: Rng) -> Named:
        return {"top": rng.uniform(), "left": rng.uniform()}

    def in_pixels(self, params: Named, size: Size) -> Named:
        rows, columns = self._spare(self._pad(size).output_size(size))
        grid, spare = params.get("grid", 1), {"top": rows, "left": columns}
        return {k: times(up_to(most // grid, params[k], jnp), grid) for k, most in spare.items()}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        left, top, _, _ = check_padding("padding", self._pad(size).padding)
        return shift(left - params["left"], top - params["top"])

    def _pad(self, size: Size) -> Pad:
        sides = check_padding("padding", self.padding)
        if self.pad_if_needed:
            pairs = zip(self.output_size(size), Pad(padding=sides).output_size(size), strict=True)
            lacking = [max(wanted - side, 0) for wanted, side in pairs]
            sides = tuple(side + lacking[1 - i % 2] for i, side in enumerate(sides))
        return Pad(padding=sides, fill=self.fill, mask_fill=self.mask_fill)

    @property
    def _uncovered(self) -> Any:
        return self.fill if self.pad_if_needed or self.padding != (0, 0, 0, 0) else None

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        if self._uncovered:  # two moves round as `Pad` and then a crop do
            pad, unpadded = self._pad(size), RandomCrop(self.output_size(size), p=self.p)
            return [*pad._moves(None, size), *unpadded._moves(sampled, pad.output_size(size))]
        centre = [round(spare / 2 / sampled.grid) * sampled.grid for spare in self._spare(size)]
        return [self._window_or(centre, self._with_grid(sampled), size)]

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        return super()._describe(self._with_grid(sampled), size)

    def _with_grid(self, sampled: Sampled) -> Sampled:
        return sampled._replace(params={**sampled.params, "grid": sampled.grid})
