"""Deterministic pixel functions, with Pillow's meaning for each factor, threshold and angle."""

from jaxaug.ops.functions import (
    autocontrast,
    brightness,
    color,
    contrast,
    equalize,
    flip_left_right,
    invert,
    posterize,
    rotate,
    sharpness,
    shear_x,
    shear_y,
    solarize,
    translate_x,
    translate_y,
)

__all__ = [
    "autocontrast",
    "brightness",
    "color",
    "contrast",
    "equalize",
    "flip_left_right",
    "invert",
    "posterize",
    "rotate",
    "sharpness",
    "shear_x",
    "shear_y",
    "solarize",
    "translate_x",
    "translate_y",
]
