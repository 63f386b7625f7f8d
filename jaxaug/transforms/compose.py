"""Transforms made of other transforms."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug.core import keys
from jaxaug.core.arguments import check_targets
from jaxaug.core.context import Context
from jaxaug.core.fusion import apply_steps, moves_of
from jaxaug.core.kernel_layer import KernelLayer
from jaxaug.core.node import Params, Step, Trait, check_option, check_transform, shared_targets
from jaxaug.core.rng import Rng, pick, pick_distinct
from jaxaug.core.switch import Choice, Switch, check_weights
from jaxaug.core.targets import Targets
from jaxaug.core.transform import Transform, checked, fixed
from jaxaug.core.written import as_code
from jaxaug.errors import InputError, check_count
from jaxaug.ops.checks import Scalar, check_scalar, is_certain
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import IDENTITY, Op
from jaxaug.ops.pixels import Pixels


@dataclasses.dataclass(frozen=True, init=False)
class Chain(Transform):
    """Applies transforms in order, each with a key of its own.

    Appending a step leaves the params of the earlier ones as they were, unless JAX's
    `jax_threefry_partitionable` is turned off.

    Args:
        *transforms: the steps. Nested chains are flattened.
        p: the probability, 0 to 1, that an image gets them. Under 1, none may change the size.
        targets: how its masks, boxes and keypoints are read. What the `targets` of a call or of an
            outer chain state comes first.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Chain(jaxaug.RandomCrop(24), jaxaug.HorizontalFlip())(key, image).shape
        (24, 24, 3)
    """

    transforms: tuple[Transform, ...]
    targets: Targets | None
    _uniform_count = 0

    def __init__(
        self, *transforms: Transform, p: Scalar = 1.0, targets: Targets | None = None
    ) -> None:
        steps = tuple(step for t in transforms for step in check_transform("Chain", t)._steps)
        inner = shared_targets(transforms)
        normalised = False
        for step in steps:
            if normalised and Trait.NEEDS_RANGE in step._traits:
                raise InputError(
                    f"{step.name} needs unnormalised pixels, so it cannot come after Normalize."
                )
            normalised |= Trait.LEAVES_RANGE in step._traits
        _check_views(steps)
        if not is_certain(p := check_scalar("p", p, 0, 1)):
            steps = (RandomApply(check_option("A Chain with a p", Chain(*steps)), p),)
        self._store(transforms=steps, targets=inner)
        if targets is not None:
            self._store(targets=check_targets(targets, self))

    def __repr__(self) -> str:
        return as_code(self)

    @property
    def _targets(self) -> Targets | None:
        return self.targets

    def output_size(self, size: Size) -> Size:
        return functools.reduce(lambda size, step: step.output_size(size), self._steps, size)

    @property
    def _traits(self) -> Trait:
        return functools.reduce(Trait.__or__, (step._traits for step in self._steps), Trait.NONE)

    @property
    def _steps(self) -> tuple[Transform, ...]:
        return self.transforms

    @property
    def _fuses_as(self) -> str | None:
        return _geometry_if_all(self._steps)

    @property
    def _at_any_scale(self) -> bool:
        return all(step._at_any_scale for step in self._steps)

    def _sample(self, rng: Rng) -> Params:
        # One call of the generator serves all steps, so each gets as many uniforms as any needs.
        # Only the partitionable generator gives the same first numbers however many follow.
        own = keys.fold_in_each(rng._key, jnp.arange(len(self._steps)))
        most = max((step._uniform_count for step in self._steps), default=0)
        uniforms = jax.vmap(lambda key: keys.uniforms(key, most))(own)
        return tuple(step._sample(Rng(own[i], uniforms[i])) for i, step in enumerate(self._steps))

    def _as_views(self, cropped: bool) -> tuple[Any, list[tuple[Any, int]]]:
        [at] = [i for i, step in enumerate(self._steps) if Trait.MAKES_VIEWS in step._traits]
        before, after = self._steps[:at], self._steps[at + 1 :]
        _, groups = self._steps[at]._as_views(cropped)
        each = [(Chain(*before * cropped, view, *after), count) for view, count in groups]
        return Chain(*before) if before and not cropped else None, each

    def _by_step(self, params: Params) -> tuple[Params, ...]:
        return params

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        return apply_steps(self._steps, params, image, context)

    def _carries(self, target: str) -> bool:
        return all(step._carries(target) for step in self._steps)

    def _moves(self, params: Params, size: Size) -> list[Move]:
        return moves_of(self._steps, params, size)

    def _describe(self, params: Params, size: Size) -> list[Step]:
        done: list[Step] = []
        for step, own in zip(self._steps, params, strict=True):
            done, size = done + step._describe(own, size), step.output_size(size)
        return done


def _check_views(steps: Sequence[Transform]) -> None:
    places = [i for i, step in enumerate(steps) if Trait.MAKES_VIEWS in step._traits]
    if len(places) > 1:
        first, second = (steps[i].name for i in places[:2])
        raise InputError(f"A Chain makes views once, but this has {first} and {second}.")
    for step in steps[: places[0]] if places else ():
        if Trait.TO_UNIT_RANGE in step._traits:
            raise InputError(f"{step.name} must come after {steps[places[0]].name}.")


def _geometry_if_all(parts: Sequence[Transform]) -> str | None:
    return "geometry" if {part._fuses_as for part in parts} == {"geometry"} else None


class _Chooser(Switch):
    """Unlike a policy, whose rounds keep its reference's pixels, this fuses if its options do."""

    @property
    def _fuses_as(self) -> str | None:
        return _geometry_if_all(self._options)


