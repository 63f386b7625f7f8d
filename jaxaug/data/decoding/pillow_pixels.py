"""An image's colours and alpha with all their bits, and laying them over a background."""

import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxaug.data.decoding import bit_depth
from jaxaug.errors import InputError

_LAYOUT = re.compile(r";16([BLN])")
_KEPT_MODES = ("L", "LA", "RGB", "RGBA")
_DEEP_GREY_AND_ALPHA = "LA;16B"  # which Pillow opens as RGBA


class Layers(NamedTuple):
    colors: np.ndarray
    """(H, W, 1 or 3), in the numbers that are stored."""
    alpha: np.ndarray | None = None
    """(H, W) uint8."""


def is_deep(image: Image.Image) -> bool:
    """Whether a file has more than 8 bits in a channel. Ask before it has loaded."""
    deep_color = image.mode in ("RGB", "RGBA") and _LAYOUT.search(_layout(image))
    return _is_deep_grey(image) or bool(deep_color)


def layers_of(image: Image.Image) -> Layers:
    if _is_deep_grey(image):  # which convert() would clip
        values = np.asarray(image)[..., None]
        if image.format == "PPM" and image.mode == "I":  # Pillow widens its 16 bits
            values = values.astype(np.uint16)
        return _keyed(values, image.info.get("transparency"))
    image.load()
    if not image.has_transparency_data:
        return Layers(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))
    both = np.asarray((image.convert("LA") if image.mode == "La" else image).convert("RGBA"))
    return Layers(both[..., :3], both[..., 3])


def layers_of_file(image: Image.Image, again: Callable[[], Image.Image], exact: bool) -> Layers:
    """For an image that has not loaded, whose file `again` opens anew.

    Pillow gives the top 8 of a colour's 16 bits. Without `exact`, the rest may be left as zeros.
    """
    if _is_deep_grey(image) or not is_deep(image):
        top = {"L;2": 3, "L;4": 15}.get(_layout(image))
        if top and image.info.get("transparency", 256) <= top:
            image.info["transparency"] *= 255 // top  # Pillow scales the pixels, but not this
        return layers_of(image)
    key = image.info.pop("transparency", None)
    high, alpha = layers_of(image)
    colors = high.astype(np.uint16) << 8
    if exact or key or colors.max() < bit_depth.DIMMEST_PEAK:
        colors |= _low_bytes(again())
    return Layers(colors, alpha) if key is None else _keyed(colors, key)


def as_it_is(image: Image.Image) -> np.ndarray:
    """(H, W, C) for `keep_pixels`: grey or RGB, with any alpha."""
    image.load()
    if not (_is_deep_grey(image) or image.mode in _KEPT_MODES):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.atleast_3d(np.asarray(image))


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def _layout(image: Any) -> str:
    """Pillow's "raw mode", which says how the file stores a pixel."""
    arguments = image.tile[0][3] if getattr(image, "tile", None) else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _keyed(colors: np.ndarray, key: Any) -> Layers:
    """A PNG may name one colour as the transparent one."""
    if key is None:
        return Layers(colors)
    return Layers(colors, np.any(colors != np.array(key), axis=2) * np.uint8(255))


def _low_bytes(image: Any) -> np.ndarray:
    """Loads the lower 8 bits of each colour, by telling Pillow the other byte order."""

    def swapped(layout: str) -> str:
        if layout == _DEEP_GREY_AND_ALPHA:  # it has no other order, so take all four bytes
            return "RGBA"
        big = {"B": True, "L": False, "N": sys.byteorder == "big"}
        return _LAYOUT.sub(lambda match: ";16L" if big[match[1]] else ";16B", layout)

    channels = slice(1, 2) if _layout(image) == _DEEP_GREY_AND_ALPHA else slice(3)
    tiles = []
    for tile in image.tile:
        alone = isinstance(tile.args, str)
        arguments = swapped(tile.args) if alone else (swapped(tile.args[0]), *tile.args[1:])
        tiles.append(tile._replace(args=arguments))
    image.tile = tiles
    return np.asarray(image)[..., channels]


def laid_over(
    colors: np.ndarray, alpha: np.ndarray | None, background: tuple[int, int, int] | None
) -> np.ndarray:
    """(H, W, 3) uint8, from uint8 `colors` of (H, W, 1 or 3) and an `alpha` of (H, W)."""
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
