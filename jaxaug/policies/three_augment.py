"""3-Augment (Touvron et al. 2022, "DeiT III")."""

import dataclasses
from typing import Any

import jax

from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy
from jaxaug.transforms.base import Context, Step, Trait, Transform, spare_key
from jaxaug.transforms.switch import ROUND_SLOTS, Choice, Switch, pick_distinct


@dataclasses.dataclass(frozen=True)
class _Jitter(Switch):
    """Brightness, colour and contrast in a random order, each by a factor in 1 +- `amount`."""

    amount: Scalar

    @property
    def options(self) -> tuple[Transform, ...]:
        return tuple(tables.JITTER.values())

    @property
    def rounds(self) -> int:
        return len(self.options)

    def choose(self, noise: jax.Array) -> Choice:
        return Choice(pick_distinct(noise[0], [1.0] * self.rounds), True, self.amount)


@dataclasses.dataclass(frozen=True)
class ThreeAugment(TablePolicy):
    """Gives each image grayscale, solarization or a blur, and then colour jitter."""

    color_jitter: Scalar = 0.3

    def __post_init__(self) -> None:
        self._store(color_jitter=check_scalar("color_jitter", self.color_jitter, 0, 1))
        self._adopt(tables.THREE_AUGMENT, "bilinear", 128)

    @property
    def traits(self) -> Trait:
        return super().traits | Trait.NEEDS_RANGE

    def choose(self, noise: jax.Array) -> Choice:
        return Choice(self._pick(noise[0]), True, 1.0, 0.0)

    @property
    def slots(self) -> int:
        return super().slots + _Jitter(self.color_jitter).slots

    def roll(self, noise: jax.Array, key: jax.Array) -> Any:
        jitter, spare = _Jitter(self.color_jitter), spare_key(key)
        noise = noise.reshape(-1, ROUND_SLOTS)
        return self.draw_from(noise[:1], spare), jitter.draw_from(noise[1:], spare)

    def apply(self, draw: Any, image: Pixels, context: Context) -> Pixels:
        image = super().apply(draw[0], image, context)
        return _Jitter(self.color_jitter).apply(draw[1], image, context)

    def moves(self, draw: Any, size: Size) -> list[Move]:
        return super().moves(draw[0], size)

    def describe(self, draw: Any, size: tuple[int, int]) -> list[Step]:
        return super().describe(draw[0], size) + _Jitter(self.color_jitter).describe(draw[1], size)
