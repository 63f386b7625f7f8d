"""Everyday transforms and pipelines, each with Albumentations' nearest call.

The two do like work, and not the same: Albumentations' resize does not antialias, for one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from device_peers import albumentations

import jaxaug as ja

_JITTER = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}


class Case(NamedTuple):
    ours: ja.Transform
    theirs: Callable[[Any], Any]
    """Takes the module `albumentations`."""
    has_mask: bool = False

    def batch(self, images: np.ndarray) -> dict[str, np.ndarray]:
        return {"image": images} | ({"mask": images[..., 0] // 64} if self.has_mask else {})


def _like(ours: ja.Transform, name: str, *arguments: Any, **options: Any) -> Case:
    return Case(ours, lambda peer: getattr(peer, name)(*arguments, **options, p=1))


def common(side: int) -> dict[str, Case]:
    """The 18 that most pipelines are made of, each applied to every image."""
    crop = side * 7 // 8
    cases = [
        _like(ja.HorizontalFlip(p=1), "HorizontalFlip"),
        _like(ja.Rotate(degrees=30), "Rotate", 30),
        _like(ja.RandomPerspective(p=1), "Perspective"),
        _like(ja.GridDistortion(p=1), "GridDistortion"),
        _like(ja.RandomResizedCrop(crop), "RandomResizedCrop", (crop, crop)),
        _like(ja.ColorJitter(**_JITTER), "ColorJitter", **_JITTER),
        _like(ja.HSVJitter(), "HueSaturationValue"),
        _like(ja.RandomGamma(), "RandomGamma"),
        _like(ja.RandomEqualize(p=1), "Equalize"),
        _like(ja.CLAHE(), "CLAHE"),
        _like(ja.Blur(size=(3, 7)), "Blur", (3, 7)),
        _like(ja.GaussianBlur(sigma=(0.1, 2)), "GaussianBlur", sigma_limit=(0.1, 2)),
        _like(ja.MedianBlur(size=3), "MedianBlur", (3, 3)),
        _like(ja.MotionBlur(p=1), "MotionBlur"),
        _like(ja.GaussianNoise(), "GaussNoise"),
        _like(ja.JPEG(), "ImageCompression", quality_range=(50, 95)),
        _like(ja.CoarseDropout(p=1), "CoarseDropout"),
        _like(ja.Normalize(), "Normalize"),
    ]
    return {type(case.ours).__name__: case for case in cases}


def others(side: int) -> dict[str, Case]:
    """The rest of those that Albumentations has too."""
    crop = side * 7 // 8
    affine = {"degrees": 20, "scale": (0.8, 1.2), "interpolation": "bilinear"}
    cases = [
        _like(ja.VerticalFlip(p=1), "VerticalFlip"),
        _like(ja.Transpose(p=1), "Transpose"),
        _like(ja.Rotate90(), "RandomRotate90"),
        _like(ja.RandomAffine(**affine), "Affine", rotate=(-20, 20), scale=(0.8, 1.2)),
        _like(ja.Warp(), "ElasticTransform"),
        _like(ja.GridShuffle(), "RandomGridShuffle"),
        _like(ja.RandomCrop(crop), "RandomCrop", crop, crop),
        _like(ja.CenterCrop(crop), "CenterCrop", crop, crop),
        _like(ja.Pad(16), "Pad", 16),
        _like(ja.Resize((crop, crop)), "Resize", crop, crop),
        _like(ja.RandomBrightness(), "RandomBrightnessContrast", contrast_limit=0),
        _like(ja.RandomContrast(), "RandomBrightnessContrast", brightness_limit=0),
        _like(ja.RandomGrayscale(p=1), "ToGray"),
        _like(ja.ChannelShuffle(p=1), "ChannelShuffle"),
        _like(ja.ChannelDrop(p=1), "ChannelDropout"),
        _like(ja.Solarize(p=1), "Solarize"),
        _like(ja.RandomInvert(p=1), "InvertImg"),
        _like(ja.RandomPosterize(4, p=1), "Posterize", 4),
        _like(ja.RandomAutocontrast(p=1), "AutoContrast"),
        _like(ja.RandomAdjustSharpness(2, p=1), "Sharpen"),
        _like(ja.RandomErasing(p=1), "Erasing"),
    ]
    return {type(case.ours).__name__: case for case in cases}


def ported(side: int) -> dict[str, Case]:
    """Those that were made to match Albumentations, as `convert` gives them."""
    calls: dict[str, dict[str, Any]] = {
        "RandomBrightnessContrast": {},
        "HueSaturationValue": {},
        "RGBShift": {},
        "Downscale": {},
        "Sharpen": {},
        "MedianBlur": {"blur_limit": (7, 7)},
        "ShiftScaleRotate": {},
        "Perspective": {},
        "OpticalDistortion": {},
        "ElasticTransform": {"alpha": 120, "sigma": 6},
    }
    return {
        f"{name}, converted": _like(
            ja.convert(getattr(albumentations(), name)(**options, p=1)), name, **options
        )
        for name, options in calls.items()
    }


def pipelines(side: int) -> dict[str, Case]:
    crop = side * 7 // 8
    view = ja.Chain(
        ja.RandomResizedCrop(crop),
        ja.HorizontalFlip(),
        ja.ColorJitter(**_JITTER, p=0.8),
        ja.RandomGrayscale(p=0.2),
        ja.GaussianBlur(sigma=(0.1, 2), p=0.5),
        ja.Normalize(),
    )
    blur = ja.OneOf(ja.MotionBlur(p=1), ja.MedianBlur(size=3), ja.Blur(size=(3, 7)))
    segmentation = ja.Chain(
        ja.RandomCrop(crop),
        ja.HorizontalFlip(),
        ja.Rotate(degrees=45, p=0.5),
        ja.GridDistortion(p=0.3),
        ja.RandomApply(blur, p=0.2),
        ja.CLAHE(p=0.3),
        ja.HSVJitter(p=0.5),
        ja.CoarseDropout(p=0.5),
        ja.Normalize(),
    )

    def their_view(al: Any) -> Any:
        geometry = [al.RandomResizedCrop((crop, crop)), al.HorizontalFlip()]
        color = [al.ColorJitter(**_JITTER, p=0.8), al.ToGray(p=0.2)]
        blur = al.GaussianBlur(sigma_limit=(0.1, 2), p=0.5)
        return al.Compose([*geometry, *color, blur, al.Normalize()])

    def their_segmentation(al: Any) -> Any:
        moves = [al.RandomCrop(crop, crop), al.HorizontalFlip(), al.Rotate(45, p=0.5)]
        blurs = [al.MotionBlur(p=1), al.MedianBlur((3, 3), p=1), al.Blur((3, 7), p=1)]
        damage = [al.GridDistortion(p=0.3), al.OneOf(blurs, p=0.2), al.CLAHE(p=0.3)]
        rest = [al.HueSaturationValue(p=0.5), al.CoarseDropout(p=0.5), al.Normalize()]
        return al.Compose([*moves, *damage, *rest])

    return {
        "SimCLR's view": Case(view, their_view),
        "segmentation, with a mask": Case(segmentation, their_segmentation, has_mask=True),
    }
