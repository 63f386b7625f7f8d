"""Takes samples through steps that see one image at a time, in the way that suits a platform.

"map" loops over the images, "vmap" works on all at once, and "tpu" loops only where an image has
much work of its own.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import jmp
from jax import lax
from jax.sharding import AxisType, PartitionSpec

from jaxaug.ops.indexing import varying_like
from jaxaug.ops.moves import Move
from jaxaug.ops.op import Strategy
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms import arguments
from jaxaug.transforms.base import Context, Draw, Trait, Transform
from jaxaug.transforms.fusion import apply_steps, moves_of
from jaxaug.transforms.targets import MAPS, TARGETS, Fields, Targets
from jaxaug.versions import mesh_of

_BOXES = ("boxes", "box_valid")
_TO_FLOAT = Trait.LEAVES_RANGE | Trait.TO_UNIT_RANGE

Mapper = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Makes a function of a batch from a function of one sample."""


class Settings(NamedTuple):
    """What a caller says of a batch."""

    policy: jmp.Policy | None
    white: float | None
    """The stored value of full brightness; None once normalised."""
    targets: Targets

    @classmethod
    def checked(cls, policy: Any, value_range: Any, targets: Any, images: jax.Array) -> Self:
        arguments.check_policy(policy)
        white = arguments.white_of(value_range, images)
        return cls(policy, white, arguments.check_targets(targets))

    def after(self, steps: Sequence[Transform]) -> Self:
        if any(Trait.LEAVES_RANGE in step.traits for step in steps):
            return self._replace(white=None)
        unit = any(Trait.TO_UNIT_RANGE in step.traits for step in steps)
        return self._replace(white=1.0) if unit else self


def each_sample(
    steps: Sequence[Transform],
    settings: Settings,
    strategy: Strategy,
    draws: Sequence[Draw],
    fields: Fields,
) -> Fields:
    """`one_sample` for draws and fields with a leading axis over the batch."""
    run = functools.partial(one_sample, steps, settings, strategy)
    if strategy == "map":
        return _looped(run)(draws, fields)
    if strategy == "tpu" and any(map(_is_heavy, steps)):
        # A TPU is slow on an image whose last axis is 3, so the batch is packed outside the loop.
        return run(draws, fields, light=jax.vmap, heavy=_looped)
    return jax.vmap(run)(draws, fields)


def one_sample(
    steps: Sequence[Transform],
    settings: Settings,
    strategy: Strategy,
    draws: Sequence[Draw],
    fields: Fields,
    light: Mapper = lambda work: work,
    heavy: Mapper = lambda work: work,
) -> Fields:
    """Takes one sample through `steps`, or a batch if `light` and `heavy` map its parts over one.

    The targets follow the moves, and never see a kernel.
    """
    context, images = Context(settings.policy, strategy), fields["image"]
    size = images.shape[-3], images.shape[-2]
    maps = {name: fields[name] for name in fields.keys() & MAPS}
    others = {name: fields[name] for name in fields.keys() - {"image", *MAPS}}
    # Steps that move pixels may fuse with heavy ones, so they count with them.
    end = max((i + 1 for i, s in enumerate(steps) if _is_heavy(s) or _moves(s)), default=0)

    def outlines(draws: Sequence[Draw], others: Fields) -> tuple[Sequence[Draw], Fields]:
        draws, moves = _aimed(steps, draws, size, others, settings.targets)
        return draws, settings.targets.moved(others, moves)

    def load(image: jax.Array) -> Pixels:
        if image.dtype != jnp.uint8:
            image = image.astype(context.float_dtype(image.dtype))
        on_bytes = itertools.takewhile(lambda step: not step.traits & _TO_FLOAT, steps)
        return Pixels.of(image, settings.white, pack=any(map(_is_heavy, on_bytes)))

    def work(draws: Sequence[Draw], pixels: Pixels, maps: Fields) -> tuple[Pixels, Fields]:
        moves = moves_of(steps, draws, size) if maps else []
        maps = settings.targets.moved(maps, moves, context.strategy)
        return apply_steps(steps[:end], draws[:end], pixels, context), maps

    def finish(draws: Sequence[Draw], pixels: Pixels) -> jax.Array:
        return context.unpacked(apply_steps(steps[end:], draws[end:], pixels, context))

    if others.keys() & TARGETS:
        draws, others = light(outlines)(draws, others)
    pixels, maps = heavy(work)(draws, light(load)(images), maps)
    return {**others, **maps, "image": light(finish)(draws, pixels)}


def _is_heavy(step: Transform) -> bool:
    """Whether it does more than flip, erase or scale, which any layout of the batch does well."""
    return bool(step.traits & (Trait.NEEDS_RANGE | Trait.RESAMPLES)) and not step.traits & _TO_FLOAT


def _moves(step: Transform) -> bool:
    return Trait.MOVES_PIXELS in step.traits


def _aimed(
    steps: Sequence[Transform],
    draws: Sequence[Draw],
    size: tuple[int, int],
    fields: Fields,
    targets: Targets,
) -> tuple[list[Draw], list[Move]]:
    """The draws, once those that depend on the boxes have seen them, and their moves."""
    draws = list(draws)
    moves: list[Move] = []
    for i, step in enumerate(steps):
        size = moves[-1].size if moves else size
        if Trait.AIMS in step.traits and "boxes" in fields:
            so_far = targets.moved({name: fields[name] for name in _BOXES}, moves)
            boxes = targets.to_corners(so_far["boxes"], size)
            draws[i] = step.aim(draws[i], size, boxes, so_far["box_valid"].astype(bool))
        moves += step.moves(draws[i], size)
    return draws, moves


def _looped(work: Callable[..., Any]) -> Callable[..., Any]:
    """`lax.map`, with a share for each device of an Auto mesh. Alone, it would gather the batch."""

    def loop(*batch: Any) -> Any:
        return lax.map(lambda sample: work(*sample), batch)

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
        return varying_like(result, batch) if mesh.manual_axes else result  # which that forgot

    return shared_out
