"""Transforms made of other transforms."""

import dataclasses
import functools
from collections.abc import Sequence

import jax

from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.base import (
    Context,
    Draw,
    Step,
    Trait,
    Transform,
    check_option,
    check_transform,
)
from jaxaug.transforms.switch import Choice, Switch, check_weights, pick


@dataclasses.dataclass(frozen=True, init=False)
class Chain(Transform):
    """Applies transforms in order, each with a key of its own. Nested chains are flattened."""

    transforms: tuple[Transform, ...]

    def __init__(self, *transforms: Transform) -> None:
        steps = tuple(step for t in transforms for step in check_transform("Chain", t).steps)
        normalised = False
        for step in steps:
            if normalised and Trait.NEEDS_RANGE in step.traits:
                raise InputError(
                    f"{step.name} needs pixels in their range, so it cannot come after Normalize."
                )
            normalised |= Trait.LEAVES_RANGE in step.traits
        self._store(transforms=steps)

    def __repr__(self) -> str:
        return f"Chain({', '.join(map(repr, self.transforms))})"

    @property
    def traits(self) -> Trait:
        return functools.reduce(Trait.__or__, (step.traits for step in self.steps), Trait.NONE)

    @property
    def steps(self) -> tuple[Transform, ...]:
        return self.transforms

    def draw(self, key: jax.Array) -> tuple[Draw, ...]:
        # fold_in, not split: appending a step leaves the earlier steps' draws as they were.
        return tuple(step.draw(jax.random.fold_in(key, i)) for i, step in enumerate(self.steps))

    def step_draws(self, draw: tuple[Draw, ...]) -> tuple[Draw, ...]:
        return draw

    def apply(self, draw: tuple[Draw, ...], image: Pixels, context: Context) -> Pixels:
        for step, drawn in zip(self.steps, draw, strict=True):
            image = step.apply(drawn, image, context)
        return image

    def describe(self, draw: tuple[Draw, ...], size: tuple[int, int]) -> list[Step]:
        pairs = zip(self.steps, draw, strict=True)
        return [done for step, drawn in pairs for done in step.describe(drawn, size)]


@dataclasses.dataclass(frozen=True, init=False)
class OneOf(Switch):
    """Gives each image one of the transforms: all equally likely, or by `weights`."""

    transforms: tuple[Transform, ...]
    weights: tuple[Scalar, ...] | None

    def __init__(self, *transforms: Transform, weights: Sequence[Scalar] | None = None) -> None:
        if not transforms:
            raise InputError("OneOf needs at least one transform.")
        self._store(
            transforms=tuple(check_option("OneOf", t) for t in transforms),
            weights=check_weights(weights, len(transforms)),
        )

    @property
    def options(self) -> tuple[Transform, ...]:
        return self.transforms

    def choose(self, noise: jax.Array) -> Choice:
        return Choice(pick(noise[0], len(self.transforms), self.weights))


@dataclasses.dataclass(frozen=True)
class RandomApply(Switch):
    """Applies `transform` to each image with probability `p`."""

    transform: Transform
    p: Scalar = 0.5

    def __post_init__(self) -> None:
        check_option("RandomApply", self.transform)
        self._store(p=check_scalar("p", self.p, 0, 1))

    @property
    def options(self) -> tuple[Transform, ...]:
        return (self.transform,)

    def choose(self, noise: jax.Array) -> Choice:
        return Choice(pick(noise[0], 1), applied=noise[1] < self.p)
