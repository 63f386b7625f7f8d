"""Runs a transform on one sample or on a batch, by either strategy, however it is sharded."""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import jmp
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from jaxaug.errors import InputError, check_choice
from jaxaug.ops.moves import Move
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms import arguments
from jaxaug.transforms.base import BatchTransform, Context, Draw, Trait, Transform, check_transform
from jaxaug.transforms.compiled import compiled
from jaxaug.transforms.fusion import apply_steps
from jaxaug.transforms.targets import TARGETS, Fields, Targets

STRATEGIES = ("auto", "map", "vmap")
_BOXES = ("boxes", "box_valid")

AxisName = Hashable | None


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


def augment_sample(
    key: Any, sample: Any, transform: Transform, policy: Any, value_range: Any, targets: Any
) -> Any:
    """What `transform(key, sample)` does."""
    key = arguments.check_key(key, "transform(key, image)")
    return on_sample(_one_sample, key, sample, transform, policy, value_range, targets)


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
    fields = _apply(transform.steps, settings, False, transform.step_draws(draw), fields)
    return _finished(fields, settings.policy)


def _one_sample(transform: Transform, settings: Settings, key: jax.Array, fields: Fields) -> Fields:
    return replay_sample(transform, settings, transform.draw(key), fields)


def _apply(
    steps: Sequence[Transform],
    settings: Settings,
    branches: bool,
    draws: Sequence[Draw],
    fields: Fields,
) -> Fields:
    """Takes one sample through `steps`. The targets follow the moves, and never see a kernel."""
    context, image, draws = Context(settings.policy, branches), fields["image"], list(draws)
    moves: list[Move] = []
    if fields.keys() & TARGETS:
        for i, step in enumerate(steps):
            size = moves[-1].size if moves else (image.shape[0], image.shape[1])
            if Trait.AIMS in step.traits and "boxes" in fields:
                so_far = settings.targets.moved({k: fields[k] for k in _BOXES}, moves)
                boxes = settings.targets.to_corners(so_far["boxes"], size)
                draws[i] = step.aim(draws[i], size, boxes, so_far["box_valid"].astype(bool))
            moves += step.moves(draws[i], size)
    if image.dtype != jnp.uint8:
        image = image.astype(context.float_dtype(image.dtype))
    pixels = apply_steps(steps, draws, Pixels.of(image, settings.white), context)
    return {**settings.targets.moved(fields, moves), "image": pixels.array()}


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
    sharding = jax.typeof(images).sharding
    mesh = sharding.mesh
    kinds = dict(zip(mesh.axis_names, mesh.axis_types, strict=True))
    free = [name for name, kind in kinds.items() if kind != AxisType.Manual]
    explicit = [name for name in free if kinds[name] == AxisType.Explicit]
    wide = [name for name in free if mesh.shape[name] > 1]
    first = 0 if axis_name is None else first_index(axis_name, len(images))

    if explicit:
        axes = sharding.spec[0]
    elif len(wide) == 1 and len(images) % mesh.shape[wide[0]] == 0:
        axes = wide[0]  # an Auto mesh does not say what is sharded; with one axis, it is the batch
    else:
        strategy = "vmap" if wide and strategy == "auto" else strategy
        return _local(transform, settings, strategy, key, first, fields)

    def share(key: jax.Array, first: jax.Array, fields: Fields) -> Fields:
        if axes is not None:
            first += first_index(axes, len(fields["image"]))
        return _local(transform, settings, strategy, key, first, fields)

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
                fields = step.mix(draw, fields, settings.white, settings.targets)
        else:
            fields = _each_sample(steps, settings, strategy, drawn, fields)
            settings = settings.after(steps)
    return _finished(fields, settings.policy)


def _each_sample(
    steps: Sequence[Transform],
    settings: Settings,
    strategy: str,
    draws: Sequence[Draw],
    fields: Fields,
) -> Fields:
    def mapped(draws: Sequence[Draw], fields: Fields) -> Fields:
        def one(pair: tuple[Sequence[Draw], Fields]) -> Fields:
            # Fused with its store into the batch, the last pass would not vectorise.
            return lax.optimization_barrier(_apply(steps, settings, True, *pair))

        return lax.map(one, (draws, fields))

    def vmapped(draws: Sequence[Draw], fields: Fields) -> Fields:
        return jax.vmap(functools.partial(_apply, steps, settings, False))(draws, fields)

    if strategy == "auto":
        return lax.platform_dependent(draws, fields, cpu=mapped, default=vmapped)
    return (mapped if strategy == "map" else vmapped)(draws, fields)
