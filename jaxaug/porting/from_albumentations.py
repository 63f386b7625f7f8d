"""The rules for Albumentations 2. Each takes a step, and `p` in place of the step's own."""

import collections
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import jaxaug as ja
from jaxaug.porting.port import (
    NoEqual,
    Port,
    Steps,
    as_one,
    call,
    in_order,
    require,
    require_defaults,
    sometimes,
    whole_number,
)

# By OpenCV's numbers.
_FILTERS = {0: "nearest", 1: "bilinear", 2: "opencv_bicubic", 5: "bilinear", 6: "nearest"}
_OTHER_FILTERS = {3: "cv2.INTER_AREA", 4: "cv2.INTER_LANCZOS4"}
_BORDERS = {1: "edge", 2: "reflect", 4: "reflect_101"}
_BOX_FORMATS = {
    "pascal_voc": {"box_format": "xyxy", "box_units": "pixels"},
    "coco": {"box_format": "xywh", "box_units": "pixels"},
    "yolo": {"box_format": "cxcywh", "box_units": "fractions"},
    "albumentations": {"box_format": "xyxy", "box_units": "fractions"},
}


def converted(step: Any, port: Port, forced: bool = False) -> Steps:
    """A `forced` step is applied whatever its `p`, as the options of `OneOf` are."""

    def rule() -> Any:
        version = sys.modules["albumentations"].__version__
        require(version.startswith("2."), f"it is of Albumentations {version}, and not of 2")
        name, p = type(step).__name__, 1.0 if forced else step.p
        require(type(step).__module__.startswith("albumentations.") and name in RULES, "")
        return RULES[name](step, port, p)

    return port.attempt(step, rule)


def _members(t: Any, port: Port) -> Steps:
    return in_order(x for member in t.transforms for x in converted(member, port))


def _options(t: Any, port: Port, forced: bool) -> Steps:
    return [as_one(converted(member, port, forced)) for member in t.transforms]


def _compose(t: Any, port: Port, p: float) -> Steps:
    for name, kind in t.additional_targets.items():
        port.attempt(t, functools.partial(_add_target, port, name, kind))
    if boxes := t.processors.get("bboxes"):
        port.attempt(boxes.params, lambda: _read_boxes(boxes.params, port))
    if points := t.processors.get("keypoints"):
        port.attempt(points.params, lambda: require_defaults(points.params, format="xy"))
    return sometimes(_members(t, port), p)


def _add_target(port: Port, name: str, kind: str) -> None:
    require(kind in ("image", "mask"), f"the additional target {name!r} of {kind}")
    port.targets[f"{kind}s"] = (*port.targets.get(f"{kind}s", ()), name)


def _read_boxes(params: Any, port: Port) -> None:
    require_defaults(params, max_accept_ratio=None, min_height=params.min_width)
    port.targets |= _BOX_FORMATS[params.format]
    port.targets |= {"min_box_share": params.min_visibility, "min_box_side": params.min_width}
    port.targets["min_box_area"] = params.min_area


def _one_of(t: Any, port: Port, p: float) -> Any:
    weights = [member.p for member in t.transforms]
    options = _options(t, port, forced=True)
    return call(ja.OneOf, *options, weights=weights if len(set(weights)) > 1 else None, p=p)


def _one_or_other(t: Any, port: Port, p: float) -> Any:
    first, *_, last = _options(t, port, forced=True)
    return call(ja.OneOf, first, last, weights=(t.p, 1 - t.p))


def _some_of(t: Any, port: Port, p: float) -> Steps:
    """It cannot be forced."""
    options = _options(t, port, forced=False)
    require_defaults(t, replace=False)
    if type(t).__name__ == "SomeOf":
        return sometimes([call(ja.SomeOf, *options, n=t.n)], t.p)
    require_defaults(t, n=len(options))
    return sometimes([ja.RandomOrder(*options)], t.p)


def _filter(number: int) -> str:
    require(number in _FILTERS, _OTHER_FILTERS.get(number, f"interpolation={number}"))
    return _FILTERS[number]


def _sampling(t: Any) -> dict[str, Any]:
    require(_filter(t.mask_interpolation) == "nearest", "a mask_interpolation other than nearest")
    return {"interpolation": _filter(t.interpolation)}


