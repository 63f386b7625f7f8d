"""Random damage of the kinds that cameras and codecs do."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.color import ColorTransform
from jaxaug.core.context import Context
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError
from jaxaug.ops.checks import Range, Scalar, check_color, check_counts, check_range
from jaxaug.ops.jpeg import compressed
from jaxaug.ops.moves import ByAxis
from jaxaug.ops.noise import with_noise
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.resample import move_image
from jaxaug.ops.warp import check_interpolation
from jaxaug.transforms.filters import Filter


@dataclasses.dataclass(frozen=True)
class GaussianNoise(ColorTransform):
    """Adds normal noise to each value, as torchvision does. A clip's frames get the same noise.

    Args:
        mean: the noise's mean as a share of the range, -1 to 1, or (lowest, highest).
        sigma: the standard deviation as a share of the range, 0 to 1, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.GaussianNoise(0.2, 0)(jax.random.key(0), np.uint8([[[9]]])).tolist()
        [[[60]]]
    """

    mean: Range = checked(0.0, check_range, -1, 1)
    sigma: Range = checked(0.1, check_range, 0, 1)
    other_channels = "all"
    _at_any_scale = False

    def sample(self, rng: Rng) -> Named:
        return {"mean": rng.between(self.mean), "sigma": rng.between(self.sigma), "key": rng.key()}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        return with_noise(params["key"], image, 255 * params["mean"], 255 * params["sigma"])


@dataclasses.dataclass(frozen=True)
class JPEG(Filter):
    """Gives the pixels that saving as a JPEG and opening again would, without leaving the device.

    Args:
        quality: 1 to 100: one whole number, or (lowest, highest).
        bgr: takes the first channel for blue, as Albumentations does.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.JPEG(quality=1)(jax.random.key(0), np.uint8([[[140]]])).tolist()
        [[[128]]]
    """

    quality: Any = checked((50, 95), check_counts, 1, 100)
    bgr: bool = dataclasses.field(default=False, kw_only=True)

    def sample(self, rng: Rng) -> Named:
        return {"quality": rng.integers(self.quality[0], self.quality[1] + 1)}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        check_color(image, self.name)
        if image.is_deep:
            raise InputError(f"JPEG has 256 levels, but the image's range has {image.max_value:g}.")
        return compressed(image, params["quality"], context.strategy, self.bgr)


@dataclasses.dataclass(frozen=True)
class Downscale(Filter):
    """Shrinks the image and enlarges it again, as Albumentations does. Neither is antialiased.

    Args:
        scale: the smaller image's share of each side, or (lowest, highest).
        down: the interpolation for shrinking: "nearest", "bilinear" or "opencv_bicubic".
        up: the interpolation for enlarging: "nearest", "bilinear" or "opencv_bicubic".
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> row = np.uint8([[[1], [2], [3], [4]]])
        >>> jaxaug.Downscale(0.5, p=1)(jax.random.key(0), row).ravel().tolist()
        [1, 1, 3, 3]
    """

    scale: Range = checked(0.25, check_range, 1e-3, 1)
    _: dataclasses.KW_ONLY
    down: str = checked("nearest", check_interpolation)
    up: str = checked("nearest", check_interpolation)
    p: Scalar = 0.5

    def sample(self, rng: Rng) -> Named:
        return {"scale": rng.between(self.scale)}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        def small(side: int) -> jax.Array:
            return jnp.maximum(jnp.round(side * params["scale"]), 1)

        # The smaller image lies at the top left of the old size, which repeats its last pixels.
        def shrunk(position: jax.Array, side: int) -> jax.Array:
            return _source(jnp.minimum(position, small(side) - 0.5), 1 / params["scale"], self.down)

        def enlarged(position: jax.Array, side: int) -> jax.Array:
            return _source(position, small(side) / side, self.up)

        sizes: Any = {"source": image.size, "size": image.size}
        down = ByAxis(shrunk, interpolation=self.down, **sizes)
        up = ByAxis(enlarged, interpolation=self.up, **sizes)
        for moves in [[down, up]] if self.down == self.up == "nearest" else [[down], [up]]:
            work = functools.partial(move_image, moves=moves, strategy=context.strategy)
            image = context.unfused(work, image, params)
        return image


def _source(position: jax.Array, ratio: jax.Array, interpolation: str) -> jax.Array:
    """Where OpenCV's resize reads a pixel's centre. Its nearest goes by the pixel's corner."""
    if interpolation == "nearest":
        return jnp.floor((position - 0.5) * ratio + 1e-4) + 0.5
    return position * ratio
