"""The steps from pixels to a model's input."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxaug.errors import InputError
from jaxaug.ops.checks import check_scalar
from jaxaug.ops.pixels import Pixels, clipped
from jaxaug.transforms.base import Context, Draw, Trait, Transform
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD


@dataclasses.dataclass(frozen=True)
class Normalize(Transform):
    """(x - mean) / std, both as fractions of the value range: one number, or one a channel."""

    mean: float | Sequence[float] = IMAGENET_MEAN
    std: float | Sequence[float] = IMAGENET_STD

    def __post_init__(self) -> None:
        self._store(mean=_fractions("mean", self.mean), std=_fractions("std", self.std))
        if not np.all(self.std):
            raise InputError(f"Normalize's std must be above 0, got {self.std}.")

    @property
    def traits(self) -> Trait:
        return Trait.NEEDS_RANGE | Trait.LEAVES_RANGE

    def apply(self, draw: Draw, image: Pixels, context: Context) -> Pixels:
        assert image.white is not None  # Chain refuses a second Normalize
        if {np.size(self.mean), np.size(self.std)} - {1, image.channels}:
            raise InputError(
                f"Normalize has mean {self.mean} and std {self.std}, but the image has shape "
                f"{(*image.size, image.channels)}: give one value, or one for each channel."
            )
        mean = np.array(self.mean, np.float32).reshape(1, 1, -1) * np.float32(image.white)
        scale = 1 / (np.array(self.std, np.float32).reshape(1, 1, -1) * np.float32(image.white))
        pixels = context.unpacked(image)
        result = (pixels.astype(jnp.float32) - mean) * scale
        return Pixels.of(result.astype(context.float_dtype(pixels.dtype)), white=None)


def _fractions(what: str, values: float | Sequence[float]) -> tuple[float, ...]:
    name = f"Normalize's {what} (a fraction of the range: divide levels by 255)"
    return tuple(float(check_scalar(name, value, 0, 1)) for value in np.ravel(values))


@dataclasses.dataclass(frozen=True)
class ByteToFloat(Transform):
    """Makes floats of 0..1. Later steps go on in that range."""

    @property
    def traits(self) -> Trait:
        return Trait.NEEDS_RANGE | Trait.TO_UNIT_RANGE

    def apply(self, draw: Draw, image: Pixels, context: Context) -> Pixels:
        assert image.white is not None  # Chain refuses it after Normalize
        pixels = context.unpacked(image)
        result = clipped(pixels.astype(jnp.float32) / image.white, 1)
        return Pixels.of(result.astype(context.float_dtype(pixels.dtype)), white=1.0)
