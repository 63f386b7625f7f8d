"""An item's image or mask, in whichever way it is given."""

import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from jaxaug.data import depth, stored_pixels
from jaxaug.data.decode import decode_opened
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import BrokenImage, read_file
from jaxaug.errors import brief

# A Pillow image reads its file on first use, which two threads must not do at once.
_LOCKS = [threading.Lock() for _ in range(61)]


def lock_of(image: Image.Image) -> threading.Lock:
    return _LOCKS[id(image) % len(_LOCKS)]


def is_picture(value: Any) -> bool:
    encoded = isinstance(value, Mapping) and value.keys() == {"bytes", "path"}
    return encoded or isinstance(value, bytes | Image.Image)


def fetched(value: Any, root: str | None) -> Any:
    """The bytes of a file that `value` is, names or holds. Anything else comes back as it is."""
    if isinstance(value, Mapping):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes):
        return value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str | os.PathLike):
        path = os.path.join(root or "", os.fsdecode(value))
        if "://" in path:  # a table from elsewhere must not make us call its addresses
            raise BrokenImage(f"{brief(path)} is a URL, and no file. Download it first")
        try:
            return read_file(path)
        except (BrokenImage, ValueError) as error:
            raise BrokenImage(f"{path} {error}") from None
    if value is None:
        raise BrokenImage("it has no image")
    return value


def image_of(value: Any, options: SourceOptions, doubt: depth.Doubt) -> bytes | np.ndarray:
    """A file's bytes, or pixels: (H, W, 3) uint8, unless `keep_pixels` is set."""
    if isinstance(value := fetched(value, options.root), bytes):
        return value
    if isinstance(value, Image.Image):
        with lock_of(value):
            return decode_opened(value, options, doubt)
    pixels = as_array(value, "image")
    many = pixels.size and pixels.ndim == 3 and min(pixels.shape[::2]) > 4
    if options.keep_pixels:
        if many and len(pixels) < min(pixels.shape[1:]):
            doubt("channels", f"has pixels of shape {pixels.shape}, which is taken as (H, W, C).")
        return stored_pixels.for_devices(pixels if many else channels_last(pixels))
    if many:
        raise BrokenImage(
            f"it has pixels of shape {pixels.shape}, and not (H, W, 1 to 4). For more channels, "
            "set keep_pixels"
        )
    pixels = channels_last(pixels)[..., :3]
    if pixels.dtype.kind == "b":
        pixels = pixels * np.uint8(255)
    wide = pixels.dtype.kind in "iu" and pixels.itemsize > 2 and not options.pixel_range
    if wide and pixels.min() >= 0 and pixels.max() <= 255:  # plain levels, in NumPy's default type
        pixels = pixels.astype(np.uint8)
    if pixels.dtype != np.uint8:
        pixels = depth.to_levels(pixels, options.pixel_range, doubt)
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels[..., :1].repeat(3, 2))


def is_clip(value: Any) -> bool:
    """Whether it is an array of images, or a list of them."""
    if isinstance(value, list | tuple) and value:
        first = value[0]
        return (
            is_picture(first)
            or isinstance(first, str | os.PathLike)
            or getattr(first, "ndim", 0) > 1
        )
    return getattr(value, "ndim", 0) == 4


class Frames(Sequence[Callable[[], bytes | np.ndarray]]):
    """A clip's frames, of which only those that are called are read."""

    def __init__(self, clip: Any, options: SourceOptions, doubt: depth.Doubt) -> None:
        if not (is_clip(clip) or getattr(clip, "ndim", 0) == 3) or not len(clip):
            raise BrokenImage(
                f"it has {brief(clip)} as its clip, and not a list of images or a (T, H, W, C) "
                "array. jaxaug decodes no video files"
            )
        self._clip, self._options, self._doubt = clip, options, doubt

    def __len__(self) -> int:
        return len(self._clip)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        return functools.partial(image_of, self._clip[number], self._options, self._doubt)


def as_array(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise BrokenImage(f"its {what} is no array of numbers, but {brief(value)}")
    return array


def channels_last(pixels: np.ndarray) -> np.ndarray:
    """(H, W), (H, W, C) or PyTorch's (C, H, W), as (H, W, C) with up to four channels."""
    if pixels.size and pixels.ndim == 2:
        return pixels[..., None]
    if pixels.size and pixels.ndim == 3 and min(pixels.shape[::2]) <= 4:
        return pixels if pixels.shape[2] <= 4 else pixels.transpose(1, 2, 0)
    raise BrokenImage(f"it has pixels of shape {pixels.shape}, and not (H, W) or (H, W, 1 to 4)")
