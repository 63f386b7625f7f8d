"""Takes an image, a mask or a dense map through any number of moves, sampling it once."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug._util.resizing import cubic_weights
from jaxaug.ops import cpu_sampling, gpu_sampling, tpu_sampling
from jaxaug.ops.matrices import UNMOVED, Matrix, then, through, through_unfused
from jaxaug.ops.moves import Affine, Move, whole
from jaxaug.ops.offsets import Offsets
from jaxaug.ops.op import Strategy
from jaxaug.ops.passes import apart
from jaxaug.ops.pixels import Pixels, grid
from jaxaug.ops.taps import Taps, blend, nudge
from jaxaug.ops.warp import INTERPOLATIONS, MatrixWarp, covered_share, whole_position

_UNROLLED = 4  # rows of a filter; more go into a loop, which compiles no slower for being long
_IN_RUNS = 8  # taps in a row; the work of weighing a run grows with their square

MapFill = int | Callable[[Move], int]
"""What a map gets where a move uncovers it."""


class Cover(NamedTuple):
    """Where each output pixel lies on the input of a move that has a solid fill."""

    move: Any
    x: jax.Array
    y: jax.Array

    def inside(self) -> jax.Array:
        x0, y0, x1, y1 = self.move.limits(whole(self.move.source))
        return (self.x >= x0) & (self.x < x1) & (self.y >= y0) & (self.y < y1)

    def filled(self, image: Pixels) -> Pixels:
        fill = image.solid(self.move.fill)
        if not self.move.soft_edge or self.move.interpolation == "nearest":
            return image.where(self.inside(), fill)
        share = jnp.where(self.move.active, covered_share(self.x, self.y, self.move.source), 1)
        planes = blend([image.planes(), fill.planes()], [share**self.move.soft_edge, 1 - share])
        return image.with_planes([image.rounded(plane) for plane in planes])


class Origins(NamedTuple):
    """Where each output pixel lies in the first input."""

    x: jax.Array
    y: jax.Array
    covers: list[Cover]
    """From the first move to the last."""
    matrix: Matrix
    """The product of the affine moves."""
    strategy: Strategy


def origins(moves: Sequence[Move], strategy: Strategy, snap: bool = False) -> Origins:
    """Walks back from the last output. With `snap`, it rounds where a nearest pass would."""
    y, x = (index.astype(jnp.float32) + 0.5 for index in grid(moves[-1].size))
    covers, pending, total = [], UNMOVED, UNMOVED
    moved = through_unfused if strategy in ("vmap", "tpu") else through
    straight = True  # so far, x depends on the column alone and y on the row
    for move in reversed(moves):
        straight &= move.along_axes
        total = then(total, move.matrix) if hasattr(move, "matrix") else total
        if isinstance(move, Affine) and not (snap and move.snaps):
            pending = then(pending, move.matrix)
        elif isinstance(move, Offsets) and move is moves[-1]:
            x, y = move.from_grid(x, y)
        elif straight and not isinstance(move, Affine):
            (x, y), pending = _by_axis(move, *moved(pending, x, y), strategy), UNMOVED
        else:
            (x, y), pending = _stepped(move, *moved(pending, x, y)), UNMOVED
        if move.fill is None:
            continue
        here = moved(pending, x, y)
        if isinstance(move.fill, str):
            height, width = move.source
            there = folded(here[0], width, move.fill), folded(here[1], height, move.fill)
            x, y = (jnp.where(move.active, a, b) for a, b in zip(there, here, strict=True))
            pending = UNMOVED
        else:
            covers.append(Cover(move, *here))
    x, y = moved(pending, x, y)
    if straight and strategy != "single":
        x, y = x[:1], y[:, :1]
    return Origins(x, y, covers[::-1], total, strategy)


def _by_axis(move: Move, x: jax.Array, y: jax.Array, strategy: Strategy) -> Sequence[jax.Array]:
    """`move.back` for one row and one column, which the others repeat."""
    lines = move.back(x[:1], y[:, :1])
    return jnp.broadcast_arrays(*apart(lambda: lines, strategy, lines[0]))


def _stepped(move: Move, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
    if not isinstance(move, Affine):
        return move.back(x, y)
    pixel = jnp.floor(y).astype(jnp.int32), jnp.floor(x).astype(jnp.int32)
    row = jnp.array(move.matrix, jnp.float32)
    x, y = (whole_position(move.size, part, *pixel) + 0.5 for part in (row[:3], row[3:]))
    return x.astype(jnp.float32), y.astype(jnp.float32)


def folded(position: jax.Array, length: int, fold: str) -> jax.Array:
    """Brings a position inside the image, in one of the ways in `warp.FOLDS`."""
    if fold == "edge" or (fold == "reflect_101" and length == 1):
        return jnp.clip(position, 0.5, length - 0.5)
    if fold == "reflect_101":
        return 0.5 + folded(position - 0.5, length - 1, "reflect")
    position -= jnp.floor(position * (0.5 / length)) * (2 * length)
    return jnp.minimum(position, 2 * length - position)


def _first_pass(moves: Sequence[Move]) -> int:
    """How many of the moves to sample through at once.

    A zoom's filter is as wide as its largest factor needs. That is cheap one axis at a time, but
    not together with a turn or with a second zoom.
    """
    moves = moves[: _through_offsets(moves)]
    if any(move.zooms for move in moves):
        for count in range(1, len(moves)):
            again = moves[count].zooms and any(move.zooms for move in moves[:count])
            if again or moves[count].along_axes != moves[0].along_axes:
                return count
    return len(moves)


def _through_offsets(moves: Sequence[Move]) -> int:
    return next((i + 1 for i, move in enumerate(moves) if isinstance(move, Offsets)), len(moves))


def move_image(image: Pixels, moves: Sequence[Move], strategy: Strategy = "single") -> Pixels:
    """With the finest interpolation that any of the moves asks for."""
    if (count := _first_pass(moves)) < len(moves):
        return move_image(move_image(image, moves[:count], strategy), moves[count:], strategy)
    if strategy != "map":
        return _sampled(image, moves, strategy)
    if all(map(cpu_sampling.is_crop, moves)):
        return functools.reduce(cpu_sampling.cropped, moves, image)
    copies = [move for move in moves if move.interpolation is None]
    filtered = [move for move in moves if move.interpolation is not None]
    if not image.is_uint8 or not filtered or any(move.active is True for move in filtered):
        return _sampled(image, moves, strategy)
    return lax.cond(  # an image that drew none of the filtered moves is only copied
        jnp.any(jnp.array([move.active for move in filtered])),
        lambda: _sampled(image, moves, strategy),
        lambda: move_image(image, copies, strategy) if copies else image,
    )


def _sampled(image: Pixels, moves: Sequence[Move], strategy: Strategy) -> Pixels:
    found = origins(moves, strategy)
    asked = [move.interpolation or "nearest" for move in moves]
    kind = max(asked, key=INTERPOLATIONS.index)
    if kind == "nearest":
        result = _nearest(image, found)
    elif strategy == "map" and image.packed:
        result = cpu_sampling.rounded(image, _interpolated(image, found, moves, kind))
    else:
        planes = _interpolated(image, found, moves, kind)
        result = image.with_planes([image.rounded(plane) for plane in planes])
    for cover in found.covers:
        result = cover.filled(result)
    return result


def move_mask(
    mask: jax.Array, moves: Sequence[Move], fill: MapFill, strategy: Strategy = "single"
) -> jax.Array:
    """(H, W) or (H, W, C) values of any dtype, which are only ever copied."""
    count = _through_offsets(moves)
    mask = _copied(mask, origins(moves[:count], strategy, snap=True), fill)
    return move_mask(mask, moves[count:], fill, strategy) if moves[count:] else mask


def move_dense(dense: jax.Array, moves: Sequence[Move], strategy: Strategy = "single") -> jax.Array:
    """(H, W) or (H, W, C) values of any range: bilinear, and 0 where nothing is known."""
    if (count := _first_pass(moves)) < len(moves):
        return move_dense(move_dense(dense, moves[:count], strategy), moves[count:], strategy)
    found = origins(moves, strategy)
    if all(move.interpolation is None for move in moves):
        return _copied(dense, found, 0)
    values = jnp.atleast_3d(dense).astype(jnp.float32)

    def bilinear(values: jax.Array) -> jax.Array:
        planes = _interpolated(Pixels.of(values, max_value=None), found, moves, "bilinear")
        return jnp.stack(planes, axis=-1).reshape(*moves[-1].size, *dense.shape[2:])

    if strategy != "tpu":
        result = bilinear(values)
    else:  # a matrix product would spread one NaN over all that it reads
        holes = ~jnp.isfinite(values)
        near_a_hole = bilinear(holes.astype(jnp.bfloat16)) > 0
        result = jnp.where(near_a_hole, jnp.nan, bilinear(jnp.where(holes, 0, values)))
    result = result if jnp.issubdtype(dense.dtype, jnp.floating) else jnp.round(result)
    return _covered(result.astype(dense.dtype), found, 0)


def _copied(values: jax.Array, found: Origins, fill: MapFill) -> jax.Array:
    return _covered(_nearest(Pixels(values, 1, None), found).data, found, fill)


def _covered(values: jax.Array, found: Origins, fill: MapFill) -> jax.Array:
    for cover in found.covers:
        inside = lax.expand_dims(cover.inside(), range(2, values.ndim))
        value = fill(cover.move) if callable(fill) else fill
        values = jnp.where(inside, values, jnp.array(value, values.dtype))
    return values


def _nearest(image: Pixels, found: Origins) -> Pixels:
    take = {"tpu": tpu_sampling.take, "map": cpu_sampling.take}.get(found.strategy, Pixels.take)
    return take(image, *_inside(image.size, jnp.floor(found.y), jnp.floor(found.x)))


def _inside(size: Sequence[int], *indices: jax.Array) -> list[jax.Array]:
    pairs = zip(indices, size, strict=True)
    return [jnp.clip(index, 0, side - 1).astype(jnp.int32) for index, side in pairs]


def _interpolated(
    image: Pixels, found: Origins, moves: Sequence[Move], kind: str
) -> list[jax.Array]:
    resizes = [move for move in moves if move.shrink is not None]
    # A move that may be left out counts only if it shrinks.
    shrink = math.prod(max(m.shrink or 1, 0 if m.active is True else 1) for m in resizes)
    if resizes and (shrink > 1 or kind == "bicubic"):
        if any(move.zooms for move in moves) and all(move.along_axes for move in moves):
            found = found._replace(x=found.x[:1], y=found.y[:, :1], strategy="tpu")
        return _filtered(image, found, kind, max(shrink, 1))
    return MatrixWarp(kind, strategy=found.strategy).interpolate(image, found.x, found.y)


def _filtered(image: Pixels, found: Origins, kind: str, shrink: float) -> list[jax.Array]:
    """Pillow's resizing filters, as wide as an output pixel is on the input, up to `shrink`."""
    radius = 1 if kind == "bilinear" else 2
    count = math.ceil(2 * radius * shrink - 1e-6)
    a, b, _, d, e, _ = found.matrix
    spans = [jnp.clip(jnp.hypot(*row), 1, shrink) for row in ((d, e), (a, b))]

    def tap(axis: int, position: jax.Array, number: jax.Array | int) -> tuple[jax.Array, jax.Array]:
        """The index and the weight of one row or column of the filter."""
        length, span = image.size[axis], spans[axis]
        centre = jnp.clip(position, 0, length) - 0.5
        index = jnp.floor(centre - (radius * span - nudge(image, found.strategy))) + 1 + number
        weight = _filter(jnp.abs(index - centre) * (1 / span), kind)
        weight = jnp.where((index >= 0) & (index < length), weight, 0)
        return _inside((length,), index)[0], weight

    def taps(axis: int, position: jax.Array) -> Taps:
        indices, weights = zip(*(tap(axis, position, n) for n in range(count)), strict=True)
        scale = 1 / sum(weights)
        return Taps(indices, [weight * scale for weight in weights])

    if found.strategy == "tpu":
        return tpu_sampling.interpolate(image, found.y, found.x, taps)
    if found.strategy == "vmap" and count <= _IN_RUNS and gpu_sampling.suits(image, count):
        return gpu_sampling.interpolate(image, taps(0, found.y), taps(1, found.x))
    straight = found.x.shape[0] == found.y.shape[1] == 1
    if found.strategy == "map" and straight and cpu_sampling.suits(image):
        return cpu_sampling.along_axes(image, taps(0, found.y), taps(1, found.x))
    columns, across = zip(*(tap(1, found.x, number) for number in range(count)), strict=True)

    def add_row(number: jax.Array | int, sums: list[jax.Array]) -> list[jax.Array]:
        row, weight = tap(0, found.y, number)
        line = blend([image.take(row, column).planes() for column in columns], across)
        return [
            total + weight * part for total, part in zip(sums, [*line, jnp.float32(1)], strict=True)
        ]

    sums = add_row(0, [jnp.float32(0)] * (image.channels + 1))
    if count > _UNROLLED:
        sums = lax.fori_loop(1, count, add_row, sums)
    else:
        for number in range(1, count):
            sums = add_row(number, sums)
    *planes, weight = sums
    scale = 1 / (weight * sum(across))
    return [plane * scale for plane in planes]


def _filter(distance: jax.Array, kind: str) -> jax.Array:
    if kind == "bilinear":
        return jnp.maximum(1 - distance, 0)
    near, far = cubic_weights(distance)
    return jnp.where(distance < 1, near, jnp.where(distance < 2, far, 0))
