"""Which way up a photo is given: as EXIF says, or as its boxes or mask were drawn."""

import numpy as np
from PIL import Image

from jaxaug.data.example import Example
from jaxaug.data.options import ReadOptions
from jaxaug.errors import InputError

TAG = 0x0112
# For each EXIF orientation: the steps of the rows and the columns, after any swap of the two.
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 5: (1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}


def orientation_of(image: Image.Image) -> int:
    try:
        found = image.getexif().get(TAG, 1)
        return int(found) if found in _STEPS else 1
    except Exception:  # damaged metadata does not make the picture unusable
        return 1


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation not in _STEPS:
        return pixels
    rows, columns = _STEPS[orientation]
    return (pixels.swapaxes(0, 1) if orientation > 4 else pixels)[::rows, ::columns]


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undoes `upright`."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def as_wanted(
    pixels: np.ndarray, orientation: int, options: ReadOptions, example: Example | None
) -> np.ndarray:
    """Stored `pixels` the way up that `example`'s targets have. An error starts with "it"."""
    if orientation not in _STEPS or options.exif is False:
        return pixels
    turned = upright(pixels, orientation)
    if example is None:
        return turned
    if turned.shape != pixels.shape:
        size = example.size or (example.mask().shape if example.mask else None)
        if size and size[0] != size[1]:
            return turned if (size[0] > size[1]) == (len(turned) > len(pixels)) else pixels
    if options.exif or not example.has_targets:
        return turned
    raise InputError(
        "it is turned or mirrored by its EXIF orientation. Set exif=True if its boxes, mask or "
        "other fields fit the upright photo, or exif=False if they fit the stored pixels."
    )
