"""A field that covers the image at a fixed scale: a second picture, or a dense map."""

import contextlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from jaxaug.data.example import BrokenImage, Example
from jaxaug.errors import InputError

Kind = Literal["images", "dense", "nearest"]


class Paired(NamedTuple):
    kind: Kind
    """The option that names it."""
    scale: Fraction
    """Its sides over the image's: a whole number, or one over a whole number."""
    channels: int = 0
    """Of a map."""

    def __repr__(self) -> str:
        return f"{self.kind} at scale {self.scale}" + f", {self.channels} deep" * (
            self.channels > 1
        )

    def scaled(self, lengths: Sequence[int]) -> tuple[int, ...]:
        return tuple(x * self.scale.numerator // self.scale.denominator for x in lengths)

    def check_size(self, own: Sequence[int], image: Sequence[int]) -> None:
        if any(a != b * self.scale for a, b in zip(own, image, strict=True)):
            raise BrokenImage(
                f"it is {own[1]}x{own[0]}, and not {self.scale} times the image's "
                f"{image[1]}x{image[0]}, as in other items"
            )

    def map_of(self, example: Example, name: str, image: Sequence[int]) -> np.ndarray:
        """(H, W, C) float32, checked against the image's size."""
        with in_field(name):
            self.check_size((values := example.maps[name]()).shape[:2], image)
            if values.shape[2] != self.channels:
                raise BrokenImage(f"it has {values.shape[2]} channels, and others {self.channels}")
        return values


@contextlib.contextmanager
def in_field(name: str) -> Iterator[None]:
    """Adds the field's name to what is wrong with it."""
    try:
        yield
    except BrokenImage as error:
        raise BrokenImage(f"its {name!r}: {error}") from error.__cause__
    except InputError as error:
        if type(error) is not InputError:  # such as a bucket's, which callers tell apart
            raise
        raise InputError(f"{error} This is about its field {name!r}.") from None
