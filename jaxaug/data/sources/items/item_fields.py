"""The fields of an item that pass through to the batch unchanged."""

import functools
import itertools
import numbers
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from jaxaug._util import limits
from jaxaug.data import example
from jaxaug.data.decoding.item_images import as_array, is_picture, size_of
from jaxaug.data.example import OWN_FIELDS, TEXT, BrokenImage, Form, Layout
from jaxaug.data.sources.options import ItemOptions
from jaxaug.errors import InputError, brief, check_choice

_POSITIONS = re.compile(
    r"(^|[\W_])(b?box(es)?|(key)?points|kpts|landmarks?|joints|contours?|polygons?|segmentations?)"
    r"($|[\W_\d])"
)
_CORNERS = re.compile(r"[xy]_?(min|max)|b?box_?[xy]\w*")
_SMALLEST_MAP = 16  # pixels a side; a smaller matrix is more likely a camera's than a picture
LEAVE_OUT = "To go without it, set fields to those that you want, or to []."


def is_harmless(key: Any, values: Sequence[Any]) -> bool:
    """Whether a field may be left out without a word: it is private, empty or a row's number."""
    if not isinstance(key, str) or key.startswith("__") or all(x is None for x in values):
        return True
    return key == "index" and all(map(np.isscalar, values))


class Tried:
    """What the first items say of their fields."""

    def __init__(
        self, title: str, items: Sequence[Mapping[str, Any]], image: str, options: ItemOptions
    ) -> None:
        self._title, self._items, self._image, self._options = title, items, image, options

    def layout(self, used: Collection[str | None]) -> Layout:
        """The forms of the option `fields` or, by default, of all fields but the `used`."""
        keys = list(dict.fromkeys(k for item in self._items for k in item if isinstance(k, str)))
        wanted, layout = self._options.fields, {}
        for key in [key for key in keys if key not in used] if wanted is None else wanted:
            values = [item.get(key) for item in self._items]
            if wanted is not None:
                example.check_field_name(check_choice(f"field of {self._title}:", key, keys))
            elif key.startswith("__") or (key in OWN_FIELDS and is_harmless(key, values)):
                continue
            form = _form_of(values)
            if self._lies_on_the_image(key) or _is_position(key, values):
                form = (
                    "it lies on the image, and would not be cropped with it. Name a picture in "
                    "images, a map in dense and a mask in mask_feature. Call positions 'boxes' or "
                    "'keypoints'"
                )
            elif key in OWN_FIELDS:
                form = "the loader has a field of that name"
            elif wanted is None and any(map(_may_be_a_map, values)):
                form = "it may lie on the image. If it does not, name it in fields"
            if isinstance(form, str):
                raise InputError(
                    f"{self._title} has the field {key!r}, which cannot be passed on: {form}. "
                    f"{LEAVE_OUT}"
                )
            layout[key] = form
        return layout

    def check_label(self, key: str) -> None:
        """Refuses a label that a crop would make wrong."""
        values, stated = [item.get(key) for item in self._items], self._options.label_type
        cure = f"If it is a mask, set mask_feature={key!r}, or else name it in images or dense"
        if self._lies_on_the_image(key):
            raise InputError(
                f"{self._title} has a label {key!r} with a value for each pixel, which would not "
                f"be cropped with the image. {cure}; to go without it, set label_type='none'."
            )
        files = all(str(x).lower().endswith(example.IMAGE_SUFFIXES) for x in values)
        if not stated and (files or any(map(_may_be_a_map, values))):
            raise InputError(
                f"{self._title} has a label {key!r} that may lie on the image. {cure}; if not, "
                "set label_type."
            )

    def _lies_on_the_image(self, key: str) -> bool:
        def does(place: int, value: Any) -> bool:
            if isinstance(value, bytes):
                return bool(size_of(value))
            shape = _shape_of(value) if not is_picture(value) else None
            if shape and len(shape) > 1 and (size := self._sizes[place]):
                return any(_same_aspect(sides, size) for sides in itertools.pairwise(shape))
            return shape is None

        return any(does(place, item.get(key)) for place, item in enumerate(self._items))

    @functools.cached_property
    def _sizes(self) -> list[tuple[int, ...] | None]:
        return [size_of(item.get(self._image), self._options.root) for item in self._items]


def _shape_of(value: Any) -> tuple[int, ...]:
    try:
        return as_array(value, "field").shape
    except BrokenImage:
        return ()


def _same_aspect(sides: tuple[int, int], size: tuple[int, ...]) -> bool:
    """Whether a map of these sides fits an image of that size, at any scale and either way up."""
    (short, long), (image_short, image_long) = sorted(sides), sorted(size)
    if (short, long) == (image_short, image_long):
        return short > 4
    return short >= 8 and abs(long * image_short - short * image_long) < image_long


def _may_be_a_map(value: Any) -> bool:
    return sum(side >= _SMALLEST_MAP for side in _shape_of(value)) > 1


def _is_position(key: str, values: Sequence[Any]) -> bool:
    if _CORNERS.fullmatch(key.lower()) or any(hasattr(x, "canvas_size") for x in values):
        return True
    return bool(_POSITIONS.search(key.lower())) and any(map(_shape_of, values))


def _form_of(values: Sequence[Any]) -> Form | str:
    """Or why they have none."""
    some_text = any(isinstance(value, str) for value in values)
    if all(map(_is_text, values)) and (some_text or all(value is None for value in values)):
        return TEXT
    if any(value is None for value in values):
        known = (isinstance(value, numbers.Real | None) for value in values)
        return ((), np.float64) if all(known) else "some items lack it"
    try:
        arrays = [as_array(value, "field") for value in values]
    except BrokenImage:
        return "it is neither text nor an array of numbers"
    if len({array.shape for array in arrays}) > 1:
        return "its shape differs between items"
    if not 0 < arrays[0].size <= limits.FIELD_VALUES:
        return f"it has {arrays[0].size} values, and not 1 to {limits.FIELD_VALUES}"
    return arrays[0].shape, np.result_type(*arrays).type


def _is_text(value: Any) -> bool:
    """Or missing, for which pandas has NaN."""
    return isinstance(value, str | None) or (isinstance(value, float) and np.isnan(value))


def checked(key: str, value: Any, form: Form) -> Any:
    """Missing text is empty, and a missing float is NaN."""
    if form == TEXT:
        if _is_text(value):
            return value if isinstance(value, str) else ""
    elif value is None and form[0] == () and np.dtype(form[1]).kind == "f":
        return np.nan
    else:
        try:
            array = as_array(value, key)
            fits = array.shape == form[0] and np.can_cast(array.dtype, form[1], "same_kind")
            if fits and (np.dtype(form[1]).kind == "f" or np.all(array == array.astype(form[1]))):
                return array
        except BrokenImage:
            pass
    usual = "text" if form == TEXT else f"{np.dtype(form[1])} of shape {form[0]}"
    raise BrokenImage(
        f"it has {brief(value)} as {key!r}, where others have {usual}. To go without that "
        "field, set fields to the rest"
    )
