"""One image, cropped as evaluation crops it: for predicting."""

import os
from typing import Any

import numpy as np
from PIL import Image

from jaxaug.data import order
from jaxaug.data.batching.job_table import JobTable, Tables
from jaxaug.data.crops import Output, check_crops
from jaxaug.data.decoding.bit_depth import Scale
from jaxaug.data.decoding.decode import decode_any, named
from jaxaug.data.decoding.item_images import Pictures
from jaxaug.data.example import BrokenImage
from jaxaug.data.options import CROPS, ReadOptions, SizedOptions, stages_of
from jaxaug.data.storage.filesystem import read_file
from jaxaug.errors import InputError, check_choice

OPTIONS = {key for own in CROPS.values() for key in own.model_fields}
OPTIONS |= {*ReadOptions.model_fields, "size", "crop", "channels"}


def read_image(
    image: str | os.PathLike[str] | Image.Image | np.ndarray,
    *,
    size: int | tuple[int, int],
    **options: Any,
) -> np.ndarray:
    """Crops one image as evaluation does, to (height, width, channels) uint8.

    Args:
        image: a file's path, a Pillow image or an array, which is read as `load` reads it.
        size: of the output, as (height, width) or one number.
        **options: those of `load` for the crop and for decoding, such as `crop_fraction`.

    Example:
        >>> jaxaug.data.read_image("cat.jpg", size=(16, 24)).shape
        (16, 24, 3)
    """
    checked = SizedOptions.parse({"size": size, **options}, "jaxaug.data.read_image")
    for name in checked.stated():
        check_choice("option of read_image:", name, sorted(OPTIONS))
    check_crops(checked, training=False)
    path = os.fspath(image) if isinstance(image, str | os.PathLike) else None
    try:
        given = Pictures(checked, Scale()).image_of(image) if path is None else read_file(path)
        pixels = decode_any(given, checked) if isinstance(given, bytes) else given
    except BrokenImage as error:
        raise InputError(f"{path or 'The image'}: {error}.") from None
    except InputError as error:
        raise named(error, path or "The image") from None
    output = Output(stages_of(checked.size)[-1].size, checked, False)
    channels = pixels.shape[2] if checked.keep_pixels else checked.channels
    out = np.empty((1, *output.size, channels), pixels.dtype)
    sheet = JobTable(Tables([output]), [out], np.zeros((1, 1, order.CROP_UNIFORMS)))
    if broken := sheet.fill({0: pixels}, lambda _: pixels):
        raise InputError(f"The image: {broken[0]}.")
    return out[0]
