"""Colour spaces, on three float planes of 0..255.

dm_pix has HSV too, but through a float remainder, which a CPU does not vectorise.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops.checks import Scalar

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
    red, green, blue = planes
    top = jnp.maximum(jnp.maximum(red, green), blue)
    chroma = top - jnp.minimum(jnp.minimum(red, green), blue)
    sector = jnp.where(top == red, 0.0, jnp.where(top == green, 2.0, 4.0))
    lean = jnp.where(top == red, green - blue, jnp.where(top == green, blue - red, red - green))
    hue = sector + lean / jnp.maximum(chroma, 1e-6) + 6 * turns
    if saturation is not None:
        chroma = jnp.minimum(chroma * saturation, top)
    if value is not None:
        gain = jnp.minimum(value, 255 / jnp.maximum(top, 1e-6))
        top, chroma = top * gain, chroma * gain
    hue -= 6 * jnp.floor(hue * (1 / 6))
    # A channel is at the top within one sector of its own hue, and at the bottom from two.
    distances = 3 - jnp.abs(hue - 3), jnp.abs(hue - 2), jnp.abs(hue - 4)
    return [top - chroma * jnp.clip(distance - 1, 0, 1) for distance in distances]


def to_lab(planes: Planes) -> Planes:
    """sRGB as CIE Lab, with the lightness in 0..100."""
    shares = [plane / 255 for plane in planes]
    linear = [jnp.where(v > 0.04045, ((v + 0.055) / 1.055) ** 2.4, v / 12.92) for v in shares]
    x, y, z = (
        jnp.where(v > _KNEE**3, jnp.maximum(v, _KNEE**3) ** (1 / 3), v / (3 * _KNEE**2) + 4 / 29)
        for v in _mixed(_TO_XYZ, linear)
    )
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def from_lab(planes: Planes) -> Planes:
    y = (planes[0] + 16) / 116
    roots = y + planes[1] / 500, y, y - planes[2] / 200
    xyz = [jnp.where(v > _KNEE, v**3, 3 * _KNEE**2 * (v - 4 / 29)) for v in roots]
    knee = 0.0031308
    return [
        255 * jnp.where(v > knee, 1.055 * jnp.maximum(v, knee) ** (1 / 2.4) - 0.055, 12.92 * v)
        for v in _mixed(np.linalg.inv(_TO_XYZ), xyz)
    ]


def _mixed(matrix: np.ndarray, planes: Planes) -> Planes:
    return [a * planes[0] + b * planes[1] + c * planes[2] for a, b, c in matrix.tolist()]
