"""Four photos that ship with the package, to try a transform on."""

import numpy as np
from PIL import Image, ImageOps

from jaxaug._util.shipped import shipped_folder
from jaxaug.ops.checks import check_size


def sample_photos(size: int | tuple[int, int] = 224) -> np.ndarray:
    """An astronaut, a cat, a cup and a rocket, as (4, height, width, 3) uint8.

    Args:
        size: (height, width) in pixels, or one number for both.

    Example:
        >>> jaxaug.sample_photos((48, 64)).shape
        (4, 48, 64, 3)
    """
    height, width = check_size("size", size)
    paths = sorted((shipped_folder() / "photos").glob("*.jpg"))
    return np.array([ImageOps.fit(Image.open(path), (width, height)) for path in paths])
