"""TrivialAugment (Müller and Hutter 2021), with torchvision's wide ranges."""

import dataclasses

import jax

from jaxaug.core.rng import pick
from jaxaug.core.switch import Choice
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy

_BINS = 31


@dataclasses.dataclass(frozen=True)
class TrivialAugmentWide(TablePolicy):
    """Gives each image one layer, at a magnitude that is uniform over 31 steps.

    Args:
        layers: names from the policy's table, or transforms of your own. By default the table.
        weights: how likely each of the layers is. By default they are equally likely.
        interpolation: "nearest", "bilinear", "bicubic", or "random" for either of the last two.
            By default the published one.
        fill: for areas a warp empties: a pixel value, one for each channel, or "reflect". By
            default the published one.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.TrivialAugmentWide(layers=["Equalize"]))[0])
        Equalize
    """

    def __post_init__(self) -> None:
        self._adopt(tables.TRIVIAL_WIDE, "nearest", 0)

    def _choose(self, uniforms: jax.Array) -> Choice:
        return Choice(self._pick(uniforms[0]), True, pick(uniforms[1], _BINS) / (_BINS - 1), 0.0)
