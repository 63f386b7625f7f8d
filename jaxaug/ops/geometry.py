"""Ops that move pixels. A warp's plan gives the matrix from output to input positions."""

import dataclasses
from collections.abc import Sequence

import dm_pix
import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar
from jaxaug.ops.matrices import about_centre, mirror, rotation, shift
from jaxaug.ops.moves import Affine, Move, Size
from jaxaug.ops.op import Kernel, Op
from jaxaug.ops.pixels import SLACK, Pixels
from jaxaug.ops.warp import MatrixWarp


class Mirror(Kernel):
    """Flips left to right, which needs no gather."""

    needs_color = needs_range = False
    moves_pixels = True

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        flipped = dm_pix.flip_left_right(jnp.atleast_3d(image.data))
        return image.with_data(jnp.reshape(flipped, image.data.shape))

    def move(self, size: Size, numbers: jax.Array) -> Move:
        return Affine(mirror(size), source=size, size=size)


def _rotate(image: Pixels, degrees: jax.Array) -> Sequence[Scalar]:
    return rotation(image.size, degrees)


def _shear(image: Pixels, x: jax.Array, y: jax.Array) -> Sequence[Scalar]:
    # One axis after the other. Both at once would collapse the image as x * y nears 1.
    return about_centre(image.size, 1.0, x, y, 1 + x * y)


def _shear_x(image: Pixels, factor: jax.Array) -> Sequence[Scalar]:
    return 1.0, factor, 0.0, 0.0, 1.0, 0.0


def _shear_y(image: Pixels, factor: jax.Array) -> Sequence[Scalar]:
    return 1.0, 0.0, 0.0, factor, 1.0, 0.0


def _translate(image: Pixels, x: jax.Array, y: jax.Array) -> Sequence[Scalar]:
    height, width = image.size
    return shift(x * width, y * height)


@dataclasses.dataclass(frozen=True)
class _TranslateAlong:
    axis: str
    relative: bool = False
    whole: bool = False

    def __call__(self, image: Pixels, amount: jax.Array) -> Sequence[Scalar]:
        pixels = amount * image.size["yx".index(self.axis)] if self.relative else amount
        if self.whole:
            pixels = jnp.trunc(pixels + jnp.sign(pixels) * SLACK / 10)
        return shift(**{self.axis: pixels})


def translation(axis: str, *, relative: bool = False, whole: bool = False) -> Op:
    """A move along "x" or "y": in pixels or as a share of the side, and cut to `whole` pixels."""
    unit = "share" if relative else "pixels"
    return Op(MatrixWarp(), _TranslateAlong(axis, relative, whole), (unit,))


FLIP = Op(Mirror())
ROTATE = Op(MatrixWarp(), _rotate, ("degrees",))
SHEAR = Op(MatrixWarp(), _shear, ("x", "y"))
SHEAR_X = Op(MatrixWarp(), _shear_x, ("factor",))
SHEAR_Y = Op(MatrixWarp(), _shear_y, ("factor",))
TRANSLATE = Op(MatrixWarp(), _translate, ("x", "y"))
