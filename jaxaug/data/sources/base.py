"""What a source is."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import storage
from jaxaug.errors import BrokenFile, InputError

IGNORED = 255
"""A mask's value on crowds, and outside the image."""
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif", ".heic"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".jp2"),
)


class BrokenImage(Exception):
    """One example cannot be used, which `on_error="skip"` forgives. The message is the reason."""

    def fatal(self, name: str) -> InputError:
        return BrokenFile(name, str(self))


class Gone(BrokenImage):
    """A file that was deleted between a run's stop and its resuming. It is always skipped."""


class Example(NamedTuple):
    image: bytes | np.ndarray
    """A file's bytes, or (H, W, 3) uint8 pixels."""
    label: int = 0
    boxes: np.ndarray = np.zeros((0, 4))
    """xyxy, as shares of the width and height."""
    box_labels: np.ndarray = np.zeros(0, np.int32)
    size: tuple[int, int] | None = None
    """The (height, width) that the boxes were drawn on, if known."""
    keypoints: np.ndarray | None = None
    """(boxes, points, 3): x and y as shares, and COCO's visibility."""
    mask: Callable[[], np.ndarray] | None = None
    """Draws the (H, W) uint8 class map, which is too large to be cached."""
    size_may_be_stale: bool = False
    """Boxes that were stored as shares still fit an image that has been resized since."""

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


def is_dropped(boxes: np.ndarray) -> np.ndarray:
    """Which of (N, 4) boxes, as shares, have no area inside their image."""
    inside = boxes.clip(0, 1)
    return np.any(inside[:, 2:] <= inside[:, :2], axis=1)


class Source:
    """A numbered set of examples, which many threads may read at once."""

    class_names: list[str] | None = None
    has_labels: bool = True
    max_boxes: int | None = None
    has_masks: bool = False
    keypoint_count: int = 0
    ignored: Sequence[str] = ()
    """Files that were passed over as not being images."""
    findings: Findings
    """Set by whoever opens the source."""

    def __len__(self) -> int:
        raise NotImplementedError

    def name(self, index: int) -> str:
        """What a person needs to find the example."""
        raise NotImplementedError

    def read(self, index: int) -> Example:
        raise NotImplementedError

    def read_in_blocks(self, block: int, kept: int) -> None:
        """From now on reads `block` neighbours at once, and keeps the last `kept` such blocks."""
        raise InputError("read_block is for TFRecords; `jaxaug pack` makes them from any source.")


class Paths:
    """Many paths under one folder, in one buffer: a third of the memory of a list of strings."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self.text = bytearray()
        for path in paths:
            self.text += path.encode(errors="surrogateescape") + b"\0"
        self._ends = np.flatnonzero(np.frombuffer(self.text, np.uint8) == 0)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: int) -> str:
        start = self._ends[index - 1] + 1 if index else 0
        path = self.text[start : self._ends[index]].decode(errors="surrogateescape")
        return os.path.join(self.root, path)


class Files(Source):
    """Image files, each with a label."""

    def __init__(
        self, paths: Paths, labels: Sequence[int] | np.ndarray, class_names: list[str]
    ) -> None:
        self.paths, self.labels = paths, np.array(labels, np.int32)
        self.class_names = class_names

    def __len__(self) -> int:
        return len(self.paths)

    def name(self, index: int) -> str:
        return self.paths[index]

    def read(self, index: int) -> Example:
        return Example(read_file(self.paths[index]), int(self.labels[index]))


def read_file(path: str) -> bytes:
    try:
        return storage.read_local(path)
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
