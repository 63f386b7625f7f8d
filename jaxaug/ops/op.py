"""An op is a plan, which turns params into a few numbers, and the kernel that reads them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar, check_color
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import Pixels

Strategy = Literal["map", "vmap", "tpu", "single"]
"""Whose way of computing is wanted: a CPU's, a GPU's, a TPU's, or the plain one for one image."""

NUMBERS = 11
"""The length of the vector that every plan fills, so that one switch can choose among plans."""


@dataclasses.dataclass(frozen=True)
class Kernel:
    """One pass over the pixels. Ops with equal kernels share that pass."""

    needs_color: ClassVar[bool] = True
    """Takes 1 or 3 channels only. A layer gives it any others one at a time."""
    mixes_channels: ClassVar[bool] = False
    needs_range: ClassVar[bool] = True
    moves_pixels: ClassVar[bool] = False

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        """All-zero `numbers` must give finite pixels: under vmap, unchosen kernels get those."""
        raise NotImplementedError

    def on_cpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        """The same pixels, where a branch is real and can save work."""
        return self(image, numbers)

    def on_gpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        """The same pixels, for a whole batch under vmap."""
        return self(image, numbers)

    def on_tpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        """The same pixels, with no single value gathered or scattered."""
        return self(image, numbers)

    def under(self, strategy: Strategy) -> Callable[[Pixels, jax.Array], Pixels]:
        return {"map": self.on_cpu, "vmap": self.on_gpu, "tpu": self.on_tpu}.get(strategy, self)

    def styled(self, warp: Any) -> "Kernel":
        """This kernel, with the interpolation and the fill of a policy's `MatrixWarp`."""
        return self

    def move(self, size: Size, numbers: jax.Array) -> Move:
        """For a kernel that `moves_pixels`: where to."""
        raise NotImplementedError


def _as_they_are(image: Pixels, *params: jax.Array) -> Sequence[Scalar]:
    return params


@dataclasses.dataclass(frozen=True)
class Op:
    """A deterministic change to one image."""

    kernel: Kernel
    plan: Callable[..., Sequence[Scalar]] = _as_they_are
    """(image, *params) -> numbers. Statistics of the image are taken here."""
    units: tuple[str, ...] = ()
    """What each of the params means."""

    def numbers(self, image: Pixels, params: Sequence[jax.Array]) -> jax.Array:
        """The kernel's float32 vector."""
        if self.kernel.needs_color:
            check_color(image)
        return vector(self.plan(image, *params[: len(self.units)]), NUMBERS)

    def __call__(self, image: Pixels, params: Sequence[jax.Array]) -> Pixels:
        return self.kernel(image, self.numbers(image, params))

    def numbers_at(self, size: Size, params: Sequence[jax.Array]) -> jax.Array:
        """`numbers` for an op that moves pixels, whose plan reads nothing but the image's size."""
        return self.numbers(Pixels(jnp.zeros(size, jnp.uint32), 1, 255.0), params)


class Keep(Kernel):
    """No pass at all."""

    needs_color = needs_range = False

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return image


IDENTITY = Op(Keep())


def vector(values: Sequence[Scalar], length: int) -> jax.Array:
    """`values` as float32, padded with zeros."""
    return jnp.array([*values, *[0.0] * (length - len(values))], jnp.float32)
