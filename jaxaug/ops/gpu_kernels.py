"""Kernels that do the work of two at little more than the cost of one.

Without real branches every image goes through every kernel of a round, so two that are alike
should share their steps. With real branches, an image is better off in the one that it needs.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.color_ops import Equalize, Saturation, blended, looked_up, luma
from jaxaug.ops.filters import Sharpen, border, smoothed
from jaxaug.ops.op import Kernel
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.tone import Arithmetic


class _Table(Kernel):
    """Equalize or Arithmetic: the second is worked out for 256 levels, not for every pixel."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        ramp = image.with_levels([jnp.arange(256)[None]] * image.channels)
        curves = jnp.concatenate(Arithmetic()(ramp, numbers).levels())
        tables = jnp.where(numbers[-1] > 0, Equalize().tables(image, numbers), curves)
        return looked_up(image, jax.lax.optimization_barrier(tables))


class _Blend(Kernel):
    """Sharpen or Saturation, which differ only in what they blend the image with."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        sharpens, grey = numbers[1] > 0, luma(image).astype(jnp.float32)
        others = [jnp.where(sharpens, smooth, grey) for smooth in smoothed(image)]
        return image.where(sharpens & border(image), blended(image, others, numbers[0]))


_PAIRS = {_Table(): {Equalize(), Arithmetic()}, _Blend(): {Sharpen(), Saturation()}}


def joined(kernels: Sequence[Any]) -> list[Any]:
    """For a packed image: `kernels`, with a joint one in place of each that has its partner."""
    joint = {k: both for both, pair in _PAIRS.items() if pair <= set(kernels) for k in pair}
    return [joint.get(kernel, kernel) for kernel in kernels]
