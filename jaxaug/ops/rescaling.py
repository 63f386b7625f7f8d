"""The same move for a picture that is larger or smaller than the one that it was made for."""

import dataclasses
from fractions import Fraction
from typing import Any

import jax

from jaxaug.ops.matrices import Matrix, Position
from jaxaug.ops.moves import Affine, Move, Shuffle, Size


def times(value: Any, scale: Fraction | int) -> Any:
    """A length in the image's pixels, in those of a picture of that `scale`."""
    return value if scale == 1 else value * scale.numerator / scale.denominator


def scaled_size(size: Size, scale: Fraction | int) -> Size:
    return int(size[0] * scale), int(size[1] * scale)


def rescaled(move: Move, scale: Fraction) -> Move:
    """`move` for a picture whose sides are `scale` times as long."""
    if scale == 1:
        return move
    shared = {field.name: getattr(move, field.name) for field in dataclasses.fields(Move)}
    shared |= {name: scaled_size(shared[name], scale) for name in ("source", "size")}
    shared["window"] = move.window and [times(edge, scale) for edge in move.window]
    if isinstance(move, Affine):
        return Affine(_scaled_matrix(move.coefficients, scale), move.snaps, **shared)
    return _Rescaled(move, scale, **shared)


def misfit(move: Move, scale: Fraction) -> str | None:
    """What the move does that a picture of that `scale` cannot follow, if anything."""

    def between_pixels(*lengths: Any) -> bool:
        """A traced length is a random crop's, which is drawn on the grid."""
        return any(isinstance(x, int | float) and x % scale.denominator for x in lengths)

    if between_pixels(*move.size):
        return f"gives the size {move.size}"
    if isinstance(move, Affine) and move.interpolation is None:
        _, _, x, _, _, y = move.coefficients
        if between_pixels(x, y):
            return f"shifts the image by (x, y) = ({0 - x:g}, {0 - y:g})"
    if isinstance(move, Shuffle):
        tile = move.size[0] // move.grid[0], move.size[1] // move.grid[1]
        if between_pixels(*tile):
            return f"has tiles of {tile}"
    return None


def _scaled_matrix(matrix: Matrix, scale: Fraction) -> Matrix:
    a, b, c, d, e, f = matrix
    return a, b, times(c, scale), d, e, times(f, scale)


@dataclasses.dataclass(frozen=True, eq=False)
class _Rescaled(Move):
    move: Any
    scale: Fraction

    @property
    def matrix(self) -> Matrix:
        """The affine part, which it has only if its move does."""
        return _scaled_matrix(self.move.matrix, self.scale)

    @property
    def along_axes(self) -> bool:
        return self.move.along_axes

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        return self._through(self.move.back, x, y)

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        return self._through(self.move.forth, x, y)

    def _through(self, way: Any, x: jax.Array, y: jax.Array) -> Position:
        x, y = way(times(x, 1 / self.scale), times(y, 1 / self.scale))
        return times(x, self.scale), times(y, self.scale)
