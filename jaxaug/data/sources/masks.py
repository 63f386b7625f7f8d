"""Masks that are pictures, and a folder of them beside a source's images."""

import contextlib
import functools
import os
from typing import Any

import numpy as np
from PIL import Image

from jaxaug.data import depth
from jaxaug.data.decode import failing_as_broken, open_image, upright
from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import folders, item_images
from jaxaug.data.sources.base import IGNORED, BrokenImage, Example, Paths, Source, check_pixels
from jaxaug.errors import InputError


def mask_of(
    value: Any, options: SourceOptions, doubt: depth.Doubt, name: str = "its mask"
) -> np.ndarray:
    """(H, W) uint8 class numbers, from anything that an image may be. A palette is not applied."""
    if value is None:
        raise BrokenImage(f"{name} is missing")
    try:
        if isinstance(value := item_images.fetched(value, options.root), bytes | Image.Image):
            value = _stored_values(value, options, doubt)
        values = item_images.channels_last(item_images.as_array(value, "mask"))
    except BrokenImage as error:
        raise BrokenImage(f"{name}: {error}") from None
    if values.shape[2] > 2 and np.any(values[..., 1:3] != values[..., :1]):
        raise BrokenImage(f"{name} has colours, not class numbers. Save it with a palette, or grey")
    values = values[..., 0]
    if values.dtype != np.uint8 and not np.isin(values, np.arange(256)).all():
        found = f"values from {values.min():g} to {values.max():g}"
        raise BrokenImage(f"{name} has {found}, and not whole numbers of 0 to 255")
    return values.astype(np.uint8)


def _stored_values(
    given: bytes | Image.Image, options: SourceOptions, doubt: depth.Doubt
) -> np.ndarray:
    with failing_as_broken(given):
        image = open_image(given) if isinstance(given, bytes) else given
        check_pixels(image.height, image.width, options)
        with item_images.lock_of(image):
            values = np.asarray(upright(image) if options.exif else image)
    if image.format == "JPEG":
        doubt("lossy", "has a JPEG as its mask, whose edges have numbers that are no classes.")
    elif image.mode != "P" and values.max() == IGNORED and not np.any(values % IGNORED):
        doubt("binary", f"has a mask of only 0 and {IGNORED}, and {IGNORED} is also what fills "
              "padding. If it marks the object, save 1 in its place.")  # fmt: skip
    return values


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

    def __len__(self) -> int:
        return len(self._source)

    def name(self, index: int) -> str:
        return self._source.name(index)

    def known_labels(self) -> np.ndarray | None:
        return self._source.known_labels()

    def read(self, index: int) -> Example:
        def doubt(kind: str, sentence: str) -> None:
            self.findings.doubt(kind, f"{self.name(index)} {sentence}")

        draw = functools.partial(mask_of, self._masks[index], self._options, doubt)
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
