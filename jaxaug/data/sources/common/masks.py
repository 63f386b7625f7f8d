"""Reads masks as class numbers, with one meaning for all the masks of a source."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxaug.data.decoding import item_images
from jaxaug.data.decoding.decode import failing_as_broken, open_image
from jaxaug.data.decoding.orientation import as_stored, as_wanted, orientation_of
from jaxaug.data.example import IGNORED, BrokenImage, check_pixels, spread_over
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.options import MaskColors
from jaxaug.errors import InputError

_AS_STORED = "To take the stored numbers as they are, set mask_colours=False."
_ENOUGH = 16  # masks of classes; black and white ones need the whole sample
_SOFT_LEVELS = 64  # no picture shows this many classes, all of them in a tenth of its pixels


class _Stored(NamedTuple):
    values: np.ndarray
    """(H, W, C)."""
    palette: np.ndarray | None = None
    """Each index's colour, as 0xRRGGBB."""


@dataclasses.dataclass
class _Meaning:
    """What a sample of the masks shows."""

    counts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(256, int))
    palettes: set[bytes] = dataclasses.field(default_factory=set)
    colors: dict[int, int] = dataclasses.field(default_factory=dict)
    """Of the indices that are used."""
    objection: str | None = None

    def add(self, mask: _Stored, numbers: np.ndarray) -> None:
        counts = np.bincount(numbers.ravel(), minlength=256)
        self.objection = self.objection or self.other_palette(mask) or _soft_edges(counts)
        self.counts += counts
        if mask.palette is not None:
            self.palettes.add(mask.palette.tobytes())
            self.colors = {i: mask.palette[i] for i in counts.nonzero()[0].tolist()} | self.colors

    def other_palette(self, mask: _Stored) -> str | None:
        """A tool that gives each file a palette of its own numbers the colours as it meets them."""
        if mask.palette is None or mask.palette.tobytes() in self.palettes:
            return None
        for index in np.unique(mask.values).tolist():
            color, known = mask.palette[index], index in self.colors
            if self.colors[index] != color if known else color in self.colors.values():
                return (
                    f"the masks' palettes disagree, and only some have #{color:06x} as {index}. "
                    "List each class's colour in mask_colours."
                )
        return None


class Masks:
    """Gives (H, W) uint8. 255 marks pixels to ignore, unless all the masks are black and white.

    `given` takes an example's index, and gives its mask in any form that an image may have.
    """

    def __init__(
        self,
        length: int,
        given: Callable[[int], Any],
        options: ReadOptions,
        source: MaskColors,
        root: str | None = None,
    ) -> None:
        self._length, self._given, self._colors = length, given, source.mask_colours
        self._read = functools.partial(_stored, options=options, root=root)
        self._lock = threading.Lock()

    def __call__(self, value: Any, name: str) -> np.ndarray:
        stored = self._read(value)
        if self._colors:
            return _looked_up(stored, self._colors)
        values = _numbers(stored.values)
        if self._colors is False or (stored.palette is None and not values.any()):
            return values
        with self._lock:
            meaning = self._meaning
        if objection := meaning.objection or meaning.other_palette(stored):
            raise InputError(f"{name} has a mask with two readings: {objection} {_AS_STORED}")
        if meaning.counts[1:IGNORED].any():
            return values
        if _has_two_levels(values):
            return values // IGNORED
        if meaning.counts[IGNORED]:
            raise InputError(
                f"{name} has a mask of class numbers, but other masks have only 0 and "
                f"{IGNORED}, which is read as class 1. {_AS_STORED}"
            )
        return values

    @functools.cached_property
    def _meaning(self) -> _Meaning:
        def read(index: int) -> list[tuple[_Stored, np.ndarray]]:
            return [(stored := self._read(self._given(index)), _numbers(stored.values))]

        meaning = _Meaning()
        for count, mask in enumerate(spread_over(self._length, read), 1):
            meaning.add(*mask)
            if count >= _ENOUGH and meaning.counts[1:IGNORED].any():
                break
        return meaning


def mask_of(value: Any, options: ReadOptions) -> np.ndarray:
    """The numbers that one mask stores."""
    return _numbers(_stored(value, options, None).values)


