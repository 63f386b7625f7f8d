"""Ops that paint a box in one colour."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar
from jaxaug.ops.op import Kernel, Op
from jaxaug.ops.pixels import GREY, Pixels


@dataclasses.dataclass(frozen=True)
class Erase(Kernel):
    """Fills the box (top, left, bottom, right)."""

    fill: tuple[float, ...] = GREY

    needs_color = False

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return image.where(~box_mask(image.size, numbers[:4]), image.solid(self.fill))

    def styled(self, warp: Any) -> Kernel:
        return self if isinstance(warp.fill, str) else Erase(warp.fill)


def box_mask(size: tuple[int, int], box: jax.Array) -> jax.Array:
    """An (H, W) mask, true inside (top, left, bottom, right), whose far edges are left out."""
    rows, columns = (jnp.arange(side, dtype=box.dtype) for side in size)
    in_rows = (rows >= box[0]) & (rows < box[2])
    in_columns = (columns >= box[1]) & (columns < box[3])
    return in_rows[:, None] & in_columns[None, :]


def _cutout(
    image: Pixels, x: jax.Array, y: jax.Array, width: jax.Array, height: jax.Array
) -> Sequence[Scalar]:
    rows, columns = image.size
    tall, wide = jnp.ceil(height * (rows // 3)), jnp.ceil(width * (columns // 3))
    top, left = jnp.floor(y * rows) - tall // 2, jnp.floor(x * columns) - wide // 2
    return top, left, top + tall, left + wide


def _square(image: Pixels, half_side: jax.Array, x: jax.Array, y: jax.Array) -> Sequence[Scalar]:
    row, column = jnp.floor(y * image.size[0]), jnp.floor(x * image.size[1])
    return row - half_side, column - half_side, row + half_side, column + half_side


def sized_square(image: Pixels, side: jax.Array, x: jax.Array, y: jax.Array) -> Sequence[Scalar]:
    top, left, _, _ = _square(image, side // 2, x, y)
    return top, left, top + side, left + side


CUTOUT = Op(Erase(), _cutout, ("x", "y", "width", "height"))
"""The centre as shares of the image's sides; the box's sides as shares of a third of them."""
SQUARE_CUTOUT = Op(Erase(), _square, ("half_side", "x", "y"))
