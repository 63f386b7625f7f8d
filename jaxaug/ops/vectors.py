"""Takes the vectors of a flow field through moves, once its values lie in their new places."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.ops.moves import Move
from jaxaug.ops.pixels import grid
from jaxaug.ops.resample import folded


def turned(dx: jax.Array, dy: jax.Array, moves: Sequence[Move]) -> tuple[jax.Array, jax.Array]:
    """Each (H, W) vector becomes the one between the places that its two ends go to."""
    y, x = (index.astype(jnp.float32) + 0.5 for index in grid(moves[-1].size))
    starts = []
    for move in reversed(moves):
        start = x, y = move.back(x, y)
        signs: Any = 1.0, 1.0
        if isinstance(move.fill, str):
            (x, across), (y, down) = _folded(move, x, 1), _folded(move, y, 0)
            signs = across, down
        starts.append((start, signs))
    for move, ((x, y), (across, down)) in zip(moves, reversed(starts), strict=True):
        (x0, y0), (x1, y1) = move.forth(x, y), move.forth(x + across * dx, y + down * dy)
        dx, dy = x1 - x0, y1 - y0
    return dx, dy


def _folded(move: Move, position: jax.Array, axis: int) -> tuple[jax.Array, jax.Array]:
    """The position inside the input, and -1 where the fill shows that mirrored."""

    def fold(position: jax.Array) -> jax.Array:
        inside = folded(position, move.source[axis], str(move.fill))
        return jnp.where(move.active, inside, position)

    inside, slope = jax.jvp(fold, (position,), (jnp.ones_like(position),))
    return inside, jnp.where(slope < 0, -1.0, 1.0)
