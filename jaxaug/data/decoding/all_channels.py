"""Decodes TIFF and 16-bit PNG files with all their bits and channels, which Pillow cannot hold."""

import contextlib
import io
import logging
import math
import threading
from collections.abc import Iterator

import numpy as np

from jaxaug._util import limits
from jaxaug.data.decoding import orientation, png
from jaxaug.data.example import BrokenImage, check_pixels
from jaxaug.data.options import ReadOptions

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_KEPT = tuple(map(np.dtype, ("uint8", "uint16", "int16", "float16", "float32")))


def deep_png(data: bytes, options: ReadOptions) -> np.ndarray | None:
    """(H, W, C), or None for any file but a 16-bit PNG of several channels."""
    if not (size := png.deep_size(data)):
        return None
    check_pixels(*size, options)
    from jaxaug.data.batching.tf_setup import tf  # takes seconds

    return tf.io.decode_png(data, dtype=tf.uint16).numpy()


def for_devices(pixels: np.ndarray) -> np.ndarray:
    """Other numbers than the device stage takes become float32, which it computes in."""
    if not pixels.size:
        raise BrokenImage(f"it has no pixels: their shape is {pixels.shape}")
    if pixels.shape[2] > limits.CHANNELS:
        raise BrokenImage(f"it has {pixels.shape[2]} channels, over the limit of {limits.CHANNELS}")
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise BrokenImage("it has NaN or infinite pixels, which a resize would spread. Fill them")
    own = pixels.dtype.newbyteorder("=")
    return pixels.astype(own if own in _KEPT else np.float32, copy=False)


@contextlib.contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """tifffile only logs that pixels are missing, and gives zeros. A bad tag alone does no harm."""
    thread, errors = threading.get_ident(), []

    def passes(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return record.thread != thread

    (logger := logging.getLogger("tifffile")).addFilter(passes)
    try:
        yield
    finally:
        logger.removeFilter(passes)
    if grave := [error for error in errors if "TiffTag" not in error]:
        raise BrokenImage(f"cannot be decoded: {grave[0].rpartition('> ')[2]}")


def read_tiff(data: bytes, options: ReadOptions) -> tuple[np.ndarray, int] | None:
    """(H, W, C) and the orientation. None for any file but a TIFF, or one that is left to Pillow.

    Samples, planes and pages all count as channels. Pages of another size are thumbnails.
    """
    if not data.startswith(_TIFF):
        return None
    import tifffile  # takes a while

    with _logged_errors_raised(), tifffile.TiffFile(io.BytesIO(data)) as file:
        offsets = set[int]()
        for each in file.pages:  # tifffile would follow a circle of pages for ever
            if each.offset in offsets or len(offsets) == limits.SIDE:
                raise BrokenImage(f"its pages go in a circle, or are over {limits.SIDE}")
            offsets.add(each.offset)
        first, kinds = file.series[0], tifffile.PHOTOMETRIC
        shape, page = first.shape, first.keyframe
        if page.photometric not in (kinds.MINISBLACK, kinds.RGB) or page.bitspersample < 8:
            return None  # a palette, or other values that are not the picture's own
        turn = file.pages.first.tags.valueof(orientation.TAG, 1)
        sides = [first.axes.index(axis) for axis in "YX"]
        if first.kind == "shaped" and first.axes == "QYX" and shape[2] < min(shape[:2]):
            sides = [0, 1]  # by default tifffile writes each row of an (H, W, C) array as a page
        alike = [series for series in file.series if series.shape == shape]
        check_pixels(shape[sides[0]], shape[sides[1]], options)
        if len(alike) * math.prod(shape) > 4 * options.max_pixels:
            raise BrokenImage(f"its header claims {shape} values, over 4 * max_pixels")
        try:
            parts = [np.moveaxis(series.asarray(), sides, (0, 1)) for series in alike]
        except ValueError:  # tifffile leaves LZW and JPEG to the package imagecodecs
            bytes_of_color = page.dtype == np.uint8 and page.photometric == kinds.RGB
            if len(file.pages) == 1 and (len(shape) == 2 or bytes_of_color):
                return None
            raise
    pixels = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    if pixels.dtype.kind not in "iuf":
        raise BrokenImage(f"it has pixels of {pixels.dtype}")
    return pixels, int(turn) if isinstance(turn, int) else 1
