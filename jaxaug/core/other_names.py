"""The keywords of torchvision and Albumentations, and the cure for each that we do not have."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from jaxaug.core import torchvision_calls
from jaxaug.errors import InputTypeError

_OURS = torchvision_calls.RENAMED | {
    "blur_limit": "size",
    "target_size": "height",
    "padding_mode": "fill",
    "border_mode": "fill",
    "rotate": "degrees",
    "limit": "degrees",
    "sigma_limit": "sigma",
    "quality_range": "quality",
    "gamma_limit": "gamma",
    "threshold_range": "threshold",
    "tile_grid_size": "tiles",
    "num_steps": "steps",
    "distort_limit": "limit",
    "num_holes_range": "holes",
    "hole_height_range": "height",
    "hole_width_range": "width",
    "angle_range": "angle",
    "direction_range": "direction",
    "ignore_values": "ignore",
    "fill_mask": "mask_fill",
    "brightness_limit": "brightness",
    "contrast_limit": "contrast",
    "hue_shift_limit": "hue",
    "sat_shift_limit": "saturation",
    "val_shift_limit": "value",
    "r_shift_limit": "red",
    "g_shift_limit": "green",
    "b_shift_limit": "blue",
    "allow_shifted": "shifted",
}
_NEEDLESS = {
    "antialias": "Leave it out: this one is always antialiased.",
    "inplace": "Leave it out: JAX changes no array in place.",
    "clip": "Leave it out: pixels are always clipped.",
}
_FILLS = " torchvision's 'symmetric' is our 'reflect', and its 'reflect' our 'reflect_101'."


def check_call(kind: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Refuses a call of a transform's class that was copied from another library."""
    borrowed = torchvision_calls.has_torchvisions_name(kind)
    keywords = sorted(kwargs.keys() & {*_OURS, *_NEEDLESS})
    if not borrowed and not keywords:
        return
    name, parameters = kind.__name__, inspect.signature(kind).parameters
    if borrowed and (advice := torchvision_calls.advice_for(name, parameters, args, kwargs)):
        raise InputTypeError(f"{name} differs from torchvision's here. {advice}")
    for keyword in keywords:
        if cure := cure_for(keyword, parameters):
            raise InputTypeError(f"{name} has no argument {keyword}. {cure}")


def cure_for(keyword: str, parameters: Collection[str]) -> str | None:
    """What to write in place of another library's `keyword`, for a transform with `parameters`."""
    if keyword in parameters:
        return None
    if (ours := _OURS.get(keyword)) in parameters:
        more = _FILLS if keyword == "padding_mode" else ""
        return f"Here that is {ours}=." + (" It takes a pair too." if keyword == "size" else more)
    return _NEEDLESS.get(keyword)
