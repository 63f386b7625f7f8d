"""Reads an image at any positions by matrix products, since a TPU has no fast gather.

A product with a one-hot matrix picks rows or columns, and one with a filter's weights
interpolates. A move along the axes, such as a crop or a resize, is one product for each axis. Any
other is worked in tiles of the output: a tile reads only a small window of the input, so picking a
position for each of its pixels stays cheap.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug.ops.indexing import product, varying_like
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.taps import Filter, Taps

_TILE = 32
_TURNED_TILE = 44  # the most that a tile's first and last pixel lie apart along an axis, at 45°
_TILES_AT_ONCE = 64  # all of a 256x256 image; it bounds the memory of a larger one


def take(image: Pixels, rows: jax.Array, columns: jax.Array) -> Pixels:
    """`image.take`, bit for bit. (H, 1) rows and (1, W) columns are a move along the axes."""
    if image.packed and image.max_value is not None:  # not a mask of uint32
        moved = _sampled(jnp.stack(image.levels()), rows, columns, _one_tap)
        return image.with_levels(list(moved.astype(jnp.int32)))
    dtype = image.data.dtype
    if jnp.issubdtype(dtype, jnp.complexfloating) or _under_a_byte(dtype):
        return image.take(rows, columns)  # these cannot be cast to bytes
    return image.with_data(_differentiable(_by_bytes, _by_gather, image.data, rows, columns))


def _under_a_byte(dtype: jnp.dtype) -> bool:
    limits = jnp.finfo if jnp.issubdtype(dtype, jnp.floating) else jnp.iinfo
    return dtype != jnp.bool_ and limits(dtype).bits < 8


def _by_bytes(data: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """Bytes are exact in bfloat16, and a NaN's bytes do not spread as a NaN would."""
    stored = data.astype(jnp.uint8) if data.dtype == bool else data
    parts = lax.bitcast_convert_type(stored, jnp.uint8)
    planes = jnp.moveaxis(parts.reshape(*data.shape[:2], -1), -1, 0)
    moved = _sampled(planes, rows, columns, _one_tap).astype(jnp.uint8)
    parts = jnp.moveaxis(moved, 0, -1).reshape(*moved.shape[1:], *parts.shape[2:])
    return lax.bitcast_convert_type(parts, stored.dtype).astype(data.dtype)


