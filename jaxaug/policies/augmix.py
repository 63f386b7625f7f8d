"""AugMix (Hendrycks et al. 2020), as torchvision defines it."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug._util import limits
from jaxaug.core import keys
from jaxaug.core.context import Context
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng, pick
from jaxaug.core.switch import ROUND_UNIFORMS, Choice, Round, unstacked
from jaxaug.core.transform import checked
from jaxaug.errors import check_count
from jaxaug.ops.checks import Scalar
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy
from jaxaug.transforms.dirichlet import check_alpha, log_gammas


class Mixture(NamedTuple):
    chains: Round
    """With a leading axis over the chains."""
    weights: jax.Array
    """Of the original, then of each chain. They add up to 1."""


@dataclasses.dataclass(frozen=True)
class AugMix(TablePolicy):
    """Blends the image with several chains of layers applied to it.

    Args:
        severity: 1 to 10. Each layer's level is uniform below it.
        mixture_width: the number of chains.
        chain_depth: the layers in a chain, or -1 for 1 to 3 at random.
        alpha: the concentration of the chains' Dirichlet weights, and of the final Beta blend.
        layers: names from the policy's table, or transforms of your own. By default the table.
        weights: how likely each of the layers is. By default they are equally likely.
        interpolation: "nearest", "bilinear", "bicubic", or "random" for either of the last two.
            By default the published one.
        fill: for areas a warp empties: a pixel value, one for each channel, or "reflect". By
            default the published one.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> mix = jaxaug.AugMix(mixture_width=1, chain_depth=1, layers=["Equalize"])
        >>> [step.name for step in jaxaug.explain(key, images, mix)[0].steps]
        ['AugMix', 'chain', 'Equalize']
    """

    severity: int = checked(3, check_count, 1, 10)
    mixture_width: int = checked(3, check_count, 1, limits.ROUNDS)
    chain_depth: int = -1
    alpha: Scalar = checked(1.0, check_alpha)
    _soft_edge = True  # torchvision's AugMix works on tensors, even if it is given Pillow's images

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.chain_depth != -1:
            check_count("chain_depth, unless it is -1,", self.chain_depth, 1, limits.ROUNDS)
        self._adopt(tables.AUGMIX, "bilinear", 0)
        self._store(_rounds=3 if self.chain_depth == -1 else self.chain_depth)

    def _choose(self, uniforms: jax.Array) -> Choice:
        applied = (jnp.arange(3) <= pick(uniforms[1, 0], 3)) if self.chain_depth == -1 else True
        return Choice(self._pick(uniforms[0]), applied, pick(uniforms[2], self.severity) / 9, 0.0)

    def _sample(self, rng: Rng) -> Mixture:
        uniforms = rng.uniform(shape=(self.mixture_width, self._rounds, ROUND_UNIFORMS))
        logs = log_gammas(rng, self.alpha, 2 + self.mixture_width)
        blend, shares = jax.nn.softmax(logs[:2]), jax.nn.softmax(logs[2:])
        chains = jax.vmap(self._sample_rounds)(uniforms, keys.split(rng.key(), len(uniforms)))
        return Mixture(chains, jnp.concatenate([blend[:1], blend[1] * shares]))

    def _apply(self, params: Any, image: Pixels, context: Context) -> Pixels:
        apply_chain = super()._apply

        def add_chain(total: list[jax.Array], weighted: Any) -> tuple[list[jax.Array], None]:
            chain, weight = weighted
            planes = apply_chain(chain, image, context).planes()
            return [t + weight * plane for t, plane in zip(total, planes, strict=True)], None

        total = [params.weights[0] * plane for plane in image.planes()]
        chains = params.chains, params.weights[1:]
        if context.branches:
            return image.with_planes(lax.scan(add_chain, total, chains)[0])
        for weighted in unstacked(chains, self.mixture_width):
            total = add_chain(total, weighted)[0]
        return image.with_planes(total)

    def _carries(self, target: str) -> bool:
        """Its chains move an object to several places at once."""
        return Trait.MOVES_PIXELS not in self._traits

    def _moves(self, params: Any, size: Size) -> list[Move]:
        return []

    def _describe(self, params: Any, size: Size) -> list[Step]:
        steps = [Step("AugMix", {"original": float(params.weights[0])})]
        for chain, weight in unstacked((params.chains, params.weights[1:]), self.mixture_width):
            steps += [Step("chain", {"weight": float(weight)}), *super()._describe(chain, size)]
        return steps
