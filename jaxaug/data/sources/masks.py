"""Masks that are pictures, and a folder of them beside a source's images."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from PIL import Image

from jaxaug.data.decode import failing_as_broken, open_image
from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.orientation import as_stored, as_wanted, orientation_of
from jaxaug.data.sources import folders, item_images
from jaxaug.data.sources.base import IGNORED, BrokenImage, Example, Paths, Source, check_pixels
from jaxaug.data.sources.file_ids import ids_of_files
from jaxaug.data.spread import spread_over
from jaxaug.errors import InputError


def mask_of(value: Any, options: SourceOptions, name: str = "its mask") -> np.ndarray:
    """The (H, W) uint8 numbers in anything that an image may be. A palette is not applied."""
    if value is None:
        raise BrokenImage(f"{name} is missing")
    try:
        if isinstance(value := item_images.fetched(value, options.root), bytes | Image.Image):
            value = _stored_values(value, options)
        values = item_images.channels_last(item_images.as_array(value, "mask"))
    except BrokenImage as error:
        raise BrokenImage(f"{name}: {error}") from None
    if values.shape[2] > 2 and np.any(values[..., 1:3] != values[..., :1]):
        raise BrokenImage(f"{name} has colours, not class numbers. Save it with a palette, or grey")
    if values.shape[2] in (2, 4) and _says_more(values[..., -1], values[..., 0]):
        raise BrokenImage(
            f"{name} has a shape in its alpha or last channel. Save one channel of class numbers"
        )
    values = values[..., 0]
    if values.dtype != np.uint8 and not np.isin(values, np.arange(256)).all():
        found = f"values from {values.min():g} to {values.max():g}"
        raise BrokenImage(f"{name} has {found}, and not whole numbers of 0 to 255")
    return values.astype(np.uint8)


def _says_more(last: np.ndarray, classes: np.ndarray) -> bool:
    """False for a channel that is even, or that only makes class 0 transparent."""
    return bool(last.min() != last.max() and np.any((last != 0) != (classes != 0)))


def _stored_values(given: bytes | Image.Image, options: SourceOptions) -> np.ndarray:
    is_file = isinstance(given, bytes)
    with failing_as_broken(given):
        image = open_image(given) if isinstance(given, bytes) else given
        check_pixels(image.height, image.width, options)
        lossy_webp = isinstance(given, bytes) and given[8:16] == b"WEBPVP8 "
        if lossy_webp or image.format in ("JPEG", "MPO"):
            raise BrokenImage(
                f"a lossy {image.format} blurs the class numbers at each edge. Save masks as PNG"
            )
        with item_images.lock_of(image):
            # Pillow turns a TIFF as it loads it, and then forgets the tag.
            applied = orientation_of(image) if is_file and image.format == "TIFF" else 1
            values = as_stored(np.asarray(image), applied)
            return as_wanted(values, max(applied, orientation_of(image)), options, None)


class Masks:
    """Reads the masks of one source, in all of which 255 has one meaning.

    It marks pixels to ignore. But where the masks are black and white, it is the object, class 1.
    """

    def __init__(self, length: int, given: Callable[[int], Any], options: SourceOptions) -> None:
        self._length, self._given, self._options = length, given, options
        self._lock = threading.Lock()

    def __call__(self, value: Any, name: Callable[[], str]) -> np.ndarray:
        values = mask_of(value, self._options)
        if (two_levels := _has_two_levels(values)) and not values.any():
            return values
        with self._lock:
            kind = self._kind
        if kind == "classes" or (kind == "empty" and not two_levels):
            return values
        if not two_levels:
            raise InputError(
                f"{name()} has a mask of class numbers, but other masks have only 0 and "
                f"{IGNORED}, which is read as class 1. Save them all with class numbers."
            )
        return values // IGNORED

    @functools.cached_property
    def _kind(self) -> Literal["classes", "black and white", "empty"]:
        """Of the masks in a sample."""
        white = False
        for mask in spread_over(self._length, lambda i: [mask_of(self._given(i), self._options)]):
            if not _has_two_levels(mask):
                return "classes"
            white = white or bool(mask.any())
        return "black and white" if white else "empty"


def _has_two_levels(values: np.ndarray) -> bool:
    return bool(np.all((values == 0) | (values == IGNORED)))


class WithMasks(Source):
    """An image's mask has the same path under `mask_root`, with any extension."""

    def __init__(self, source: Source, options: SourceOptions, findings: Findings) -> None:
        images, root = getattr(source, "paths", None), os.path.expanduser(options.mask_root or "")
        if images is None:
            raise InputError("mask_root is for images that are files, in a folder or a list.")
        self.look_like(source)
        self._source, self._options, self.has_masks = source, options, True
        found, by_stem = folders.images_under(root), dict[str, list[str]]()
        for path in (os.path.relpath(found[index], root) for index in range(len(found))):
            by_stem.setdefault(os.path.splitext(path)[0], []).append(path)
        self._shared_root = _shared_folder(images)

        def mask_for(index: int) -> str:
            stem = self._stem(index)
            fitting = by_stem.get(stem, [])
            fitting = [path for path in fitting if path.lower().endswith(".png")] or fitting
            if len(fitting) > 1:
                findings.refuse(self.name(index), f"its mask could be {' or '.join(fitting)}.")
            elif not fitting and options.on_error == "raise":
                near = (
                    next((x for x in by_stem if x.startswith(stem)), "")
                    if not findings.refused
                    else ""
                )
                hint = f" Set mask_suffix to {near[len(stem) :]!r}?" if near else ""
                findings.refuse(
                    self.name(index), f"it has no mask {os.path.join(root, stem)}.*.{hint}"
                )
            return fitting[0] if fitting else f"{stem}.png"

        with contextlib.suppress(IndexError):  # a list may name its images' folder in each path
            if self._stem(0, images.root) in by_stem:
                self._shared_root = images.root
        self._masks = Paths(os.path.abspath(root), map(mask_for, range(len(source))))
        self._read_mask = Masks(len(source), self._masks.__getitem__, options)

    def __len__(self) -> int:
        return len(self._source)

    def name(self, index: int) -> str:
        return self._source.name(index)

    def known_labels(self) -> np.ndarray | None:
        return self._source.known_labels()

    def file_ids(self) -> np.ndarray | None:
        return self._source.file_ids()

    def mask_ids(self) -> np.ndarray:
        return ids_of_files(self._masks)

    def read(self, index: int) -> Example:
        draw = functools.partial(self._read_mask, self._masks[index], lambda: self.name(index))
        return self._source.read(index)._replace(
            mask=draw, mask_name=f"its mask {self._masks[index]}"
        )

    def _stem(self, index: int, root: str | None = None) -> str:
        path = os.path.relpath(
            self.name(index), (self._shared_root if root is None else root) or "."
        )
        return os.path.splitext(path)[0] + self._options.mask_suffix


def _shared_folder(paths: Paths) -> str:
    return os.path.commonpath(
        {os.path.dirname(os.path.abspath(paths[i])) for i in range(len(paths))} or [""]
    )
