"""Runs work that is written for images on clips, whose frames all get the same params.

A clip's pixels and targets have an axis of frames after the batch's. Its label has none.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxaug.core.node import Params
from jaxaug.core.targets import Fields

_OF_THE_CLIP = ("label", "partner_label", "lam")

Work = Callable[[Params, Fields], Fields]
"""Takes a batch of images, and their params."""


def as_images(work: Work, params: Params, fields: Fields) -> Fields:
    """For work that sees one image at a time: the frames of all clips become one batch."""
    if fields["image"].ndim == 4:
        return work(params, fields)
    count, length = fields["image"].shape[:2]

    def flat(x: jax.Array) -> jax.Array:
        return x.reshape(count * length, *x.shape[2:])

    def repeated(x: jax.Array) -> jax.Array:
        return flat(jnp.broadcast_to(x[:, None], (count, length, *x.shape[1:])))

    frames = {name: flat(x) for name, x in fields.items() if name not in _OF_THE_CLIP}
    frames = work(jax.tree.map(repeated, params), frames)
    return fields | {name: x.reshape(count, length, *x.shape[1:]) for name, x in frames.items()}


def frame_by_frame(work: Work, params: Params, fields: Fields) -> Fields:
    """For a mix: the clips' first frames are one batch, their second frames another, and so on."""
    if fields["image"].ndim == 4:
        return work(params, fields)
    axes = {name: None if name in _OF_THE_CLIP else 1 for name in fields}
    mixed = jax.vmap(work, (None, axes), 1)(params, fields)
    return {name: x[:, 0] if name in _OF_THE_CLIP else x for name, x in mixed.items()}


def as_one_frame(targets: Fields) -> Fields:
    """One clip's boxes as one list, and its masks as the channels of one."""
    return {
        name: jnp.moveaxis(x, 0, -1).reshape(*x.shape[1:3], -1)
        if name == "mask"
        else x.reshape(-1, *x.shape[2:])
        for name, x in targets.items()
    }
