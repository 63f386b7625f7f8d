"""TrivialAugment (Müller and Hutter 2021), with torchvision's wide ranges."""

import dataclasses

import jax

from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy
from jaxaug.transforms.switch import Choice, pick

_BINS = 31


@dataclasses.dataclass(frozen=True)
class TrivialAugmentWide(TablePolicy):
    """Gives each image one layer, at a strength that is uniform over 31 steps."""

    def __post_init__(self) -> None:
        self._adopt(tables.TRIVIAL_WIDE, "nearest", 0)

    def choose(self, noise: jax.Array) -> Choice:
        return Choice(self._pick(noise[0]), True, pick(noise[1], _BINS) / (_BINS - 1), 0.0)
