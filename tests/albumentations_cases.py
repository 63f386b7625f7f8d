"""Each transform of Albumentations that `convert` takes: its needed arguments, and other ones."""

import albumentations as al
import cv2

CASES = {
    "HorizontalFlip": ({}, {"p": 0.8}),
    "VerticalFlip": ({}, {"p": 0.2}),
    "Transpose": ({"p": 1},),
    "RandomRotate90": ({}, {"p": 0.5}),
    "D4": ({}, {"p": 0.5}),
    "Resize": ({"height": 30, "width": 41}, {"height": 64, "width": 50, "interpolation": 2}),
    "LongestMaxSize": ({"max_size": 50}, {"max_size_hw": (70, 100), "interpolation": 2}),
    "SmallestMaxSize": ({"max_size": 45}, {"max_size_hw": (30, 60)}),
    "RandomResizedCrop": (
        {"size": (32, 40)},
        {"size": (60, 60), "scale": (0.5, 1), "ratio": (1, 2)},
    ),
    "RandomCrop": (
        {"height": 32, "width": 40},
        {"height": 64, "width": 40, "pad_if_needed": True, "fill": 200},
    ),
    "CenterCrop": (
        {"height": 33, "width": 41},
        {"height": 63, "width": 40, "pad_if_needed": True, "border_mode": cv2.BORDER_REFLECT},
    ),
    "Crop": ({"x_min": 3, "y_min": 9, "x_max": 50, "y_max": 40},),
    "Pad": ({"padding": 4}, {"padding": (1, 2, 3, 9), "border_mode": cv2.BORDER_REFLECT_101}),
    "PadIfNeeded": (
        {"min_height": 71, "min_width": 64},
        {"min_height": None, "min_width": None, "pad_height_divisor": 32, "pad_width_divisor": 16}
        | {"position": "bottom_left", "fill": (9, 99, 199), "fill_mask": 7},
    ),
    "Rotate": ({}, {"limit": (10, 40), "border_mode": cv2.BORDER_REFLECT_101, "p": 1}),
    "ShiftScaleRotate": (
        {},
        {"shift_limit": 0.2, "scale_limit": 0.3, "rotate_limit": 9, "fill": 255},
    ),
    "Affine": (
        {},
        {"scale": (0.5, 1.2), "balanced_scale": True, "keep_ratio": True, "rotate": (0, 30), "p": 1}
        | {"shear": {"x": (0, 20), "y": (-15, 0)}, "translate_px": (-2, 9), "interpolation": 2},
    ),
    "Perspective": ({}, {"scale": 0.3, "p": 1}),
    "ElasticTransform": ({}, {"alpha": 120, "sigma": 6, "p": 1}),
    "GridDistortion": ({}, {"num_steps": 4, "distort_limit": 0.5, "border_mode": 4, "p": 1}),
    "OpticalDistortion": (
        {},
        {"distort_limit": 0.4, "mode": "fisheye", "fill": (9, 255, 99), "p": 1},
    ),
    "RandomBrightnessContrast": (
        {},
        {"brightness_limit": (0, 0.4), "contrast_limit": 0.5, "brightness_by_max": False, "p": 1},
    ),
    "HueSaturationValue": (
        {},
        {"hue_shift_limit": 5, "sat_shift_limit": (0, 70), "val_shift_limit": 40, "p": 1},
    ),
    "RGBShift": ({}, {"r_shift_limit": (0, 50), "g_shift_limit": 0.2, "b_shift_limit": 5, "p": 1}),
    "ColorJitter": (
        {},
        {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1, "p": 1},
    ),
    "RandomGamma": ({}, {"gamma_limit": (30, 300), "p": 1}),
    "ToGray": ({}, {"num_output_channels": 1, "p": 1}),
    "InvertImg": ({}, {"p": 0.2}),
    "ChannelShuffle": ({}, {"p": 1}),
    "ChannelDropout": ({}, {"fill": 200, "p": 1}),
    "Solarize": ({}, {"threshold_range": (0.2, 0.9), "p": 1}),
    "Posterize": ({}, {"num_bits": (2, 6), "p": 1}),
    "Equalize": ({}, {"p": 1}),
    "CLAHE": ({}, {"clip_limit": 9, "tile_grid_size": (2, 4), "p": 1}),
    "Blur": ({}, {"blur_limit": 11, "p": 1}),
    "MedianBlur": ({}, {"blur_limit": (5, 5), "p": 1}),
    "GaussianBlur": ({}, {"blur_limit": (3, 7), "sigma_limit": (1, 4), "p": 1}),
    "MotionBlur": ({}, {"blur_limit": 13, "allow_shifted": False, "angle_range": (0, 30), "p": 1}),
    "Sharpen": ({}, {"alpha": (0.5, 1), "lightness": (0.9, 1.3), "p": 1}),
    "GaussNoise": ({}, {"std_range": (0.02, 0.1), "mean_range": (-0.1, 0.1), "p": 1}),
    "ImageCompression": ({}, {"quality_range": (10, 80), "p": 1}),
    "Downscale": (
        {},
        {"scale_range": (0.3, 0.9), "interpolation_pair": {"downscale": 1, "upscale": 2}, "p": 1},
    ),
    "CoarseDropout": (
        {},
        {"num_holes_range": (2, 6), "hole_height_range": (4, 20), "hole_width_range": (8, 12)}
        | {"fill": 255, "fill_mask": 9, "p": 1},
    ),
    "Normalize": ({}, {"mean": (120, 110, 100), "std": (60, 50, 70), "max_pixel_value": 1}),
    "ToFloat": ({},),
}


def pipeline_of(name, number, **options):
    square = [al.CenterCrop(56, 56)] * (name in ("D4", "RandomRotate90"))
    return al.Compose([*square, getattr(al, name)(**CASES[name][number])], seed=0, **options)
