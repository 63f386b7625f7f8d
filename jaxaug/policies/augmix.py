"""AugMix (Hendrycks et al. 2020), as torchvision defines it."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug.errors import check_count
from jaxaug.ops.checks import Scalar
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy
from jaxaug.transforms.base import Context, Step, Trait, spare_key
from jaxaug.transforms.dirichlet import check_alpha, gamma_slots, log_gamma
from jaxaug.transforms.switch import ROUND_SLOTS, Choice, Round, pick


class Mixture(NamedTuple):
    chains: Round
    """With a leading axis over the chains."""
    weights: jax.Array
    """Of the original, then of each chain. They add up to 1."""


@dataclasses.dataclass(frozen=True)
class AugMix(TablePolicy):
    """Blends the image with several chains of layers applied to it.

    Attributes:
        severity: 1 to 10. Each layer's level is uniform below it.
        mixture_width: the number of chains.
        chain_depth: the layers in a chain, or -1 for 1 to 3 at random.
        alpha: of the Dirichlet weights of the chains, and of their Beta blend with the original.
    """

    severity: int = 3
    mixture_width: int = 3
    chain_depth: int = -1
    alpha: Scalar = 1.0
    _soft_edge: ClassVar[bool] = (
        True  # torchvision's AugMix works on tensors, even if given Pillow's
    )

    def __post_init__(self) -> None:
        check_count("severity", self.severity, 1, 10)
        check_count("mixture_width", self.mixture_width, 1)
        if self.chain_depth != -1:
            check_count("chain_depth, unless it is -1,", self.chain_depth, 1)
        self._store(alpha=check_alpha("alpha", self.alpha))
        self._adopt(tables.AUGMIX, "bilinear", 0)

    @property
    def rounds(self) -> int:
        return 3 if self.chain_depth == -1 else self.chain_depth

    def choose(self, noise: jax.Array) -> Choice:
        applied = (jnp.arange(3) <= pick(noise[1, 0], 3)) if self.chain_depth == -1 else True
        return Choice(self._pick(noise[0]), applied, pick(noise[2], self.severity) / 9, 0.0)

    @property
    def slots(self) -> int:
        return self.mixture_width * super().slots + (2 + self.mixture_width) * gamma_slots(
            self.alpha
        )

    def roll(self, noise: jax.Array, key: jax.Array) -> Any:
        shape = self.mixture_width, self.rounds, ROUND_SLOTS
        used = math.prod(shape)
        logs = log_gamma(noise[used:], self.alpha)
        blend, shares = jax.nn.softmax(logs[:2]), jax.nn.softmax(logs[2:])
        keys = jax.random.split(spare_key(key), self.mixture_width)
        chains = jax.vmap(self.draw_from)(noise[:used].reshape(shape), keys)
        return Mixture(chains, jnp.concatenate([blend[:1], blend[1] * shares]))

    def apply(self, draw: Any, image: Pixels, context: Context) -> Pixels:
        apply_chain = super().apply

        def add_chain(total: list[jax.Array], drawn: Any) -> tuple[list[jax.Array], None]:
            chain, weight = drawn
            planes = apply_chain(chain, image, context).planes()
            return [t + weight * plane for t, plane in zip(total, planes, strict=True)], None

        total = [draw.weights[0] * plane for plane in image.planes()]
        chains = draw.chains, draw.weights[1:]
        if context.branches:
            total = lax.scan(add_chain, total, chains)[0]
        else:
            for i in range(self.mixture_width):
                total = add_chain(total, jax.tree.map(lambda x, i=i: x[i], chains))[0]
        return image.with_planes(total)

    def carries(self, target: str) -> bool:
        """Its chains move an object to several places at once."""
        return Trait.MOVES_PIXELS not in self.traits

    def moves(self, draw: Any, size: Size) -> list[Move]:
        return []

    def describe(self, draw: Any, size: tuple[int, int]) -> list[Step]:
        steps = [Step("AugMix", {"original": float(draw.weights[0])})]
        for i, weight in enumerate(draw.weights[1:].tolist()):
            chain = jax.tree.map(lambda x, i=i: x[i], draw.chains)
            steps += [Step("chain", {"weight": weight}), *super().describe(chain, size)]
        return steps
