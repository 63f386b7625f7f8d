"""Transforms that merge, reorder or drop an image's channels."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.color import ColorTransform
from jaxaug.core.context import Context
from jaxaug.core.node import Params, Trait
from jaxaug.core.rng import Rng, pick
from jaxaug.core.transform import Named, Sampled, Transform, checked
from jaxaug.errors import InputError, check_count
from jaxaug.ops.checks import Scalar, check_color
from jaxaug.ops.color_ops import grey_of, luma
from jaxaug.ops.hues import Planes
from jaxaug.ops.indexing import entry
from jaxaug.ops.pixels import BLACK, Pixels
from jaxaug.ops.warp import check_solid
from jaxaug.transforms.planes import (
    CHANNEL_NAMES,
    CHANNEL_ORDERS,
    image_of,
    is_wide,
    planes_of,
    reordered,
)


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
        return image_of([grey_of(planes_of(image))] * image.shape[-1])


@dataclasses.dataclass(frozen=True)
class Grayscale(Transform):
    """Gives every image's luma. For a share of the images, use `RandomGrayscale`.

    Args:
        num_output_channels: 1, or 3 equal ones.

    Example:
        >>> jaxaug.Grayscale()(jax.random.key(0), np.uint8([[[255, 0, 0]]])).tolist()
        [[[76]]]
    """

    num_output_channels: int = 1
    _traits = Trait.NEEDS_RANGE | Trait.SETS_CHANNELS
    _at_any_scale = True

    def __post_init__(self) -> None:
        if check_count("num_output_channels", self.num_output_channels, 1, 3) == 2:
            raise InputError("num_output_channels must be 1 or 3, got 2.")

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        check_color(image, self.name)
        planes = [luma(image).astype(jnp.float32)] * self.num_output_channels
        return dataclasses.replace(image.with_planes(planes), channels=len(planes))


@dataclasses.dataclass(frozen=True)
class ChannelShuffle(ColorTransform):
    """Puts the channels in any of their orders.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> shuffled = jaxaug.ChannelShuffle(p=1)(jax.random.key(0), np.uint8([[[1, 2, 3]]]))
        >>> sorted(shuffled.ravel().tolist())
        [1, 2, 3]
    """

    p: Scalar = 0.5
    other_channels = "all"

    def sample(self, rng: Rng) -> Named:
        order = entry(CHANNEL_ORDERS, rng.integers(len(CHANNEL_ORDERS)))
        return dict(zip(CHANNEL_NAMES, order, strict=True)) | {"key": rng.key()}

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if is_wide(image):
            return reordered(image, jax.random.permutation(params["key"], image.shape[-1]))
        return reordered(image, [params[name] for name in CHANNEL_NAMES])


def _check_one_value(what: str, fill: Any) -> tuple[float, ...]:
    if len(fill := check_solid(what, fill)) != 1:
        raise InputError(f"{what} must be one number, got {fill}.")
    return fill


@dataclasses.dataclass(frozen=True)
class ChannelDrop(ColorTransform):
    """Sets one of the channels to one level.

    Args:
        p: the probability, 0 to 1, that an image gets it.
        fill: the value that the channel gets, in the images' range. By default black.

    Example:
        >>> int(jaxaug.ChannelDrop(p=1)(jax.random.key(0), np.uint8([[[5, 5, 5]]])).sum())
        10
    """

    p: Scalar = 0.5
    _: dataclasses.KW_ONLY
    fill: Any = checked(BLACK, _check_one_value)
    other_channels = "all"

    def sample(self, rng: Rng) -> Named:
        share = rng.uniform()
        return {"channel": pick(share, 3), "_share": share}

    def _recolored(self, sampled: Sampled, planes: Planes, stored: Pixels) -> Planes:
        params = {**sampled.params, "level": stored.levels_of(self.fill)[0]}
        return super()._recolored(sampled._replace(params=params), planes, stored)

    def color(self, params: Named, image: jax.Array) -> jax.Array:
        if image.shape[-1] == 1:
            raise InputError("ChannelDrop needs several channels: it would erase a grey image.")
        dropped, planes = pick(params["_share"], image.shape[-1]), enumerate(planes_of(image))
        return image_of([jnp.where(dropped == c, params["level"], x) for c, x in planes])
