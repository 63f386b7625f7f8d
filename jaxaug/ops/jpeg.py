"""What saving as a JPEG and opening again does to pixels, with libjpeg's default settings."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops.fast_math import clamped, nearest
from jaxaug.ops.op import Strategy
from jaxaug.ops.pixels import SLACK, Pixels

# The tables of ITU-T T.81, Annex K.
_LUMA = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ],
    np.int32,
)
_CHROMA = np.full((8, 8), 99, np.int32)
_CHROMA[:4, :4] = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]]
_DCT = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8).astype(np.float32) / 2
_DCT[0] = 8**-0.5
_BOTH = 0x10001  # 1 in each half of a pair


def compressed(image: Pixels, quality: jax.Array, strategy: Strategy, bgr: bool) -> Pixels:
    """For 1 or 3 channels and an int32 quality of 1 to 100. Colour is kept at half the size."""
    scale = jnp.where(quality < 50, 5000 // quality, 200 - 2 * quality)

    def quantised(plane: jax.Array, table: np.ndarray) -> jax.Array:
        return _quantised(plane, jnp.clip((table * scale + 50) // 100, 1, 255), strategy)

    if image.channels == 1:
        return image.with_levels([quantised(image.levels()[0], _LUMA)])
    order = slice(None, None, -1 if bgr else 1)
    red, green, blue = image.levels()[order]
    # YCbCr, in 16.16 fixed point.
    luma = quantised((19595 * red + 38470 * green + 7471 * blue + 2**15) >> 16, _LUMA)
    blueness = 32768 * blue - 11059 * red - 21709 * green
    redness = 32768 * red - 27439 * green - 5329 * blue
    halves = _halved(_paired([((x + 2**15 - 1) >> 16) + 128 for x in (blueness, redness)]))
    halves = _paired([quantised(x, _CHROMA) for x in _unpaired(halves)])
    cb, cr = (x - 128 for x in _unpaired(_doubled(halves, image.size)))
    changes = 91881 * cr, -22554 * cb - 46802 * cr, 116130 * cb
    return image.with_levels([jnp.clip(luma + ((x + 2**15) >> 16), 0, 255) for x in changes[order]])


def _quantised(plane: jax.Array, table: jax.Array, strategy: Strategy) -> jax.Array:
    height, width = plane.shape
    padded = jnp.pad(plane, [(0, -height % 8), (0, -width % 8)], "edge")
    bands = (padded - 128).astype(jnp.float32).reshape(len(padded) // 8, 8, -1)
    steps = jnp.tile(table.astype(jnp.float32), (1, bands.shape[2] // 8))[None]
    steps = jax.lax.optimization_barrier(steps)
    eighths = _whole(8 * _transformed(bands, _DCT, strategy))  # as libjpeg keeps them
    # The half keeps a quotient that is whole from being rounded to just below that.
    kept = jnp.floor((jnp.abs(eighths) + 4 * steps + 0.5) / (8 * steps)) * steps
    levels = _whole(_transformed(jnp.where(eighths < 0, -kept, kept), _DCT.T, strategy)) + 128
    return nearest(clamped(levels, 0, 255)).reshape(padded.shape)[:height, :width]


def _transformed(bands: jax.Array, matrix: np.ndarray, strategy: Strategy) -> jax.Array:
    """Each 8x8 block of (bands, 8, width) values, across and then down."""
    across = jnp.matmul(bands.reshape(-1, 8), matrix.T, precision="highest").reshape(bands.shape)
    if strategy != "map":
        return jnp.einsum("iyx,uy->iux", across, matrix, precision="highest")
    # For that product, a CPU would transpose the whole plane and back.
    terms = [across[:, y : y + 1] * matrix[None, :, y : y + 1] for y in range(8)]
    return sum(terms[1:], terms[0])


def _whole(values: jax.Array) -> jax.Array:
    return jnp.floor(values + (0.5 + SLACK))


def _paired(planes: Sequence[jax.Array]) -> jax.Array:
    """Two planes of levels in the halves of an int32, where they are resized as one."""
    return planes[0] | (planes[1] << 16)


def _unpaired(pairs: jax.Array) -> list[jax.Array]:
    return [pairs & 255, (pairs >> 16) & 255]


def _halved(pairs: jax.Array) -> jax.Array:
    """The mean of each 2x2, with halves rounded down and up in turns."""
    pairs = jnp.pad(pairs, [(0, len(pairs) % 2), (0, -pairs.shape[1] % 16)], "edge")
    sums = pairs.reshape(len(pairs) // 2, 2, -1, 2).sum(axis=(1, 3), dtype=jnp.int32)
    return (sums + _BOTH * (1 + np.arange(sums.shape[1], dtype=np.int32)[None] % 2)) >> 2


def _doubled(pairs: jax.Array, size: tuple[int, int]) -> jax.Array:
    """Bilinear: three parts of the nearer value to one of the farther, along each axis."""
    height, width = size
    half = jnp.pad(pairs[:, : (width + 1) // 2], 1, "edge")
    rows = jnp.stack([3 * half[1:-1] + half[:-2], 3 * half[1:-1] + half[2:]], axis=1)
    rows = rows.reshape(-1, half.shape[1])
    near = 3 * rows[:, 1:-1]
    both = jnp.stack([near + rows[:, :-2] + 8 * _BOTH, near + rows[:, 2:] + 7 * _BOTH], axis=2)
    return both.reshape(len(rows), -1)[:height, :width] >> 4