def _border(t: Any, repeats_outlines: bool = True) -> dict[str, Any]:
    if t.border_mode == 0:
        return {"fill": t.fill, "mask_fill": whole_number(t.fill_mask)}
    require(t.border_mode in _BORDERS, "cv2.BORDER_WRAP")
    mirrors = repeats_outlines and _BORDERS[t.border_mode] != "edge"
    require(not (mirrors and t.processors), "a reflecting border, which copies boxes and keypoints")
    return {"fill": _BORDERS[t.border_mode]}


def _warping(t: Any, repeats_outlines: bool = False) -> dict[str, Any]:
    if "bboxes" in t.processors and hasattr(t, "rotate_method"):
        require_defaults(t, rotate_method="largest_box")
    return _sampling(t) | _border(t, repeats_outlines)


def _resizing(t: Any) -> dict[str, Any]:
    require_defaults(t, area_for_downscale=None)
    return _sampling(t) | {"antialias": False}


def _max_size(mode: str, t: Any, port: Port, p: float) -> Steps:
    sizes = set(np.ravel(t.max_size).tolist())
    require(len(sizes) == 1, "a choice of sizes, since a batch has one")
    size = t.max_size_hw if t.max_size is None else sizes.pop()
    require(None not in np.ravel(size), "max_size_hw with a None")
    return sometimes([call(ja.Resize, size, mode=mode, **_resizing(t))], p)


def _padding(t: Any, height: Any, width: Any, position: str, multiple: Any = 1) -> Any:
    require(position != "random", "a random position")
    sides = height or 1, width or 1
    return call(ja.PadIfNeeded, *sides, multiple=multiple, position=position, **_border(t))


def _pad_if_needed(t: Any, port: Port, p: float) -> Steps:
    multiple = t.pad_height_divisor or 1, t.pad_width_divisor or 1
    return sometimes([_padding(t, t.min_height, t.min_width, t.position, multiple)], p)


def _crop(kind: Any, t: Any, port: Port, p: float, **options: Any) -> Steps:
    pad = [_padding(t, t.height, t.width, t.pad_position)] if t.pad_if_needed else []
    return sometimes([*pad, call(kind, (t.height, t.width), **options)], p)


def _fixed_crop(t: Any, port: Port, p: float) -> Steps:
    require_defaults(t, pad_if_needed=False)
    return sometimes([ja.Crop(t.y_min, t.x_min, t.y_max - t.y_min, t.x_max - t.x_min)], p)


def _rotate(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, crop_border=False)
    return call(ja.Affine, degrees=t.limit, p=p, **_warping(t, True))


def _affine(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, fit_output=False)
    options = {"scale_x": t.scale["x"], "balanced": t.balanced_scale, "degrees": t.rotate}
    if not t.keep_ratio and set(t.scale["x"]) | set(t.scale["y"]) != {1}:
        options["scale_y"] = t.scale["y"]
    for axis in "xy":
        options[f"shear_{axis}"] = t.shear[axis]
        if t.translate_px is not None:
            options[f"pixels_{axis}"] = tuple(map(int, t.translate_px[axis]))
        elif t.translate_percent is not None:
            options[f"translate_{axis}"] = t.translate_percent[axis]
    return call(ja.Affine, **options, p=p, **_warping(t, True))


def _perspective(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, keep_size=True, fit_output=False)
    return call(ja.Perspective, scale=t.scale, p=p, **_warping(t))


def _elastic(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, approximate=False, same_dxdy=False, noise_distribution="gaussian")
    return call(ja.ElasticField, t.alpha, t.sigma, preset="albumentations", p=p, **_warping(t))


def _grid_distortion(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, normalized=True)
    options = {"steps": t.num_steps, "limit": t.distort_limit, "preset": "albumentations"}
    return call(ja.GridDistortion, **options, p=p, **_warping(t))


def _coarse_dropout(t: Any, port: Port, p: float) -> Any:
    require(not isinstance(t.fill, str), f"fill={t.fill!r}")
    sides = {"height": t.hole_height_range, "width": t.hole_width_range}
    require(len({high < 1 for _, high in sides.values()}) == 1, "one side in pixels, and one not")
    hides = {getattr(x.params, "remove_invisible", True) for x in t.processors.values()}
    require(len(hides) < 2, "remove_invisible=False beside boxes")
    masks = None if t.fill_mask is None else whole_number(t.fill_mask)
    options = {"fill": t.fill, "mask_fill": masks, "hides_targets": any(hides)}
    return call(ja.CoarseDropout, holes=t.num_holes_range, **sides, **options, p=p)


