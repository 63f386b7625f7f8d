"""The public ops. Each takes one (H, W, C) image of 0..255, uint8 or float, and keeps its dtype."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxaug.errors import InputError
from jaxaug.ops import filters, geometry, tone
from jaxaug.ops.checks import Scalar, check_images, check_scalar, unlike_levels
from jaxaug.ops.color_ops import COLOR, EQUALIZE
from jaxaug.ops.op import Op
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.warp import Fill, MatrixWarp, check_fill, check_interpolation


def brightness(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with black.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        factor: 0 gives black, 1 the image, and more a brighter one.

    Example:
        >>> jaxaug.ops.brightness(np.uint8([[[9, 90, 200]]]), 2).tolist()
        [[[18, 180, 255]]]
    """
    return _apply(tone.BRIGHTNESS, image, factor)


def color(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with each pixel's luma.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        factor: 0 gives grey, 1 the image, and more a more saturated one.

    Example:
        >>> jaxaug.ops.color(np.uint8([[[255, 0, 0]]]), 0).tolist()
        [[[76, 76, 76]]]
    """
    return _apply(COLOR, image, factor)


def contrast(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with the image's mean luma.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        factor: 0 gives one flat grey, 1 the image, and more a higher contrast.

    Example:
        >>> jaxaug.ops.contrast(np.uint8([[[90], [110]]]), 2).tolist()
        [[[80], [120]]]
    """
    return _apply(tone.CONTRAST, image, factor)


def sharpness(image: ArrayLike, factor: Scalar) -> jax.Array:
    """Blends with the smoothed image.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        factor: 0 blurs, 1 gives the image, and 2 sharpens.

    Example:
        >>> dot = np.pad(np.uint8([[[130]]]), [(1, 1), (1, 1), (0, 0)])
        >>> jaxaug.ops.sharpness(dot, 0)[1, 1].tolist()
        [50]
    """
    return _apply(filters.SHARPNESS, image, factor)


def posterize(image: ArrayLike, bits: Scalar) -> jax.Array:
    """Keeps the top bits of each value.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        bits: how many bits to keep, 0 to 8.

    Example:
        >>> jaxaug.ops.posterize(np.uint8([[[63, 64, 255]]]), 2).tolist()
        [[[0, 64, 192]]]
    """
    bits = check_scalar("bits", bits, 0, 8)
    if isinstance(bits, float) and not bits.is_integer():
        raise InputError(f"bits must be a whole number, got {bits}.")
    return _apply(tone.POSTERIZE, image, bits)


def solarize(image: ArrayLike, threshold: Scalar) -> jax.Array:
    """Inverts the values at or above a threshold.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        threshold: a level. 256 changes nothing.

    Example:
        >>> jaxaug.ops.solarize(np.uint8([[[127, 128, 255]]]), 128).tolist()
        [[[127, 127, 0]]]
    """
    return _apply(tone.SOLARIZE, image, threshold)


def autocontrast(image: ArrayLike) -> jax.Array:
    """Stretches each channel to 0..255. A constant channel stays.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.

    Example:
        >>> jaxaug.ops.autocontrast(np.uint8([[[50], [101]]])).tolist()
        [[[0], [255]]]
    """
    return _apply(tone.AUTOCONTRAST, image)


def equalize(image: ArrayLike) -> jax.Array:
    """Flattens each channel's histogram.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.

    Example:
        >>> dark = np.uint8(np.arange(1024) // 16).reshape(32, 32, 1)
        >>> int(dark.max()), int(jaxaug.ops.equalize(dark).max())
        (63, 255)
    """
    return _apply(EQUALIZE, image)


def invert(image: ArrayLike) -> jax.Array:
    """Gives the negative: 255 minus each value. To undo a transform, see `jaxaug.invert`.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.

    Example:
        >>> jaxaug.ops.invert(np.uint8([[[0, 55, 255]]])).tolist()
        [[[255, 200, 0]]]
    """
    return _apply(tone.INVERT, image)


def flip_left_right(image: ArrayLike) -> jax.Array:
    """Mirrors the image.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.

    Example:
        >>> jaxaug.ops.flip_left_right(np.uint8([[[1], [2]]])).tolist()
        [[[2], [1]]]
    """
    return _apply(geometry.FLIP, image)


def rotate(
    image: ArrayLike, degrees: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Turns counter-clockwise about the centre.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        degrees: the angle.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a level of 0..255, one for each channel, or "reflect".

    Example:
        >>> square = np.uint8([[1, 2], [3, 4]])[..., None]
        >>> jaxaug.ops.rotate(square, 90)[..., 0].tolist()
        [[2, 4], [1, 3]]
    """
    return _warp(geometry.ROTATE, image, degrees, interpolation, fill)


def shear_x(
    image: ArrayLike, factor: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Pillow's affine (1, factor, 0, 0, 1, 0): row y moves left by `factor * y`.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        factor: the shift in pixels for each row.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a level of 0..255, one for each channel, or "reflect".

    Example:
        >>> square = np.uint8([[1, 2], [3, 4]])[..., None]
        >>> jaxaug.ops.shear_x(square, 0.6, interpolation="nearest", fill=0)[..., 0].tolist()
        [[1, 2], [4, 0]]
    """
    return _warp(geometry.SHEAR_X, image, factor, interpolation, fill)


def shear_y(
    image: ArrayLike, factor: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Pillow's affine (1, 0, 0, factor, 1, 0): column x moves up by `factor * x`.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        factor: the shift in pixels for each column.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a level of 0..255, one for each channel, or "reflect".

    Example:
        >>> square = np.uint8([[1, 2], [3, 4]])[..., None]
        >>> jaxaug.ops.shear_y(square, 0.6, interpolation="nearest", fill=0)[..., 0].tolist()
        [[1, 4], [3, 0]]
    """
    return _warp(geometry.SHEAR_Y, image, factor, interpolation, fill)


def translate_x(
    image: ArrayLike, pixels: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Moves the picture right.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        pixels: the distance in pixels; negative for left.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a level of 0..255, one for each channel, or "reflect".

    Example:
        >>> square = np.uint8([[1, 2], [3, 4]])[..., None]
        >>> jaxaug.ops.translate_x(square, 1, fill=0)[..., 0].tolist()
        [[0, 1], [0, 3]]
    """
    return _warp(geometry.translation("x"), image, pixels, interpolation, fill)


def translate_y(
    image: ArrayLike, pixels: Scalar, *, interpolation: str = "bilinear", fill: Fill = 128
) -> jax.Array:
    """Moves the picture down.

    Args:
        image: (H, W, C) of 0..255, uint8 or float. The result has its dtype.
        pixels: the distance in pixels; negative for up.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a level of 0..255, one for each channel, or "reflect".

    Example:
        >>> square = np.uint8([[1, 2], [3, 4]])[..., None]
        >>> jaxaug.ops.translate_y(square, 1, fill=0)[..., 0].tolist()
        [[0, 0], [1, 2]]
    """
    return _warp(geometry.translation("y"), image, pixels, interpolation, fill)


def _warp(op: Op, image: ArrayLike, amount: Scalar, interpolation: str, fill: Fill) -> jax.Array:
    warp = MatrixWarp(check_interpolation("interpolation", interpolation), check_fill("fill", fill))
    return _apply(dataclasses.replace(op, kernel=warp), image, amount)


def _apply(op: Op, image: ArrayLike, *params: Scalar) -> jax.Array:
    check_images(image, batched=False)
    # A traced image is not read: inside a user's transform, it is known to hold levels.
    readable_floats = not isinstance(image, jax.core.Tracer) and jnp.result_type(image) != jnp.uint8
    if op.kernel.needs_range and readable_floats:
        lowest, highest = float(np.asarray(image).min()), float(np.asarray(image).max())
        if any(unlike_levels(lowest, highest)):
            raise InputError(
                f"jaxaug.ops takes levels of 0..255, but these floats go from {lowest:g} to "
                f"{highest:g}. Scale them to that range, or pass uint8 if they are that dark."
            )
    values = [check_scalar(unit, value) for unit, value in zip(op.units, params, strict=True)]
    return _compiled(op, image, values)


@functools.partial(jax.jit, static_argnums=0)
def _compiled(op: Op, image: jax.Array, params: list[Scalar]) -> jax.Array:
    return op(Pixels.of(image), [jnp.asarray(value, jnp.float32) for value in params]).array()
