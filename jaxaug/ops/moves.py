"""Moves: where a geometric step takes each position. Images and all targets follow the same ones.

A position is (x, y) in pixels from the top-left corner, with pixel centres at halves.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar
from jaxaug.ops.indexing import entries
from jaxaug.ops.matrices import (
    UNMOVED,
    Matrix,
    Position,
    Size,
    inverse,
    inverse_3x3,
    projected,
    through,
)
from jaxaug.ops.pixels import BLACK

Rectangle = Sequence[Scalar]
"""(x0, y0, x1, y1)."""

_EVERYWHERE: Rectangle = (-1e9, -1e9, 1e9, 1e9)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Move:
    """One step, from an image of size `source` to one of `size`."""

    source: Size
    size: Size
    active: jax.Array | bool = True
    """If false, positions stay, and neither size limits them."""
    fill: tuple[float, ...] | str | None = None
    """Values, or the name of a fold. None if every output pixel lies on the input."""
    mask_fill: int | None = None
    """What masks get in place of `fill`, if not that of their `Targets`."""
    soft_edge: int = 0
    """How many times an image fades across its edge as the fill comes in: once in OpenCV."""
    interpolation: str | None = None
    """None if it takes whole pixels to whole pixels."""
    shrink: float | None = None
    """For a resize, which antialiases: the most input pixels that one output pixel can span."""
    zooms: bool = False
    """Its filter may be many pixels wide, so that matrix products beat gathers on any platform."""
    window: Rectangle | None = None
    """The part of the output that is shown, if not all of it."""

    def back(self, x: jax.Array, y: jax.Array) -> Position:
        """The input positions that output positions show."""
        return self._if_active(self._back(x, y), (x, y))

    def forth(self, x: jax.Array, y: jax.Array) -> Position:
        """The output positions that input positions go to."""
        return self._if_active(self._forth(x, y), (x, y))

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        raise NotImplementedError

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        raise NotImplementedError

    @property
    def mirrors(self) -> jax.Array | bool:
        return False

    @property
    def along_axes(self) -> bool:
        """Whether it is known beforehand that x depends on x alone, and y on y."""
        return False

    @property
    def shown(self) -> Rectangle:
        return self.window or whole(self.size)

    def limits(self, rectangle: Rectangle) -> Rectangle:
        """`rectangle`, or no limit if the move is not active."""
        return self._if_active(rectangle, _EVERYWHERE)

    def when(self, active: jax.Array | bool) -> Self:
        return self if active is True else dataclasses.replace(self, active=active & self.active)

    def undone(self) -> "Move":
        """The opposite move. What this one cut away comes back as 0."""
        return _Undone(move=self, **self._opposite())

    def _opposite(self) -> dict:
        sizes = {"source": self.size, "size": self.source}
        return {**sizes, "active": self.active, "fill": BLACK, "interpolation": self.interpolation}

    def _if_active(self, values: Sequence, others: Sequence) -> tuple:
        if self.active is True:
            return tuple(values)
        return tuple(jnp.where(self.active, a, b) for a, b in zip(values, others, strict=True))


@dataclasses.dataclass(frozen=True, eq=False)
class Affine(Move):
    coefficients: Matrix
    snaps: bool = False
    """It is a pass of its own with nearest interpolation, whose rounding a mask must repeat."""

    @property
    def matrix(self) -> Matrix:
        return self._if_active(self.coefficients, UNMOVED)

    def back(self, x: jax.Array, y: jax.Array) -> Position:
        return through(self.matrix, x, y)

    def forth(self, x: jax.Array, y: jax.Array) -> Position:
        return through(inverse(self.matrix), x, y)

    @property
    def mirrors(self) -> jax.Array | bool:
        a, b, _, d, e, _ = self.matrix
        return a * e < b * d

    @property
    def along_axes(self) -> bool:
        _, b, _, d, _, _ = self.coefficients
        return all(isinstance(value, float) and value == 0 for value in (b, d))

    def undone(self) -> "Affine":
        return Affine(inverse(self.matrix), **self._opposite())


@dataclasses.dataclass(frozen=True, eq=False)
class Projective(Move):
    """Through any 3x3 matrix. Whether a traced one is affine cannot be known beforehand."""

    homography: jax.Array
    """From an output position (x, y, 1) to the input's, up to a positive factor."""

    @classmethod
    def of(cls, forward: jax.Array, **options: Any) -> Self:
        """From the matrix that takes the input to the output, up to any factor."""
        (height, width), forward = options["source"], forward.astype(jnp.float32)
        depth = forward[2, 0] * width / 2 + forward[2, 1] * height / 2 + forward[2, 2]
        return cls(inverse_3x3(forward / depth), **options)

    @property
    def matrix(self) -> Matrix:
        """The affine part."""
        return self._if_active(list(self.homography[:2].ravel()), UNMOVED)

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        return projected(list(self.homography.ravel()), x, y)

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        return self.undone()._back(x, y)

    @property
    def mirrors(self) -> jax.Array | bool:
        first, second, third = self.homography
        return self.active & (jnp.sum(first * jnp.cross(second, third)) < 0)

    def undone(self) -> "Projective":
        return Projective(inverse_3x3(self.homography), **self._opposite())


