"""One image, cropped as evaluation crops it: for predicting."""

import os
from typing import Any

import numpy as np

from jaxaug.data import resize
from jaxaug.data.crops import Cropper
from jaxaug.data.decode import decode_any
from jaxaug.data.options import SizedOptions
from jaxaug.data.sources.base import BrokenImage, read_file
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
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(f"Expected (H, W, 3) uint8 pixels, got {pixels.dtype} {pixels.shape}.")
    placed = Cropper(checked.size, checked, False)(pixels.shape[0], pixels.shape[1], lambda: 0.0)
    out = np.empty((*checked.size, checked.channels), np.uint8)
    window = placed.window.of(pixels)
    resize.paste(window, placed.target, out, checked.interpolation, checked.fill, checked.antialias)
    return out


def _decoded(path: str, options: SizedOptions) -> np.ndarray:
    def doubt(kind: str, sentence: str) -> None:
        if kind not in ("turned", "sideways"):  # which matters only to boxes
            warn(f"{path} {sentence}")

    return decode_any(read_file(path), options, doubt)
