"""Takes points and boxes through moves."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxaug.ops.checks import Scalar
from jaxaug.ops.moves import Affine, Move, Rectangle, whole

_TOUCHING = 0.02  # pixels: an edge that lies on a frame must not be lost to rounding
_BENT_PIECES = 64


def move_points(points: jax.Array, moves: Sequence[Move]) -> tuple[jax.Array, jax.Array]:
    """Where (..., 2) points end, and whether each stayed in the picture all the way."""
    x, y = points[..., 0], points[..., 1]
    seen = jnp.ones_like(x, bool)
    for move in moves:
        x, y = move.forth(x, y)
        x0, y0, x1, y1 = move.limits(move.shown)
        for values, low, high in ((x, x0, x1), (y, y0, y1)):
            seen &= (values >= low - _TOUCHING) & (values <= high + _TOUCHING)
    return jnp.stack([x, y], axis=-1), seen


class _Lines(NamedTuple):
    """Closed lines of straight pieces, and how much of each piece is left."""

    x: jax.Array
    """(..., pieces + 1)."""
    y: jax.Array
    start: jax.Array
    """(..., pieces), as a share of the piece. Nothing is left where this is past `end`."""
    end: jax.Array

    def clipped(self, rectangle: Rectangle) -> "_Lines":
        x0, y0, x1, y1 = rectangle
        start, end = self.start, self.end
        for values, low, high in ((self.x, x0, x1), (self.y, y0, y1)):
            values = _snapped(values, low, high)
            first, step = values[..., :-1], jnp.diff(values)
            a, b = ((limit - first) / jnp.where(step == 0, 1, step) for limit in (low, high))
            start = jnp.where(step == 0, start, jnp.maximum(start, jnp.minimum(a, b)))
            end = jnp.where(step == 0, end, jnp.minimum(end, jnp.maximum(a, b)))
            end = jnp.where((step == 0) & ((first < low) | (first > high)), -1, end)
        return self._replace(start=start, end=end)

    def moved(self, moves: Sequence[Move]) -> "_Lines":
        lines = self
        for move in moves:
            lines = _Lines(*move.forth(lines.x, lines.y), lines.start, lines.end)
            lines = lines.clipped(move.limits(move.shown))
        return lines

    def bounds(self) -> tuple[jax.Array, jax.Array]:
        """The lowest and the highest (x, y) of what is left. Infinite if nothing is."""
        lows, highs, left = [], [], self.start <= self.end
        for values in (self.x, self.y):
            a, b = (values[..., :-1] + t * jnp.diff(values) for t in (self.start, self.end))
            lows.append(jnp.where(left, jnp.minimum(a, b), jnp.inf).min(axis=-1))
            highs.append(jnp.where(left, jnp.maximum(a, b), -jnp.inf).max(axis=-1))
        return jnp.stack(lows, axis=-1), jnp.stack(highs, axis=-1)


def move_boxes(boxes: jax.Array, moves: Sequence[Move]) -> tuple[jax.Array, jax.Array]:
    """The bounds of what is left of each of (N, 4) xyxy boxes, and their share of the uncut ones.

    What is left is bordered by the box's own edges and by those of the frames that cut it. Both
    are followed through every move, so a turned box grows only once.
    """
    pieces = 1 if all(isinstance(move, Affine) for move in moves) else _BENT_PIECES
    frames = _frames(moves, pieces)
    cuts = frames.moved(moves)

    def one(box: jax.Array) -> tuple[jax.Array, jax.Array]:
        own = _outline(list(box), pieces).clipped(whole(moves[0].source)).moved(moves)
        inside = frames._replace(start=cuts.start, end=cuts.end).clipped(list(box))
        low, high = own.bounds()
        cut_low, cut_high = cuts._replace(start=inside.start, end=inside.end).bounds()
        low, high = jnp.minimum(low, cut_low.min(axis=0)), jnp.maximum(high, cut_high.max(axis=0))
        corner = jnp.array(moves[-1].size[::-1], jnp.float32)
        low, high = jnp.clip(low, 0, corner), jnp.clip(high, 0, corner)
        uncut = jnp.ptp(own.x) * jnp.ptp(own.y)
        share = jnp.prod(jnp.maximum(high - low, 0)) / jnp.maximum(uncut, 1e-12)
        return jnp.concatenate([low, high]), share

    return jax.vmap(one)(boxes)


def _frames(moves: Sequence[Move], pieces: int) -> _Lines:
    """The border of the first input and of each move's output, as they lie on the first input."""
    lines: list[_Lines] = []
    for move in reversed(moves):
        border = _outline(move.shown, pieces)
        border = border._replace(end=jnp.where(move.active, border.end, -1))
        stacked = _joined([*lines, jax.tree.map(lambda values: values[None], border)])
        lines = [_Lines(*move.back(stacked.x, stacked.y), stacked.start, stacked.end)]
    first = whole(moves[0].source)
    border = jax.tree.map(lambda values: values[None], _outline(first, pieces))
    return _joined([*lines, border]).clipped(first)


def _joined(lines: Sequence[_Lines]) -> _Lines:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *lines)


def _outline(rectangle: Rectangle, pieces: int) -> _Lines:
    """With each of the four sides in `pieces`."""
    x0, y0, x1, y1 = rectangle
    turn = jnp.arange(4 * pieces + 1, dtype=jnp.float32) / pieces
    across = jnp.clip(jnp.minimum(turn, 3 - turn), 0, 1)
    down = jnp.clip(jnp.minimum(turn - 1, 4 - turn), 0, 1)
    start = jnp.zeros(4 * pieces, jnp.float32)
    return _Lines(x0 + across * (x1 - x0), y0 + down * (y1 - y0), start, start + 1)


def _snapped(values: jax.Array, low: Scalar, high: Scalar) -> jax.Array:
    for limit in (low, high):
        values = jnp.where(jnp.abs(values - limit) < _TOUCHING, limit, values)
    return values
