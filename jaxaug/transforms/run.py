"""Runs a transform on one sample or on a batch, by any strategy, however it is sharded."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jmp
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from jaxaug.errors import InputError, check_choice
from jaxaug.transforms import arguments
from jaxaug.transforms.base import BatchTransform, Context, Draw, Trait, Transform, check_transform
from jaxaug.transforms.compiled import compiled
from jaxaug.transforms.strategies import Settings, each_sample, one_sample
from jaxaug.transforms.targets import Fields
from jaxaug.versions import mesh_of, reshard

STRATEGIES = ("auto", "map", "vmap", "tpu")
AUTO = {"cpu": "map", "tpu": "tpu", "default": "vmap"}
"""The strategy for each platform."""

AxisName = Hashable | None


def augment_sample(
    key: Any, sample: Any, transform: Transform, policy: Any, value_range: Any, targets: Any
) -> Any:
    """What `transform(key, sample)` does."""
    key = arguments.check_key(key, "transform(key, image)")
    return on_sample(_drawn_sample, key, sample, transform, policy, value_range, targets)


def on_sample(
    function: Callable[..., Fields], chance: Any, sample: Any, transform: Transform, *options: Any
) -> Any:
    """Checks a sample and the `Settings`, and calls `function` with a key or a draw."""
    image = arguments.images_of(sample, batched=False)
    settings = Settings.checked(*options, image)  # type: ignore[call-arg]
    targets = arguments.targets_of(sample, transform, image.shape[:-1], settings.targets)
    fields = compiled(function, transform, settings)(chance, {"image": image, **targets})
    return arguments.in_form_of(sample, fields)


def augment_many(
    key: Any,
    batch: Any,
    transform: Transform,
    policy: Any,
    axis_name: AxisName,
    value_range: Any,
    strategy: str,
    targets: Any,
) -> Any:
    """What `augment_batch` does."""
    key = arguments.check_key(key, "augment_batch(key, batch)")
    check_transform("augment_batch", transform)
    images = arguments.images_of(batch, batched=True)
    check_choice("strategy", strategy, STRATEGIES)
    settings = Settings.checked(policy, value_range, targets, images)
    fields = arguments.targets_of(batch, transform, images.shape[:-1], settings.targets)
    fields |= {"image": images, **arguments.labels_of(batch, transform)}
    fields = compiled(_sharded, transform, settings, strategy, axis_name)(key, fields)
    return arguments.in_form_of(batch, fields)


def replay_sample(transform: Transform, settings: Settings, draw: Draw, fields: Fields) -> Fields:
    """Applies a draw to one sample."""
    fields = one_sample(transform.steps, settings, "single", transform.step_draws(draw), fields)
    return _finished(fields, settings.policy)


def _drawn_sample(
    transform: Transform, settings: Settings, key: jax.Array, fields: Fields
) -> Fields:
    return replay_sample(transform, settings, transform.draw(key), fields)


def _finished(fields: Fields, policy: jmp.Policy | None) -> Fields:
    return {**fields, "image": fields["image"].astype(policy.compute_dtype)} if policy else fields


def _sharded(
    transform: Transform,
    settings: Settings,
    strategy: str,
    axis_name: AxisName,
    key: jax.Array,
    fields: Fields,
) -> Fields:
    """Gives each device its own images. Left alone, `lax.map` would gather the whole batch."""
    images = fields["image"]
    sharding, mesh = jax.typeof(images).sharding, mesh_of(images)
    kinds = dict(zip(mesh.axis_names, mesh.axis_types, strict=True))
    free = [name for name, kind in kinds.items() if kind != AxisType.Manual]
    explicit = [name for name in free if kinds[name] == AxisType.Explicit]
    wide = [name for name in free if mesh.shape[name] > 1]
    ways = AUTO if strategy == "auto" else {"default": strategy}
    first = 0 if axis_name is None else first_index(axis_name, len(images))

    if explicit:
        axes = sharding.spec[0]
    elif len(wide) == 1 and len(images) % mesh.shape[wide[0]] == 0:
        axes = wide[0]  # an Auto mesh does not say what is sharded; with one axis, it is the batch
    else:
        if strategy == "auto" and len(images) % math.prod(mesh.shape[name] for name in wide):
            ways = ways | {"cpu": "vmap"}  # a loop could not be shared out among the devices
        return _local(transform, settings, ways, key, first, fields)

    def share(key: jax.Array, first: jax.Array, fields: Fields) -> Fields:
        if axes is not None:
            first += first_index(axes, len(fields["image"]))
        return _local(transform, settings, ways, key, first, fields)

    whole, split = PartitionSpec(), PartitionSpec(axes)
    if explicit and any(sharding.spec[1:]):
        raise InputError(f"Shard images along the batch axis only; got {sharding.spec}.")
    if explicit:  # the labels need not have been placed as the images are
        fields = reshard(fields, NamedSharding(mesh, split))
    return jax.shard_map(
        share,
        mesh=mesh,
        in_specs=(whole, whole, split),
        out_specs=split,
        axis_names=set(explicit or free),
    )(key, jnp.int32(first), fields)


def first_index(axis_name: AxisName, count: int) -> jax.Array:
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
    settings: Settings,
    ways: dict[str, str],
    key: jax.Array,
    first: jax.Array | int,
    fields: Fields,
) -> Fields:
    """Augments one device's images by its platform's strategy. Steps between mixes share a loop."""

    def run(strategy: Any, draws: Sequence[Draw], fields: Fields) -> Fields:
        now, pairs = settings, zip(transform.steps, draws, strict=True)
        for mixes, group in itertools.groupby(pairs, lambda pair: Trait.MIXES in pair[0].traits):
            steps, drawn = zip(*group, strict=True)
            if mixes:
                context = Context(now.policy, strategy)
                for step, draw in zip(steps, drawn, strict=True):
                    fields = step.mix(draw, fields, now.white, now.targets, context)
            else:
                fields = each_sample(steps, now, strategy, drawn, fields)
                now = now.after(steps)
        return _finished(fields, settings.policy)

    draws = draw_share(transform, key, first, len(fields["image"]))
    runs = {platform: functools.partial(run, strategy) for platform, strategy in ways.items()}
    if len(runs) == 1:
        return runs["default"](draws, fields)
    return lax.platform_dependent(draws, fields, **runs)
