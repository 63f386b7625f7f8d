"""Takes images through steps that see one at a time, in the way that suits a platform.

"map" loops over the images, "vmap" works on all at once, and "tpu" loops only where an image has
much work of its own.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import AxisType, PartitionSpec

from jaxaug._util.versions import axes_of, mesh_of, shard_map
from jaxaug.core.clips import as_one_frame
from jaxaug.core.context import Context
from jaxaug.core.fusion import apply_steps, move_together, moves_of
from jaxaug.core.node import TO_FLOAT, Node, Params, Trait
from jaxaug.core.scales import check_moves, scales_of
from jaxaug.core.targets import FLAGS, Fields
from jaxaug.ops.indexing import varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.rescaling import rescaled, scaled_size

Mapper = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Makes a function of a batch from a function of one image."""


def context_after(steps: Sequence[Node], context: Context) -> Context:
    for trait, max_value in ((Trait.LEAVES_RANGE, None), (Trait.TO_UNIT_RANGE, 1.0)):
        if any(trait in step._traits for step in steps):
            return dataclasses.replace(context, max_value=max_value, black=context.black and 0.0)
    return context


def each_image(
    steps: Sequence[Node], context: Context, params: Sequence[Params], fields: Fields
) -> Fields:
    """`one_image` for params and fields with a leading axis over the batch."""
    run = functools.partial(one_image, steps, context)
    if context.strategy == "map" and not _is_one_pass(steps):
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
    targets, size = context.targets, (fields["image"].shape[-3], fields["image"].shape[-2])
    images = {name: fields[name] for name in ("image", *targets.images)}
    maps = {name: fields[name] for name in targets.maps if name in fields}
    others = {name: fields[name] for name in fields.keys() - {*images, *maps}}
    scales = scales_of(fields, targets, fields["image"].shape[:-1])
    theirs = {"image": steps} | {
        name: [_step_for(step, scales.get(name), targets.same_colours) for step in steps]
        for name in targets.images
    }
    # Steps that move pixels may fuse with heavy ones, so they count with them.
    looped = [_is_heavy(step) or Trait.MOVES_PIXELS in step._traits for step in steps]
    end = max((i + 1 for i, flag in enumerate(looped) if flag), default=0)

    def outlines(params: Sequence[Params], others: Fields) -> Fields:
        return targets.moved(others, moves_of(steps, params, size))

    def load(image: jax.Array) -> Pixels:
        if image.dtype != jnp.uint8 and context.black is None:
            image = image.astype(context.float_dtype(image.dtype))
        on_bytes = itertools.takewhile(lambda step: not step._traits & TO_FLOAT, steps)
        return context.pixels(image, pack=any(map(_is_heavy, on_bytes)))

    def through(part: slice, params: Sequence[Params], pixels: Any) -> dict[str, Pixels]:
        return {
            k: apply_steps(theirs[k][part], params[part], x, context) for k, x in pixels.items()
        }

    def work(params: Sequence[Params], pixels: Any, maps: Fields) -> tuple[Any, Fields]:
        check_moves(steps, params, size, scales)
        maps = targets.moved(maps, moves_of(steps, params, size) if maps else [], context.strategy)
        return through(slice(end), params, pixels), maps

    def finish(params: Sequence[Params], pixels: Any) -> Fields:
        return {
            k: context.unpacked(x) for k, x in through(slice(end, None), params, pixels).items()
        }

    if others.keys() & FLAGS:
        others = light(outlines)(params, others)
    pixels, maps = heavy(work)(params, {k: light(load)(x) for k, x in images.items()}, maps)
    moved = {**others, **maps}
    if targets.numbers_boxes(moved) and any(Trait.MOVES_PIXELS in step._traits for step in steps):
        moved = light(targets.matched)(moved)
    return {**moved, **light(finish)(params, pixels)}


def _step_for(step: Node, scale: Fraction | None, same_colours: bool) -> Node:
    """What a further image gets in place of `step`. `scale` is None at the image's size."""
    if step._fuses_as == "geometry":
        return _OnlyMoves(step, scale) if scale else step
    coloured = same_colours or step._traits & TO_FLOAT
    return step if coloured else _OnlyMoves(step, scale or Fraction(1))


@dataclasses.dataclass(frozen=True)
class _OnlyMoves(Node):
    """A step without what it does to colours, for a picture of `scale` times the image's size."""

    step: Node
    scale: Fraction

    @property
    def _fuses_as(self) -> str | None:
        return "geometry" if self.step._fuses_as == "geometry" else None

    def _moves(self, params: Params, size: Size) -> list[Move]:
        moves = self.step._moves(params, scaled_size(size, 1 / self.scale))
        return [rescaled(move, self.scale) for move in moves]

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        return move_together([self], [params], image, context)


def _is_heavy(step: Node) -> bool:
    """Whether it does more than flip, erase or scale, which any layout of the batch does well."""
    traits = step._traits
    return bool(traits & (Trait.NEEDS_RANGE | Trait.RESAMPLES)) and not traits & TO_FLOAT


def _is_one_pass(steps: Sequence[Node]) -> bool:
    """Whether they at most flip and normalise. A loop's copies would then double the cost."""
    others = [step for step in steps if not step._traits & TO_FLOAT]
    return len(others) <= 1 and all(step._traits == Trait.MOVES_PIXELS for step in others)


def suited(
    steps: Sequence[Any], context: Context, params: Sequence[Params], fields: Fields
) -> Sequence[Params]:
    """One image's or clip's params, once the steps that depend on the targets have seen them."""
    params, size = list(params), fields["image"].shape[-3:-1]
    moves: list[Move] = []
    for i, step in enumerate(steps):
        if Trait.READS_TARGETS in step._traits:
            read = {name: fields[name] for name in step._reads if name in fields}
            read = as_one_frame(read) if fields["image"].ndim == 4 else read
            # What an earlier step has uncovered is no part of the mask.
            so_far = dataclasses.replace(context.targets, mask_fill=0).moved(
                read, moves, context.strategy
            )
            params[i] = step._suited(params[i], size, so_far, context.targets)
        moves += step._moves(params[i], size)
        size = moves[-1].size if moves else size
    return params


def _looped(work: Callable[..., Any]) -> Callable[..., Any]:
    """`lax.map`, with a share for each device of an Auto mesh. Alone, it would gather the batch."""

    def loop(*batch: Any) -> Any:
        return lax.map(lambda one: work(*one), batch)

    def shared_out(*batch: Any) -> Any:
        leaves = jax.tree.leaves(batch)
        mesh = max(map(mesh_of, leaves), key=lambda mesh: mesh.size)
        axes = axes_of(mesh, AxisType.Auto)
        devices = math.prod(mesh.shape[name] for name in axes)
        if devices == 1 or len(leaves[0]) % devices:
            return loop(*batch)
        split = PartitionSpec(axes)
        # Unchecked: nothing here is shared between devices, and a user's layer need not know.
        result = shard_map(loop, mesh, split, split, axes, checked=False)(*batch)
        # Without the check, the result's type no longer says that it varies over outer axes.
        return varying_like(result, batch) if axes_of(mesh, AxisType.Manual) else result

    return shared_out
