"""Takes images through steps that see one at a time, in the way that suits a platform.

"map" loops over the images, "vmap" works on all at once, and "tpu" loops only where an image has
much work of its own.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import AxisType, PartitionSpec

from jaxaug.core.context import Context
from jaxaug.core.fusion import apply_steps, moves_of
from jaxaug.core.node import Node, Params, Trait
from jaxaug.core.targets import MAPS, TARGETS, Fields, Targets
from jaxaug.ops.indexing import varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.versions import mesh_of

_BOXES = ("boxes", "box_valid")
_TO_FLOAT = Trait.LEAVES_RANGE | Trait.TO_UNIT_RANGE

Mapper = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Makes a function of a batch from a function of one image."""


def context_after(steps: Sequence[Node], context: Context) -> Context:
    for trait, max_value in ((Trait.LEAVES_RANGE, None), (Trait.TO_UNIT_RANGE, 1.0)):
        if any(trait in step._traits for step in steps):
            return dataclasses.replace(context, max_value=max_value)
    return context


def each_image(
    steps: Sequence[Node], context: Context, params: Sequence[Params], fields: Fields
) -> Fields:
    """`one_image` for params and fields with a leading axis over the batch."""
    run = functools.partial(one_image, steps, context)
    if context.strategy == "map":
        return _looped(run)(params, fields)
    if context.strategy == "tpu" and any(map(_is_heavy, steps)):
        # A TPU is slow on an image whose last axis is 3, so the batch is packed outside the loop.
        return run(params, fields, light=jax.vmap, heavy=_looped)
    return jax.vmap(run)(params, fields)


def one_image(
    steps: Sequence[Node],
    context: Context,
    params: Sequence[Params],
    fields: Fields,
    light: Mapper = lambda work: work,
    heavy: Mapper = lambda work: work,
) -> Fields:
    """Takes one image through `steps`, or a batch if `light` and `heavy` map its parts over one.

    The targets follow the moves, and never see a kernel.
    """
    images, targets = fields["image"], context.targets
    size = images.shape[-3], images.shape[-2]
    maps = {name: fields[name] for name in fields.keys() & MAPS}
    others = {name: fields[name] for name in fields.keys() - {"image", *MAPS}}
    # Steps that move pixels may fuse with heavy ones, so they count with them.
    looped = [_is_heavy(step) or Trait.MOVES_PIXELS in step._traits for step in steps]
    end = max((i + 1 for i, flag in enumerate(looped) if flag), default=0)

    def outlines(params: Sequence[Params], others: Fields) -> tuple[Sequence[Params], Fields]:
        params, moves = _with_boxes(steps, list(params), size, others, targets)
        return params, targets.moved(others, moves)

    def load(image: jax.Array) -> Pixels:
        if image.dtype != jnp.uint8:
            image = image.astype(context.float_dtype(image.dtype))
        on_bytes = itertools.takewhile(lambda step: not step._traits & _TO_FLOAT, steps)
        return Pixels.of(image, context.max_value, pack=any(map(_is_heavy, on_bytes)))

    def work(params: Sequence[Params], pixels: Pixels, maps: Fields) -> tuple[Pixels, Fields]:
        maps = targets.moved(maps, moves_of(steps, params, size) if maps else [], context.strategy)
        return apply_steps(steps[:end], params[:end], pixels, context), maps

    def finish(params: Sequence[Params], pixels: Pixels) -> jax.Array:
        return context.unpacked(apply_steps(steps[end:], params[end:], pixels, context))

    if others.keys() & TARGETS:
        params, others = light(outlines)(params, others)
    pixels, maps = heavy(work)(params, light(load)(images), maps)
    return {**others, **maps, "image": light(finish)(params, pixels)}


def _is_heavy(step: Node) -> bool:
    """Whether it does more than flip, erase or scale, which any layout of the batch does well."""
    traits = step._traits
    return bool(traits & (Trait.NEEDS_RANGE | Trait.RESAMPLES)) and not traits & _TO_FLOAT


def _with_boxes(
    steps: Sequence[Any], params: list[Params], size: Size, fields: Fields, targets: Targets
) -> tuple[list[Params], list[Move]]:
    """The params, once those that depend on the boxes have seen them, and their moves."""
    moves: list[Move] = []
    for i, step in enumerate(steps):
        size = moves[-1].size if moves else size
        if Trait.READS_BOXES in step._traits and "boxes" in fields:
            so_far = targets.moved({name: fields[name] for name in _BOXES}, moves)
            boxes = targets.to_corners(so_far["boxes"], size)
            params[i] = step._with_boxes(params[i], size, boxes, so_far["box_valid"].astype(bool))
        moves += step._moves(params[i], size)
    return params, moves


def _looped(work: Callable[..., Any]) -> Callable[..., Any]:
    """`lax.map`, with a share for each device of an Auto mesh. Alone, it would gather the batch."""

    def loop(*batch: Any) -> Any:
        return lax.map(lambda one: work(*one), batch)

    def shared_out(*batch: Any) -> Any:
        leaves = jax.tree.leaves(batch)
        mesh = max(map(mesh_of, leaves), key=lambda mesh: mesh.size)
        kinds = zip(mesh.axis_names, mesh.axis_types, strict=True)
        axes = tuple(name for name, kind in kinds if kind == AxisType.Auto)
        devices = math.prod(mesh.shape[name] for name in axes)
        if devices == 1 or len(leaves[0]) % devices:
            return loop(*batch)
        split = PartitionSpec(axes)
        # Unchecked: nothing here is shared between devices, and a user's layer need not know.
        result = jax.shard_map(
            loop, mesh=mesh, in_specs=split, out_specs=split, axis_names=set(axes), check_vma=False
        )(*batch)
        # Without the check, the result's type no longer says that it varies over outer axes.
        return varying_like(result, batch) if mesh.manual_axes else result

    return shared_out
