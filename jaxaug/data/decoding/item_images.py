"""An item's image or mask, in whichever way it is given."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxaug.data.decoding import all_channels
from jaxaug.data.decoding.bit_depth import Scale
from jaxaug.data.decoding.decode import failing_as_broken, finished, open_image, opened_layers
from jaxaug.data.decoding.orientation import as_wanted
from jaxaug.data.decoding.pillow_pixels import Layers, from_last_channel
from jaxaug.data.example import BrokenImage, Example, some_frames
from jaxaug.data.options import ReadOptions
from jaxaug.data.storage.filesystem import read_file
from jaxaug.errors import InputError, brief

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
            hint = "" if root or os.path.isabs(path) else ". Set root to its folder"
            raise BrokenImage(f"{path} {error}{hint}") from None
    if value is None:
        raise BrokenImage("it has no image")
    return value


def path_of(value: Any) -> str | None:
    """Of an image that is given by its path alone."""
    if isinstance(value, Mapping) and not value.get("bytes"):
        value = value.get("path")
    return os.fsdecode(value) if isinstance(value, str | os.PathLike) else None


class Pictures(NamedTuple):
    """Reads the images of one source."""

    options: ReadOptions
    scale: Scale
    root: str | None = None

    def image_of(self, value: Any, example: Example | None = None) -> bytes | np.ndarray:
        """A file's bytes, or pixels: (H, W, 3) uint8, unless `keep_pixels` is set.

        `example` has the image's boxes and mask. An error starts with "it".
        """
        options, scale, root = self
        if isinstance(value := fetched(value, root), bytes):
            return value
        if isinstance(value, Image.Image):
            with lock_of(value):
                layers, orientation = opened_layers(value, options)
            return as_wanted(finished(layers, options, scale), orientation, options, example)
        pixels = with_channels(as_array(value, "image"), options.keep_pixels)
        if options.keep_pixels:
            return all_channels.for_devices(pixels)
        layers = Layers(_colors(pixels))
        if pixels.shape[2] in (2, 4) and options.background is not None:
            to_levels = functools.partial(scale.to_levels, ends=options.pixel_range)
            opacity = from_last_channel(pixels[..., -1], options.pixel_range, to_levels)
            layers = layers._replace(alpha=opacity)
        return np.ascontiguousarray(finished(layers, options, scale))


def stored_colors(value: Any, clip: bool, options: ReadOptions) -> Iterator[np.ndarray]:
    """For a `Scale`: of an image, or of a few frames of a clip. Files have a scale of their own."""
    for image in some_frames(value) if clip and _is_frames(value) else [value]:
        if isinstance(image, Image.Image):
            with lock_of(image):
                layers = opened_layers(image, options)[0]
            yield layers.colors
        elif not (is_picture(image) or path_of(image)):
            yield _colors(with_channels(as_array(image, "image"), options.keep_pixels))


def size_of(value: Any, root: str | None = None) -> tuple[int, ...] | None:
    """The (height, width) of an image, or of a clip's first frame. None if it is broken."""
    try:
        value = fetched(value[0] if is_clip(value) and len(value) else value, root)
        if isinstance(value, bytes):
            with failing_as_broken(value):
                value = open_image(value)
        if isinstance(value, Image.Image):
            return value.height, value.width
        return with_channels(as_array(value, "image"), any_channels=True).shape[:2]
    except (BrokenImage, InputError):
        return None


def with_channels(pixels: np.ndarray, any_channels: bool) -> np.ndarray:
    if not (pixels.size and pixels.ndim == 3 and min(pixels.shape[::2]) > 4):
        return channels_last(pixels)
    if not any_channels:
        raise BrokenImage(
            f"it has pixels of shape {pixels.shape}, and not (H, W, 1 to 4). For more channels, "
            "set keep_pixels"
        )
    first, second, third = pixels.shape
    if first < min(second, third) or first != second == third:
        raise InputError(
            f"it has pixels of shape {pixels.shape}, whose axes look like (C, H, W). Transpose "
            "them to (H, W, C), or give a TIFF file, which names its axes."
        )
    return pixels


def _colors(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., : 3 if pixels.shape[2] > 2 else 1]


def _is_frames(value: Any) -> bool:
    return (is_clip(value) or getattr(value, "ndim", 0) == 3) and len(value) > 0


def is_clip(value: Any) -> bool:
    """Whether it is an array of images, or a list of them."""
    if isinstance(value, list | tuple) and value:
        return is_picture(value[0]) or bool(path_of(value[0])) or getattr(value[0], "ndim", 0) > 1
    return getattr(value, "ndim", 0) == 4


class Frames(Sequence[Callable[[], bytes | np.ndarray]]):
    """A clip's frames, of which only those that are called are read."""

    def __init__(self, clip: Any, pictures: Pictures) -> None:
        if not _is_frames(clip):
            raise BrokenImage(
                f"it has {brief(clip)} as its clip, and not a list of images or a (T, H, W, C) "
                "array. jaxaug decodes no video files"
            )
        shape: Any = getattr(clip, "shape", ())
        colors_first = len(shape) == 4 and shape[0] == 3 and shape[1] not in (1, 3)
        if colors_first and shape[3] > 4 and not pictures.options.keep_pixels:
            raise InputError(
                f"it has a clip of shape {tuple(shape)}, whose axes look like (C, T, H, W). "
                "Transpose it to (T, H, W, C)."
            )
        self._clip, self._pictures = clip, pictures

    def __len__(self) -> int:
        return len(self._clip)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        return functools.partial(self._pictures.image_of, self._clip[number])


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
