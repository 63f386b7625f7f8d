"""A transform for each named picture of a batch, such as a robot's cameras."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxaug.core.node import Node, Trait, check_transform
from jaxaug.core.targets import FLAGS, Targets
from jaxaug.errors import InputError, InputTypeError, suggest
from jaxaug.ops.checks import summary

Work = Callable[[jax.Array, Any, Any], Any]
"""Takes a key, a batch and a transform, or again a dict of them."""


def each_camera(
    work: Work, key: jax.Array, batch: Any, transforms: Mapping[Any, Any]
) -> dict[Any, Any]:
    """What `work` gives for each field that `transforms` names. Clips come under "video"."""
    if not isinstance(batch, Mapping):
        raise InputTypeError(f"A dict of transforms needs a dict of fields, got {summary(batch)}.")
    results = {}
    for name, transform in transforms.items():
        if name not in batch:
            raise InputError(f"The batch has no {name!r}. {suggest(name, map(str, batch))}")
        field = batch[name]
        try:
            if not isinstance(transform, Mapping) and not isinstance(field, Mapping):
                _check_alone(batch, name, check_transform("augment_batch", transform))
            clips = len(getattr(field, "shape", ())) == 5
            result = work(camera_key(key, name), {"video": field} if clips else field, transform)
        except InputError as error:
            raise type(error)(f"{name!r}: {error}") from None
        if clips and isinstance(result, Mapping):
            [result] = result.values()  # the clips, or their views
        results[name] = result
    return results


def camera_key(key: jax.Array, name: Any) -> jax.Array:
    """By the name alone, so that a new camera changes no other's draws. It is no image's key."""
    number = zlib.crc32(str(name).encode(errors="surrogatepass"))
    return jax.random.fold_in(key, np.uint32(number | 2**31))


def _check_alone(batch: Mapping[Any, Any], name: Any, transform: Node) -> None:
    """Refuses a mask or boxes beside a picture that moves, since they would stay put."""
    shape = tuple(getattr(batch[name], "shape", ()))[:-1]
    if Trait.MOVES_PIXELS not in transform._traits or len(shape) < 3:
        return
    for other in batch.keys() & Targets().kinds.keys() - {name}:
        if other in FLAGS or tuple(getattr(batch[other], "shape", ()))[: len(shape)] == shape:
            raise InputError(
                f"{other!r} would stay put while this picture moves. To move both, make the field "
                f"a dict of 'image' and {other!r}; to leave it, give it another name."
            )
