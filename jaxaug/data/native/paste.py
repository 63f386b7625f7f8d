"""Puts a window of an image on its target in an output, resized if it must be."""

import math
from typing import Any

import numpy as np

from jaxaug.data.native.compiling import jitable
from jaxaug.data.native.convolve import Span, convolve, copy
from jaxaug.data.native.system import address_of, bytes_at, matrix_at, memset, new_matrix


@jitable
def paste(
    pixels: np.ndarray, window: tuple[float, ...], target: tuple[int, ...], view: Any, slot: int
) -> None:
    """Both boxes are (top, left, height, width). Whatever the target leaves bare is filled.

    Nothing outside the window is read, as when an image is cropped and then resized.
    """
    size = view.height * view.width * view.channels
    address = view.address + slot * size
    if view.channels == 1:
        out = new_matrix(view.height, 3 * view.width)
    else:
        out = matrix_at(address, view.height, 3 * view.width)
    (y, x, height, width), (top, left, rows, columns) = window, target
    part = pixels[int(y) : math.ceil(y + height), 3 * int(x) : 3 * math.ceil(x + width)]
    above, before = max(-top, 0), max(-left, 0)  # what overhangs the output
    shown = out[top + above : top + rows, 3 * (left + before) : 3 * (left + columns)]
    if shown.size < out.size:
        memset(address_of(out), view.fill, out.size)
    if height == rows and width == columns:
        copy(part[above:, 3 * before :], shown)
    else:
        down = Span(y - int(y), height, rows, above)
        across = Span(x - int(x), width, columns, before)
        convolve(part, shown, down, across, view.filter, view.antialias)
    if view.channels == 1:
        luma = bytes_at(address, size)
        for i in range(view.height):
            for j in range(view.width):  # with Pillow's weights and rounding
                red, green, blue = out[i, 3 * j], out[i, 3 * j + 1], out[i, 3 * j + 2]
                luma[i * view.width + j] = (19595 * red + 38470 * green + 7471 * blue + 2**15) >> 16
