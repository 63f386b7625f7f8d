"""Resampling of RGB bytes as Pillow does it. An image is a matrix with three columns to a pixel.

The pass across comes first, and is rounded to 8 bits. Blending rows suits vector instructions and
blending columns does not, so that pass works on transposed strips.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxaug._util import resizing
from jaxaug.data.native.compiling import jitable
from jaxaug.data.native.jobs import FILTERS
from jaxaug.data.native.system import address_of, memcpy, new_matrix
from jaxaug.data.native.vectors import BITS, LANES, TILE, blend, transpose

_CUBIC, _AREA = FILTERS.index("bicubic"), FILTERS.index("area")
_cubic_weights = jitable(resizing.cubic_weights)


class Span(NamedTuple):
    """Along one axis, `extent` old pixels from `start` on become `resized` new ones."""

    start: float
    extent: float
    resized: int
    first: int
    """The first new one that is wanted."""


@jitable
def copy(source: np.ndarray, out: np.ndarray) -> None:
    """As much of the top left corner as both have."""
    for y in range(min(len(source), len(out))):
        to, start = address_of(out) + y * out.strides[0], address_of(source) + y * source.strides[0]
        memcpy(to, start, min(source.shape[1], out.shape[1]))


@jitable
def convolve(
    pixels: np.ndarray, out: np.ndarray, down: Span, across: Span, kind: int, antialias: int
) -> None:
    """Fills `out` with a part of the resized `pixels`, within which both spans must lie."""
    height, width, columns = len(pixels), pixels.shape[1] // 3, out.shape[1] // 3
    ys, y_weights = _taps(height, len(out), down, kind, antialias)
    xs, x_weights = _taps(width, columns, across, kind, antialias)
    # Both need room for whole vectors. A last one that would overhang is moved back.
    source, result = pixels, out
    if height < LANES or 3 * width < TILE:
        source = new_matrix(max(height, LANES), max(3 * width, TILE))
        copy(pixels, source)
    if 3 * columns < LANES:
        result = new_matrix(len(out), LANES)
    last_strip, last_tile = len(source) - LANES, source.shape[1] - TILE
    y_end, x_end = ys[-1] + y_weights.shape[1], 3 * (xs[-1] + x_weights.shape[1])
    # What lies in these beyond the image is read, but has the weight 0.
    strip, blended = new_matrix(x_end + TILE, LANES), new_matrix(3 * columns + LANES, LANES)
    halfway = new_matrix(y_end + LANES, (3 * columns // LANES + 1) * LANES)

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

    for y in range(len(out)):
        for x in range(0, 3 * columns, LANES):
            blend(halfway, ys[y], 1, y_weights, y, result, y, min(x, result.shape[1] - LANES))
    if 3 * columns < LANES:
        copy(result, out)


@jitable
def _taps(
    length: int, count: int, span: Span, kind: int, antialias: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` new pixels, the first old one that it reads, and the weights."""
    scale = span.extent / span.resized
    stretch = scale if scale > 1 and antialias else 1.0
    cubic = kind == _CUBIC
    reach = (scale + 1) / 2 if kind == _AREA else 2 * stretch if cubic else stretch
    taps = 2 * math.ceil(reach)
    firsts, weights = np.empty(count, np.intp), np.empty((count, taps), np.int16)
    sums = np.empty(taps, np.float64)
    for i in range(count):
        centre = span.start + (span.first + i + 0.5) * scale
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