def _soft_edges(counts: np.ndarray) -> str | None:
    between = counts[1:IGNORED]
    if np.count_nonzero(between) < _SOFT_LEVELS or not counts[IGNORED]:
        return None
    if 10 * between.sum() > counts.sum():
        return None
    return "the masks are black and white with soft edges, whose greys are no classes. Round them."


def _has_two_levels(values: np.ndarray) -> bool:
    return bool(np.all((values == 0) | (values == IGNORED)))


def _looked_up(stored: _Stored, classes: Mapping[str, int]) -> np.ndarray:
    values = _whole(_shown(stored.values)) * np.uint8(255 if stored.values.dtype == bool else 1)
    colors = _packed(values) if stored.palette is None else stored.palette[values[..., 0]]
    known, numbers = np.array(sorted((int(x[1:], 16), n) for x, n in classes.items())).T
    places = known.searchsorted(colors).clip(max=len(known) - 1)
    for color in colors[known[places] != colors][:1].tolist():
        raise BrokenImage(f"its mask has the colour #{color:06x}, which is not in mask_colours")
    return numbers.astype(np.uint8)[places]


def _packed(colors: np.ndarray) -> np.ndarray:
    """0xRRGGBB, for colours or greys along the last axis."""
    return np.broadcast_to(colors, (*colors.shape[:-1], 3)) @ np.array([1 << 16, 1 << 8, 1], "i")


def _numbers(values: np.ndarray) -> np.ndarray:
    values = _shown(values)
    if np.any(values[..., 1:] != values[..., :1]):
        raise BrokenImage("its mask has colours. List each class's colour in mask_colours")
    return _whole(values[..., 0])


def _shown(values: np.ndarray) -> np.ndarray:
    """Without alpha. Where only the alpha has a shape, that is the mask."""
    if values.shape[2] not in (2, 4):
        return values
    colors, alpha = values[..., :-1], values[..., -1]
    if alpha.min() == alpha.max() or np.array_equal(alpha != 0, colors.any(axis=2)):
        return colors
    if np.all(colors == colors[:1, :1]):
        return alpha[..., None]
    raise BrokenImage("its mask has one shape in its colours and another in its alpha channel")


def _whole(values: np.ndarray) -> np.ndarray:
    if values.dtype != np.uint8 and not np.isin(values, np.arange(256)).all():
        found = f"values from {values.min():g} to {values.max():g}"
        raise BrokenImage(f"its mask has {found}, and not whole numbers of 0 to 255")
    return values.astype(np.uint8)


def _stored(value: Any, options: ReadOptions, root: str | None) -> _Stored:
    if value is None:
        raise BrokenImage("its mask is missing")
    try:
        if isinstance(value := item_images.fetched(value, root), bytes | Image.Image):
            return _of_picture(value, options)
        return _Stored(_of_array(item_images.as_array(value, "mask")))
    except BrokenImage as error:
        raise BrokenImage(f"its mask: {error}") from None


def _of_array(values: np.ndarray) -> np.ndarray:
    """One-hot channels, first or last, become the number of the channel that is set."""
    if values.ndim == 3 and values.size and min(values.shape[::2]) > 1 and values.max() == 1:
        for axis in (2, 0):
            if np.all(values.max(axis) == 1) and np.all(np.count_nonzero(values, axis) == 1):
                return values.argmax(axis)[..., None]
        if np.any(values != values[..., :1]) and np.any(values != values[:1]):
            raise BrokenImage(
                f"its shape is {values.shape}, but it is not one-hot: a pixel has several channels "
                "set, or none. Give (H, W) class numbers"
            )
    return item_images.channels_last(values)


def _of_picture(given: bytes | Image.Image, options: ReadOptions) -> _Stored:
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
            values = as_stored(np.atleast_3d(image), applied)
            values = as_wanted(values, max(applied, orientation_of(image)), options, None)
            if not (palette := image.mode == "P" and image.getpalette()):
                return _Stored(values)
    return _Stored(values, _packed(np.reshape(palette + [0] * (768 - len(palette)), (256, 3))))
