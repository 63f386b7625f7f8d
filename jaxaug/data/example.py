"""One example as a source gives it, before it is decoded, and samples that stand for a source."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxaug.data.options import ReadOptions
from jaxaug.errors import BrokenFile, BucketError, InputError

IGNORED = 255
"""A mask's value on crowds, and outside the image."""
NO_INSTANCE = -1
"""The same in "instances", where 0 is the background."""
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif", ".heic"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".jp2"),
)

Form = tuple[tuple[int, ...], Any]
"""The shape and dtype that one example has in a field. Text has the dtype `object`."""
Layout = dict[str, Form]
TEXT: Form = ((), object)
NUMBER: Form = ((), np.int32)
OWN_FIELDS = frozenset(
    ("image", "label", "valid", "index", "mask", "boxes", "box_labels", "box_valid")
) | {"keypoints", "keypoint_visible", "views", "video"}
"""The names that the loader gives a meaning."""
_ON_ITS_SIDE = ". If its EXIF orientation turns it that way, do not set exif=False"
_SEARCHED = 64  # examples, for the first that can be read
T = TypeVar("T")
_PLACES, _NEIGHBOURS = 16, 8  # neighbours, since a table is read a group of rows at a time


class BrokenImage(Exception):
    """One example cannot be used, which `on_error="skip"` forgives. The message is the reason."""

    def fatal(self, name: str) -> InputError:
        error = BrokenFile(name, str(self))
        error.__cause__ = self.__cause__
        return error

    def bare(self) -> "BrokenImage":
        """A copy without the traceback, whose frames would keep a batch's memory in use."""
        bare = type(self)(str(self))
        bare.__cause__ = self.__cause__
        return bare


class Gone(BrokenImage):
    """A file that was deleted between a run's stop and its resuming. It is always skipped."""


class Example(NamedTuple):
    image: bytes | np.ndarray
    """A file's bytes, or (H, W, 3) uint8 pixels; with `keep_pixels`, any (H, W, C)."""
    label: Any = 0
    """A class's number, or what the source's `label_form` says."""
    boxes: np.ndarray = np.zeros((0, 4))
    """xyxy, as shares of the width and height, unless `boxes_in_pixels`."""
    box_labels: np.ndarray = np.zeros(0, np.int32)
    size: tuple[int, int] | None = None
    """The (height, width) that the boxes were drawn on, if known."""
    keypoints: np.ndarray | None = None
    """(boxes, points, 3) or (points, 3): x and y as shares, and COCO's visibility."""
    mask: Callable[[], np.ndarray] | None = None
    """Draws the (H, W) uint8 class map, which is too large to be cached."""
    size_may_be_stale: bool = False
    """Boxes that were stored as shares still fit an image that has been resized since."""
    boxes_in_pixels: bool = False
    """For a source that does not know the image's size. `fitted` makes them shares, and
    the keypoints too."""
    mask_name: str = "its mask"
    fields: Mapping[str, Any] = MappingProxyType({})
    frames: Sequence[Callable[[], bytes | np.ndarray]] = ()
    """Of a clip: each gives a frame, in the way of `image`, which is the first."""
    instances: Callable[[], np.ndarray] | None = None
    """Draws an int32 map of `size`, in which the pixels of box k are k + 1."""
    pictures: Mapping[str, bytes | np.ndarray] = MappingProxyType({})
    """More of them, each in the way of `image`."""
    maps: Mapping[str, Callable[[], np.ndarray]] = MappingProxyType({})
    """Each decodes a dense map, as (H, W, C) float32."""
    image_id: int | str | None = None
    original_size: tuple[int, int] | None = None
    """The photo's (height, width), if `image` may have been shrunk since."""

    @property
    def has_targets(self) -> bool:
        """Whether anything lies on the image."""
        points = self.keypoints is not None and self.keypoints[..., 2].any()
        maps = self.mask or self.instances or self.pictures or self.maps
        return bool(len(self.boxes) or points or maps)

    def drawn_mask(self, height: int, width: int) -> np.ndarray:
        """The mask of an image of this size."""
        assert self.mask
        if (mask := self.mask()).shape != (height, width):
            found = f"{self.mask_name} is {mask.shape[1]}x{mask.shape[0]}"
            hint = _ON_ITS_SIDE if mask.shape == (width, height) else ""
            raise BrokenImage(f"it is {width}x{height}, but {found}{hint}")
        return mask

    def fitted(self, height: int, width: int) -> "Example":
        """Checks it against its image's size, and gives it with boxes as shares."""
        if self.size and self.size != (height, width):
            found = f"it is {width}x{height}, but was annotated as {self.size[1]}x{self.size[0]}"
            if self.size == (width, height):
                raise BrokenImage(found + _ON_ITS_SIDE)
            if not self.size_may_be_stale:
                raise BrokenImage(found)
        if not self.boxes_in_pixels:
            return self
        points = None if self.keypoints is None else self.keypoints / [width, height, 1]
        boxes = self.boxes / ([width, height] * 2)
        return self._replace(boxes=boxes, keypoints=points, boxes_in_pixels=False)


def first_readable(
    read: Callable[[int], T], name: Callable[[int], str], length: int, wanted: int
) -> list[T]:
    """Up to `wanted` examples. Broken ones are passed over: the loader meets them in their turn."""
    found, errors = [], []
    for index in range(min(length, _SEARCHED)):
        try:
            found.append(read(index))
        except BrokenImage as error:
            errors.append(error)
        if len(found) == wanted:
            break
    if not found:
        message = f"{name(0)}: {errors[0]}. None of the first {len(errors)} can be read."
        raise InputError(message) from errors[0].__cause__
    return found


def check_pixels(height: int, width: int, options: ReadOptions) -> None:
    if height * width > options.max_pixels:
        raise BrokenImage(
            f"its header claims {width}x{height} pixels, over max_pixels={options.max_pixels}"
        )


def is_dropped(boxes: np.ndarray) -> np.ndarray:
    """Which of (N, 4) boxes, as shares, have no area inside their image."""
    inside = boxes.clip(0, 1)
    return np.any(inside[:, 2:] <= inside[:, :2], axis=1)


def check_field_name(name: str) -> str:
    if name in OWN_FIELDS:
        raise InputError(f"fields cannot have {name!r}: the loader has a field of that name.")
    return name


def spread_over(length: int, read: Callable[[int], Iterable[T]]) -> Iterator[T]:
    """All that `read` gives for up to 128 examples, the same on every host and at every start."""
    starts = np.linspace(0, max(length - _NEIGHBOURS, 0), _PLACES).astype(int)
    indices = np.unique(starts[:, None] + np.arange(_NEIGHBOURS))
    for index in indices[indices < length].tolist():
        try:
            yield from read(index)
        except BucketError:
            raise
        except (BrokenImage, InputError):  # the loader meets it in its turn
            pass


def some_frames(frames: Sequence[T]) -> list[T]:
    """Those that stand for a clip in the sample. The first alone may be dark."""
    return [frames[i] for i in sorted({0, len(frames) // 2, len(frames) - 1}) if len(frames)]
