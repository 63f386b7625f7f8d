"""Runs a transform on one image or on a batch, by any strategy, however it is sharded."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jmp
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import jaxaug
from jaxaug.core import arguments
from jaxaug.core.compiled import compiled
from jaxaug.core.context import Context
from jaxaug.core.node import Node, Params, Trait, check_transform
from jaxaug.core.strategies import context_after, each_image, one_image
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.values import check_values
from jaxaug.errors import InputError, check_choice
from jaxaug.versions import mesh_of, reshard

STRATEGIES = ("auto", "map", "vmap", "tpu")
AUTO = {"cpu": "map", "tpu": "tpu", "default": "vmap"}
"""The strategy for each platform."""

AxisName = Hashable | None


def augment_batch(
    key: jax.Array,
    batch: Any,
    transform: Node | None = None,
    *,
    policy: jmp.Policy | None = None,
    axis_name: AxisName = None,
    value_range: tuple[float, float] = (0, 255),
    strategy: str = "auto",
    targets: Targets | None = None,
) -> Any:
    """Transforms every image of a batch, each with random params of its own.

    Under pmap or shard_map, pass `axis_name` and the same key to every device. Without
    `axis_name`, each device needs a key of its own, or all of them repeat the same params.

    Args:
        key: one key. Image i of the global batch gets `jax.random.fold_in(key, i)`.
        batch: (B, H, W, C) uint8 or float images, or a dict that has them under "image".
        transform: `RandomLayers()` if None.
        axis_name: the mapped axis that the global batch is split over.
        strategy: "map" suits a CPU, "vmap" a GPU and "tpu" a TPU, and "auto" picks by the
            platform. Each runs on any platform.
        policy: a jmp policy. The result, and float pixels between steps, have its compute dtype.
        value_range: (0, 255) or, for floats, (0, 1).
        targets: how to read and move the masks, boxes and keypoints beside the image.

    Returns:
        The batch in the form it came in.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> transform = jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.Normalize())
        >>> jaxaug.augment_batch(key, {"image": images}, transform)["image"].dtype
        dtype('float32')
    """
    key = arguments.check_key(key, "augment_batch(key, batch)")
    # The default is looked up by its public name, since the engine imports no policy.
    transform = jaxaug.RandomLayers() if transform is None else transform
    node = check_transform("augment_batch", transform)
    images = arguments.images_of(batch, batched=True)
    check_choice("strategy", strategy, STRATEGIES)
    context = arguments.context_of(images, policy, value_range, targets)
    fields = arguments.targets_of(batch, node, images.shape[:-1], context.targets)
    fields |= {"image": images, **arguments.labels_of(batch, node)}
    check_values(fields, node, context)
    fields = compiled(_sharded, node, context, strategy, axis_name)(key, fields)
    return arguments.in_form_of(batch, fields)


def on_one_image(transform: Node, key: Any, params: Params, sample: Any, *options: Any) -> Any:
    """Transforms one image or dict, by `key` or else by `params`. `options` are `context_of`'s."""
    image = arguments.images_of(sample, batched=False)
    context = arguments.context_of(image, *options)
    targets = arguments.targets_of(sample, transform, image.shape[:-1], context.targets)
    check_values(fields := {"image": image, **targets}, transform, context)
    fields = compiled(_single, transform, context)(key, params, fields)
    return arguments.in_form_of(sample, fields)


def _single(transform: Node, context: Context, key: Any, params: Params, fields: Fields) -> Fields:
    params = transform._by_step(params if key is None else transform._params_for(key))
    return _finished(one_image(transform._steps, context, params, fields), context.policy)


def _finished(fields: Fields, policy: jmp.Policy | None) -> Fields:
    return {**fields, "image": fields["image"].astype(policy.compute_dtype)} if policy else fields


def _sharded(
    transform: Node,
    context: Context,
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
        return _local(transform, context, ways, key, first, fields)

    def share(key: jax.Array, first: jax.Array, fields: Fields) -> Fields:
        if axes is not None:
            first += first_index(axes, len(fields["image"]))
        return _local(transform, context, ways, key, first, fields)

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


def params_of_share(
    transform: Node, count: int, key: jax.Array, first: jax.Array | int
) -> tuple[Params, ...]:
    """For each step, the params of one device's images: all at once, as one by one is slow."""
    params = transform._by_step(jax.vmap(transform._params_for)(image_keys(key, first, count)))
    pairs = zip(transform._steps, params, strict=True)
    return tuple(step._for_batch(p) if Trait.MIXES in step._traits else p for step, p in pairs)


def _local(
    transform: Node,
    context: Context,
    ways: dict[str, str],
    key: jax.Array,
    first: jax.Array | int,
    fields: Fields,
) -> Fields:
    """Augments one device's images by its platform's strategy. Steps between mixes share a loop."""

    def run(strategy: Any, params: Sequence[Params], fields: Fields) -> Fields:
        now = dataclasses.replace(context, strategy=strategy)
        pairs = zip(transform._steps, params, strict=True)
        for mixes, group in itertools.groupby(pairs, lambda pair: Trait.MIXES in pair[0]._traits):
            steps, theirs = zip(*group, strict=True)
            if mixes:
                for step, own in zip(steps, theirs, strict=True):
                    fields = step._mix(own, fields, now)
            else:
                fields, now = each_image(steps, now, theirs, fields), context_after(steps, now)
        return _finished(fields, context.policy)

    params = params_of_share(transform, len(fields["image"]), key, first)
    runs = {platform: functools.partial(run, strategy) for platform, strategy in ways.items()}
    if len(runs) == 1:
        return runs["default"](params, fields)
    return lax.platform_dependent(params, fields, **runs)
