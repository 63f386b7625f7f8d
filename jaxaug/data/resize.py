"""Resizing in 8 bits with Pillow's antialiased filters, outside Python's lock.

TensorFlow's resize goes through float32 and takes five times as long as the two used here.
"""

import functools
import threading
from typing import Any

import cv2
import numpy as np
from PIL import Image

from jaxaug.data.crops import Box

try:
    import cykooz_resizer as simd
except ModuleNotFoundError:  # it has no wheel for Linux on Arm; Pillow is slower but the same
    simd = None

cv2.setNumThreads(0)  # the loader's threads already fill the cores
_thread = threading.local()

Region = tuple[float, float, float, float]
"""x0, y0, x1, y1."""


def draw(pixels: np.ndarray, target: Box, out: np.ndarray, interpolation: str, fill: int) -> None:
    """Resizes (H, W, 3) `pixels` onto `target` of `out`, and fills whatever that leaves bare."""
    height, width = pixels.shape[:2]
    if target == (0, 0, *out.shape[:2]):
        _resize(pixels, out, interpolation)
        return
    top, left = max(target.top, 0), max(target.left, 0)
    rows = min(target.top + target.height, out.shape[0]) - top
    columns = min(target.left + target.width, out.shape[1]) - left
    if (rows, columns) != out.shape[:2]:
        out[...] = fill
    shown = Box(top, left, rows, columns).of(out)
    part = Box(top - target.top, left - target.left, rows, columns)  # of the resized image

    if (height, width) == target[2:]:
        shown[...] = part.of(pixels)
    elif (rows, columns) == target[2:]:
        _resize(pixels, shown, interpolation)
    else:
        across, down = width / target.width, height / target.height
        right, bottom = (part.left + columns) * across, (part.top + rows) * down
        region = (part.left * across, part.top * down, min(right, width), min(bottom, height))
        _convolve(pixels, shown, interpolation, region)


def _resize(pixels: np.ndarray, out: np.ndarray, interpolation: str) -> None:
    rows, columns, _ = out.shape
    if pixels.shape == out.shape:
        out[...] = pixels
    elif interpolation == "bilinear" and pixels.shape[0] <= rows and pixels.shape[1] <= columns:
        # Enlarging needs no antialiasing, and OpenCV does it in under half the time.
        cv2.resize(pixels, (columns, rows), out, interpolation=cv2.INTER_LINEAR)
    else:
        _convolve(pixels, out, interpolation)


def _convolve(
    pixels: np.ndarray, out: np.ndarray, interpolation: str, region: Region | None = None
) -> None:
    """Resamples `region`, by default all of `pixels`, onto `out`."""
    size = out.shape[1], out.shape[0]
    if simd is None:
        resampling = Image.Resampling[interpolation.upper()]
        out[...] = Image.fromarray(pixels).resize(size, resampling, region)
        return
    if not hasattr(_thread, "resizer"):
        _thread.resizer, _thread.size = simd.Resizer(), None
    if _thread.size != size:
        _thread.size, _thread.result = size, simd.ImageData(*size, simd.PixelType.U8x3)
    # NumPy copies a strided view quickly and outside the lock; tobytes alone does neither.
    data = np.ascontiguousarray(pixels).tobytes()
    source = simd.ImageData(pixels.shape[1], pixels.shape[0], simd.PixelType.U8x3, data)
    _thread.resizer.resize(source, _thread.result, _options(interpolation, region))
    out[...] = np.frombuffer(_thread.result.get_buffer(), np.uint8).reshape(out.shape)


@functools.lru_cache(16)
def _options(interpolation: str, region: Region | None) -> Any:
    kind = simd.FilterType.bilinear if interpolation == "bilinear" else simd.FilterType.catmull_rom
    box = None
    if region:  # a hair short, or rounding could put the far edge outside, which is refused
        x0, y0, x1, y1 = region
        box = simd.CropBox(x0, y0, (x1 - x0) * (1 - 1e-12), (y1 - y0) * (1 - 1e-12))
    return simd.ResizeOptions(resize_alg=simd.ResizeAlg.convolution(kind), crop_box=box)