def _odd_sizes(t: Any) -> tuple[int, int]:
    low, high = (max(size | 1, 3) for size in t.blur_limit)
    return low, max(low, high)


def _by_size(make: Callable[..., Any], counts: dict[Any, int], p: float) -> Any:
    """A filter for each size of the window, which is as likely as its count."""
    if len(counts) == 1:
        return make(size=next(iter(counts)), p=p)
    weights = list(counts.values()) if len(set(counts.values())) > 1 else None
    return call(ja.OneOf, *(make(size=size) for size in counts), weights=weights, p=p)


def _median_blur(t: Any, port: Port, p: float) -> Any:
    low, high = _odd_sizes(t)
    return _by_size(
        functools.partial(call, ja.MedianBlur), dict.fromkeys(range(low, high + 1, 2), 1), p
    )


def _gaussian_blur(t: Any, port: Port, p: float) -> Any:
    low, high = t.blur_limit
    sigma = [max(end, 1e-3) for end in t.sigma_limit]
    widest = 2 * int(3.5 * sigma[1]) + 1  # a size of 0 spans 3.5 sigmas each way
    counts = collections.Counter(size | 1 if size else widest for size in range(low, high + 1))
    return _by_size(functools.partial(call, ja.GaussianBlur, sigma=sigma), counts, p)


def _motion_blur(t: Any, port: Port, p: float) -> Any:
    options = {"angle": t.angle_range, "direction": t.direction_range, "shifted": t.allow_shifted}
    return call(ja.MotionBlur, size=_odd_sizes(t), **options, p=p)


def _downscale(t: Any, port: Port, p: float) -> Any:
    filters = {way: _filter(t.interpolation_pair[f"{way}scale"]) for way in ("down", "up")}
    return call(ja.Downscale, scale=t.scale_range, **filters, p=p)


def _brightness_contrast(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, ensure_safe_range=False)
    limits = {"brightness": t.brightness_limit, "contrast": t.contrast_limit}
    return call(ja.RandomBrightnessContrast, **limits, by_mean=not t.brightness_by_max, p=p)


def _rgb_shift(t: Any, port: Port, p: float) -> Any:
    red, green, blue = 255 * np.array(t.noise_params["ranges"])
    return call(ja.RGBShift, red=red, green=green, blue=blue, p=p)


def _to_gray(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, method="weighted_average")
    if t.num_output_channels == 3:
        return call(ja.RandomGrayscale, p=p)
    return sometimes([call(ja.Grayscale, t.num_output_channels)], p)


def _posterize(t: Any, port: Port, p: float) -> Any:
    require(not isinstance(t.num_bits, list), "num_bits for each channel")
    return call(ja.RandomPosterize, bits=t.num_bits, p=p)


def _normalize(t: Any, port: Port, p: float) -> Steps:
    require_defaults(t, normalization="standard")
    require(t.max_pixel_value <= 255, "a max_pixel_value over 255: give Normalize shares of white")
    mean, std = (np.multiply(x, t.max_pixel_value) for x in (t.mean, t.std))
    if not mean.any() and (std == 1).all():
        return []  # only a cast
    mean, std = port.shares(mean, std)
    return sometimes([call(ja.Normalize, mean=mean, std=std)], p)


def _to_float(t: Any, port: Port, p: float) -> Steps:
    if t.max_value not in (None, 255):
        raise NoEqual(f"max_value={t.max_value}")
    cast = port.to_unit_range()
    return sometimes([cast] if cast else [], p)


Rule = Callable[[Any, Port, float], Any]


def _renamed(ours: str, only: dict[str, Any] | None = None, **attributes: str) -> Rule:
    """For a transform whose keywords are the step's `attributes`. `only` has those that we lack."""

    def rule(t: Any, port: Port, p: float) -> Any:
        require_defaults(t, **only or {})
        return call(getattr(ja, ours), **{k: getattr(t, x) for k, x in attributes.items()}, p=p)

    return rule


