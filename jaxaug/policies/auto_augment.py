"""AutoAugment (Cubuk et al. 2019), as torchvision defines it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.rng import pick
from jaxaug.core.switch import Choice, check_weights
from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import check_scalar
from jaxaug.ops.indexing import entry
from jaxaug.policies import tables
from jaxaug.policies.auto_augment_pairs import PAIRS, Pair
from jaxaug.policies.base import TablePolicy, look_up_layers


@dataclasses.dataclass(frozen=True)
class AutoAugment(TablePolicy):
    """Gives each image one of 25 pairs of layers, each layer with its own probability and level.

    Args:
        policy: "imagenet", "cifar10", "svhn", or your own pairs of (layer, probability, level),
            with levels of 0 to 9. It has nothing to do with a jmp policy.
        layers: the names to keep. A pair's other layers are skipped.
        weights: how likely each pair is.
        interpolation: "nearest", "bilinear", "bicubic", or "random" for either of the last two.
            By default the published one.
        fill: for areas a warp empties: a pixel value, one for each channel, or "reflect". By
            default the published one.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> pairs = [(("Invert", 1.0, None), ("Posterize", 1.0, 9))]
        >>> print(jaxaug.explain(key, images, jaxaug.AutoAugment(pairs))[0])
        Invert, Posterize(bits=4)
    """

    policy: str | Sequence[Pair] = "imagenet"
    _rounds = 2

    def __post_init__(self) -> None:
        if isinstance(self.policy, str):
            check_choice("AutoAugment policy", self.policy, PAIRS)
        else:
            self._store(policy=_checked_pairs(self.policy))
        used = {name for pair in self._pairs for name, _, _ in pair}
        if self.layers is not None:
            look_up_layers(self.name, self.layers, tables.AUTO_AUGMENT)
            if not all(isinstance(layer, str) for layer in self.layers):
                raise InputError(
                    "AutoAugment's pairs name their layers, so layers takes names only."
                )
        weights = check_weights(self.weights, len(self._pairs))
        self._store(weights=None)  # they weigh pairs, not layers
        table = {name: layer for name, layer in tables.AUTO_AUGMENT.items() if name in used}
        self._adopt(table, "nearest", 0, tables.AUTO_AUGMENT)
        self._store(weights=weights)

    def _choose(self, uniforms: jax.Array) -> Choice:
        index_of = {option.name: index for index, option in enumerate(self._options)}
        rows = [
            [(index_of.get(name, 0), p * (name in index_of), level / 9) for name, p, level in pair]
            for pair in self._pairs
        ]
        chosen = pick(uniforms[0, 0], len(rows), self.weights)
        option, p, u = entry(jnp.array(rows, jnp.float32), chosen).T
        return Choice(option, uniforms[1] < p, u, 0.0)

    @property
    def _pairs(self) -> Sequence[Pair]:
        return PAIRS[self.policy] if isinstance(self.policy, str) else self.policy


def _checked_pairs(pairs: Any) -> tuple[Any, ...]:
    try:
        checked = tuple(((a, p, i or 0), (b, q, j or 0)) for (a, p, i), (b, q, j) in pairs)
    except (TypeError, ValueError):
        checked = ()
    if not checked:
        raise InputError(
            f"AutoAugment's policy must be one of {', '.join(PAIRS)}, or a list of pairs of "
            f"(layer, probability, level); got {pairs!r}."
        )
    for name, p, level in (layer for pair in checked for layer in pair):
        check_choice("layer", name, tables.AUTO_AUGMENT)
        check_scalar(f"{name}'s probability", p, 0, 1)
        check_count(f"{name}'s level", level, 0, 9)
    return checked
