"""COCO's polygons and run lengths. pycocotools trusts what it gets, so all is checked first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle

from jaxaug._util import limits
from jaxaug.data.sources.coco.json_schema import SEGMENTATION, RunLengths
from jaxaug.errors import InputError

Region = tuple[int, bytes]
"""A mask's value, and the JSON of a segmentation."""
Shape = list[list[float]] | np.ndarray
"""Polygons, or the lengths of the runs outside and inside by turns, down each column."""


def checked_shape(text: Any, height: int, width: int) -> Shape:
    """Empty if the segmentation is. Raises an `InputError` if it cannot be drawn."""
    shape = SEGMENTATION(text) or []
    if isinstance(shape, RunLengths):
        return _runs(shape, height, width)
    kinds = set(map(type, shape))
    if len(kinds) > 1:
        raise InputError("segmentation: it has both numbers and polygons.")
    polygons = [shape] if kinds == {float} else shape
    side, longest_outline = max(height, width), 0
    for polygon in filter(None, polygons):
        if len(polygon) % 2 and len(polygon) > 4:
            raise InputError(f"segmentation: a polygon has {len(polygon)} numbers, not pairs.")
        if not -side <= min(polygon) <= max(polygon) <= 2 * side:
            far = max(polygon, key=abs)
            raise InputError(f"segmentation: {far:g} is far outside its {width}x{height} image.")
        longest_outline += len(polygon) // 2 * 3 * side
    polygons = [polygon for polygon in polygons if len(polygon) > 4]  # two points would be a box
    if longest_outline > limits.OUTLINE_PIXELS:
        points = (np.reshape(polygon, (-1, 2)) for polygon in polygons)
        length = sum(np.abs(x - np.roll(x, 1, 0)).max(axis=1).sum() for x in points)
        if length > limits.OUTLINE_PIXELS:
            raise InputError(f"segmentation: its outline is over {limits.OUTLINE_PIXELS} pixels.")
    return polygons


def class_map(
    regions: Sequence[Region], height: int, width: int, dtype: type = np.uint8
) -> np.ndarray:
    """0 for the background. A later region covers an earlier one."""
    mask: np.ndarray = np.zeros((height, width), dtype, order="F")
    for value, text in regions:
        shape = checked_shape(text, height, width)
        if isinstance(shape, list):  # as run lengths, since merging takes an image's memory each
            parts = [_unpacked(x["counts"].decode()) for x in rle.frPyObjects(shape, height, width)]
        else:
            parts = [shape]
        for runs in parts:  # without the first and the last, which are mostly long and outside
            inner = runs[1 : len(runs) - len(runs) % 2]
            inside = np.repeat(np.arange(len(inner)) % 2 == 0, inner)
            mask.ravel("F")[runs[0] : runs[0] + len(inside)][inside] = value
    return mask


def _runs(shape: RunLengths, height: int, width: int) -> np.ndarray:
    if shape.size != (height, width):
        sizes = f"{list(shape.size)}, but the image's height and width are {[height, width]}"
        raise InputError(f"segmentation.size is {sizes}.")
    counts = shape.counts
    runs = _unpacked(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    if np.any(runs < 0) or np.any(runs > height * width) or runs.sum() != height * width:
        raise InputError(
            f"segmentation.counts must be runs that add up to its {height * width} pixels; "
            f"they go from {runs.min(initial=0)} up, and add up to {runs.sum()}."
        )
    return runs


def _unpacked(text: str) -> np.ndarray:
    """A letter is 48 plus five bits, the lowest first, and a sixth if the number goes on.

    Numbers are signed. From the fourth on, each is the difference from the one two before it.
    """
    letters = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(letters & 32 == 0)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or ends[-1] != len(letters) - 1 or np.any(letters >> 6) or lengths.max() > 7:
        raise InputError("segmentation.counts is not in COCO's compressed form.")
    starts = ends + 1 - lengths
    shifts = 5 * (np.arange(len(letters)) - np.repeat(starts, lengths))
    runs = np.add.reduceat((letters & 31) << shifts, starts)
    runs -= (letters[ends] >> 4 & 1) << 5 * lengths
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs
