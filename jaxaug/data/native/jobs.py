"""The tables in which Python and the compiled code speak to each other."""

from typing import NamedTuple

import numpy as np

NOTHING, FILE, RECORD, BYTES, PIXELS, SIZE, DONE = range(7)
"""A job's kind. SIZE only chooses the crops. A job ends as DONE or, if it is left, as NOTHING."""

JOB = np.dtype(
    [
        ("kind", np.intp),
        ("address", np.intp),  # of a path that ends with a zero, of a file's bytes, or of RGB
        ("offset", np.intp),  # of a record in its file
        ("length", np.intp),
        ("height", np.intp),  # given for PIXELS and SIZE, and found for the others
        ("width", np.intp),
        ("label", np.int64),  # found in a record
        ("reading", np.intp),  # 1 while the job waits for the file system
    ]
)
NO_LABEL = -(2**62)

CROPS = (
    *("random_resized", "random_clamped", "distorted_box"),
    *("resize_center", "fixed", "letterbox", "stretch"),
)
FILTERS = ("bilinear", "bicubic", "area")
VIEW = np.dtype(
    [
        ("address", np.intp),  # of the outputs, which lie one after the other, one for each job
        *((name, np.intp) for name in ("height", "width", "channels", "crop", "filter")),
        *((name, np.intp) for name in ("training", "crop_first", "falls_back_to_center")),
        *((name, np.intp) for name in ("padding", "fill", "antialias", "grid")),
        *((name, np.float64) for name in ("least", "most", "narrowest", "widest", "crop_fraction")),
    ]
)
"""How one output is cut from each image. `crop` and `filter` are places in the tuples above."""

EXIF_IGNORED, EXIF_APPLIED, EXIF_LEFT = range(3)
"""What becomes of a photo that its EXIF orientation turns."""
SETTINGS = np.dtype([(name, np.intp) for name in ("exif", "max_pixels", "draft", "decodes_jpeg")])


class Stored(NamedTuple):
    """Where some examples lie on a local disk."""

    kind: int
    paths: np.ndarray
    """The address of each one's path."""
    folder: bytes = b""
    """What stands before a path that is not absolute."""
    offsets: np.ndarray | int = 0
    lengths: np.ndarray | int = 0
    features: np.ndarray = np.zeros((0, 0), np.int64)
    """For `features.find`: a record's image, format, label, height and width."""
