"""Pixels of 16 or 32 bits, or floats, as 8-bit levels."""

import re
import sys
from collections.abc import Callable

import numpy as np
from PIL import Image

from jaxaug.data.sources.base import BrokenImage

Doubt = Callable[[str, str], None]
"""Takes a kind of doubt, and a sentence about the file that starts with its verb."""

_DIMMEST_PEAK = 2**14  # a camera of up to 14 bits stays under it
_LAYOUT = re.compile(r";16([BLN])")


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def is_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow gives only the top 8 of each channel's 16 bits. Ask before it has loaded."""
    tiles = getattr(image, "tile", None) or ()
    return not is_deep_grey(image) and any(_LAYOUT.search(str(tile[3])) for tile in tiles[:1])


def read_low_bytes(image: Image.Image) -> None:
    """Makes a deep colour image load the lower 8 bits, by telling Pillow the other byte order."""

    def swapped(layout: str) -> str:
        big = {"B": True, "L": False, "N": sys.byteorder == "big"}
        return _LAYOUT.sub(lambda match: ";16L" if big[match[1]] else ";16B", layout)

    tiles = []
    for tile in image.tile:  # type: ignore[attr-defined]
        alone = isinstance(tile.args, str)
        arguments = swapped(tile.args) if alone else (swapped(tile.args[0]), *tile.args[1:])
        tiles.append(tile._replace(args=arguments))
    image.tile = tiles  # type: ignore[attr-defined]


def doubt_if_dim(peak: int, doubt: Doubt) -> None:
    if 0 < peak < _DIMMEST_PEAK:
        white = 2 ** max(8, peak.bit_length() + peak.bit_length() % 2) - 1
        doubt(
            "dim",
            f"has pixels of 16 bits or more, but none over {white}, and bits 8 to 15 are kept: it "
            f"is almost black. Set pixel_range to [0, {white}], or to [0, 65535] if that is right.",
        )


def to_levels(values: np.ndarray, ends: tuple[float, float] | None, doubt: Doubt) -> np.ndarray:
    """`ends` are the values of black and white. With none, only the usual ranges are taken."""
    floats = values.dtype.kind == "f"
    kind = f"{8 * values.itemsize}-bit {'float' if floats else 'integer'} pixels"
    if floats and not np.isfinite(values).all():
        raise BrokenImage(f"it has {kind}, and some are NaN or infinite")
    lowest, highest = values.min().item(), values.max().item()
    found = f"{kind} from {lowest:g} to {highest:g}"
    if ends:
        if lowest < ends[0] or highest > ends[1]:
            doubt("clipped", f"has {found}, which are clipped to pixel_range={list(ends)}.")
        levels = (values.astype(np.float64) - ends[0]) * (255 / (ends[1] - ends[0]))
        return levels.clip(0, 255).round().astype(np.uint8)
    if lowest < 0 or highest > (255 if floats else 65535) or (floats and 0 < highest <= 1):
        raise BrokenImage(f"it has {found}. Set pixel_range to the values of black and white")
    if floats:
        doubt("floats", f"has {found}, taken as levels of 0..255. Set pixel_range to say which.")
        return values.astype(np.uint8)
    doubt_if_dim(highest, doubt)
    return (values >> 8).astype(np.uint8)