def _by_gather(data: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    return Pixels(data, 1, None).take(rows, columns).data


def _one_tap(axis: int, index: jax.Array) -> Taps:
    return Taps([index])


def interpolate(image: Pixels, y: jax.Array, x: jax.Array, taps: Filter) -> list[jax.Array]:
    """The filtered planes of a finite image. (H, 1) y and (1, W) x are a move along the axes."""
    if image.is_uint8:
        return list(_sampled(jnp.stack(image.levels()), y, x, taps))
    return list(_sampled(jnp.moveaxis(image.data, -1, 0), y, x, taps) * image.to_levels)


def _sampled(planes: jax.Array, y: jax.Array, x: jax.Array, taps: Filter) -> jax.Array:
    """From (C, H, W) floats, or integers of 0..255, to float32 at the positions."""
    exact = planes.dtype == jnp.bfloat16 or jnp.issubdtype(planes.dtype, jnp.integer)
    planes = planes.astype(jnp.bfloat16 if exact else jnp.float32)
    if y.shape[1] == x.shape[0] == 1:
        return _along_axes(planes, y, x, taps)
    y, x = jnp.broadcast_arrays(y, x)
    return lax.cond(
        jnp.all((y == y[:, :1]) & (x == x[:1])),
        lambda: _along_axes(planes, y, x, taps),
        lambda: _in_tiles(planes, y, x, taps),
    )


def _along_axes(planes: jax.Array, y: jax.Array, x: jax.Array, taps: Filter) -> jax.Array:
    _, height, width = planes.shape
    down, across = _matrix(taps(0, y[:, 0]), 0, height), _matrix(taps(1, x[0]), 0, width)
    lines = product(planes, across[None])
    lines = lines.astype(jnp.promote_types(planes.dtype, across.dtype))
    return product(down.T[None], lines)


def _in_tiles(planes: jax.Array, y: jax.Array, x: jax.Array, taps: Filter) -> jax.Array:
    height, width = y.shape
    tall, wide = min(_TILE, height), min(_TILE, width)
    down, across = -(-height // tall), -(-width // wide)

    def tiled(positions: jax.Array) -> jax.Array:
        padded = jnp.pad(positions, [(0, -height % tall), (0, -width % wide)], "edge")
        return padded.reshape(down, tall, across, wide).swapaxes(1, 2).reshape(down * across, -1)

    rows, columns = taps(0, tiled(y)), taps(1, tiled(x))
    tiles = _differentiable(_each_tile, _gathered, planes, rows, columns)
    joined = tiles.reshape(down, across, -1, tall, wide).transpose(2, 0, 3, 1, 4)
    return joined.reshape(-1, down * tall, across * wide)[:, :height, :width]


def _each_tile(planes: jax.Array, rows: Taps, columns: Taps) -> jax.Array:
    if len(rows.indices[0]) <= _TILES_AT_ONCE:
        return jax.vmap(_tile, (None, 0, 0))(planes, rows, columns)
    return lax.map(lambda taps: _tile(planes, *taps), (rows, columns), batch_size=_TILES_AT_ONCE)


def _tile(planes: jax.Array, rows: Taps, columns: Taps) -> jax.Array:
    """(C, pixels). One window serves any rotation; a tile that is spread wider takes more."""
    channels, height, width = planes.shape

    def window(taps: Taps, length: int, waiting: jax.Array) -> tuple[Any, ...]:
        """From the first tap that is waiting: who fits, and the matrices to cut and to filter."""
        count, lowest = len(taps.indices), functools.reduce(jnp.minimum, taps.indices)
        side = -(-min(_TURNED_TILE + count, max(length, count)) // 8) * 8
        start = jnp.min(jnp.where(waiting, lowest, length))
        fits = waiting & ((lowest <= start + side - count) | (start + side >= length))
        cut = _matrix(Taps([start + jnp.arange(side)]), 0, length)
        return fits, cut, _matrix(taps, start, side)

    def one_window(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        waiting, result = state
        fits, cut_rows, down = window(rows, height, waiting)
        fits, cut_columns, across = window(columns, width, fits)
        strip = product(cut_rows.T[None], planes).astype(planes.dtype)
        patch = product(strip, cut_columns[None]).astype(planes.dtype)
        lines = product(patch, across[None])
        values = (lines * down.astype(jnp.float32)[None]).sum(axis=1)
        return waiting & ~fits, jnp.where(fits[None], values, result)

    (pixels,) = rows.indices[0].shape
    start = jnp.ones(pixels, bool), jnp.zeros((channels, pixels), jnp.float32)
    start = varying_like(start, (planes, rows, columns))
    return lax.while_loop(lambda state: state[0].any(), one_window, start)[1]


def _gathered(planes: jax.Array, rows: Taps, columns: Taps) -> jax.Array:
    """What `_each_tile` gives."""
    values = planes[:, jnp.stack(rows.indices)[:, None], jnp.stack(columns.indices)[None]]
    values = values.astype(jnp.float32)  # (C, row taps, column taps, tiles, pixels)
    if rows.weights:
        values *= jnp.stack(rows.weights)[None, :, None] * jnp.stack(columns.weights)[None, None]
    return values.sum(axis=(1, 2)).swapaxes(0, 1)


def _matrix(taps: Taps, start: jax.Array | int, length: int) -> jax.Array:
    """(length, positions): the weight that each position gives each pixel from `start` on."""
    pixel = jnp.arange(length, dtype=jnp.int32)[:, None]
    hits = [pixel == (index - start)[None] for index in taps.indices]
    if not taps.weights:
        return hits[0].astype(jnp.bfloat16)
    terms = [jnp.where(hit, w[None], 0) for hit, w in zip(hits, taps.weights, strict=True)]
    return sum(terms[1:], terms[0])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _differentiable(fast: Callable[..., Any], plain: Callable[..., Any], *args: Any) -> Any:
    """`fast(*args)`, with the derivative of its equal `plain`: loops and bit casts have none."""
    return fast(*args)


@_differentiable.defjvp
def _derivative(fast: Any, plain: Any, primals: Any, tangents: Any) -> tuple[Any, Any]:
    return _differentiable(fast, plain, *primals), jax.jvp(plain, primals, tangents)[1]
