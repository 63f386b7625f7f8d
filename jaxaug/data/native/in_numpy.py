"""Stands in for `run.run_jobs` until that is compiled, and gives the very same bytes.

It takes only pixels, and leaves every file to Pillow. The crops are chosen by the same functions.
`_paste` and `_taps` follow those in paste.py and convolve.py: change them together.
"""

import ctypes
import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from jaxaug._util.resizing import cubic_weights
from jaxaug.data.native.jobs import DONE, FILTERS, NOTHING, PIXELS, SIZE
from jaxaug.data.native.run import placed
from jaxaug.data.native.vectors import BITS

_LUMA = np.array([19595, 38470, 7471], np.int32)


def run_jobs(
    table: np.ndarray,
    views: np.ndarray,
    settings: np.ndarray,
    uniforms: np.ndarray,
    placements: np.ndarray,
    folder: np.ndarray,
    features: np.ndarray,
    sizes_only: bool,
) -> None:
    outputs, most_pixels = list(map(_named, views)), _named(settings[0]).max_pixels
    for slot in np.flatnonzero(table["kind"] % DONE).tolist():  # neither left nor done
        job, kinds = _named(table[slot]), table["kind"]
        if job.kind not in (PIXELS, SIZE) or not 0 < job.height * job.width <= most_pixels:
            kinds[slot] = NOTHING
        elif not sizes_only:
            inside = placed(job, outputs, uniforms[slot], placements[slot])
            kinds[slot] = DONE if inside else NOTHING
        if job.kind == PIXELS and kinds[slot] == DONE:
            for view, boxes in zip(outputs, placements[slot].tolist(), strict=True):
                _paste(_array_at(job.address, job.height, job.width, 3), boxes, view, slot)


def _named(row: Any) -> SimpleNamespace:
    return SimpleNamespace(**dict(zip(row.dtype.names, row.item(), strict=True)))


def _array_at(address: int, *shape: int) -> np.ndarray:
    memory = (ctypes.c_uint8 * math.prod(shape)).from_address(address)
    return np.frombuffer(memory, np.uint8).reshape(shape)


def _paste(pixels: np.ndarray, boxes: list[int], view: Any, slot: int) -> None:
    y, x, height, width, top, left, rows, columns = boxes
    out = np.full((view.height, view.width, 3), view.fill, np.uint8)
    above, before = max(-top, 0), max(-left, 0)  # what overhangs the output
    shown = out[top + above : top + rows, left + before : left + columns]
    down, across = above + np.arange(len(shown)), before + np.arange(shown.shape[1])
    part = pixels[y : y + height, x : x + width]
    if height == rows and width == columns:
        shown[...] = part[above:, before:][: len(down), : len(across)]
    else:
        turned = part.reshape(height, -1).T.copy().reshape(width, -1)
        halfway = _blend(turned, *_taps(width, columns, across, view)).reshape(-1, height).T.copy()
        shown[...] = _blend(halfway, *_taps(height, rows, down, view)).reshape(shown.shape)
    shape = view.height, view.width, view.channels
    result = out if view.channels == 3 else (out @ _LUMA + 2**15 >> 16)[..., None]
    _array_at(view.address + slot * math.prod(shape), *shape)[...] = result


def _blend(rows: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each new row from a few of `rows`. Every sum is a whole number that float32 holds."""
    from scipy.sparse import csr_array  # a later start does not pay for the import

    starts = np.arange(len(sources) + 1) * sources.shape[1]
    entries = weights.ravel(), np.minimum(sources, len(rows) - 1).ravel(), starts
    total = csr_array(entries, (len(sources), len(rows))) @ rows
    total *= 2.0**-BITS
    total += 0.5
    return total.clip(0, 255, out=total).astype(np.uint8)


def _taps(
    length: int, resized: int, wanted: np.ndarray, view: Any
) -> tuple[np.ndarray, np.ndarray]:
    """For each `wanted` one of `resized` new pixels, the old ones that it reads and the weights."""
    scale, kind = length / resized, FILTERS[view.filter]
    stretch = scale if scale > 1 and view.antialias else 1.0
    reach = {"area": (scale + 1) / 2, "bicubic": 2 * stretch, "bilinear": stretch}[kind]
    centre = (wanted[:, None] + 0.5) * scale
    first = np.where(centre > reach, centre - reach + 0.5, 0).astype(np.intp)
    old = first + np.arange(2 * math.ceil(reach))
    if kind == "area":
        end = np.minimum(old + 1, np.minimum(centre + scale / 2, length))
        parts = np.maximum(end - np.maximum(old, centre - scale / 2), 0)
    else:
        x = np.abs(old + 0.5 - centre) * (1 / stretch)
        near, far = cubic_weights(x) if kind == "bicubic" else (1 - x, 0.0)
        parts = np.where(old < length, np.where(x < 1, near, np.where(x < 2, far, 0)), 0)
    sums = parts.cumsum(1)
    so_far = np.floor(sums * (2**BITS / sums[:, -1:]) + 0.5)
    if reach == 1:
        common = 2**BITS - np.trunc((centre - 0.5 - first) * 2**BITS + 0.5)
        so_far[:, :1] = np.where((centre > 1) & (first + 1 < length), common, so_far[:, :1])
    return old, np.diff(so_far, axis=1, prepend=0).astype(np.float32)
