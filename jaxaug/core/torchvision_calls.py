"""Rewrites a call that is valid in torchvision, where jaxaug would not read it the same way."""

import enum
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any

from jaxaug.errors import brief

# torchvision's arguments in their order. Those before the bar may be positional here too.
_ARGUMENTS = {
    "AugMix": "severity mixture_width chain_depth alpha | all_ops interpolation fill",
    "AutoAugment": "policy | interpolation fill",
    "CenterCrop": "size |",
    "CutMix": "alpha | num_classes labels_getter",
    "FiveCrop": "size |",
    "GaussianBlur": "kernel_size sigma |",
    "GaussianNoise": "mean sigma | clip",
    "MixUp": "alpha | num_classes labels_getter",
    "Normalize": "mean std | inplace",
    "Pad": "padding | fill padding_mode",
    "RandAugment": "num_ops magnitude | num_magnitude_bins interpolation fill",
    "RandomAffine": "degrees translate scale shear | interpolation fill center",
    "RandomCrop": "size | padding pad_if_needed fill padding_mode",
    "RandomErasing": "p | scale ratio value inplace",
    "RandomPerspective": "distortion_scale | p interpolation fill",
    "RandomPhotometricDistort": "brightness contrast saturation hue | p",
    "RandomResizedCrop": "size | scale ratio interpolation antialias",
    "RandomZoomOut": "| fill side_range p",
    "Resize": "size | interpolation max_size antialias",
    "ScaleJitter": "target_size | scale_range interpolation antialias",
    "TenCrop": "size | vertical_flip",
    "TrivialAugmentWide": "| num_magnitude_bins interpolation fill",
}
RENAMED = {"size": "height", "kernel_size": "size", "scale": "area", "ratio": "aspect"}
RENAMED |= {"center": "centre", "value": "fill", "shear": "shear_x"}
# What jaxaug always does: the values that say so, and why no other is possible.
_FIXED: dict[str, tuple[tuple[Any, ...], str]] = {
    "all_ops": ((True,), "To leave layers out, list the others as layers=."),
    "antialias": ((True, None), "This one is always antialiased."),
    "clip": ((True,), "Pixels are always clipped."),
    "inplace": ((True, False), ""),
    "labels_getter": (("default",), "The labels are the batch's 'label'."),
    "max_size": ((None,), "For max_size, work out the size and give it as (height, width)."),
    "num_magnitude_bins": ((31,), "There are always 31 magnitudes, 0 to 30."),
}
_OF_ONE_SIZE = "All images of a batch have one size, so this {}, unlike torchvision's."
_DIFFERENCES = {
    "RandomZoomOut": _OF_ONE_SIZE.format("shrinks its canvas back to the image's size"),
    "ScaleJitter": _OF_ONE_SIZE.format("crops or pads to the target size"),
}
PADDING_MODES = {"edge": "edge", "reflect": "reflect_101", "symmetric": "reflect"}
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}


def advice_for(
    name: str, ours: Collection[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> str | None:
    """What to write, if this call of the class `name` is torchvision's and not also jaxaug's."""
    shared, _, rest = (part.split() for part in _ARGUMENTS[name].partition("|"))
    theirs = [*shared, *rest]
    if len(args) > len(theirs) or kwargs.keys() - {*theirs, *ours}:
        return None
    if _is_height_and_width(name, ours, args):
        return None
    given = dict(zip(theirs, args, strict=False)) | dict(kwargs)
    foreign = (
        len(args) > len(shared)
        or any(keyword not in ours for keyword in kwargs)
        or any(_is_foreign(name, keyword, value) for keyword, value in given.items())
        or (name == "RandomZoomOut" and bool(kwargs) and "keep_size" not in kwargs)
    )
    if not foreign:
        return None
    options, notes = _rewritten(name, ours, given)
    call = f"{name}({', '.join(f'{key}={brief(value)}' for key, value in options.items())})"
    if notes:
        return f"{' '.join(notes)} The nearest call is {call}."
    advice = f"For torchvision's meaning, write {call}."
    if name in ("RandomCrop", "Resize") and _are_two_whole_numbers(args):
        advice += f" For a height and a width, write {name}({tuple(args)})."
    return advice


def _are_two_whole_numbers(args: Sequence[Any]) -> bool:
    return len(args) == 2 and all(isinstance(x, Integral) for x in args)


def _is_height_and_width(name: str, ours: Collection[str], args: Sequence[Any]) -> bool:
    """Whether these are two sides, which torchvision would not take for its own arguments."""
    if "width" not in ours or not _are_two_whole_numbers(args):
        return False
    filter_number = name == "Resize" and args[1] in _PILLOW_FILTERS
    return not (name == "RandomCrop" or filter_number or isinstance(args[1], bool))


def _is_foreign(name: str, keyword: str, value: Any) -> bool:
    listed = isinstance(value, list | tuple)
    return (
        (isinstance(value, enum.Enum) and not isinstance(value, str))
        or (keyword == "interpolation" and isinstance(value, int))
        or (keyword == "shear" and listed and len(value) == 4)
        or (keyword == "target_size" and listed)
    )


def _rewritten(
    name: str, ours: Collection[str], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """jaxaug's keywords for torchvision's, and a sentence for each thing that they cannot say."""
    options: dict[str, Any] = {}
    notes = [_DIFFERENCES[name]] if name in _DIFFERENCES else []
    for keyword, value in given.items():
        value = value.value if isinstance(value, enum.Enum) else value
        if keyword in _FIXED and (keyword not in ours or value in _FIXED[keyword][0]):
            usual, why = _FIXED[keyword]
            notes += [why] * (value not in usual)
        elif value is None or keyword == "padding_mode":
            continue
        elif keyword == "interpolation":
            options[keyword] = filter_name(value)
        elif keyword == "shear" and isinstance(value, list | tuple) and len(value) == 4:
            options |= {"shear_x": tuple(value[:2]), "shear_y": tuple(value[2:])}
            notes += ["The two shears come in the other order than torchvision's."]
        elif keyword == "value" and value == "random":
            options["fill"] = "normal"
        elif keyword == "target_size":  # torchvision reads it as (width, height)
            sides = value if isinstance(value, list | tuple) else [value]
            options |= {"height": sides[-1], "width": sides[0]}
        else:
            options[keyword if keyword in ours else RENAMED[keyword]] = value
    if (mode := given.get("padding_mode", "constant")) != "constant":
        options["fill"] = PADDING_MODES.get(mode, mode)
    return options | ({"keep_size": True} if name == "RandomZoomOut" else {}), notes


def has_torchvisions_name(kind: type) -> bool:
    return kind.__name__ in _ARGUMENTS and kind.__module__.startswith("jaxaug.")


def filter_name(interpolation: Any) -> str:
    """Of an `InterpolationMode`, its value, or Pillow's number."""
    value = getattr(interpolation, "value", interpolation)
    return str(_PILLOW_FILTERS.get(value, value)).removesuffix("-exact")
