"""Resampling of RGB bytes as Pillow does it, compiled on import and run outside Python's lock.

The pass across comes first, and is rounded to 8 bits. Blending rows suits vector instructions and
blending columns does not, so that pass works on transposed strips.
"""

import math

import numba
import numpy as np

from jaxaug import resizing
from jaxaug.data.native import vectors
from jaxaug.data.native.compiling import compiled_and_kept
from jaxaug.data.native.vectors import BITS, LANES, TILE, blend, transpose

Span = tuple[int, int]
"""Along one axis: the length of the whole resized image, and the first place that is wanted."""

_FILTERS = {"bilinear": 0, "bicubic": 1, "area": 2}
_LINEAR, _CUBIC, _AREA = _FILTERS.values()


def convolve(
    pixels: np.ndarray,
    out: np.ndarray,
    down: Span,
    across: Span,
    interpolation: str,
    antialias: bool = True,
) -> None:
    """Fills `out` with a part of the resized `pixels`. Both are (H, W, 3) uint8."""
    (height, width, _), (rows, columns, _) = pixels.shape, out.shape
    numbers = height, rows, *down, width, columns, *across, _FILTERS[interpolation], antialias
    if _resample(pixels, out, *numbers) or _resample(source := _spacious(pixels), out, *numbers):
        return
    if not _resample(source, result := _spacious(out), *numbers):
        raise ValueError(f"Cannot take {out.shape} at {down}, {across} from {pixels.shape}.")
    out[...] = result[:rows, :columns]


def _spacious(image: np.ndarray) -> np.ndarray:
    """A copy with room for whole vectors."""
    height, width, depth = image.shape
    copy = np.empty((max(height, LANES), max(width, LANES), depth), np.uint8)
    copy[:height, :width] = image
    return copy


_cubic_weights = numba.njit(resizing.cubic_weights)


@numba.njit(error_model="numpy")
def _taps(
    length: int, count: int, resized: int, start: int, kind: int, antialias: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` new pixels, the first old one that it reads, and the weights."""
    scale = length / resized
    stretch = scale if scale > 1 and antialias else 1.0
    cubic = kind == _CUBIC
    reach = (scale + 1) / 2 if kind == _AREA else 2 * stretch if cubic else stretch
    taps = 2 * math.ceil(reach)
    firsts, weights = np.empty(count, np.intp), np.empty((count, taps), np.int16)
    sums = np.empty(taps, np.float64)
    for i in range(count):
        centre = (start + i + 0.5) * scale
        firsts[i] = first = int(centre - reach + 0.5) if centre > reach else 0
        if reach == 1 and centre > 1 and first + 1 < length:  # the commonest case, for less
            second = int((centre - 0.5 - first) * 2**BITS + 0.5)
            weights[i, 0], weights[i, 1] = 2**BITS - second, second
            continue
        total = 0.0
        for k in range(taps):
            x = abs(first + k + 0.5 - centre) * (1 / stretch)
            if kind == _AREA:  # how much of the old pixel the new one covers
                start_at, end_at = centre - scale / 2, min(centre + scale / 2, length)
                total += max(min(first + k + 1, end_at) - max(first + k, start_at), 0)
            elif first + k < length and x < 1:
                total += _cubic_weights(x)[0] if cubic else 1 - x
            elif first + k < length and x < 2 and cubic:
                total += _cubic_weights(x)[1]
            sums[k] = total
        # The running sum is what is rounded, so that any number of weights add up to exactly 1.
        before = 0
        for k in range(taps):
            so_far = math.floor(sums[k] * (2**BITS / total) + 0.5)
            weights[i, k], before = so_far - before, so_far
    return firsts, weights


_IMAGE = numba.uint8[:, :, :]
_SIGNATURE = numba.boolean(_IMAGE.copy(readonly=True), _IMAGE, *[numba.intp] * 9, numba.boolean)


@compiled_and_kept(_SIGNATURE, vectors, resizing)
def _resample(
    source: np.ndarray,
    out: np.ndarray,
    height: int,
    rows: int,
    resized_height: int,
    top: int,
    width: int,
    columns: int,
    resized_width: int,
    left: int,
    kind: int,
    antialias: bool,
) -> bool:
    """Does nothing and gives False unless all is in range, with room for whole vectors.

    A last vector that would overhang is moved back.
    """
    last_strip, last_tile = len(source) - LANES, 3 * source.shape[1] - TILE
    last_vector = 3 * out.shape[1] - LANES
    if not (
        source.shape[2] == out.shape[2] == source.strides[1] == out.strides[1] == 3
        and source.strides[2] == out.strides[2] == 1
        and (last_strip >= 0 and last_tile >= 0 and last_vector >= 0)
        and (height > 0 and 0 <= top < top + rows <= resized_height)
        and (width > 0 and 0 <= left < left + columns <= resized_width)
    ):
        return False

    ys, y_weights = _taps(height, rows, resized_height, top, kind, antialias)
    xs, x_weights = _taps(width, columns, resized_width, left, kind, antialias)
    y_end, x_end = ys[-1] + y_weights.shape[1], 3 * (xs[-1] + x_weights.shape[1])
    # What lies in these beyond the image is read, but has the weight 0.
    strip = np.empty((x_end + TILE, LANES), np.uint8)
    blended = np.empty((3 * columns + LANES, LANES), np.uint8)
    halfway = np.empty((y_end + LANES, (3 * columns // LANES + 1) * LANES), np.uint8)

    for y in range(ys[0], min(y_end, height), LANES):
        y = min(y, last_strip)
        for i in range(0, LANES, TILE):
            for x in range(3 * xs[0], min(x_end, 3 * width), TILE):
                x = min(x, last_tile)
                transpose(source, y + i, x, strip, x, i)
        for x in range(columns):
            for channel in range(3):
                blend(strip, 3 * xs[x] + channel, 3, x_weights, x, blended, 3 * x + channel, 0)
        for i in range(0, LANES, TILE):
            for x in range(0, 3 * columns, TILE):
                transpose(blended, x, i, halfway, y + i, x)

    for y in range(rows):
        for x in range(0, 3 * columns, LANES):
            blend(halfway, ys[y], 1, y_weights, y, out, y, min(x, last_vector))
    return True
