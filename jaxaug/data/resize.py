"""Resizing in 8 bits with Pillow's antialiased filters, outside Python's lock.

TensorFlow's resize goes through float32 and takes five times as long as the two used here.
"""

import threading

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


def draw(pixels: np.ndarray, target: Box, out: np.ndarray, interpolation: str, fill: int) -> None:
    """Resizes (H, W, 3) `pixels` onto `target` of `out`, and fills whatever that leaves bare."""
    height, width = pixels.shape[:2]
    top, left = max(target.top, 0), max(target.left, 0)
    rows = min(target.top + target.height, out.shape[0]) - top
    columns = min(target.left + target.width, out.shape[1]) - left
    if (rows, columns) != out.shape[:2]:
        out[...] = fill
    shown = Box(top, left, rows, columns).of(out)
    part = Box(top - target.top, left - target.left, rows, columns)  # of the resized image

    whole = (rows, columns) == target[2:]
    if (height, width) == target[2:]:
        shown[...] = part.of(pixels)
    elif whole and interpolation == "bilinear" and height <= rows and width <= columns:
        # Enlarging needs no antialiasing, and OpenCV does it in under half the time.
        cv2.resize(pixels, (columns, rows), shown, interpolation=cv2.INTER_LINEAR)
    else:
        across, down = width / target.width, height / target.height
        right, bottom = (part.left + columns) * across, (part.top + rows) * down
        region = (part.left * across, part.top * down, min(right, width), min(bottom, height))
        shown[...] = _convolve(pixels, region, (columns, rows), interpolation)


def _convolve(
    pixels: np.ndarray,
    region: tuple[float, float, float, float],
    size: tuple[int, int],
    interpolation: str,
) -> np.ndarray:
    """Resamples `region` (x0, y0, x1, y1) to `size` (width, height)."""
    if simd is None:
        resampling = Image.Resampling[interpolation.upper()]
        return np.asarray(Image.fromarray(pixels).resize(size, resampling, region))
    if not hasattr(_thread, "resizer"):
        _thread.resizer = simd.Resizer()
    kind = simd.FilterType.bilinear if interpolation == "bilinear" else simd.FilterType.catmull_rom
    x0, y0, x1, y1 = region
    # A hair short, or rounding could put the far edge outside the image, which is refused.
    box = simd.CropBox(x0, y0, (x1 - x0) * (1 - 1e-12), (y1 - y0) * (1 - 1e-12))
    options = simd.ResizeOptions(resize_alg=simd.ResizeAlg.convolution(kind), crop_box=box)
    # NumPy copies a strided view quickly and outside the lock; tobytes alone does neither.
    data = np.ascontiguousarray(pixels).tobytes()
    source = simd.ImageData(pixels.shape[1], pixels.shape[0], simd.PixelType.U8x3, data)
    result = simd.ImageData(*size, simd.PixelType.U8x3)
    _thread.resizer.resize(source, result, options)
    return np.frombuffer(result.get_buffer(), np.uint8).reshape(size[1], size[0], 3)
