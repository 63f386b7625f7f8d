"""The fields of an item that pass through to the batch unchanged."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from jaxaug import limits
from jaxaug.data.findings import Findings
from jaxaug.data.sources.base import OWN_FIELDS, TEXT, BrokenImage, Form, Layout
from jaxaug.data.sources.item_images import as_array, is_picture
from jaxaug.errors import InputError, brief, check_choice

_POSITIONS = ("bbox", "bboxes", "box", "points", "landmarks", "contours", "segmentation")
_SMALLEST_MAP = 16  # pixels a side; a smaller matrix is more likely a camera's than a picture


def check_field_name(name: str) -> str:
    if name in OWN_FIELDS:
        raise InputError(f"fields cannot have {name!r}: the loader has a field of that name.")
    return name


def layout_of(
    title: str,
    tried: Sequence[Mapping[str, Any]],
    used: Collection[str | None],
    wanted: Sequence[str] | None,
    findings: Findings,
) -> Layout:
    """The forms of the `wanted` fields or, by default, of all that a crop leaves true."""
    keys = list(dict.fromkeys(key for item in tried for key in item if isinstance(key, str)))
    others = [key for key in keys if key not in used and not key.startswith("__")]
    layout, left_out = {}, []
    for key in others if wanted is None else wanted:
        form = _form_of([item.get(key) for item in tried])
        if wanted is not None:
            check_field_name(check_choice(f"field of {title}:", key, keys))
        elif key in OWN_FIELDS:
            form = "the loader has a field of that name"
        elif not isinstance(form, str) and _lies_on_the_image(key, form[0]):
            form = "it would not be cropped with the image"
        if not isinstance(form, str):
            layout[key] = form
        elif wanted is not None:
            raise InputError(f"{title}: the field {key!r} cannot be batched, since {form}.")
        else:
            left_out.append(f"{key!r} is left out, since {form}")
    if left_out:
        cure = "Set fields to those that you want, or to []."
        findings.doubt("fields", f"{title}: {'; '.join(left_out)}. {cure}")
    return layout


def _lies_on_the_image(key: str, shape: tuple[int, ...]) -> bool:
    return bool(key in _POSITIONS and shape) or sum(side >= _SMALLEST_MAP for side in shape) > 1


def _form_of(values: Sequence[Any]) -> Form | str:
    """Or why they have none."""
    if all(isinstance(value, str | None) for value in values):
        return TEXT
    if any(value is None for value in values):
        return "some items lack it"
    if any(map(is_picture, values)):
        return "it is a picture or a file. If it is a mask, set mask_feature"
    try:
        arrays = [as_array(value, "field") for value in values]
    except BrokenImage:
        return "it is neither text nor an array of numbers"
    if len({array.shape for array in arrays}) > 1:
        return "its shape differs between items"
    if not 0 < arrays[0].size <= limits.FIELD_VALUES:
        return f"it has {arrays[0].size} values, and not 1 to {limits.FIELD_VALUES}"
    return arrays[0].shape, np.result_type(*arrays).type


def checked(key: str, value: Any, form: Form) -> Any:
    """An error starts with "it". Missing text is empty."""
    if form == TEXT:
        if isinstance(value, str | None):
            return value or ""
    else:
        try:
            array = as_array(value, key)
            fits = array.shape == form[0] and np.can_cast(array.dtype, form[1], "same_kind")
            if fits and (np.dtype(form[1]).kind == "f" or np.all(array == array.astype(form[1]))):
                return array
        except BrokenImage:
            pass
    usual = "text" if form == TEXT else f"{np.dtype(form[1])} of shape {form[0]}"
    raise InputError(
        f"it has {brief(value)} as {key!r}, where others have {usual}. To go without that "
        "field, set fields to the rest."
    )
