"""The transforms that follow Albumentations give its pixels for the same params."""

import albumentations as al
import cv2
import jax
import numpy as np
import pytest
from compiled_text import gathers_and_scatters, lowered_for
from scipy import ndimage
from support import difference, noise, share_within

import jaxaug as ja

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KEY = jax.random.key(0)
WARPED = 1 if cv2.__version__ >= "5" else 3  # levels: OpenCV 4 rounds to a 32nd of a pixel
FIXED = [
    (al.RandomBrightnessContrast((0.1, 0.1), (-0.3, -0.3)), 1),
    (al.RandomBrightnessContrast((0.3, 0.3), (0.2, 0.2), brightness_by_max=False), 1),
    (al.HueSaturationValue((10, 10), (-30, -30), (20, 20)), 3),  # it has only 180 hues
    (al.RGBShift((9, 9), (-20, -20), (3, 3)), 1),
    (al.Equalize(), 0),
    (al.MedianBlur((7, 7)), 0),
    (al.Sharpen((0.4, 0.4), (0.8, 0.8)), 1),
    (al.Downscale((0.37, 0.37)), 0),
    (al.Downscale((0.6, 0.6), {"downscale": cv2.INTER_LINEAR, "upscale": cv2.INTER_CUBIC}), 2),
    (al.Resize(31, 90), 1),
    (al.LongestMaxSize(37, interpolation=cv2.INTER_CUBIC), 1),
    (al.CenterCrop(52, 40, pad_if_needed=True, fill=9), 0),
    (al.OpticalDistortion((0.3, 0.3), fill=(9, 99, 199)), WARPED),
    (al.OpticalDistortion((-0.3, -0.3), mode="fisheye"), WARPED),
    (al.GridDistortion(4, (0.2, 0.2)), WARPED),
    (
        al.Affine(
            {"x": (0.8, 0.8), "y": (1.1, 1.1)}, 0.1, rotate=(20, 20), shear={"x": 9, "y": -4}
        ),
        WARPED,
    ),
]


@pytest.fixture(scope="module")
def photo():
    return ja.sample_photos((45, 63))[0]


@pytest.mark.parametrize(("theirs", "levels"), FIXED, ids=lambda x: type(x).__name__)
def test_the_same_params_give_its_pixels(photo, theirs, levels):
    theirs.p = 1
    expected = theirs(image=photo)["image"]
    assert share_within(ja.convert(theirs)(KEY, photo), expected, levels) >= 0.99
    assert expected.shape != photo.shape or share_within(photo, expected, levels) < 0.9


def test_its_jpeg_takes_the_first_channel_for_blue(photo):
    expected = al.ImageCompression(quality_range=(40, 40), p=1)(image=photo)["image"]
    blue, red = (difference(ja.JPEG(40, bgr=x)(KEY, photo), expected).mean() for x in (True, False))
    assert blue < 0.6 and red > 2


def test_a_perspective_is_its_warp_for_the_same_corners(photo):
    ours = ja.Perspective(0.2, p=1)
    corners = np.float32(ja.explain(KEY, photo[None], ours)[0].steps[0].strength["corners"])
    geometry = al.augmentations.geometric.functional
    params = geometry.compute_perspective_params(corners, photo.shape[:2])
    expected = geometry.perspective(photo, *params, 0, cv2.BORDER_CONSTANT, True, cv2.INTER_LINEAR)
    assert share_within(ja.augment_batch(KEY, photo[None], ours)[0], expected, WARPED) >= 0.99


