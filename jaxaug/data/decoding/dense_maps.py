"""A depth map or the like, whose values are numbers and not colours."""

import io
from typing import Any

import numpy as np
from PIL import Image

from jaxaug.data.decoding import item_images
from jaxaug.data.decoding.decode import failing_as_broken, opened_layers, stored_layers
from jaxaug.data.decoding.orientation import as_wanted
from jaxaug.data.options import ReadOptions


def dense_map(value: Any, options: ReadOptions, root: str | None) -> np.ndarray:
    """The stored values as (H, W, C) float32, from a .npy file or any form that an image has."""
    value, orientation = item_images.fetched(value, root), 1
    options = options.model_copy(update={"keep_pixels": True})
    if isinstance(value, bytes):
        with failing_as_broken(value):
            if value.startswith(b"\x93NUMPY"):
                value = np.load(io.BytesIO(value), allow_pickle=False)
            else:
                (value, _), orientation = stored_layers(value, options, None)
                return as_wanted(value, orientation, options, None).astype(np.float32)
    if isinstance(value, Image.Image):
        with item_images.lock_of(value):
            (value, _), orientation = opened_layers(value, options)
    else:
        value = item_images.with_channels(item_images.as_array(value, "value"), any_channels=True)
    return as_wanted(value, orientation, options, None).astype(np.float32, copy=False)
