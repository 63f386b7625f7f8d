"""The 14 layers of `randomAugmentJax`. Each is a transform; docs/transforms.md has their draws."""

from jaxaug.transforms.layers import (
    auto_contrast,
    brightness,
    color_degen,
    cutout,
    equalize,
    flipX,
    posterize,
    random_contrast,
    rotate,
    sharpness,
    shear,
    solarize,
    solarize_pix,
    translate,
)

__all__ = [
    "auto_contrast",
    "brightness",
    "color_degen",
    "cutout",
    "equalize",
    "flipX",
    "posterize",
    "random_contrast",
    "rotate",
    "sharpness",
    "shear",
    "solarize",
    "solarize_pix",
    "translate",
]
