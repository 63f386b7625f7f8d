"""The entries of a policy's table: a deterministic op, with params that follow a magnitude."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from jaxaug.core.context import Context
from jaxaug.core.node import Params, Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Transform
from jaxaug.ops.checks import Scalar, check_color
from jaxaug.ops.color_ops import Equalize, Saturation
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import Keep, Kernel, Op, vector
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.tone import Arithmetic
from jaxaug.ops.warp import MatrixWarp

LAYER_UNIFORMS = 5
"""How many uniforms a layer gets, and how long the vector of its params is."""
MAGNITUDE, STDDEV = 0.5, 0.15
"""Of a layer that stands in no policy."""


class LayerRng(Rng):
    """An `Rng` that also knows the policy's magnitude.

    All layers of a policy start from the same uniforms, since an image gets only one of them.
    """

    def __init__(
        self, uniforms: jax.Array, magnitude: Scalar = MAGNITUDE, stddev: Scalar = STDDEV
    ) -> None:
        super().__init__(None, uniforms)
        self.magnitude, self.stddev = magnitude, stddev

    def sign(self) -> jax.Array:
        return jnp.where(self.uniform() < 0.5, -1.0, 1.0)

    def level(self) -> jax.Array:
        """N(magnitude, stddev), clipped to 0..1."""
        return jnp.clip(self.normal(self.magnitude, self.stddev), 0, 1)


Sampler = Callable[[LayerRng], Sequence[Scalar]]
"""Gives a layer's params, in the units of its op."""


@dataclasses.dataclass(frozen=True)
class KernelLayer(Transform):
    """In a policy, such layers share their kernels."""

    title: str
    op: Op
    sample: Sampler | None = None

    def __repr__(self) -> str:
        return self.title

    @property
    def _public_name(self) -> str | None:
        """A layer is no call. Those with a name in lower case are in `jaxaug.layers`."""
        if type(self) is not KernelLayer:
            return None
        return "jaxaug.layers." * self.title[0].islower() + self.title

    @property
    def name(self) -> str:
        return self.title

    @property
    def _traits(self) -> Trait:
        needs = Trait.NEEDS_RANGE if self.op.kernel.needs_range else Trait.NONE
        return needs | (Trait.MOVES_PIXELS if self._fuses_as else Trait.NONE)

    @property
    def _fuses_as(self) -> str | None:
        return "geometry" if self.op.kernel.moves_pixels else None

    @property
    def _at_any_scale(self) -> bool:
        return isinstance(self.op.kernel, Keep | Arithmetic | Saturation | Equalize)

    def _vector(self, rng: LayerRng) -> jax.Array:
        return vector(self.sample(rng) if self.sample else (), LAYER_UNIFORMS)

    def _sample(self, rng: Rng) -> jax.Array:
        return self._vector(LayerRng(rng.uniform(shape=LAYER_UNIFORMS)))

    def _kernel(self, warp: MatrixWarp | None) -> Kernel:
        return self.op.kernel if warp is None else self.op.kernel.styled(warp)

    def _numbers(self, params: jax.Array, image: Pixels) -> jax.Array:
        return self.op.numbers(image, list(params))

    def _by_channel(self, image: Pixels) -> bool:
        return self.op.kernel.needs_color and not image.is_color

    def _apply(self, params: jax.Array, image: Pixels, context: Context) -> Pixels:
        if self.op.kernel.mixes_channels:
            check_color(image, self.name)
        if self._by_channel(image):
            plain = self.op.kernel.under("tpu" if context.strategy == "tpu" else "single")
            return image.each_channel(lambda grey: plain(grey, self._numbers(params, grey)))
        run, numbers = self.op.kernel.under(context.strategy), self._numbers(params, image)
        return context.unfused(lambda image: run(image, numbers), image, params)

    def _carries(self, target: str) -> bool:
        return True

    def _moves(self, params: jax.Array, size: Size) -> list[Move]:
        if not self._fuses_as:
            return []
        return [self.op.kernel.move(size, self.op.numbers_at(size, list(params)))]

    def _describe(self, params: Params, size: Size) -> list[Step]:
        return [Step(self.name, dict(zip(self.op.units, params.tolist(), strict=False)))]
