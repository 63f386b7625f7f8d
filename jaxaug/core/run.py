"""Runs a transform on one image or on a batch, by any strategy, however it is sharded."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jmp
import numpy as np
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import jaxaug
from jaxaug._util.versions import axes_of, mesh_of, reshard, shard_map
from jaxaug.core import arguments, clips, keys, views
from jaxaug.core.cameras import each_camera
from jaxaug.core.compiled import compiled
from jaxaug.core.context import Context
from jaxaug.core.devices import AxisName, Split, first_index, split_of
from jaxaug.core.node import TO_FLOAT, Node, Params, Trait, check_transform
from jaxaug.core.scales import grid_of, on_grid, scales_of
from jaxaug.core.strategies import context_after, each_image, one_image, suited
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.values import check_values
from jaxaug.errors import InputError, check_choice

STRATEGIES = ("auto", "map", "vmap", "tpu")
AUTO = {"cpu": "map", "tpu": "tpu", "default": "vmap"}
"""The strategy for each platform."""


def augment_batch(
    key: jax.Array,
    batch: Any,
    transform: Node | Mapping[Any, Any] | None = None,
    *,
    policy: jmp.Policy | None = None,
    axis_name: AxisName = None,
    value_range: tuple[float, float] | None = None,
    strategy: str = "auto",
    targets: Targets | None = None,
) -> Any:
    """Transforms every image of a batch, each with random params of its own.

    Under pmap or shard_map, one key serves all devices: each draws for its own images, and devices
    that hold the same images agree.

    Args:
        key: one key. Image i of the global batch gets `jax.random.fold_in(key, i)`.
        batch: (B, H, W, C) uint8, 16-bit or float images, or a dict that has them under "image",
            (B, T, H, W, C) clips under "video", or a tuple of images under "views".
        transform: `RandomLayers()` if None. A dict of transforms gives each field that it names,
            of images or clips, its own transform and draws. The other fields pass through.
        axis_name: the mapped axis that the global batch is split over, a tuple of them, or () for
            none. By default it is detected. If it cannot be, the call is refused.
        strategy: "map" suits a CPU, "vmap" a GPU and "tpu" a TPU, and "auto" picks by the
            platform. Each runs on any platform.
        policy: a jmp policy. The result, and float pixels between steps, have its compute dtype.
        value_range: the values of black and white. Without it, floats must be 0 to 255, which is
            checked as the step runs. 16-bit images need it.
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
    if isinstance(transform, Mapping):
        options: Any = {"policy": policy, "axis_name": axis_name, "value_range": value_range}
        each = functools.partial(augment_batch, **options, strategy=strategy, targets=targets)
        results = each_camera(each, key, batch, transform)
        return {**batch, **results}
    # The default is looked up by its public name, since the engine imports no policy.
    transform = jaxaug.RandomLayers() if transform is None else transform
    node = check_transform("augment_batch", transform)
    check_choice("strategy", strategy, STRATEGIES)
    split = split_of(axis_name, key, arguments.pixels_of(batch), node)
    return _run((_sharded, strategy, split), key, batch, node, policy, value_range, targets)


def on_one_image(transform: Node, key: Any, params: Params, sample: Any, *options: Any) -> Any:
    """Transforms one image or dict, by `key` or else by `params`. `options` are `context_of`'s."""
    if key is None:
        return _run((_replayed,), params, sample, transform, *options)
    return _run((_single,), key, sample, transform, *options)


def _run(way: tuple[Any, ...], key: Any, batch: Any, transform: Node, *options: Any) -> Any:
    """`way` is a function, and any fixed arguments that follow the transform and context."""
    function, *settings = way
    batched = function is _sharded
    options = (*options[:2], arguments.check_targets(options[2], transform))

    def once(first: Node, batch: Any) -> Any:
        return _run(way, key, batch, first, None, *options[1:])  # not yet in the policy's dtype

    def checked(node: Node, batch: Any) -> tuple[Fields, Context, Callable[[Fields], Fields]]:
        fields, context = arguments.fields_of(batch, node, batched, *options)
        return fields, context, check_values(fields, node, context, options[1] is not None)

    def several(each: Node, numbers: Sequence[int], batches: Sequence[Any]) -> list[Any]:
        distinct = batches[: 1 if batches[0] is batches[-1] else None]
        fields, contexts, guards = zip(*(checked(each, one) for one in distinct), strict=True)
        run = compiled(_in_turn, function, (each, contexts[0], *settings))
        results = run(key, np.array(numbers, np.uint32), list(fields))
        guarded = (guard(result) for guard, result in zip(itertools.cycle(guards), results))
        return list(map(arguments.in_form_of, batches, guarded))

    if views.has_views(batch, transform):
        return views.each_view(batch, transform, options[2], once, several)
    fields, context, guard = checked(transform, batch)
    fields = compiled(function, transform, context, *settings)(key, fields)
    return arguments.in_form_of(batch, guard(fields))


