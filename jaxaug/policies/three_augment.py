"""3-Augment (Touvron et al. 2022, "DeiT III")."""

import dataclasses
from typing import Any

import jax

from jaxaug.core.context import Context
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng, pick_distinct
from jaxaug.core.switch import Choice, Switch
from jaxaug.core.transform import checked
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy


@dataclasses.dataclass(frozen=True)
class _Jitter(Switch):
    """Brightness, colour and contrast in a random order, each by a factor in 1 +- `amount`."""

    amount: Scalar
    _options = tuple(tables.JITTER.values())
    _rounds = len(_options)

    def _choose(self, uniforms: jax.Array) -> Choice:
        return Choice(pick_distinct(uniforms[0], [1.0] * self._rounds), True, self.amount)


@dataclasses.dataclass(frozen=True)
class ThreeAugment(TablePolicy):
    """Gives each image grayscale, solarization or a blur, and then colour jitter.

    Args:
        color_jitter: 0 to 1. Brightness, colour and contrast each get a factor in 1 +- this.
        layers: names from the policy's table, or transforms of your own. By default the table.
        weights: how likely each of the layers is. By default they are equally likely.
        interpolation: "nearest", "bilinear", "bicubic", or "random" for either of the last two.
            By default the published one.
        fill: for areas a warp empties: a pixel value, one for each channel, or "reflect". By
            default the published one.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> len(jaxaug.explain(key, images, jaxaug.ThreeAugment(0.3))[0].steps)
        4
    """

    color_jitter: Scalar = checked(0.3, check_scalar, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._adopt(tables.THREE_AUGMENT, "bilinear", 128)

    @property
    def _traits(self) -> Trait:
        return super()._traits | Trait.NEEDS_RANGE

    def _choose(self, uniforms: jax.Array) -> Choice:
        return Choice(self._pick(uniforms[0]), True, 1.0, 0.0)

    def _sample(self, rng: Rng) -> Any:
        return super()._sample(rng), _Jitter(self.color_jitter)._sample(rng)

    def _apply(self, params: Any, image: Pixels, context: Context) -> Pixels:
        image = super()._apply(params[0], image, context)
        if not image.is_color and isinstance(self.color_jitter, float) and not self.color_jitter:
            return image
        return _Jitter(self.color_jitter)._apply(params[1], image, context)

    def _moves(self, params: Any, size: Size) -> list[Move]:
        return super()._moves(params[0], size)

    def _describe(self, params: Any, size: Size) -> list[Step]:
        jitter = _Jitter(self.color_jitter)._describe(params[1], size)
        return super()._describe(params[0], size) + jitter