@dataclasses.dataclass(frozen=True, init=False)
class OneOf(_Chooser):
    """Gives each image one of the transforms.

    Args:
        *transforms: the options. None may change the size.
        weights: how likely each is, in any unit. By default they are equally likely.
        p: the probability, 0 to 1, that an image gets one. An option's own `p` still counts.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> either = jaxaug.OneOf(jaxaug.layers.flipX, jaxaug.layers.equalize, weights=[0, 1])
        >>> print(jaxaug.explain(key, images, either)[0])
        equalize
    """

    transforms: tuple[Transform, ...]
    weights: tuple[Scalar, ...] | None
    p: Scalar

    def __init__(
        self, *transforms: Transform, weights: Sequence[Scalar] | None = None, p: Scalar = 1.0
    ) -> None:
        options = _check_options("OneOf", transforms)
        weights, p = check_weights(weights, len(options)), check_scalar("p", p, 0, 1)
        self._store(transforms=options, weights=weights, p=p, _options=options)

    def _choose(self, uniforms: jax.Array) -> Choice:
        option = pick(uniforms[0], len(self.transforms), self.weights)
        return Choice(option, applied=is_certain(self.p) or uniforms[1] < self.p)


@dataclasses.dataclass(frozen=True, init=False)
class SomeOf(_Chooser):
    """Gives each image `n` different ones of the transforms, in the order that they are listed.

    Args:
        *transforms: the options. None may change the size.
        n: how many of the transforms an image gets.
        weights: how likely each is to be picked next, in any unit. By default equally likely.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> both = jaxaug.SomeOf(jaxaug.layers.flipX, jaxaug.layers.equalize, n=2)
        >>> print(jaxaug.explain(key, images, both)[0])
        flipX, equalize
    """

    transforms: tuple[Transform, ...]
    n: int
    weights: tuple[Scalar, ...] | None

    def __init__(
        self, *transforms: Transform, n: int = 1, weights: Sequence[Scalar] | None = None
    ) -> None:
        options = _check_options("SomeOf", transforms)
        weights = check_weights(weights, len(options))
        possible = sum(not isinstance(w, float) or w > 0 for w in weights or [1.0] * len(options))
        check_count("SomeOf's n", n, 1, min(possible, limits.ROUNDS))
        self._store(transforms=options, n=n, weights=weights, _options=options, _rounds=n)

    def _choose(self, uniforms: jax.Array) -> Choice:
        weights = self.weights or [1.0] * len(self.transforms)
        return Choice(jnp.sort(pick_distinct(uniforms[0], weights)))


@dataclasses.dataclass(frozen=True, init=False)
class RandomOrder(_Chooser):
    """Gives each image all of the transforms, in an order of its own.

    A GPU runs every one of them in each place, so keep the list short.

    Args:
        *transforms: the steps. None may change the size.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> both = jaxaug.RandomOrder(jaxaug.layers.flipX, jaxaug.layers.equalize)
        >>> sorted(step.name for step in jaxaug.explain(key, images, both)[0].steps)
        ['equalize', 'flipX']
    """

    transforms: tuple[Transform, ...]

    def __init__(self, *transforms: Transform) -> None:
        options = _check_options("RandomOrder", transforms)
        rounds = check_count("The number of RandomOrder's steps", len(options), 1, limits.ROUNDS)
        self._store(transforms=options, _options=options, _rounds=rounds)

    def _choose(self, uniforms: jax.Array) -> Choice:
        return Choice(pick_distinct(uniforms[0], [1.0] * self._rounds))


def _check_options(owner: str, transforms: Sequence[Transform]) -> tuple[Transform, ...]:
    if not transforms:
        raise InputError(f"{owner} needs at least one transform.")
    return tuple(check_option(owner, each) for each in transforms)


@dataclasses.dataclass(frozen=True)
class Identity(KernelLayer):
    """Leaves the image as it is: an option of `OneOf`, or a view.

    Example:
        >>> jaxaug.Identity()(jax.random.key(0), np.uint8([[[7]]])).tolist()
        [[[7]]]
    """

    title: str = fixed("Identity")
    op: Op = fixed(IDENTITY)
    sample: None = fixed(None)


@dataclasses.dataclass(frozen=True)
class RandomApply(_Chooser):
    """Applies a transform to some of the images.

    Args:
        transform: any that keeps the size.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomApply(jaxaug.layers.cutout, p=0))[0])
        unchanged
    """

    transform: Transform
    p: Scalar = checked(0.5, check_scalar, 0, 1)

    def __post_init__(self) -> None:
        self._store(_options=(check_option("RandomApply", self.transform),))
        super().__post_init__()

    def _choose(self, uniforms: jax.Array) -> Choice:
        return Choice(pick(uniforms[0], 1), applied=uniforms[1] < self.p)