@pytest.mark.parametrize(("sigma", "border"), [(0.6, "reflect"), (3, "reflect"), (50, "edge")])
def test_an_elastic_field_is_smoothed_by_a_true_gaussian(sigma, border):
    from jaxaug.transforms.smooth_warps import _smoothed

    values = np.float32(noise(70, 41)) - 127.5
    mode = {"reflect": "mirror", "edge": "nearest"}[border]
    expected = ndimage.gaussian_filter(values, sigma, mode=mode, radius=int(8 * sigma + 1) // 2)
    assert difference(_smoothed(values, sigma, border), expected).max() < 0.01 * expected.std()


WARPS = ja.Chain(
    ja.ElasticField(40, 5, p=0.7),
    ja.OneOf(ja.OpticalDistortion(0.3, p=1), ja.Affine(degrees=(5, 20), p=1), ja.Perspective(p=1)),
    ja.GridDistortion(preset="albumentations"),
    ja.HorizontalFlip(),
)
DAMAGE = ja.Chain(ja.Downscale((0.3, 0.8)), ja.Sharpen(), ja.RandomEqualize(preset="opencv"))


@pytest.mark.slow
def test_targets_follow_the_warps():
    image = np.zeros((8, 48, 64, 3), np.uint8)
    image[:, 14:32, 20:44, 0] = image[:, 23:26, 29:32, 1] = 255
    batch = {
        "image": image,
        "mask": image[..., 0] // 255,
        "keypoints": np.tile([30.5, 24.5], (8, 1, 1)),
    }
    batch["boxes"] = np.tile(np.float32([20, 14, 44, 32]), (8, 1, 1))
    result = jax.device_get(ja.augment_batch(KEY, batch, WARPS, targets=ja.Targets(mask_fill=0)))
    assert np.mean((result["image"][..., 0] > 127) == result["mask"]) > 0.99
    for pixels, [box], [point] in zip(
        *map(result.get, ("image", "boxes", "keypoints")), strict=True
    ):
        rows, columns = np.nonzero(pixels[..., 0] > 127)
        bounds = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert difference(box, bounds).max() <= 1.5
        assert (
            difference(point, np.add(ndimage.center_of_mass(pixels[..., 1]), 0.5)[::-1]).max() < 1
        )


@pytest.mark.slow
@pytest.mark.parametrize("transform", [WARPS, DAMAGE], ids=["warps", "damage"])
def test_the_strategies_agree_and_a_tpu_gathers_nothing(transform):
    images = ja.sample_photos((24, 32))
    batch = {"image": images, "mask": images[..., 0] // 64}
    expected = ja.augment_batch(KEY, batch, transform, strategy="map")
    for strategy in ("vmap", "tpu"):

        def run(batch, strategy=strategy):
            return ja.augment_batch(KEY, batch, transform, strategy=strategy)

        assert all(share_within(run(batch)[name], expected[name], 1) >= 0.999 for name in batch)
    assert gathers_and_scatters(lowered_for("tpu", run, batch)) == 0


def test_dropout_cuts_and_drops_boxes_as_it_does_for_the_same_holes():
    dropout = al.augmentations.dropout.functional
    ours = ja.CoarseDropout((2, 4), (8, 20), (8, 20), mask_fill=9, hides_targets=True, p=0.9)
    corners = np.random.default_rng(0).integers(0, 22, (32, 6, 2))
    boxes = np.float32(np.concatenate([corners, corners + 8], axis=2))
    batch = {"image": np.ones((32, 30, 30, 1), np.uint8), "mask": np.ones((32, 30, 30), np.uint8)}
    batch |= {"boxes": boxes, "keypoints": boxes[..., :2] + 0.5}
    result = jax.device_get(
        ja.augment_batch(KEY, batch, ours, targets=ja.Targets(min_box_share=0.3))
    )
    assert np.array_equal(result["mask"], np.where(result["image"][..., 0], 1, 9))
    assert 0.3 < result["box_valid"].mean() < 0.9
    for i, record in enumerate(ja.explain(KEY, batch, ours)):
        holes = np.array([x for step in record.steps for x in step.strength["boxes"]]).reshape(
            -1, 4
        )
        expected = dropout.filter_bboxes_by_holes(
            boxes[i], holes[:, [1, 0, 3, 2]], (30, 30), 0, 0.3
        )
        assert np.array_equal(result["boxes"][i][result["box_valid"][i]], expected)
        seen = result["image"][i, corners[i, :, 1], corners[i, :, 0], 0]
        assert np.array_equal(result["keypoint_visible"][i], seen)