RULES: dict[str, Rule] = {
    "Compose": _compose,
    "ReplayCompose": _compose,
    "Sequential": lambda t, port, p: sometimes(_members(t, port), p),
    "OneOf": _one_of,
    "OneOrOther": _one_or_other,
    "SomeOf": _some_of,
    "RandomOrder": _some_of,
    "NoOp": lambda t, port, p: None,
    "ToTensorV2": lambda t, port, p: None,
    "ToFloat": _to_float,
    "Normalize": _normalize,
    # Sizes
    "Resize": lambda t, port, p: sometimes(
        [call(ja.Resize, (t.height, t.width), **_resizing(t))], p
    ),
    "LongestMaxSize": functools.partial(_max_size, "fit"),
    "SmallestMaxSize": functools.partial(_max_size, "cover"),
    "RandomResizedCrop": lambda t, port, p: sometimes(
        [call(ja.RandomResizedCrop, t.size, area=t.scale, aspect=t.ratio, **_resizing(t))], p
    ),
    "RandomCrop": functools.partial(_crop, ja.RandomCrop),
    "CenterCrop": functools.partial(_crop, ja.CenterCrop, round_down=True),
    "Crop": _fixed_crop,
    "Pad": lambda t, port, p: sometimes([call(ja.Pad, t.padding, **_border(t))], p),
    "PadIfNeeded": _pad_if_needed,
    # Geometry
    "HorizontalFlip": _renamed("HorizontalFlip"),
    "VerticalFlip": _renamed("VerticalFlip"),
    "Transpose": _renamed("Transpose"),
    "RandomRotate90": _renamed("Rotate90"),
    "D4": lambda t, port, p: sometimes([ja.Rotate90(), ja.HorizontalFlip()], p),
    "Rotate": _rotate,
    "Affine": _affine,
    "ShiftScaleRotate": _affine,
    "Perspective": _perspective,
    "ElasticTransform": _elastic,
    "GridDistortion": _grid_distortion,
    "OpticalDistortion": lambda t, port, p: call(
        ja.OpticalDistortion, limit=t.distort_limit, mode=t.mode, p=p, **_warping(t)
    ),
    # Colour
    "RandomBrightnessContrast": _brightness_contrast,
    "HueSaturationValue": _renamed(
        "HueSaturationValue",
        hue="hue_shift_limit",
        saturation="sat_shift_limit",
        value="val_shift_limit",
    ),
    "RGBShift": _rgb_shift,
    "ColorJitter": _renamed(
        "ColorJitter", **{x: x for x in ("brightness", "contrast", "saturation", "hue")}
    ),
    "RandomGamma": lambda t, port, p: call(
        ja.RandomGamma, np.divide(t.gamma_limit, 100), log_uniform=False, p=p
    ),
    "ToGray": _to_gray,
    "InvertImg": _renamed("RandomInvert"),
    "ChannelShuffle": _renamed("ChannelShuffle"),
    "ChannelDropout": _renamed("ChannelDrop", {"channel_drop_range": (1, 1)}, fill="fill"),
    "Solarize": lambda t, port, p: call(ja.Solarize, np.multiply(t.threshold_range, 255), p=p),
    "Posterize": _posterize,
    "Equalize": _renamed("RandomEqualize", {"mode": "pil", "by_channels": True, "mask": None}),
    "CLAHE": lambda t, port, p: call(
        ja.CLAHE, clip_limit=t.clip_limit, tiles=t.tile_grid_size[::-1], p=p
    ),
    # Filters and damage
    "Blur": lambda t, port, p: call(ja.Blur, size=_odd_sizes(t), p=p),
    "MedianBlur": _median_blur,
    "GaussianBlur": _gaussian_blur,
    "MotionBlur": _motion_blur,
    "Sharpen": _renamed("Sharpen", {"method": "kernel"}, alpha="alpha", lightness="lightness"),
    "GaussNoise": _renamed(
        "GaussianNoise",
        {"per_channel": True, "noise_scale_factor": 1},
        mean="mean_range",
        sigma="std_range",
    ),
    "ImageCompression": _renamed("JPEG", {"compression_type": "jpeg"}, quality="quality_range"),
    "Downscale": _downscale,
    "CoarseDropout": _coarse_dropout,
}
RULES["SquareSymmetry"] = RULES["D4"]
