"""The public ops. Each takes one (H, W, C) image of 0..255, uint8 or float, and keeps its dtype."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxaug.errors import InputError, check_choice
from jaxaug.ops import colour, filters, geometry, tone
from jaxaug.ops.checks import Scalar, check_images, check_scalar
from jaxaug.ops.op import Op
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.warp import INTERPOLATIONS, Fill, Warp, check_fill


def brightness(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with black: 0 gives black, 1 the image, and more a brighter one."""
    return _apply(tone.BRIGHTNESS, image, factor)


def color(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with each pixel's luma: 0 gives grey, 1 the image."""
    return _apply(colour.COLOR, image, factor)


def contrast(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with the image's mean luma: 0 gives one flat grey, 1 the image."""
    return _apply(tone.CONTRAST, image, factor)


def sharpness(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with the smoothed image: 0 blurs, 1 gives the image, 2 sharpens."""
    return _apply(filters.SHARPNESS, image, factor)


def posterize(image: ArrayLike, bits: Scalar) -> jax.Array:
    """Keeps the top `bits` of each value, from 0 to 8."""
    bits = check_scalar("bits", bits, 0, 8)
    if isinstance(bits, float) and not bits.is_integer():
        raise InputError(f"bits must be a whole number, got {bits}.")
    return _apply(tone.POSTERIZE, image, bits)


def solarize(image: ArrayLike, threshold: Scalar) -> jax.Array:
    """Inverts the values at or above `threshold`; 256 changes nothing."""
    return _apply(tone.SOLARIZE, image, threshold)


def autocontrast(image: ArrayLike) -> jax.Array:
    """Stretches each channel to 0..255. A constant channel stays."""
    return _apply(tone.AUTOCONTRAST, image)


def equalize(image: ArrayLike) -> jax.Array:
    """Flattens each channel's histogram."""
    return _apply(colour.EQUALIZE, image)


def invert(image: ArrayLike) -> jax.Array:
    """Gives 255 minus each value."""
    return _apply(tone.INVERT, image)


def flip_left_right(image: ArrayLike) -> jax.Array:
    """Mirrors the image."""
    return _apply(geometry.FLIP, image)


def rotate(
    image: ArrayLike, degrees: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Turns counter-clockwise about the centre."""
    return _warp(geometry.ROTATE, image, degrees, interpolation, fill)


def shear_x(
    image: ArrayLike, factor: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Pillow's affine (1, factor, 0, 0, 1, 0): row y moves left by `factor * y`."""
    return _warp(geometry.SHEAR_X, image, factor, interpolation, fill)


def shear_y(
    image: ArrayLike, factor: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Pillow's affine (1, 0, 0, factor, 1, 0): column x moves up by `factor * x`."""
    return _warp(geometry.SHEAR_Y, image, factor, interpolation, fill)


def translate_x(
    image: ArrayLike, pixels: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Moves the picture right by `pixels`."""
    return _warp(geometry.translation("x"), image, pixels, interpolation, fill)


def translate_y(
    image: ArrayLike, pixels: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Moves the picture down by `pixels`."""
    return _warp(geometry.translation("y"), image, pixels, interpolation, fill)


def _warp(op: Op, image: ArrayLike, amount: Scalar, interpolation: str, fill: Fill) -> jax.Array:
    check_choice("interpolation", interpolation, INTERPOLATIONS)
    warp = Warp(interpolation, check_fill(fill))
    return _apply(dataclasses.replace(op, kernel=warp), image, amount)


def _apply(op: Op, image: ArrayLike, *strength: Scalar) -> jax.Array:
    check_images(image, batched=False)
    values = [check_scalar(unit, value) for unit, value in zip(op.units, strength, strict=True)]
    return _compiled(op, image, values)


@functools.partial(jax.jit, static_argnums=0)
def _compiled(op: Op, image: jax.Array, strength: list[Scalar]) -> jax.Array:
    return op(Pixels.of(image), [jnp.asarray(value, jnp.float32) for value in strength]).array()
