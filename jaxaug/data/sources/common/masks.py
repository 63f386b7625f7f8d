"""Masks that are pictures, and a folder of them beside a source's images."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from PIL import Image

from jaxaug.data.decoding import item_images
from jaxaug.data.decoding.decode import failing_as_broken, open_image
from jaxaug.data.decoding.orientation import as_stored, as_wanted, orientation_of
from jaxaug.data.example import IGNORED, BrokenImage, check_pixels, spread_over
from jaxaug.data.findings import Findings
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.common import listing
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError


def mask_of(value: Any, options: ReadOptions, root: str | None = None) -> np.ndarray:
    """The (H, W) uint8 numbers in anything that an image may be. A palette is not applied."""
    if value is None:
        raise BrokenImage("its mask is missing")
    try:
        if isinstance(value := item_images.fetched(value, root), bytes | Image.Image):
            value = _stored_values(value, options)
        values = item_images.channels_last(item_images.as_array(value, "mask"))
    except BrokenImage as error:
        raise BrokenImage(f"its mask: {error}") from None
    if values.shape[2] > 2 and np.any(values[..., 1:3] != values[..., :1]):
        raise BrokenImage(
            "its mask has colours, not class numbers. Save it with a palette, or grey"
        )
    if values.shape[2] in (2, 4) and _says_more(values[..., -1], values[..., 0]):
        raise BrokenImage(
            "its mask has a shape in its alpha or last channel. Save one channel of class numbers"
        )
    values = values[..., 0]
    if values.dtype != np.uint8 and not np.isin(values, np.arange(256)).all():
        found = f"values from {values.min():g} to {values.max():g}"
        raise BrokenImage(f"its mask has {found}, and not whole numbers of 0 to 255")
    return values.astype(np.uint8)


def _says_more(last: np.ndarray, classes: np.ndarray) -> bool:
    """False for a channel that is even, or that only makes class 0 transparent."""
    return bool(last.min() != last.max() and np.any((last != 0) != (classes != 0)))


def _stored_values(given: bytes | Image.Image, options: ReadOptions) -> np.ndarray:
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

    def __init__(
        self, length: int, given: Callable[[int], Any], options: ReadOptions, root: str | None
    ) -> None:
        self._length, self._given = length, given
        self._decode = functools.partial(mask_of, options=options, root=root)
        self._lock = threading.Lock()

    def __call__(self, value: Any, name: str) -> np.ndarray:
        values = self._decode(value)
        if (two_levels := _has_two_levels(values)) and not values.any():
            return values
        with self._lock:
            kind = self._kind
        if kind == "classes" or (kind == "empty" and not two_levels):
            return values
        if not two_levels:
            raise InputError(
                f"{name} has a mask of class numbers, but other masks have only 0 and "
                f"{IGNORED}, which is read as class 1. Save them all with class numbers."
            )
        return values // IGNORED

    @functools.cached_property
    def _kind(self) -> Literal["classes", "black and white", "empty"]:
        """Of the masks in a sample."""
        white = False
        for mask in spread_over(self._length, lambda i: [self._decode(self._given(i))]):
            if not _has_two_levels(mask):
                return "classes"
            white = white or bool(mask.any())
        return "black and white" if white else "empty"


def _has_two_levels(values: np.ndarray) -> bool:
    return bool(np.all((values == 0) | (values == IGNORED)))


def mask_files(images: Paths, root: str, suffix: str, findings: Findings) -> Paths:
    """An image's mask has the same path under `root`, then the suffix, then any extension."""
    root, by_stem = os.path.expanduser(root), dict[str, list[str]]()
    for path in (os.path.relpath(path, root) for path in listing.images_under(root)):
        by_stem.setdefault(os.path.splitext(path)[0], []).append(path)

    def stem_of(image: str, start: str) -> str:
        return os.path.splitext(os.path.relpath(image, start or "."))[0] + suffix

    # A list may name its images' folder in each path.
    from_root = len(images) and stem_of(images[0], images.root) in by_stem
    start = images.root if from_root else _shared_folder(images)

    def mask_for(image: str) -> str:
        fitting = by_stem.get(stem := stem_of(image, start), [])
        fitting = [path for path in fitting if path.lower().endswith(".png")] or fitting
        if len(fitting) > 1:
            findings.refuse(image, f"its mask could be {' or '.join(fitting)}.")
        elif not fitting:
            near = not findings.broken and next((x for x in by_stem if x.startswith(stem)), "")
            hint = f" Set mask_suffix to {near[len(stem) :]!r}?" if near else ""
            findings.broken[image] = f"it has no mask {os.path.join(root, stem)}.*.{hint}"
        return fitting[0] if fitting else f"{stem}.png"

    return Paths(os.path.abspath(root), map(mask_for, images))


def _shared_folder(paths: Paths) -> str:
    return os.path.commonpath({os.path.dirname(os.path.abspath(path)) for path in paths} or [""])
