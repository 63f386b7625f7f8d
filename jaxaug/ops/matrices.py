"""Affine and 3x3 matrices over positions, which are (x, y) with pixel centres at halves."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar

Size = tuple[int, int]
"""(height, width)."""
Position = tuple[jax.Array, jax.Array]
Matrix = Sequence[Scalar]
"""(a, b, c, d, e, f): output position (x, y) shows input position (ax + by + c, dx + ey + f)."""

UNMOVED: Matrix = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def through(matrix: Matrix, x: jax.Array, y: jax.Array) -> Position:
    # Not a matrix product, which a TPU would do in bfloat16.
    a, b, c, d, e, f = matrix
    return a * x + (b * y + c), d * x + (e * y + f)


def through_unfused(matrix: Matrix, x: jax.Array, y: jax.Array) -> Position:
    """`through`, with the same result to the last bit wherever XLA repeats it.

    If only some loops fused a multiply with its add, an image and its mask could break a tie
    between two pixels differently.
    """

    def times(factor: Scalar, values: jax.Array) -> jax.Array:
        return jnp.maximum(factor * values, -1e30)  # changes no value, and cannot be fused

    a, b, c, d, e, f = matrix
    return times(a, x) + (times(b, y) + c), times(d, x) + (times(e, y) + f)


def projected(matrix: Sequence[Scalar], x: jax.Array, y: jax.Array) -> Position:
    """`through` for the nine entries of a 3x3. What lies behind the horizon goes far away."""
    depth, _ = through_unfused([*matrix[6:]] * 2, x, y)
    x, y = (v / jnp.maximum(depth, 1e-6) for v in through_unfused(matrix[:6], x, y))
    return jnp.where(depth > 0, x, -1e6), y


def inverse_3x3(matrix: jax.Array) -> jax.Array:
    first, second, third = matrix
    columns = jnp.cross(second, third), jnp.cross(third, first), jnp.cross(first, second)
    return jnp.stack(columns, axis=1) / jnp.sum(first * columns[0])


def then(first: Matrix, second: Matrix) -> Matrix:
    """The matrix that takes a position through `first`, then through `second`."""
    (g, h, i, j, k, m), (a, b, c, d, e, f) = first, second
    top = a * g + b * j, a * h + b * k, a * i + b * m + c
    return *top, d * g + e * j, d * h + e * k, d * i + e * m + f


def inverse(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f = matrix
    scale = 1 / (a * e - b * d)
    return tuple(value * scale for value in (e, -b, b * f - c * e, -d, a, c * d - a * f))


def shift(x: Scalar = 0.0, y: Scalar = 0.0) -> Matrix:
    """Moves the picture right and down."""
    return 1.0, 0.0, -x, 0.0, 1.0, -y


def about_centre(size: Size, a: Scalar, b: Scalar, d: Scalar, e: Scalar) -> Matrix:
    y, x = (side / 2 for side in size)
    return a, b, x - a * x - b * y, d, e, y - d * x - e * y


def pivoted(matrix: Matrix, size: Size, centre: Sequence[Scalar] | None) -> Matrix:
    """A matrix that works about the image's centre, made to work about the position (x, y)."""
    if centre is None:
        return matrix
    x, y = centre[0] - size[1] / 2, centre[1] - size[0] / 2
    return then(then(shift(x, y), matrix), shift(-x, -y))


def onto_corners(corners: jax.Array) -> jax.Array:
    """The 3x3 that takes the unit square onto (4, 2) corners, clockwise from the top left."""
    first, second, third, fourth = corners
    skew, right, lower = first - second + third - fourth, second - third, fourth - third

    def cross(a: jax.Array, b: jax.Array) -> jax.Array:
        return a[0] * b[1] - a[1] * b[0]

    g, h = cross(skew, lower) / cross(right, lower), cross(right, skew) / cross(right, lower)
    upper = jnp.stack([(1 + g) * second - first, (1 + h) * fourth - first, first], axis=1)
    return jnp.concatenate([upper, jnp.array([[g, h, 1]], jnp.float32)])


def rotation(size: Size, degrees: jax.Array) -> Matrix:
    """Turns the picture counter-clockwise about its centre."""
    radians = jnp.deg2rad(degrees)
    # Quarter turns are exact: float32 makes cos(90 degrees) -4e-8, which loses an edge.
    cos, sin = (jnp.where(jnp.abs(v) < 1e-6, 0, v) for v in (jnp.cos(radians), jnp.sin(radians)))
    return about_centre(size, cos, -sin, sin, cos)


def mirror(size: Size) -> Matrix:
    """Flips left to right."""
    return about_centre(size, -1.0, 0.0, 0.0, 1.0)
