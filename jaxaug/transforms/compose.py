"""Transforms made of other transforms."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.moves import Move, Size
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
from jaxaug.transforms.fusion import apply_steps, moves_of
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
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(len(self.steps)))
        most = max((step.slots for step in self.steps), default=0)
        noise = jax.vmap(lambda key: jax.random.uniform(key, (most,), jnp.float32))(keys)
        return tuple(
            step.roll(noise[i, : step.slots], keys[i]) if step.slots else step.draw(keys[i])
            for i, step in enumerate(self.steps)
        )

    def step_draws(self, draw: tuple[Draw, ...]) -> tuple[Draw, ...]:
        return draw

    def apply(self, draw: tuple[Draw, ...], image: Pixels, context: Context) -> Pixels:
        return apply_steps(self.steps, draw, image, context)

    @property
    def only_moves(self) -> bool:
        return bool(self.steps) and all(step.only_moves for step in self.steps)

    def carries(self, target: str) -> bool:
        return all(step.carries(target) for step in self.steps)

    def moves(self, draw: tuple[Draw, ...], size: Size) -> list[Move]:
        return moves_of(self.steps, draw, size)

    def size_after(self, size: Size) -> Size:
        return functools.reduce(lambda size, step: step.size_after(size), self.steps, size)

    def describe(self, draw: tuple[Draw, ...], size: Size) -> list[Step]:
        done: list[Step] = []
        for step, drawn in zip(self.steps, draw, strict=True):
            done, size = done + step.describe(drawn, size), step.size_after(size)
        return done


class _Chooser(Switch):
    """Unlike a policy, whose rounds keep its reference's pixels, this fuses if its options do."""

    @property
    def only_moves(self) -> bool:
        return all(option.only_moves for option in self.options)


@dataclasses.dataclass(frozen=True, init=False)
class OneOf(_Chooser):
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
class RandomApply(_Chooser):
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
