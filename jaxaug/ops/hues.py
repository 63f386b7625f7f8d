"""Colour spaces, on three float planes of 0..255.

dm_pix has HSV too, but through a float remainder, which a CPU does not vectorise.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops.checks import Scalar
from jaxaug.ops.fast_math import clamped, larger, power, smaller

Planes = Sequence[jax.Array]

_WHITE = np.array([0.950456, 1.0, 1.088754])  # D65
_X = 0.412453, 0.357580, 0.180423
_Y = 0.212671, 0.715160, 0.072169
_Z = 0.019334, 0.119193, 0.950227
_TO_XYZ = np.array([_X, _Y, _Z]) / _WHITE[:, None]
_KNEE = 6 / 29


def adjust_hsv(
    planes: Planes, turns: Scalar, saturation: Scalar | None = None, value: Scalar | None = None
) -> Planes:
    """Turns the hue, and multiplies HSV's saturation and value, each up to its limit."""
    hue, top, chroma = to_hue(planes)
    hue += 6 * turns
    if saturation is not None:
        chroma = smaller(chroma * saturation, top)
    if value is not None:
        gain = smaller(255 / larger(top, 1e-6), value)
        top, chroma = top * gain, chroma * gain
    return from_hue(hue, top, chroma)


def to_hue(planes: Planes) -> Planes:
    """The hue in sixths of a turn, the highest channel, and its lead over the lowest."""
    red, green, blue = planes
    top = larger(larger(red, green), blue)
    chroma = top - smaller(smaller(red, green), blue)
    sector = jnp.where(top == red, 0.0, jnp.where(top == green, 2.0, 4.0))
    lean = jnp.where(top == red, green - blue, jnp.where(top == green, blue - red, red - green))
    return sector + lean / larger(chroma, 1e-6), top, chroma


def from_hue(hue: jax.Array, top: jax.Array, chroma: jax.Array) -> Planes:
    hue -= 6 * jnp.floor(hue * (1 / 6))
    # A channel is at the top within one sector of its own hue, and at the bottom from two.
    distances = 3 - jnp.abs(hue - 3), jnp.abs(hue - 2), jnp.abs(hue - 4)
    return [top - chroma * clamped(distance - 1, 0, 1) for distance in distances]


def linear_light(plane: jax.Array) -> jax.Array:
    """sRGB's 0..255 as a share of white's light."""
    v = plane / 255
    return jnp.where(v > 0.04045, power((v + 0.055) / 1.055, 2.4), v / 12.92)


def lightness_of(linear: Planes) -> jax.Array:
    """The L of CIE Lab, in 0..100, for planes of `linear_light`."""
    return 116 * _root(_mixed(_TO_XYZ[1:2], linear)[0]) - 16


def color_of(linear: Planes, lightness: jax.Array) -> Planes:
    """The a and b of CIE Lab, for planes of `linear_light` and their `lightness_of`."""
    (x, z), y = map(_root, _mixed(_TO_XYZ[::2], linear)), (lightness + 16) / 116
    return 500 * (x - y), 200 * (y - z)


def _root(v: jax.Array) -> jax.Array:
    return jnp.where(v > _KNEE**3, power(larger(v, _KNEE**3), 1 / 3), v / (3 * _KNEE**2) + 4 / 29)


def from_lab(planes: Planes) -> Planes:
    y = (planes[0] + 16) / 116
    roots = y + planes[1] / 500, y, y - planes[2] / 200
    xyz = [jnp.where(v > _KNEE, v**3, 3 * _KNEE**2 * (v - 4 / 29)) for v in roots]
    knee = 0.0031308
    return [
        255 * jnp.where(v > knee, 1.055 * power(larger(v, knee), 1 / 2.4) - 0.055, 12.92 * v)
        for v in _mixed(np.linalg.inv(_TO_XYZ), xyz)
    ]


def _mixed(matrix: np.ndarray, planes: Planes) -> Planes:
    return [a * planes[0] + b * planes[1] + c * planes[2] for a, b, c in matrix.tolist()]
