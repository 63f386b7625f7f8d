"""Runs a transform on one sample or on a batch, by either strategy, however it is sharded."""

import functools
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jmp
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from jaxaug.errors import InputError, check_choice
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.arguments import check_key, check_policy, images_of, labels_of, white_of
from jaxaug.transforms.base import BatchTransform, Context, Draw, Trait, Transform, check_transform
from jaxaug.transforms.compiled import compiled

STRATEGIES = ("auto", "map", "vmap")

AxisName = Hashable | None
Fields = dict[str, jax.Array]
"""The part of a batch that a transform changes: the images and, for a mix, the labels."""


def augment_sample(
    key: Any, sample: Any, transform: Transform, policy: jmp.Policy | None, value_range: Any
) -> Any:
    """What `transform(key, sample)` does."""
    key = check_key(key, "transform(key, image)")
    image = images_of(sample, transform, batched=False)
    check_policy(policy)
    image = compiled(_one_sample, transform, policy, white_of(value_range, image))(key, image)
    return {**sample, "image": image} if isinstance(sample, Mapping) else image


def augment_many(
    key: Any,
    batch: Any,
    transform: Transform,
    policy: jmp.Policy | None,
    axis_name: AxisName,
    value_range: Any,
    strategy: str,
) -> Any:
    """What `augment_batch` does."""
    key = check_key(key, "augment_batch(key, batch)")
    check_transform("augment_batch", transform)
    images = images_of(batch, transform, batched=True)
    check_policy(policy)
    check_choice("strategy", strategy, STRATEGIES)
    white = white_of(value_range, images)
    fields = {"image": images, **labels_of(batch, transform)}
    fields = compiled(_sharded, transform, policy, white, strategy, axis_name)(key, fields)
    return {**batch, **fields} if isinstance(batch, Mapping) else fields["image"]


def replay_sample(
    transform: Transform, policy: jmp.Policy | None, white: float, draw: Draw, image: jax.Array
) -> jax.Array:
    """Applies a draw to one image."""
    image = _apply(transform.steps, Context(policy), white, transform.step_draws(draw), image)
    return _finished(image, policy)


def _one_sample(
    transform: Transform, policy: jmp.Policy | None, white: float, key: jax.Array, image: jax.Array
) -> jax.Array:
    return replay_sample(transform, policy, white, transform.draw(key), image)


def _apply(
    steps: Sequence[Transform],
    context: Context,
    white: float | None,
    draws: Sequence[Draw],
    image: jax.Array,
) -> jax.Array:
    """Takes one image through `steps`."""
    if image.dtype != jnp.uint8:
        image = image.astype(context.float_dtype(image.dtype))
    pixels = Pixels.of(image, white)
    for step, draw in zip(steps, draws, strict=True):
        pixels = step.apply(draw, pixels, context)
    return pixels.array()


def _finished(images: jax.Array, policy: jmp.Policy | None) -> jax.Array:
    return images.astype(policy.compute_dtype) if policy else images


def _sharded(
    transform: Transform,
    policy: jmp.Policy | None,
    white: float,
    strategy: str,
    axis_name: AxisName,
    key: jax.Array,
    fields: Fields,
) -> Fields:
    """Gives each device its own images. Left alone, `lax.map` would gather the whole batch."""
    images = fields["image"]
    sharding = jax.typeof(images).sharding
    mesh = sharding.mesh
    kinds = dict(zip(mesh.axis_names, mesh.axis_types, strict=True))
    free = [name for name, kind in kinds.items() if kind != AxisType.Manual]
    explicit = [name for name in free if kinds[name] == AxisType.Explicit]
    wide = [name for name in free if mesh.shape[name] > 1]
    first = 0 if axis_name is None else _first_index(axis_name, len(images))

    if explicit:
        axes = sharding.spec[0]
    elif len(wide) == 1 and len(images) % mesh.shape[wide[0]] == 0:
        axes = wide[0]  # an Auto mesh does not say what is sharded; with one axis, it is the batch
    else:
        strategy = "vmap" if wide and strategy == "auto" else strategy
        return _local(transform, policy, white, strategy, key, first, fields)

    def share(key: jax.Array, first: jax.Array, fields: Fields) -> Fields:
        if axes is not None:
            first += _first_index(axes, len(fields["image"]))
        return _local(transform, policy, white, strategy, key, first, fields)

    whole, split = PartitionSpec(), PartitionSpec(axes)
    if explicit and any(sharding.spec[1:]):
        raise InputError(f"Shard images along the batch axis only; got {sharding.spec}.")
    if explicit:  # the labels need not have been placed as the images are
        fields = jax.sharding.reshard(fields, NamedSharding(mesh, split))
    return jax.shard_map(
        share,
        mesh=mesh,
        in_specs=(whole, whole, split),
        out_specs=split,
        axis_names=set(explicit or free),
    )(key, jnp.int32(first), fields)


def _first_index(axis_name: AxisName, count: int) -> jax.Array:
    """Where this device's `count` images start in the global batch."""
    try:
        return lax.axis_index(axis_name) * count
    except NameError:
        raise InputError(
            f"axis_name={axis_name!r} is not the axis of an enclosing pmap or shard_map."
        ) from None


def image_keys(key: jax.Array, first: jax.Array | int, count: int) -> jax.Array:
    """The keys of images `first` to `first + count` of the global batch."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, first + jnp.arange(count, dtype=jnp.int32))


def draw_share(
    transform: Transform, key: jax.Array, first: jax.Array | int, count: int
) -> list[Draw]:
    """For each step, the draws of one device's images: all at once, as one by one is slow."""
    draws = transform.step_draws(jax.vmap(transform.draw)(image_keys(key, first, count)))
    pairs = zip(transform.steps, draws, strict=True)
    return [step.agree(d) if isinstance(step, BatchTransform) else d for step, d in pairs]


def _local(
    transform: Transform,
    policy: jmp.Policy | None,
    white: float | None,
    strategy: str,
    key: jax.Array,
    first: jax.Array | int,
    fields: Fields,
) -> Fields:
    """Augments the images of one device. The steps between two mixes share one loop."""
    draws = draw_share(transform, key, first, len(fields["image"]))
    pairs = zip(transform.steps, draws, strict=True)
    for mixes, group in itertools.groupby(pairs, lambda pair: Trait.MIXES in pair[0].traits):
        steps, drawn = zip(*group, strict=True)
        if mixes:
            for step, draw in zip(steps, drawn, strict=True):
                fields = step.mix(draw, fields)
        else:
            images = _each_image(steps, policy, white, strategy, drawn, fields["image"])
            fields = {**fields, "image": images}
            white = None if any(Trait.LEAVES_RANGE in step.traits for step in steps) else white
    return {**fields, "image": _finished(fields["image"], policy)}


def _each_image(
    steps: Sequence[Transform],
    policy: jmp.Policy | None,
    white: float | None,
    strategy: str,
    draws: Sequence[Draw],
    images: jax.Array,
) -> jax.Array:
    def mapped(draws: Sequence[Draw], images: jax.Array) -> jax.Array:
        one = functools.partial(_apply, steps, Context(policy, branches=True), white)
        return lax.map(lambda arguments: one(*arguments), (draws, images))

    def vmapped(draws: Sequence[Draw], images: jax.Array) -> jax.Array:
        return jax.vmap(functools.partial(_apply, steps, Context(policy), white))(draws, images)

    if strategy == "auto":
        return lax.platform_dependent(draws, images, cpu=mapped, default=vmapped)
    return (mapped if strategy == "map" else vmapped)(draws, images)
