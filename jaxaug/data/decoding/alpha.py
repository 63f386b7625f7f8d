"""Transparent pixels, laid over a background."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from jaxaug.data.decoding import bit_depth
from jaxaug.errors import InputError


def laid_over(
    colors: np.ndarray, alpha: np.ndarray | None, background: tuple[int, int, int] | None
) -> np.ndarray:
    """(H, W, 3) uint8, from uint8 `colours` of (H, W, 1 or 3) and an `alpha` of (H, W)."""
    if colors.shape[2] == 1:
        colors = colors.repeat(3, 2)
    if alpha is None or background is None or alpha.min() == 255:
        return colors
    front = Image.fromarray(np.dstack([colors, alpha]))
    both = Image.alpha_composite(Image.new("RGBA", front.size, background), front)
    return np.asarray(both.convert("RGB"))


def from_last_channel(
    values: np.ndarray, ends: bit_depth.Ends | None, to_levels: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The uint8 alpha of an array with 2 or 4 channels. An error starts with "it".

    A file says whether that channel is alpha. In an array it may as well be a band, such as near
    infrared, which would fade the picture. A band varies, and seldom reaches exactly opaque.
    """
    lowest, highest = values.min().item(), values.max().item()
    for usual in (ends, (0, 255), (0, 65535)):
        if usual and highest == usual[1] and values.dtype != np.uint8:
            return bit_depth.stretched(values, usual)
    if lowest == highest or values.dtype == bool:
        return to_levels(values)
    if values.dtype == np.uint8 and (lowest == 0 or highest == 255):
        return values
    raise InputError(
        f"it has a last channel of {lowest:g} to {highest:g}, which may be alpha or a band of its "
        "own. Set keep_pixels to keep it, or background=None to drop it; if it is alpha, give a "
        "Pillow image or a file."
    )