@dataclasses.dataclass(frozen=True, eq=False)
class Elastic(Move):
    """Displaces smoothly between the knots of a square grid."""

    knots: jax.Array
    """(rows, columns, 2) displacements in pixels."""
    spacing: float

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        dx, dy = self._displacement(x, y)
        return x + dx, y + dy

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        def closer(_: int, guess: Position) -> Position:
            dx, dy = self._displacement(*guess)
            return x - dx, y - dy

        # The field's slope is under 1, so each turn takes off most of the error.
        return jax.lax.fori_loop(0, 16, closer, closer(0, (x, y)))

    def _displacement(self, x: jax.Array, y: jax.Array) -> Position:
        rows, columns, _ = self.knots.shape
        (left, across), (top, down) = self._cell(x, columns), self._cell(y, rows)
        corner = top * columns + left

        def along(values: jax.Array) -> jax.Array:
            steps = 0, 1, columns, columns + 1
            a, b, c, d = (entries(values.ravel(), corner + step) for step in steps)
            upper, lower = a + across * (b - a), c + across * (d - c)
            return upper + down * (lower - upper)

        return along(self.knots[..., 0]), along(self.knots[..., 1])

    def _cell(self, position: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
        """The knot before a position, and the weight of the one after, which leaves no kinks."""
        place = jnp.clip(position / self.spacing, 0, count - 1)
        first = jnp.minimum(jnp.floor(place), count - 2)
        return first.astype(jnp.uint32), (place - first) ** 2 * (3 - 2 * (place - first))


@dataclasses.dataclass(frozen=True, eq=False)
class Stretched(Move):
    """Along each axis, cells of the output show longer or shorter ones of the input."""

    widths: jax.Array
    """Of the input's cells, in pixels."""
    heights: jax.Array
    cells: tuple[Sequence[float], Sequence[float]]
    """The widths and the heights of the output's."""

    @property
    def along_axes(self) -> bool:
        return True

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        across, down = self.cells
        return _by_cell(x, across, self.widths), _by_cell(y, down, self.heights)

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        across, down = self.cells
        return _by_cell(x, self.widths, across), _by_cell(y, self.heights, down)


def _by_cell(position: jax.Array, lengths: Any, new_lengths: Any) -> jax.Array:
    moved, start = position, 0.0
    for length, new in zip(lengths, new_lengths, strict=True):
        moved += jnp.clip(position - start, 0, length) * (new / length - 1)
        start += length
    return moved


@dataclasses.dataclass(frozen=True, eq=False)
class ByAxis(Move):
    """For images alone, since it has no way forth."""

    read_at: Callable[[jax.Array, int], jax.Array]
    """Takes the output's positions along an axis, and that side's length."""

    @property
    def along_axes(self) -> bool:
        return True

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        return self.read_at(x, self.size[1]), self.read_at(y, self.size[0])


@dataclasses.dataclass(frozen=True, eq=False)
class Shuffle(Move):
    """Swaps equal tiles. The strip that they leave at the right and bottom stays."""

    order: jax.Array
    """For each tile of the output, row by row, the tile of the input that it shows."""
    grid: Size

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        return self._swapped(self.order, x, y)

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        return self._swapped(jnp.argsort(self.order), x, y)

    def _swapped(self, order: jax.Array, x: jax.Array, y: jax.Array) -> Position:
        rows, columns = self.grid
        height, width = self.size[0] // rows, self.size[1] // columns
        row, column = jnp.floor(y / height), jnp.floor(x / width)
        tiled = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        tile = jnp.where(tiled, row * columns + column, 0).astype(jnp.int32)
        down, across = (
            entries(part.astype(jnp.float32), tile) for part in jnp.divmod(order, columns)
        )
        return x + tiled * (across - column) * width, y + tiled * (down - row) * height


@dataclasses.dataclass(frozen=True, eq=False)
class _Undone(Move):
    move: Move

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        return self.move.forth(x, y)

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        return self.move.back(x, y)


def whole(size: Size) -> Rectangle:
    return 0.0, 0.0, float(size[1]), float(size[0])
