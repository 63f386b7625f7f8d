"""What a source is."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.native.jobs import FILE, Stored
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import storage
from jaxaug.data.sources.file_ids import ids_of_files
from jaxaug.errors import BrokenFile, InputError

IGNORED = 255
"""A mask's value on crowds, and outside the image."""
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif", ".heic"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".jp2"),
)

Form = tuple[tuple[int, ...], Any]
"""The shape and dtype that one example has in a field. Text has the dtype `object`."""
Layout = dict[str, Form]
TEXT: Form = ((), object)
OWN_FIELDS = frozenset(
    ("image", "label", "valid", "index", "mask", "boxes", "box_labels", "box_valid")
) | {"keypoints", "keypoint_visible", "views", "video"}
"""The names that the loader gives a meaning."""
_SEARCHED = 64  # examples, for the first that can be read
T = TypeVar("T")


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
    """(boxes, points, 3): x and y as shares, and COCO's visibility."""
    mask: Callable[[], np.ndarray] | None = None
    """Draws the (H, W) uint8 class map, which is too large to be cached."""
    size_may_be_stale: bool = False
    """Boxes that were stored as shares still fit an image that has been resized since."""
    boxes_in_pixels: bool = False
    """For a source that does not know the image's size. `Source.fitted` makes them shares."""
    mask_name: str = "its mask"
    fields: Mapping[str, Any] = MappingProxyType({})
    frames: Sequence[Callable[[], bytes | np.ndarray]] = ()
    """Of a clip: each gives a frame, in the way of `image`, which is the first."""

    def drawn_mask(self, height: int, width: int) -> np.ndarray:
        """The mask of an image of this size."""
        assert self.mask
        if (mask := self.mask()).shape != (height, width):
            found = f"{self.mask_name} is {mask.shape[1]}x{mask.shape[0]}"
            turned = ". If it lies on the stored pixels, before EXIF turns them, set exif=False"
            hint = turned if mask.shape == (width, height) else ""
            raise BrokenImage(f"it is {width}x{height}, but {found}{hint}")
        return mask

    def check_size(self, height: int, width: int) -> None:
        if not self.size or self.size == (height, width):
            return
        found = f"it is {width}x{height}, but was annotated as {self.size[1]}x{self.size[0]}"
        if self.size == (width, height):
            raise BrokenImage(
                f"{found}. If that was before its EXIF orientation was applied, set exif=False"
            )
        if not self.size_may_be_stale:
            raise BrokenImage(found)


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


def check_pixels(height: int, width: int, options: SourceOptions) -> None:
    if height * width > options.max_pixels:
        raise BrokenImage(
            f"its header claims {width}x{height} pixels, over max_pixels={options.max_pixels}"
        )


def is_dropped(boxes: np.ndarray) -> np.ndarray:
    """Which of (N, 4) boxes, as shares, have no area inside their image."""
    inside = boxes.clip(0, 1)
    return np.any(inside[:, 2:] <= inside[:, :2], axis=1)


