"""Takes the (H, W, C) image of a colour transform apart into planes, and puts it together."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.hues import Planes

CHANNEL_NAMES = ("red", "green", "blue")
CHANNEL_ORDERS = tuple(itertools.permutations(range(3)))


def planes_of(image: jax.Array) -> Planes:
    """XLA cancels this against `image_of`, so neighbours work on planes, which vectorise well."""
    return [image[..., channel] for channel in range(image.shape[-1])]


def image_of(planes: Planes) -> jax.Array:
    return jnp.stack(planes, axis=-1)


def reordered(image: jax.Array, order: Any) -> jax.Array:
    if image.shape[-1] == 1:
        return image
    return image_of([jax.lax.select_n(channel, *planes_of(image)) for channel in order])


def is_wide(image: jax.Array) -> bool:
    return image.shape[-1] not in (1, 3)
