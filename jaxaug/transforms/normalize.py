"""The steps from pixels to a model's input."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxaug.core.context import Context
from jaxaug.core.node import Params, Trait
from jaxaug.core.transform import Transform, checked
from jaxaug.errors import InputError
from jaxaug.ops.checks import check_scalar
from jaxaug.ops.pixels import Pixels, clipped
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD


def _fractions(what: str, values: float | Sequence[float]) -> tuple[float, ...]:
    name = f"Normalize's {what} (a fraction of the range: divide levels by 255)"
    return tuple(float(check_scalar(name, value, 0, 1)) for value in np.ravel(values))


@dataclasses.dataclass(frozen=True)
class Normalize(Transform):
    """Gives (x - mean) / std, as floats. Only erasing, mixes and plain copies may follow it.

    Args:
        mean: a share of the value range, 0 to 1: one number, or one for each channel. By default
            ImageNet's.
        std: a share of the value range, above 0: one number, or one for each channel.

    Example:
        >>> jaxaug.Normalize(0.5, 0.5)(jax.random.key(0), np.uint8([[[0]]])).round(3).tolist()
        [[[-1.0]]]
    """

    mean: float | Sequence[float] = checked(IMAGENET_MEAN, _fractions)
    std: float | Sequence[float] = checked(IMAGENET_STD, _fractions)
    _traits = Trait.NEEDS_RANGE | Trait.LEAVES_RANGE
    _at_any_scale = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.all(self.std):
            raise InputError(f"Normalize's std must be above 0, got {self.std}.")

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        assert image.max_value is not None  # Chain refuses a second Normalize
        if {np.size(self.mean), np.size(self.std)} - {1, image.channels}:
            raise InputError(
                f"Normalize has mean {self.mean} and std {self.std}, but the image has shape "
                f"{(*image.size, image.channels)}: give one value, or one for each channel."
            )
        pair = np.array(self.mean, np.float32, ndmin=3), np.array(self.std, np.float32, ndmin=3)
        mean, std = (values * np.float32(image.max_value) for values in pair)
        pixels = context.unpacked(image)
        result = (pixels.astype(jnp.float32) - mean) * (1 / std)
        return Pixels.of(result.astype(context.float_dtype(pixels.dtype)), max_value=None)


@dataclasses.dataclass(frozen=True)
class ByteToFloat(Transform):
    """Converts to floats of 0..1. Later steps work in that range.

    Example:
        >>> jaxaug.ByteToFloat()(jax.random.key(0), np.uint8([[[0], [255]]])).tolist()
        [[[0.0], [1.0]]]
    """

    _traits = Trait.NEEDS_RANGE | Trait.TO_UNIT_RANGE
    _at_any_scale = True

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        assert image.max_value is not None  # Chain refuses it after Normalize
        pixels = context.unpacked(image)
        result = clipped(pixels.astype(jnp.float32) / image.max_value, 1)
        return Pixels.of(result.astype(context.float_dtype(pixels.dtype)), max_value=1.0)