class Source:
    """A numbered set of examples, which many threads may read at once."""

    class_names: list[str] | None = None
    has_labels: bool = True
    label_type: str = "class"
    """Or "multi", "float" or "text"."""
    label_form: Form = ((), np.int32)
    fields: Mapping[str, Form] = MappingProxyType({})
    """Those that pass through unchanged."""
    max_boxes: int | None = None
    has_masks: bool = False
    keypoint_count: int = 0
    clip_lengths: frozenset[int] = frozenset()
    """For a source of clips: how many frames its first few have."""
    flip_pairs: Sequence[tuple[int, int]] = ()
    """The keypoints that trade places in a mirror, where the source says so."""
    takes_split: bool = False
    """Whether it holds several splits, and has followed the option `split`."""
    ignored: Sequence[str] = ()
    """Files that were passed over as not being images."""
    findings: Findings
    """Set by whoever opens the source."""

    @property
    def has_targets(self) -> bool:
        """Whether an example has boxes, keypoints or a mask, which lie on its image."""
        return bool(self.max_boxes or self.has_masks)

    def __len__(self) -> int:
        raise NotImplementedError

    def name(self, index: int) -> str:
        """What a person needs to find the example."""
        raise NotImplementedError

    def read(self, index: int) -> Example:
        raise NotImplementedError

    def stored(self, indices: np.ndarray) -> Stored | None:
        """For examples that are only an image and a class: where compiled code can read them.

        Any that it leaves is asked of `read`.
        """
        return None

    def stored_labels(self, indices: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Their classes, given those `found` in their records. -1 leaves one to `read`."""
        raise NotImplementedError

    def read_in_blocks(self, block: int, kept: int) -> None:
        """From now on reads `block` neighbours at once, and keeps the last `kept` such blocks."""
        raise InputError(
            "read_block is for TFRecords, tar and Parquet; `jaxaug pack` takes any other source."
        )

    def expect_any_order(self) -> None:
        """Says that examples will not be read one after the other."""

    def known_labels(self) -> np.ndarray | None:
        """Every example's class, if that can be had without reading the images."""
        return None

    def file_ids(self) -> np.ndarray | None:
        """An int64 for each example, equal where two are the same file or record, in any source.

        They come from `file_ids.py`, and change when the data is moved. None where unknown.
        """
        return None

    def fitted(self, index: int, example: Example, height: int, width: int) -> Example:
        """Checks an example against its image's size, and gives it with boxes as shares."""
        example.check_size(height, width)
        if not example.boxes_in_pixels:
            return example
        boxes = example.boxes / [width, height, width, height]
        if is_dropped(boxes).any():
            self.doubt_dropped(index)
        return example._replace(boxes=boxes, boxes_in_pixels=False)

    def doubt_dropped(self, index: int) -> None:
        self.findings.doubt(
            "dropped",
            f"{self.name(index)} has a box with no area inside its image. Such boxes are "
            "dropped, and `jaxaug check` counts them.",
        )

    def look_like(self, other: "Source") -> None:
        """For a source that wraps another: takes over what that says of its examples."""
        for name in Source.__annotations__:
            if hasattr(other, name):
                setattr(self, name, getattr(other, name))


class Paths:
    """Many paths under one folder, in one buffer: a third of the memory of a list of strings."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self.text = bytearray()
        for path in paths:
            self.text += path.encode(errors="surrogateescape") + b"\0"
        self._bytes = np.frombuffer(self.text, np.uint8)  # which also keeps the buffer in place
        self._starts = np.append(0, np.flatnonzero(self._bytes == 0) + 1)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> str:
        path = self.text[self._starts[index] : self._starts[index + 1] - 1]
        return os.path.join(self.root, path.decode(errors="surrogateescape"))

    def __iter__(self) -> Iterator[str]:
        folder = os.path.join(self.root, "")
        for path in self.text.decode(errors="surrogateescape").split("\0")[:-1]:
            yield path if path.startswith(os.sep) else folder + path

    def only(self, indices: np.ndarray) -> "Paths":
        names = self.text.decode(errors="surrogateescape").split("\0")
        return Paths(self.root, (names[index] for index in indices.tolist()))

    def addresses(self, indices: np.ndarray) -> np.ndarray:
        """Where in memory each path starts, without the root."""
        return self._bytes.ctypes.data + self._starts[indices]


class Files(Source):
    """Image files, each with a class."""

    def __init__(
        self, paths: Paths, labels: Sequence[int] | np.ndarray, class_names: list[str] | None
    ) -> None:
        self.paths, self.labels = paths, np.array(labels, np.int32)
        self.class_names = class_names

    def __len__(self) -> int:
        return len(self.paths)

    def name(self, index: int) -> str:
        return self.paths[index]

    def read(self, index: int) -> Example:
        return Example(read_file(self.paths[index]), int(self.labels[index]))

    def stored(self, indices: np.ndarray) -> Stored | None:
        folder = os.fsencode(os.path.join(self.paths.root, ""))
        return Stored(FILE, self.paths.addresses(indices), folder)

    def stored_labels(self, indices: np.ndarray, found: np.ndarray) -> np.ndarray:
        return self.labels[indices]

    def known_labels(self) -> np.ndarray:
        return self.labels

    def file_ids(self) -> np.ndarray:
        return ids_of_files(self.paths)


def unlabelled(paths: Paths) -> Files:
    source = Files(paths, np.zeros(len(paths)), None)
    source.has_labels = False
    return source


def read_file(path: str) -> bytes:
    try:
        return storage.read_all(path) if storage.is_remote(path) else storage.read_local(path)
    except OSError as error:
        raise BrokenImage(f"cannot be read: {error.strerror}") from None


def numbered_classes(count: int) -> list[str]:
    return [str(label) for label in range(count)]


def check_label(
    stored: int, class_count: int | None, options: SourceOptions, where: Callable[[], str]
) -> int:
    """The label that a stored number stands for. `where` is called only for an error."""
    label = stored - options.label_offset
    if 0 <= label < (class_count or 2**31):
        return label
    hint = ""
    if stored == class_count and options.label_offset != 1:
        hint = " If the labels count from 1, set label_offset to 1."
    elif options.label_offset:
        hint = f" label_offset={options.label_offset} is subtracted from each."
    wanted = f"0 to {(class_count or 2**31) - 1}"
    raise InputError(f"{where()} has label {stored}, but labels must be {wanted}.{hint}")
