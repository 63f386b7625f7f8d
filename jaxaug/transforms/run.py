"""Runs a transform on one sample or on a batch, by either strategy, however it is sharded."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jmp
from jax import lax
from jax.sharding import AxisType, PartitionSpec

from jaxaug.errors import InputError, check_choice
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.arguments import check_key, check_policy, images_of, white_of
from jaxaug.transforms.base import Context, Draw, Transform, check_transform
from jaxaug.transforms.compiled import compiled

STRATEGIES = ("auto", "map", "vmap")

AxisName = Hashable | None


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
    images = compiled(_sharded, transform, policy, white, strategy, axis_name)(key, images)
    return {**batch, "image": images} if isinstance(batch, Mapping) else images


def _one_sample(
    transform: Transform, policy: jmp.Policy | None, white: float, key: jax.Array, image: jax.Array
) -> jax.Array:
    draws = transform.step_draws(transform.draw(key))
    return _apply(transform.steps, Context(policy), white, draws, image)


def _apply(
    steps: Sequence[Transform],
    context: Context,
    white: float,
    draws: Sequence[Draw],
    image: jax.Array,
) -> jax.Array:
    """Takes one image through `steps`."""
    if image.dtype != jnp.uint8:
        image = image.astype(context.float_dtype(image.dtype))
    pixels = Pixels.of(image, white)
    for step, draw in zip(steps, draws, strict=True):
        pixels = step.apply(draw, pixels, context)
    image = pixels.array()
    return image.astype(context.policy.compute_dtype) if context.policy else image


def _sharded(
    transform: Transform,
    policy: jmp.Policy | None,
    white: float,
    strategy: str,
    axis_name: AxisName,
    key: jax.Array,
    images: jax.Array,
) -> jax.Array:
    """Gives each device its own images. Left alone, `lax.map` would gather the whole batch."""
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
        return _local(transform, policy, white, strategy, key, first, images)

    def share(key: jax.Array, first: jax.Array, images: jax.Array) -> jax.Array:
        if axes is not None:
            first += _first_index(axes, len(images))
        return _local(transform, policy, white, strategy, key, first, images)

    whole, split = PartitionSpec(), PartitionSpec(axes)
    if explicit and any(sharding.spec[1:]):
        raise InputError(f"Shard images along the batch axis only; got {sharding.spec}.")
    return jax.shard_map(
        share,
        mesh=mesh,
        in_specs=(whole, whole, split),
        out_specs=split,
        axis_names=set(explicit or free),
    )(key, jnp.int32(first), images)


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


def _local(
    transform: Transform,
    policy: jmp.Policy | None,
    white: float,
    strategy: str,
    key: jax.Array,
    first: jax.Array | int,
    images: jax.Array,
) -> jax.Array:
    """Augments the images of one device."""
    # Drawn for all images at once, whatever the strategy: one by one it is slow on a CPU.
    draws = transform.step_draws(jax.vmap(transform.draw)(image_keys(key, first, len(images))))

    def mapped(draws: Sequence[Draw], images: jax.Array) -> jax.Array:
        one = functools.partial(_apply, transform.steps, Context(policy, branches=True), white)
        return lax.map(lambda arguments: one(*arguments), (draws, images))

    def vmapped(draws: Sequence[Draw], images: jax.Array) -> jax.Array:
        one = functools.partial(_apply, transform.steps, Context(policy), white)
        return jax.vmap(one)(draws, images)

    if strategy == "auto":
        return lax.platform_dependent(draws, images, cpu=mapped, default=vmapped)
    return (mapped if strategy == "map" else vmapped)(draws, images)
