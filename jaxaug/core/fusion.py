"""Runs a chain's steps in order, with neighbours of one kind joined into one pass."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from jaxaug.core.context import Context
from jaxaug.core.node import Node, Params
from jaxaug.ops.indexing import varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.resample import move_image


def apply_steps(
    steps: Sequence[Node], params: Sequence[Params], image: Pixels, context: Context
) -> Pixels:
    for kind, group in itertools.groupby(zip(steps, params, strict=True), lambda p: p[0]._fuses_as):
        members, theirs = zip(*group, strict=True)
        if kind and len(members) > 1:
            together = move_together if kind == "geometry" else color_together
            image = together(members, theirs, image, context)
        else:
            for step, own in zip(members, theirs, strict=True):
                image = step._apply(own, image, context)
    return image


def moves_of(steps: Sequence[Node], params: Sequence[Params], size: Size) -> list[Move]:
    moves: list[Move] = []
    for step, own in zip(steps, params, strict=True):
        moves += step._moves(own, moves[-1].size if moves else size)
    return moves


def move_together(
    steps: Sequence[Node], params: Sequence[Params], image: Pixels, context: Context
) -> Pixels:
    moves = moves_of(steps, params, image.size)
    if not moves:
        return image
    copies = all(move.along_axes and not move.interpolation for move in moves)
    if context.strategy == "map" and copies and image.channels > 4:  # too light for its own pass
        return move_image(image, moves, "map")
    return context.unfused(lambda image: move_image(image, moves, context.strategy), image, params)


def color_together(
    steps: Sequence[Any], params: Sequence[Params], image: Pixels, context: Context
) -> Pixels:
    def one_pass(image: Pixels) -> Pixels:
        planes = image.planes()
        for step, own in zip(steps, params, strict=True):
            planes = step._recolored(own, planes, image)
        return image.with_planes([image.rounded(plane) for plane in planes])

    if context.strategy != "map" or not image.is_uint8 or any(step._always for step in steps):
        return context.unfused(one_pass, image, params)
    drawn = jnp.any(jnp.stack([own.applied for own in params]))
    return lax.cond(drawn, one_pass, lambda same: same, varying_like(image, params))
