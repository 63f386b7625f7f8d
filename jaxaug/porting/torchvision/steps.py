"""The rules for torchvision's transforms, v1 and v2, and for the presets of its recipes."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import jaxaug as ja
from jaxaug.porting.port import (
    Port,
    Steps,
    as_one,
    call,
    in_order,
    require,
    require_defaults,
    sometimes,
    unless_equal,
)
from jaxaug.porting.torchvision.arguments import (
    border_of,
    by_class_name,
    fills_of,
    is_v2,
    keep_cut_boxes,
    one_or_two,
    resizing_of,
    sampling_of,
    warping_of,
)

_OF_ANY_SIZE = "each image would get a size of its own"
_ADVICE = {
    "RandomIoUCrop": f"{_OF_ANY_SIZE}; the nearest is RandomBoxCrop",
    "RandomZoomOut": f"{_OF_ANY_SIZE}; the nearest is RandomZoomOut(keep_size=True)",
    "RandomShortestSize": f"{_OF_ANY_SIZE}; the nearest is RandomScaleCrop",
    "RandomResize": f"{_OF_ANY_SIZE}, unless a RandomCrop that does not pad follows it",
    "ScaleJitter": f"{_OF_ANY_SIZE}, unless the recipe's FixedSizeCrop of that size follows it",
    "Lambda": "write it as jaxaug.Layer",
}


def converted(step: Any, port: Port) -> Steps:
    def rule() -> Any:
        kind = type(step)
        if re.fullmatch(r"\w+Preset(Train|Eval)", kind.__name__):  # a recipe's
            return converted(step.transforms, port)
        if isinstance(step, ja.Transform):
            return step
        known = kind.__module__.startswith(("torchvision.", "torch.nn.")) and kind.__name__ in RULES
        require(known, _ADVICE.get(kind.__name__, ""))
        return RULES[kind.__name__](step, port)

    return port.attempt(step, rule)


def in_turn(members: Iterable[Any], port: Port) -> Steps:
    """A change of scale takes with it the steps that bring the images back to one size."""
    waiting, steps, outer = list(members), list[Any](), port.on_pillow
    while waiting:
        names = " ".join(type(member).__name__ for member in waiting)
        port.on_pillow = outer or "ToTensor" in names
        found = (
            (m, rule) for text, rule in _GROUPS.items() if (m := re.match(rf"{text}\b", names))
        )
        if group := next(found, None):
            count = len(group[0][0].split())
            steps += port.attempt(waiting[0], functools.partial(group[1], waiting[:count], port))
            del waiting[:count]
        else:
            steps += converted(waiting.pop(0), port)
    port.on_pillow = outer
    return in_order(steps)


def _scale_and_crop(group: list[Any], port: Port) -> Steps:
    resize, *between, crop = group
    require(is_v2(resize) and is_v2(crop), "only v2's is known")
    require(not crop.padding and not crop.pad_if_needed, _ADVICE["RandomResize"])
    require_defaults(resize, antialias=True)
    options = {"short_side": (resize.min_size, resize.max_size - 1), **sampling_of(resize)}
    if between and type(between[-1]).__name__ == "PadIfSmaller":
        require({(pad := between.pop()).size} == set(crop.size), "a PadIfSmaller of another size")
        options |= fills_of(pad.fill, True)
    else:
        require(resize.min_size >= max(crop.size), "it may give less than the crop takes")
    keep_cut_boxes(crop, port)
    return [*in_turn(between, port), call(ja.RandomScaleCrop, crop.size, **options)]


def _large_scale_jitter(group: list[Any], port: Port) -> Any:
    jitter, crop = group
    size = crop.crop_height, crop.crop_width
    require(tuple(jitter.target_size)[::-1] == size, _ADVICE["ScaleJitter"])
    require(crop.padding_mode == "constant", f"padding_mode={crop.padding_mode!r}")
    require_defaults(jitter, antialias=True)
    port.targets.setdefault("min_box_share", 0)
    options = {"fill": crop.fill, "mask_fill": 0, **sampling_of(jitter)}
    options |= {"scale_range": jitter.scale_range}
    return call(ja.ScaleJitter, height=size[0], width=size[1], **options)


_GROUPS = {
    "RandomResize( RandomHorizontalFlip)?( PadIfSmaller)? RandomCrop": _scale_and_crop,
    "ScaleJitter FixedSizeCrop": _large_scale_jitter,
}


def _random_choice(t: Any, port: Port) -> Any:
    options = [as_one(converted(member, port)) for member in t.transforms]
    weights = unless_equal(t.p)
    by_kind: dict[type, Any] = {type(option): option for option in options}
    if len(options) == 2 and by_kind.keys() == {ja.MixUp, ja.CutMix}:
        mix, cut = by_kind[ja.MixUp], by_kind[ja.CutMix]
        share = weights[options.index(cut)] / sum(weights) if weights else 0.5
        return call(ja.MixUpCutMix, mix.alpha, cut.alpha, share, num_classes=mix.num_classes)
    return call(ja.OneOf, *options, weights=weights)


def _resize(t: Any, port: Port) -> Any:
    require_defaults(t, max_size=None)
    return call(ja.Resize, one_or_two(t.size), **resizing_of(t, port))


def _random_resized_crop(t: Any, port: Port) -> Any:
    keep_cut_boxes(t, port)
    return call(ja.RandomResizedCrop, t.size, area=t.scale, aspect=t.ratio, **resizing_of(t, port))


def _center_crop(t: Any, port: Port) -> Any:
    keep_cut_boxes(t, port)
    return call(ja.CenterCrop, t.size)


def _random_crop(t: Any, port: Port) -> Any:
    keep_cut_boxes(t, port)
    padding: Any = t.padding or 0
    if padding and is_v2(t):  # which stores (left, right, top, bottom)
        padding = padding[0] if len(set(padding)) == 1 else [padding[i] for i in (0, 2, 1, 3)]
    border = border_of(t) if padding or t.pad_if_needed else {}
    return call(ja.RandomCrop, t.size, padding=padding, pad_if_needed=t.pad_if_needed, **border)


def _rotation(t: Any, port: Port) -> Any:
    require_defaults(t, expand=False)
    return call(ja.Rotate, t.degrees, centre=t.center, **warping_of(t, port))


def _affine(t: Any, port: Port) -> Any:
    shears = [*(t.shear or ()), 0, 0, 0, 0]
    require(not (any(shears[:2]) and any(shears[2:4])), "shears along both axes at once")
    options = {"translate": t.translate, "scale": t.scale, "centre": t.center}
    options |= {"shear_x": shears[:2], "shear_y": shears[2:4]}
    return call(ja.RandomAffine, t.degrees, **options, **warping_of(t, port))


def _elastic(t: Any, port: Port) -> Any:
    require(len(set(t.alpha)) == len(set(t.sigma)) == 1, "an alpha or sigma for each axis")
    return call(ja.ElasticField, t.alpha[0], t.sigma[0], **warping_of(t, port))


def _policy(t: Any, port: Port, *names: str, **options: Any) -> Any:
    require_defaults(t, **{k: x for k, x in _POLICY_DEFAULTS.items() if hasattr(t, k)})
    options |= {name: getattr(t, name) for name in names} | sampling_of(t)
    if np.any(fill := fills_of(t.fill, False)["fill"]):
        options["fill"] = fill
    return call(getattr(ja, type(t).__name__), **options)


_POLICY_DEFAULTS = {"num_magnitude_bins": 31, "all_ops": True}


def _erasing(t: Any, port: Port) -> Any:
    fill = "normal" if t.value in (None, "random") else one_or_two(t.value)
    options = {"area": t.scale, "aspect": t.ratio, "fill": "zero" if fill == 0 else fill}
    return call(ja.RandomErasing, p=t.p, **options)


def _solarize(t: Any, port: Port) -> Any:
    [share] = port.shares(t.threshold)
    return call(ja.Solarize, 255 * share, p=t.p)


def _normalize(t: Any, port: Port) -> Any:
    mean, std = port.shares(*(np.asarray(x, float) for x in (t.mean, t.std)))
    return call(ja.Normalize, mean=mean, std=std)


def _to_dtype(t: Any, port: Port) -> Any:
    dtype = t.dtype
    if isinstance(dtype, dict):
        named = by_class_name(dtype)
        dtype = next((named[x] for x in ("Image", "Tensor", "Video", "others") if x in named), None)
    scales = getattr(t, "scale", True)
    if dtype is not None and dtype.is_floating_point:
        if scales:
            return port.to_unit_range()
        port.white = port.white or 255
    elif dtype is not None:
        require(str(dtype) == "torch.uint8" and port.white != 1, f"a cast to {dtype} here")
    return None


def _to_pil(t: Any, port: Port) -> None:
    require(port.white != 1 and t.mode is None, "a mode, or a place after a cast to floats")


def _sanitize(t: Any, port: Port) -> None:
    port.targets |= {"min_box_share": 0, "min_box_side": t.min_size}
    if t.min_area > t.min_size**2:
        port.targets["min_box_area"] = t.min_area


def _box_format(t: Any, port: Port) -> None:
    port.targets["box_format"] = name = str(getattr(t.format, "value", t.format)).lower()
    require(name in ("xyxy", "xywh", "cxcywh"), "rotated boxes")


def _weights_preset(t: Any, port: Port) -> Steps:
    """What `weights.transforms()` gives."""
    steps = (
        [call(ja.Resize, one_or_two(t.resize_size), **resizing_of(t, port))]
        if t.resize_size
        else []
    )
    steps += [call(ja.CenterCrop, one_or_two(t.crop_size))] if hasattr(t, "crop_size") else []
    return [*steps, _normalize(t, port)]


def _gaussian_noise(t: Any, port: Port) -> Any:
    require_defaults(t, clip=True)
    return call(ja.GaussianNoise, mean=t.mean, sigma=t.sigma)


def _no_clamping(t: Any, port: Port) -> None:
    require(t.clamping_mode is not None, "boxes are always cut to the picture")


Rule = Callable[[Any, Port], Any]


def _renamed(ours: str, *same: str, **attributes: str) -> Rule:
    """For a transform whose keywords are attributes of the step, of the `same` names or others."""
    attributes |= {name: name for name in same}
    return lambda t, port: call(
        getattr(ja, ours), **{k: getattr(t, x) for k, x in attributes.items()}
    )


_JITTER = "brightness", "contrast", "saturation", "hue"
_NEEDLESS = "Identity ToImage PILToTensor ToPureTensor RGB ClampBoundingBoxes SanitizeKeyPoints"
RULES: dict[str, Rule] = {
    "Compose": lambda t, port: in_turn(t.transforms, port),
    "Sequential": in_turn,
    "RandomApply": lambda t, port: sometimes(in_turn(t.transforms, port), t.p),
    "RandomChoice": _random_choice,
    "RandomOrder": lambda t, port: ja.RandomOrder(
        *(as_one(converted(x, port)) for x in t.transforms)
    ),
    "ImageClassification": _weights_preset,
    "SemanticSegmentation": _weights_preset,
    # Casts and boxes
    **dict.fromkeys(_NEEDLESS.split(), lambda t, port: None),
    **dict.fromkeys(("ToTensor", "ObjectDetection"), lambda t, port: port.to_unit_range()),
    "ToDtype": _to_dtype,
    "ConvertImageDtype": _to_dtype,
    "ToPILImage": _to_pil,
    "Normalize": _normalize,
    "SanitizeBoundingBoxes": _sanitize,
    "ConvertBoundingBoxFormat": _box_format,
    "SetClampingMode": _no_clamping,
    # Geometry
    "Resize": _resize,
    "RandomResizedCrop": _random_resized_crop,
    "CenterCrop": _center_crop,
    "RandomCrop": _random_crop,
    "Pad": lambda t, port: call(ja.Pad, t.padding, **border_of(t)),
    "FiveCrop": lambda t, port: call(ja.FiveCrop, t.size),
    "TenCrop": lambda t, port: call(ja.TenCrop, t.size, vertical_flip=t.vertical_flip),
    "RandomHorizontalFlip": _renamed("HorizontalFlip", "p"),
    "RandomVerticalFlip": _renamed("VerticalFlip", "p"),
    "RandomRotation": _rotation,
    "RandomAffine": _affine,
    "RandomPerspective": lambda t, port: call(
        ja.RandomPerspective, t.distortion_scale, p=t.p, **warping_of(t, port)
    ),
    "ElasticTransform": _elastic,
    # Colour, filters and damage
    "ColorJitter": _renamed("ColorJitter", *_JITTER),
    "RandomPhotometricDistort": _renamed("RandomPhotometricDistort", *_JITTER, "p"),
    "Grayscale": _renamed("Grayscale", "num_output_channels"),
    "RandomGrayscale": _renamed("RandomGrayscale", "p"),
    "RandomChannelPermutation": lambda t, port: ja.ChannelShuffle(p=1),
    "RandomInvert": _renamed("RandomInvert", "p"),
    "RandomEqualize": _renamed("RandomEqualize", "p"),
    "RandomAutocontrast": _renamed("RandomAutocontrast", "p"),
    "RandomPosterize": _renamed("RandomPosterize", "bits", "p"),
    "RandomAdjustSharpness": _renamed("RandomAdjustSharpness", "sharpness_factor", "p"),
    "RandomSolarize": _solarize,
    "GaussianBlur": _renamed("GaussianBlur", "sigma", size="kernel_size"),
    "GaussianNoise": _gaussian_noise,
    "JPEG": _renamed("JPEG", "quality"),
    "RandomErasing": _erasing,
    # Policies and mixes
    "RandAugment": lambda t, port: _policy(t, port, "num_ops", "magnitude"),
    "TrivialAugmentWide": _policy,
    "AutoAugment": lambda t, port: _policy(t, port, policy=t.policy.value),
    "AugMix": lambda t, port: _policy(t, port, "severity", "mixture_width", "chain_depth", "alpha"),
    "MixUp": _renamed("MixUp", "alpha", "num_classes"),
    "CutMix": _renamed("CutMix", "alpha", "num_classes"),
}