def _in_turn(
    function: Callable[..., Fields],
    settings: tuple[Any, ...],
    key: jax.Array,
    numbers: jax.Array,
    fields: list[Fields],
) -> list[Fields]:
    """The views of these `numbers`, in a loop that compiles once. They may share one `fields`."""

    def one(number: jax.Array, own: Fields | None) -> Fields:
        return function(*settings, views.view_key(key, number), own or fields[0])

    if len(numbers) == 1:
        return [one(numbers[0], None)]
    stacked = jax.tree.map(lambda *x: jnp.stack(x), *fields) if len(fields) > 1 else None
    results = lax.map(lambda pair: one(*pair), (numbers, stacked))
    return [{name: x[i] for name, x in results.items()} for i in range(len(numbers))]


def _single(transform: Node, context: Context, key: jax.Array, fields: Fields) -> Fields:
    return _replayed(transform, context, transform._params_for(key), fields)


def _replayed(transform: Node, context: Context, params: Params, fields: Fields) -> Fields:
    steps, params, dtype = transform._steps, transform._by_step(params), fields["image"].dtype
    params = _on_their_grid(params, fields, context)
    if Trait.READS_TARGETS in transform._traits:
        params = suited(steps, context, params, fields)
    run = functools.partial(one_image, steps, context, params)
    run_all = jax.vmap(run) if fields["image"].ndim == 4 else run
    return _finished(run_all(_begun(fields, context)), transform, context, dtype)


def _on_their_grid(params: Params, fields: Fields, context: Context) -> Params:
    return on_grid(params, grid_of(scales_of(fields, context.targets, fields["image"].shape[:-1])))


def _begun(fields: Fields, context: Context) -> Fields:
    if context.black is None:
        return fields
    names = ("image", *context.targets.images)
    return fields | {name: fields[name].astype(jnp.float32) - context.black for name in names}


def _finished(fields: Fields, transform: Node, context: Context, dtype: Any) -> Fields:
    """The images in the range that they came in, and in the policy's or their first `dtype`."""

    def restored(image: jax.Array) -> jax.Array:
        if context.black is not None and transform._traits & TO_FLOAT:
            image = image.astype(context.float_dtype(dtype))
        elif context.black is not None:
            highest = context.black + (context.max_value or 0)
            if context.policy and highest > float(jnp.finfo(context.policy.compute_dtype).max):
                raise InputError(
                    f"The policy's dtype cannot hold white, {highest:g}. End with Normalize."
                )
            image += context.black
            image = (image if jnp.issubdtype(dtype, jnp.floating) else image.round()).astype(dtype)
        return image.astype(context.policy.compute_dtype) if context.policy else image

    return fields | {name: restored(fields[name]) for name in ("image", *context.targets.images)}


def _sharded(
    transform: Node,
    context: Context,
    strategy: str,
    devices: Split,
    key: jax.Array,
    fields: Fields,
) -> Fields:
    """Gives each device its own images. Left alone, `lax.map` would gather the whole batch."""
    images = fields["image"]
    sharding, mesh = jax.typeof(images).sharding, mesh_of(images)
    explicit = axes_of(mesh, AxisType.Explicit)
    free = [name for name in mesh.axis_names if name not in axes_of(mesh, AxisType.Manual)]
    wide = [name for name in free if mesh.shape[name] > 1]
    ways = AUTO if strategy == "auto" else {"default": strategy}
    first = devices.first_index(key, len(images))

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
    shared_out = shard_map(share, mesh, (whole, whole, split), split, explicit or free)
    return shared_out(key, jnp.int32(first), fields)


def image_keys(key: jax.Array, first: jax.Array | int, count: int) -> jax.Array:
    """The keys of images `first` to `first + count` of the global batch."""
    return keys.fold_in_each(key, first + jnp.arange(count, dtype=jnp.int32))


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
        now, dtype = dataclasses.replace(context, strategy=strategy), fields["image"].dtype
        pairs, fields = zip(transform._steps, params, strict=True), _begun(fields, context)
        for mixes, group in itertools.groupby(pairs, lambda pair: Trait.MIXES in pair[0]._traits):
            steps, theirs = zip(*group, strict=True)
            if mixes:
                for step, own in zip(steps, theirs, strict=True):
                    mix = functools.partial(step._mix, context=now)
                    fields = clips.frame_by_frame(mix, own, fields)
                continue
            if any(Trait.READS_TARGETS in step._traits for step in steps):
                theirs = tuple(jax.vmap(functools.partial(suited, steps, now))(theirs, fields))
            fields = clips.as_images(functools.partial(each_image, steps, now), theirs, fields)
            now = context_after(steps, now)
        return _finished(fields, transform, context, dtype)

    params = params_of_share(transform, len(fields["image"]), key, first)
    params = _on_their_grid(params, fields, context)
    runs = {platform: functools.partial(run, strategy) for platform, strategy in ways.items()}
    if len(runs) == 1:
        return runs["default"](params, fields)
    return lax.platform_dependent(params, fields, **runs)
