"""The crops: which window of an image goes onto which target of the output, which it may overhang.

Each is a box of (top, left, height, width). No pixels are touched here.
"""

import math
from typing import Any

import numpy as np

from jaxaug._util import resizing
from jaxaug.data.native.compiling import jitable
from jaxaug.data.native.jobs import CROPS

Box = tuple[int, int, int, int]

_TRIES = 10
_RESIZED, _CLAMPED, _DISTORTED_BOX, _CENTER, _FIXED, _LETTERBOX, _STRETCH = range(len(CROPS))
_sides, _fits, _up_to = map(jitable, (resizing.window_sides, resizing.fits, resizing.up_to))
_central, _letterbox = map(jitable, (resizing.central_window, resizing.letterbox))


@jitable
def placement(view: Any, height: int, width: int, uniforms: Any, drawn: Box) -> tuple[Box, Box]:
    """The window and the target. `drawn` is TensorFlow's window, for "distorted_box".

    All but the view's own lengths are counted in steps of its grid.
    """
    tall, wide = view.height // view.grid, view.width // view.grid
    size, whole, output = (height, width), (0, 0, height, width), (0, 0, tall, wide)
    if view.crop == _RESIZED or view.crop == _CLAMPED:
        return _random_window(view, size, uniforms), output
    if view.crop == _DISTORTED_BOX and not (drawn == whole and view.falls_back_to_center):
        return drawn, output
    if view.crop == _FIXED:
        top, to_top, rows = _unscaled(view, height, tall, uniforms[0])
        left, to_left, columns = _unscaled(view, width, wide, uniforms[1])
        return (top, left, rows, columns), (to_top, to_left, rows, columns)
    if view.crop == _LETTERBOX:
        return whole, _letterbox(size, (tall, wide))
    if view.crop == _STRETCH:
        return whole, output
    if view.crop_first:
        scale = view.crop_fraction * min(height / tall, width / wide)
        rows = max(1, int(tall * scale + 1e-6))
        columns = max(1, int(wide * scale + 1e-6))
        return ((height - rows + 1) // 2, (width - columns + 1) // 2, rows, columns), output
    # The image is resized until it covers size / crop_fraction, and its centre is kept.
    rows = math.floor(tall / view.crop_fraction)
    columns = math.floor(wide / view.crop_fraction)
    if rows * width >= columns * height:
        columns = rows * width // height
    else:
        rows = columns * height // width
    top, left = round((rows - tall) / 2), round((columns - wide) / 2)
    return whole, (-top, -left, rows, columns)


@jitable
def _random_window(view: Any, size: tuple[int, int], uniforms: Any) -> Box:
    """torchvision's RandomResizedCrop, or BYOL's, which cuts its first try down to the image."""
    for i in range(0, 2 * _TRIES, 2):
        area = view.least + (view.most - view.least) * uniforms[i]
        aspect = view.narrowest * (view.widest / view.narrowest) ** uniforms[i + 1]
        sides = _sides(size, area, aspect, np)
        rows, columns = int(sides[0]), int(sides[1])
        if view.crop == _CLAMPED:
            rows, columns = min(max(rows, 1), size[0]), min(max(columns, 1), size[1])
        if _fits(size, rows, columns):
            top = _up_to(size[0] - rows, uniforms[i + 2], np)
            return int(top), int(_up_to(size[1] - columns, uniforms[i + 3], np)), rows, columns
    centre = _central(size, (view.narrowest, view.widest), np)
    return int(centre[0]), int(centre[1]), int(centre[2]), int(centre[3])


@jitable
def _unscaled(view: Any, side: int, wanted: int, uniform: float) -> tuple[int, int, int]:
    """Along one axis: where the window starts, where its target does, and their length.

    It lies anywhere in the padded image in training, and else in the centre.
    """
    spare = side - wanted
    start = round(spare / 2) if spare >= 0 else -(-spare // 2)
    if view.training:
        most = min(side, wanted) - 1  # else the output could miss the image
        padding = min(view.padding // view.grid, most)
        start = min(spare, 0) - padding + int(_up_to(abs(spare) + 2 * padding, uniform, np))
    first = max(start, 0)
    return first, first - start, min(start + wanted, side) - first
