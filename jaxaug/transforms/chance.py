"""The base of the transforms that have a strength, and a probability `p` of being applied."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax

from jaxaug.ops.checks import Range, Scalar, check_scalar
from jaxaug.ops.moves import Size
from jaxaug.transforms.base import Draw, Step, Transform

Strength = dict[str, Scalar]
"""A transform's settings for one image, by name."""


class Roll(NamedTuple):
    applied: jax.Array
    noise: jax.Array
    """Uniform in [0, 1)."""


@dataclasses.dataclass(frozen=True)
class Chance(Transform):
    """A subclass says how many random `numbers` it needs, and what `strength` they make."""

    p: Scalar = dataclasses.field(default=1.0, kw_only=True)
    numbers: ClassVar[int] = 0

    def __post_init__(self) -> None:
        self._store(p=check_scalar("p", self.p, 0, 1))

    @property
    def slots(self) -> int:
        return 1 + self._count()

    def _count(self) -> int:
        return self.numbers

    def roll(self, noise: jax.Array, key: jax.Array) -> Roll:
        return Roll(noise[0] < self.p, noise[1:])

    def strength(self, noise: jax.Array, size: Size) -> Strength:
        return {}

    @property
    def always(self) -> bool:
        return isinstance(self.p, float) and self.p == 1

    def applies(self, draw: Draw) -> jax.Array | bool:
        """Plain True where that is known beforehand, which spares a select."""
        return self.always or draw.applied

    def describe(self, draw: Draw, size: Size) -> list[Step]:
        strength = {name: float(v) for name, v in self.strength(draw.noise, size).items()}
        return [Step(self.name, strength)] if draw.applied else []


def between(ends: Range, uniform: jax.Array) -> jax.Array:
    """A uniform draw from a range that `check_range` has made a pair."""
    low, high = ends  # type: ignore[misc]
    return low + (high - low) * uniform


def log_between(ends: Range, uniform: jax.Array) -> jax.Array:
    low, high = ends  # type: ignore[misc]
    return low * (high / low) ** uniform
