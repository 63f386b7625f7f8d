"""The move that gives each pixel of the output an offset of its own."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxaug.ops.matrices import Position
from jaxaug.ops.moves import Move
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.warp import MatrixWarp

_TURNS = 16


@dataclasses.dataclass(frozen=True, eq=False)
class Offsets(Move):
    """It ends its pass, where the offsets can be added to the pixels' grid with no lookup."""

    field: Callable[[], Position]
    """Gives (H, W) offsets in x and in y. An image that is left out need not pay for them."""

    def from_grid(self, x: jax.Array, y: jax.Array) -> Position:
        """`back` for the centres of all the output's pixels."""
        dx, dy = self.field()
        return self._if_active((x + dx, y + dy), (x, y))

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        dx, dy = self._reader()(x, y)
        return x + dx, y + dy

    def _forth(self, x: jax.Array, y: jax.Array) -> Position:
        read = self._reader()

        def closer(_: int, guess: Position) -> Position:
            dx, dy = read(*guess)
            return x - dx, y - dy

        # Unless the picture folds, the slope is under 1, so each turn takes off some of the error.
        return jax.lax.fori_loop(1, _TURNS, closer, closer(0, (x, y)))

    def _reader(self) -> Callable[[jax.Array, jax.Array], list[jax.Array]]:
        field = Pixels.of(jnp.stack(self.field(), axis=-1), max_value=None)
        return lambda x, y: MatrixWarp().interpolate(field, x, y)
