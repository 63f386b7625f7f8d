"""The rules for the steps that change values: colour, filters, damage and casts."""

import collections
import functools
from collections.abc import Callable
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
    unless_equal,
    whole_number,
)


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
    weights = unless_equal(counts.values())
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
    filters = {way: filter_name(t.interpolation_pair[f"{way}scale"]) for way in ("down", "up")}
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


def _equalize(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, mode="cv", by_channels=True)
    require(t.mask is None, "a mask")
    return call(ja.RandomEqualize, preset="opencv", p=p)


def _image_compression(t: Any, port: Port, p: float) -> Any:
    require_defaults(t, compression_type="jpeg")
    return call(ja.JPEG, quality=t.quality_range, bgr=True, p=p)


def _normalize(t: Any, port: Port, p: float) -> Steps:
    require_defaults(t, normalization="standard")
    require(t.max_pixel_value <= 255, "a max_pixel_value over 255: give Normalize shares of white")
    mean, std = (np.multiply(x, t.max_pixel_value) for x in (t.mean, t.std))
    if not mean.any() and (std == 1).all():
        return []  # only a cast
    mean, std = port.shares(mean, std)
    return sometimes([call(ja.Normalize, mean=mean, std=std)], p)


def _to_float(t: Any, port: Port, p: float) -> Steps:
    require(t.max_value in (None, 255), f"max_value={t.max_value}")
    cast = port.to_unit_range()
    return sometimes([cast] if cast else [], p)


RULES: dict[str, Rule] = {
    "ToFloat": _to_float,
    "Normalize": _normalize,
    # Colour
    "RandomBrightnessContrast": _brightness_contrast,
    "HueSaturationValue": renamed(
        "HueSaturationValue",
        hue="hue_shift_limit",
        saturation="sat_shift_limit",
        value="val_shift_limit",
    ),
    "RGBShift": _rgb_shift,
    "ColorJitter": renamed(
        "ColorJitter", None, **{x: x for x in ("brightness", "contrast", "saturation", "hue")}
    ),
    "RandomGamma": lambda t, port, p: call(
        ja.RandomGamma, np.divide(t.gamma_limit, 100), log_uniform=False, p=p
    ),
    "ToGray": _to_gray,
    "InvertImg": renamed("RandomInvert"),
    "ChannelShuffle": renamed("ChannelShuffle"),
    "ChannelDropout": renamed("ChannelDrop", {"channel_drop_range": (1, 1)}, fill="fill"),
    "Solarize": lambda t, port, p: call(ja.Solarize, np.multiply(t.threshold_range, 255), p=p),
    "Posterize": _posterize,
    "Equalize": _equalize,
    "CLAHE": lambda t, port, p: call(
        ja.CLAHE, clip_limit=t.clip_limit, tiles=t.tile_grid_size[::-1], p=p
    ),
    # Filters and damage
    "Blur": lambda t, port, p: call(ja.Blur, size=_odd_sizes(t), p=p),
    "MedianBlur": _median_blur,
    "GaussianBlur": _gaussian_blur,
    "MotionBlur": _motion_blur,
    "Sharpen": renamed("Sharpen", {"method": "kernel"}, alpha="alpha", lightness="lightness"),
    "GaussNoise": renamed(
        "GaussianNoise",
        {"per_channel": True, "noise_scale_factor": 1},
        mean="mean_range",
        sigma="std_range",
    ),
    "ImageCompression": _image_compression,
    "Downscale": _downscale,
    "CoarseDropout": _coarse_dropout,
}
