"""One image, cropped as evaluation crops it: for predicting."""

import os
from typing import Any

import numpy as np

from jaxaug.data import order, stored_pixels
from jaxaug.data.crops import Output
from jaxaug.data.decode import decode_any
from jaxaug.data.options import SizedOptions, stages_of
from jaxaug.data.sources.base import BrokenImage, read_file
from jaxaug.data.worksheet import Tables, Worksheet
from jaxaug.errors import InputError, warn


def read_image(
    image: str | os.PathLike[str] | np.ndarray, *, size: int | tuple[int, int], **options: Any
) -> np.ndarray:
    """Crops one image as evaluation does, to (height, width, channels) uint8.

    Args:
        image: a file's path, or (H, W, 3) uint8 pixels.
        size: of the output, as (height, width) or one number.
        **options: those of `load`, such as `crop`, `crop_fraction` and `interpolation`.

    Example:
        >>> jaxaug.data.read_image("cat.jpg", size=(16, 24)).shape
        (16, 24, 3)
    """
    checked = SizedOptions.parse({"size": size, **options}, "jaxaug.data.read_image")
    if isinstance(image, str | os.PathLike):
        try:
            image = _decoded(os.fspath(image), checked)
        except BrokenImage as error:
            raise InputError(f"{image}: {error}.") from None
    pixels, form = np.asarray(image), ((checked.channels,), np.dtype(np.uint8))
    if checked.keep_pixels and pixels.ndim == 3 and pixels.size and pixels.dtype.kind in "biuf":
        pixels = stored_pixels.for_devices(pixels)
        form = (pixels.shape[2],), pixels.dtype
    elif pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(f"Expected (H, W, 3) uint8 pixels, got {pixels.dtype} {pixels.shape}.")
    output = Output(stages_of(checked.size)[-1].size, checked, False)
    out = np.empty((1, *output.size, *form[0]), form[1])
    sheet = Worksheet(Tables([output]), [out], np.zeros((1, 1, order.CROP_UNIFORMS)))
    if broken := sheet.fill({0: pixels}, lambda _: pixels):
        raise InputError(f"The image: {broken[0]}.")
    return out[0]


def _decoded(path: str, options: SizedOptions) -> np.ndarray:
    def doubt(kind: str, sentence: str) -> None:
        if kind not in ("turned", "sideways"):  # which matters only to boxes
            warn(f"{path} {sentence}")

    return decode_any(read_file(path), options, doubt)
