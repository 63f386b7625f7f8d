"""Transforms that add a border."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from jaxaug._util import limits
from jaxaug.core.geometric import mask_fill_field
from jaxaug.core.transform import Named, checked, fixed
from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Scalar, check_size
from jaxaug.ops.matrices import Matrix, shift
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import BLACK
from jaxaug.ops.warp import Fill, check_fill
from jaxaug.transforms.geometry import WholePixels

_POSITIONS = ("center", "top_left", "top_right", "bottom_left", "bottom_right")


def check_padding(what: str, padding: Any) -> tuple[int, ...]:
    """Returns (left, top, right, bottom), from any of torchvision's forms."""
    sides = (
        tuple(padding) if isinstance(padding, Sequence) else (0 if padding is None else padding,)
    )
    if len(sides) not in (1, 2, 4):
        raise InputError(
            f"{what} must be one number, (x, y) or (left, top, right, bottom), got {padding!r}."
        )
    return tuple(check_count(what, side, 0, limits.SIDE) for side in sides * (4 // len(sides)))


@dataclasses.dataclass(frozen=True)
class Pad(WholePixels):
    """Adds a border, as torchvision does.

    Args:
        padding: the border in pixels: one number, (x, y), or (left, top, right, bottom).
        fill: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Pad((0, 1, 0, 2), fill="reflect")(key, image).shape
        (35, 32, 3)
    """

    padding: int | Sequence[int] = checked(dataclasses.MISSING, check_padding)
    _: dataclasses.KW_ONLY
    p: Scalar = fixed(1.0)
    fill: Fill = checked(BLACK, check_fill)
    mask_fill: int | None = mask_fill_field()

    def _sides(self, size: Size) -> tuple[int, ...]:
        """(left, top, right, bottom)."""
        return check_padding("padding", self.padding)

    def output_size(self, size: Size) -> Size:
        left, top, right, bottom = self._sides(size)
        return size[0] + top + bottom, size[1] + left + right

    def coefficients(self, params: Named, size: Size) -> Matrix:
        left, top, _, _ = self._sides(size)
        return shift(left, top)

    def _moves(self, sampled: Any, size: Size) -> list[Move]:
        return [self._move({}, size)] if self.output_size(size) != size else []


@dataclasses.dataclass(frozen=True)
class PadIfNeeded(Pad):
    """Pads an image that is too small, as Albumentations does.

    Args:
        min_height: the fewest rows of the output.
        min_width: the fewest columns of the output.
        multiple: the output's sides are then raised to a multiple of this: one number, or one each
            for (height, width).
        position: of the picture: "center", "top_left", "top_right", "bottom_left" or
            "bottom_right".
        fill: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.PadIfNeeded(40, 20, multiple=3)(key, image).shape
        (42, 33, 3)
    """

    padding: Any = fixed(0)
    min_height: int = checked(1, check_count, 1, limits.SIDE)
    min_width: int = checked(1, check_count, 1, limits.SIDE)
    _: dataclasses.KW_ONLY
    multiple: Any = checked(1, check_size)
    position: str = checked("center", check_choice, _POSITIONS)

    def _sides(self, size: Size) -> tuple[int, ...]:
        wanted = map(max, size, (self.min_height, self.min_width))
        triples = zip(size, wanted, self.multiple, strict=True)
        rows, columns = (new + -new % step - old for old, new, step in triples)
        top = {"top": 0, "center": rows // 2, "bottom": rows}[self.position.split("_")[0]]
        left = {"left": 0, "center": columns // 2, "right": columns}[self.position.split("_")[-1]]
        return left, top, columns - left, rows - top
