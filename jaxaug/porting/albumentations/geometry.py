"""The rules for the steps that move pixels."""

import functools
from typing import Any

import numpy as np

import jaxaug as ja
from jaxaug.porting.albumentations.rule import Rule, filter_name, renamed
from jaxaug.porting.port import (
    Port,
    Steps,
    call,
    require,
    require_defaults,
    sometimes,
    whole_number,
)

_BORDERS = {1: "edge", 2: "reflect", 4: "reflect_101"}  # by OpenCV's numbers


def _sampling(t: Any) -> dict[str, Any]:
    require(
        filter_name(t.mask_interpolation) == "nearest", "a mask_interpolation other than nearest"
    )
    return {"interpolation": filter_name(t.interpolation)}


def _border(t: Any, repeats_outlines: bool = True) -> dict[str, Any]:
    if t.border_mode == 0:
        return {"fill": t.fill, "mask_fill": whole_number(t.fill_mask)}
    require(t.border_mode in _BORDERS, "cv2.BORDER_WRAP")
    mirrors = repeats_outlines and _BORDERS[t.border_mode] != "edge"
    require(not (mirrors and t.processors), "a reflecting border, which copies boxes and keypoints")
    return {"fill": _BORDERS[t.border_mode]}


def _turning(t: Any) -> dict[str, Any]:
    if "bboxes" in t.processors:
        require_defaults(t, rotate_method="largest_box")
    return _sampling(t) | _border(t)


def _warping(t: Any) -> dict[str, Any]:
    alone = t.border_mode == 0 and np.ndim(t.fill) == 0 and t.fill
    require(not alone, f"fill={t.fill}, which reaches only the red channel: give three values")
    return _sampling(t) | _border(t, repeats_outlines=False)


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
    return call(ja.Affine, degrees=t.limit, p=p, **_turning(t))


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
    return call(ja.Affine, **options, p=p, **_turning(t))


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


RULES: dict[str, Rule] = {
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
    "HorizontalFlip": renamed("HorizontalFlip"),
    "VerticalFlip": renamed("VerticalFlip"),
    "Transpose": renamed("Transpose"),
    "RandomRotate90": renamed("Rotate90"),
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
}
RULES["SquareSymmetry"] = RULES["D4"]
