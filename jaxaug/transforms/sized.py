"""The bases of the transforms that are told the size of their output."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from jaxaug.core.transform import Sampled, checked
from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_size
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.warp import check_interpolation
from jaxaug.transforms.geometry import WholePixels


class _Share(float):
    """Of a side. It equals no count of pixels, or jit would take the whole side for one pixel."""

    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, float) and float(self) == float(other)

    def of(self, side: int) -> int:
        return max(int(side * self + 1e-9), 1)


def size_fields(owner: str, height: Any, width: Any, shares: bool = False) -> dict[str, Any]:
    """The height and the width, from two numbers, from a pair, or from one number for both.

    With `shares`, they may both be floats up to 1.
    """
    if isinstance(height, Sequence) and width is not None:
        raise InputError(f"{owner} got the size {height}, and the width {width} too.")
    if isinstance(height, Sequence) and len(height) == 1:  # as torchvision allows
        height = height[0]
    given = height if width is None else (height, width)
    pair = given if isinstance(given, list | tuple) else (given, given)
    if shares and len(pair) == 2 and all(isinstance(x, float) and 0 < x <= 1 for x in pair):
        return {"height": _Share(pair[0]), "width": _Share(pair[1])}
    height, width = check_size(f"{owner}'s size", given)
    return {"height": height, "width": width}


@dataclasses.dataclass(frozen=True)
class Sized(WholePixels):
    """Gives an output of `height` x `width`."""

    height: Any
    width: Any = None
    _takes_shares = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(**size_fields(self.name, self.height, self.width, self._takes_shares))

    def output_size(self, size: Size) -> Size:
        if isinstance(self.height, _Share):
            return self.height.of(size[0]), self.width.of(size[1])
        return check_size("size", (self.height, self.width))

    def _spare(self, size: Size) -> Size:
        """How many rows and columns a crop leaves over."""
        after = self.output_size(size)
        if after[0] > size[0] or after[1] > size[1]:
            rows, columns = (max(new - old, 0) for new, old in zip(after, size, strict=True))
            border = columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2
            pads = hasattr(self, "pad_if_needed")
            cure = "Set pad_if_needed" if pads else f"Put Pad({border}) ahead of it"
            raise InputError(f"{self.name} of {after} does not fit in {size}. {cure}.")
        return size[0] - after[0], size[1] - after[1]

    def _window_or(self, otherwise: Sequence[Scalar], sampled: Sampled, size: Size) -> Move:
        """The move for `sampled`. An image that `p` leaves out gets the params `otherwise`."""
        pairs = zip(self.in_pixels(sampled.params, size).items(), otherwise, strict=True)
        return self._move({k: jnp.where(self._applies(sampled), a, b) for (k, a), b in pairs}, size)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resizing(Sized):
    interpolation: str = checked("bilinear", check_interpolation)
    antialias: bool = True
    _takes_shares = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.antialias and self.interpolation == "opencv_bicubic":
            raise InputError("interpolation='opencv_bicubic' needs antialias=False.")

    @property
    def _uncovered(self) -> Any:
        return None

    def _style(self, size: Size) -> dict[str, Any]:
        if self.antialias:
            return super()._style(size)
        # OpenCV and PyTorch resize with this cubic.
        kind = "opencv_bicubic" if self.interpolation == "bicubic" else self.interpolation
        return super()._style(size) | {"interpolation": kind, "shrink": None}

    def _shrink(self, size: Size, after: Size) -> float:
        return max(size[0] / after[0], size[1] / after[1])  # at any size: it picks the filter
