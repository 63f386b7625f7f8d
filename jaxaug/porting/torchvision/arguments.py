"""Reads the arguments that many of torchvision's steps share, as keywords of ours."""

from typing import Any

import numpy as np

from jaxaug.core.torchvision_calls import PADDING_MODES, filter_name
from jaxaug.porting.port import (
    Port,
    require,
    whole_number,
)


def is_v2(t: Any) -> bool:
    """Only those take masks and boxes."""
    return ".v2." in type(t).__module__


def keep_cut_boxes(t: Any, port: Port) -> None:
    if is_v2(t):
        port.targets.setdefault("min_box_share", 0)


def sampling_of(t: Any) -> dict[str, Any]:
    name = filter_name(t.interpolation)
    require(name in ("nearest", "bilinear", "bicubic"), f"{name} interpolation")
    return {"interpolation": name}


def resizing_of(t: Any, port: Port) -> dict[str, Any]:
    return sampling_of(t) | {"antialias": port.on_pillow or bool(t.antialias)}  # Pillow always does


def by_class_name(values: dict[Any, Any]) -> dict[str, Any]:
    """For an argument that has a value for each class of input, and one for "others"."""
    return {getattr(kind, "__name__", kind): value for kind, value in values.items()}


def fills_of(fill: Any, has_masks: bool) -> dict[str, Any]:
    """`fill` is one for all inputs, or a dict by their classes."""
    image = mask = fill
    if isinstance(fill, dict):
        named = by_class_name(fill)
        others = named.get("others", (getattr(fill, "default_factory", None) or int)())
        images = [named[name] for name in ("Image", "Tensor", "Video") if name in named]
        require(all(x == images[0] for x in images), "a fill for each kind of image")
        image, mask = images[0] if images else others, named.get("Mask", others)
    fills = {"fill": image[0] if np.shape(image) == (1,) else image or 0}
    if has_masks and np.size(mask) == 1:  # it takes no colour for a mask
        fills["mask_fill"] = whole_number(np.trunc(mask or 0))
    return fills


def border_of(t: Any) -> dict[str, Any]:
    if (mode := getattr(t, "padding_mode", "constant")) != "constant":
        return {"fill": PADDING_MODES[mode]}
    return fills_of(t.fill, is_v2(t))


def warping_of(t: Any, port: Port) -> dict[str, Any]:
    keep_cut_boxes(t, port)
    return sampling_of(t) | border_of(t)


def one_or_two(size: Any) -> Any:
    return size[0] if np.shape(size) == (1,) else size
