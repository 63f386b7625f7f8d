"""Chain transforms at fixed parameters against Albumentations. `make parity` runs these."""

import os

import cv2
import jax
import numpy as np
import pytest
from support import difference, share_within

import jaxaug as ja

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask PyPI for its latest version
import albumentations as al

KEY = jax.random.key(0)

# Ours, theirs, and within how many levels which share of the values must be.
CASES = {
    "flip": (ja.HorizontalFlip(1), al.HorizontalFlip(p=1), 0, 1),
    "crop": (ja.Crop(3, 8, 50, 70), al.Crop(8, 3, 78, 53), 0, 1),
    "pad": (ja.Pad((3, 1, 4, 2), fill=9), al.Pad((3, 1, 4, 2), fill=9), 0, 1),
    "enlarge": (ja.Resize(200, 300), al.Resize(200, 300), 1, 1),
    "rotate": (
        ja.Rotate((23, 23), fill="reflect"),
        al.Rotate((23, 23), border_mode=cv2.BORDER_REFLECT, p=1),
        2,
        0.98,
    ),
    "gamma": (ja.RandomGamma(1.4), al.RandomGamma((140, 140), p=1), 1, 1),
    "grey": (ja.RandomGrayscale(1), al.ToGray(p=1), 1, 1),
    "solarize": (ja.Solarize(128, p=1), al.Solarize((0.5, 0.5), p=1), 0, 1),
    "brightness": (ja.RandomBrightness((1.3, 1.3)), al.ColorJitter((1.3, 1.3), 0, 0, 0, p=1), 1, 1),
    "contrast": (ja.RandomContrast((0.6, 0.6)), al.ColorJitter(0, (0.6, 0.6), 0, 0, p=1), 1, 1),
    "saturation": (
        ja.ColorJitter(0, 0, (1.5, 1.5), 0),
        al.ColorJitter(0, 0, (1.5, 1.5), 0, p=1),
        1,
        1,
    ),
    "blur": (ja.Blur(5), al.Blur((5, 5), p=1), 1, 1),
    "gaussian": (ja.GaussianBlur(9, 1.5), al.GaussianBlur((9, 9), (1.5, 1.5), p=1), 1, 1),
    "median": (ja.MedianBlur(5), al.MedianBlur((5, 5), p=1), 0, 1),
    "normalize": (ja.Normalize(), al.Normalize(), 1e-5, 1),
}


@pytest.mark.parametrize("name", CASES)
def test_pixels_are_albumentations(photos, name):
    ours, theirs, levels, share = CASES[name]
    expected = np.stack([theirs(image=photo)["image"] for photo in photos])
    assert share_within(ja.augment_batch(KEY, photos, ours), expected, levels) >= share


def test_boxes_and_keypoints_are_albumentations(photos):
    boxes, points = np.float32([[70, 50, 110, 90], [90, 60, 140, 80]]), np.float32([[80, 60]])
    theirs = al.Compose(
        [al.Crop(20, 10, 200, 140), al.HorizontalFlip(p=1), al.Rotate((23, 23), p=1)],
        bbox_params=al.BboxParams("pascal_voc"),
        keypoint_params=al.KeypointParams("xy"),
    )(image=photos[0], bboxes=boxes, keypoints=points)
    chain = ja.Chain(ja.Crop(10, 20, 130, 180), ja.HorizontalFlip(1), ja.Rotate((23, 23)))
    # Albumentations numbers pixels, whose centres are half a pixel further on.
    ours = chain(KEY, {"image": photos[0], "boxes": boxes, "keypoints": points + 0.5})
    assert difference(ours["boxes"], theirs["bboxes"]).max() < 0.01
    assert difference(ours["keypoints"] - 0.5, theirs["keypoints"]).max() < 0.01
