"""What saving as a JPEG and opening again does to pixels, with libjpeg's default settings."""

import jax
import jax.numpy as jnp
import numpy as np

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


def compressed(image: Pixels, quality: jax.Array) -> Pixels:
    """For 1 or 3 channels and an int32 quality of 1 to 100. Colour is kept at half the size."""
    scale = jnp.where(quality < 50, 5000 // quality, 200 - 2 * quality)
    if image.channels == 1:
        return image.with_levels([_quantised(image.levels()[0], _LUMA, scale)])
    red, green, blue = image.levels()
    # YCbCr, in 16.16 fixed point.
    luma = _quantised((19595 * red + 38470 * green + 7471 * blue + 2**15) >> 16, _LUMA, scale)
    blueness = 32768 * blue - 11059 * red - 21709 * green
    redness = 32768 * red - 27439 * green - 5329 * blue
    halves = (_halved(((x + 2**15 - 1) >> 16) + 128) for x in (blueness, redness))
    cb, cr = (_doubled(_quantised(x, _CHROMA, scale), image.size) - 128 for x in halves)
    changes = 91881 * cr, -22554 * cb - 46802 * cr, 116130 * cb
    return image.with_levels([jnp.clip(luma + ((x + 2**15) >> 16), 0, 255) for x in changes])


def _quantised(plane: jax.Array, table: np.ndarray, scale: jax.Array) -> jax.Array:
    height, width = plane.shape
    padded = jnp.pad(plane, [(0, -height % 8), (0, -width % 8)], "edge")
    blocks = (padded - 128).astype(jnp.float32).reshape(len(padded) // 8, 8, -1, 8)
    steps = jnp.clip((table * scale + 50) // 100, 1, 255)[None, :, None]
    eighths = _whole(8 * _transformed(blocks, _DCT))  # as libjpeg keeps them
    kept = jnp.sign(eighths) * ((jnp.abs(eighths) + 4 * steps) // (8 * steps)) * steps
    levels = _whole(_transformed(kept.astype(jnp.float32), _DCT.T)) + 128
    return jnp.clip(levels, 0, 255).reshape(padded.shape)[:height, :width]


def _transformed(blocks: jax.Array, matrix: np.ndarray) -> jax.Array:
    across = jnp.einsum("iyjx,vx->iyjv", blocks, matrix, precision="highest")
    return jnp.einsum("iyjv,uy->iujv", across, matrix, precision="highest")


def _whole(values: jax.Array) -> jax.Array:
    return jnp.floor(values + (0.5 + SLACK)).astype(jnp.int32)


def _halved(plane: jax.Array) -> jax.Array:
    """The mean of each 2x2, with halves rounded down and up in turns."""
    plane = jnp.pad(plane, [(0, len(plane) % 2), (0, -plane.shape[1] % 16)], "edge")
    sums = plane.reshape(len(plane) // 2, 2, -1, 2).sum(axis=(1, 3), dtype=jnp.int32)
    return (sums + 1 + np.arange(sums.shape[1], dtype=np.int32)[None] % 2) >> 2


def _doubled(half: jax.Array, size: tuple[int, int]) -> jax.Array:
    """Bilinear: three parts of the nearer value to one of the farther, along each axis."""
    height, width = size
    half = jnp.pad(half[:, : (width + 1) // 2], 1, "edge")
    rows = jnp.stack([3 * half[1:-1] + half[:-2], 3 * half[1:-1] + half[2:]], axis=1)
    rows = rows.reshape(-1, half.shape[1])
    near = 3 * rows[:, 1:-1]
    both = jnp.stack([near + rows[:, :-2] + 8, near + rows[:, 2:] + 7], axis=2) >> 4
    return both.reshape(len(rows), -1)[:height, :width]
