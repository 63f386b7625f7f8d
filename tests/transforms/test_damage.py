"""Noise, JPEG, streaks, holes and the single layers, against Pillow and OpenCV, and their draws."""

import io

import cv2
import jax
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy import stats
from support import assert_share, difference, encoded, share_within

import jaxaug as ja

KEY = jax.random.key(0)


def steps_of(transform, count=2000, size=(20, 30)):
    return [r.steps for r in ja.explain(KEY, np.zeros((count, *size, 3), np.uint8), transform)]


LAYERS = {
    "invert": (ja.RandomInvert, (), ImageOps.invert, 0),
    "equalize": (ja.RandomEqualize, (), ImageOps.equalize, 0),
    "autocontrast": (ja.RandomAutocontrast, (), ImageOps.autocontrast, 1),
    "posterize": (ja.RandomPosterize, (3,), lambda x: ImageOps.posterize(x, 3), 0),
    "sharpen": (
        ja.RandomAdjustSharpness,
        (1.7,),
        lambda x: ImageEnhance.Sharpness(x).enhance(1.7),
        1,
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_single_layer_is_pillows_for_a_share_of_the_images(photos, name):
    kind, arguments, theirs, levels = LAYERS[name]
    dim = photos // 2 + 20
    expected = np.stack([theirs(Image.fromarray(photo)) for photo in dim])
    assert difference(ja.augment_batch(KEY, dim, kind(*arguments, p=1)), expected).max() <= levels
    assert_share(list(map(bool, steps_of(kind(*arguments, p=0.3)))), 0.3)


@pytest.mark.parametrize("channels", [1, 3])
def test_grayscale_is_pillows_luma(photos, channels):
    expected = np.stack([Image.fromarray(photo).convert("L") for photo in photos])[..., None]
    ours = ja.augment_batch(KEY, photos, ja.Grayscale(channels))
    assert np.array_equal(ours, expected.repeat(channels, -1))


@pytest.mark.parametrize("quality", [5, 50, 90])
@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_what_pillow_saves_and_opens(photos, quality, channels):
    images = photos[..., :channels]
    files = [encoded(image.squeeze(), "JPEG", quality=quality) for image in images]
    expected = np.stack([np.atleast_3d(Image.open(io.BytesIO(file))) for file in files])
    ours = ja.augment_batch(KEY, images, ja.JPEG(quality))
    assert difference(ours, expected).mean() < min(0.6, difference(images, expected).mean() / 4)


def test_jpegs_quality_is_any_whole_number_of_its_range():
    qualities = [steps[0].strength["quality"] for steps in steps_of(ja.JPEG((10, 13)))]
    for quality in (10, 11, 12, 13):
        assert_share(np.equal(qualities, quality), 1 / 4)


def test_noise_is_normal_and_each_value_has_its_own():
    grey = np.full((2, 60, 60, 3), 0.5, np.float32)
    noise = ja.augment_batch(KEY, grey, ja.GaussianNoise(0.1, 0.05), value_range=(0, 1)) - grey
    assert stats.kstest(noise.ravel(), stats.norm(0.1, 0.05).cdf).pvalue > 1e-4
    planes = np.moveaxis(noise, 3, 1).reshape(6, -1)
    assert np.abs(np.corrcoef(planes) - np.eye(6)).max() < 0.08


@pytest.mark.parametrize(
    ("angle", "direction", "kernel"),
    [(0, 0, np.eye(5)[[2]].T * np.ones(5)), (45, 0, np.diag([0, 1, 1, 1, 0.0])), (90, 1, None)],
)
def test_a_motion_blur_is_opencvs_filter_with_a_line(photos, angle, direction, kernel):
    if kernel is None:  # from the pixel downward
        (kernel := np.zeros((5, 5)))[2:, 2] = 1
    expected = np.stack([cv2.filter2D(photo, -1, kernel / kernel.sum()) for photo in photos])
    ours = ja.augment_batch(KEY, photos, ja.MotionBlur(5, angle, direction, p=1))
    assert difference(ours, expected).max() <= 1


def test_coarse_dropout_paints_the_boxes_that_explain_gives():
    transform = ja.CoarseDropout((1, 3), (0.1, 0.4), (2, 5), fill=(1, 2, 3), p=1)
    white = np.full((300, 20, 30, 3), 255, np.uint8)
    expected, boxes = (
        white.copy(),
        [steps[0].strength["boxes"] for steps in steps_of(transform, 300)],
    )
    for image, own in zip(expected, boxes, strict=True):
        for top, left, bottom, right in np.int32(own):
            image[top:bottom, left:right] = 1, 2, 3
    assert np.array_equal(ja.augment_batch(KEY, white, transform), expected)
    every = np.concatenate(boxes)
    heights, widths = (every[:, 2:] - every[:, :2]).T
    assert (set(map(len, boxes)), set(heights), set(widths)) == (
        {1, 2, 3},
        {*range(2, 8)},
        {2, 3, 4, 5},
    )
    assert every.min(axis=0)[:2].tolist() == [0, 0] and every.max(axis=0)[2:].tolist() == [20, 30]


def test_cutout_is_a_square_of_its_size_about_any_pixel():
    painted = (
        ja.augment_batch(KEY, np.zeros((900, 16, 16, 1), np.uint8), ja.Cutout(6))[..., 0] == 128
    )
    heights, widths = painted.any(axis=2).sum(axis=1), painted.any(axis=1).sum(axis=1)
    assert np.array_equal(painted.sum(axis=(1, 2)), heights * widths)
    assert set(heights.tolist()) == {3, 4, 5, 6}
    assert_share(heights == 6, 11 / 16)


@pytest.mark.parametrize("normalised", [False, True])
def test_erasing_takes_a_number_as_its_fill(normalised):
    erase = ja.RandomErasing(1, area=(0.25, 0.25), aspect=(1, 1), fill=(1, 2, 3))
    result = ja.Chain(*[ja.Normalize()] * normalised, erase)(KEY, np.zeros((8, 8, 3), np.uint8))
    assert np.all(result == np.array([1, 2, 3]), axis=-1).sum() == 16


ENHANCERS = ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color


def jittered(photo, drawn):
    image, names = Image.fromarray(photo), ("brightness", "contrast", "saturation")
    for place in np.int32(drawn["order"]):
        image = ENHANCERS[place](image).enhance(drawn[names[place]]) if place < 3 else image
    return np.asarray(image)


def test_a_jitter_in_random_order_is_pillows_in_that_order(photos):
    jitter, images = (
        ja.ColorJitter(0.6, 0.6, 0.6, 0, random_order=True),
        np.tile(photos, (4, 1, 1, 1)),
    )
    drawn = [record.steps[0].strength for record in ja.explain(KEY, images, jitter)]
    expected = np.stack(list(map(jittered, images, drawn)))
    assert share_within(ja.augment_batch(KEY, images, jitter), expected, 4) > 0.999
    orders = [tuple(steps[0].strength["order"]) for steps in steps_of(jitter, 4800)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 1e-4


def test_photometric_distortion_is_pillows_and_each_change_has_its_own_chance(photos):
    distort, images = ja.RandomPhotometricDistort(hue=0, p=0.6), np.tile(photos, (4, 1, 1, 1))
    drawn = [record.steps[0].strength for record in ja.explain(KEY, images, distort)]
    pairs = zip(images, drawn, strict=True)
    expected = np.stack([jittered(x, own)[..., np.int32(own["channels"])] for x, own in pairs])
    assert share_within(ja.augment_batch(KEY, images, distort), expected, 4) > 0.999
    drawn = [steps[0].strength for steps in steps_of(distort)]
    assert_share([x["contrast"] != 1 and x["brightness"] != 1 for x in drawn], 0.36)
    assert_share([x["channels"] != [0, 1, 2] for x in drawn], 0.6 * 5 / 6)
    assert_share([x["order"][1] == 1 for x in drawn], 0.5)


OPTIONS = ja.layers.flipX, ja.RandomInvert(1), ja.Rotate90(2), ja.Identity()


@pytest.mark.parametrize(
    ("transform", "outcomes"), [(ja.SomeOf(*OPTIONS, n=2), 6), (ja.RandomOrder(*OPTIONS), 24)]
)
def test_each_subset_or_order_is_equally_likely(transform, outcomes):
    names = [" ".join(step.name for step in steps) for steps in steps_of(transform)]
    counts = np.unique(names, return_counts=True)[1]
    assert len(counts) == outcomes and stats.chisquare(counts).pvalue > 1e-4


def test_a_random_order_applies_the_steps_in_the_order_that_it_tells():
    steps = ja.RandomBrightness((2, 2)), ja.RandomInvert(1)
    images, either = np.full((32, 2, 2, 3), 40, np.uint8), ja.RandomOrder(*steps)
    firsts = [record.steps[0].name for record in ja.explain(KEY, images, either)]
    expected = [175 if name == "RandomBrightness" else 255 for name in firsts]
    assert ja.augment_batch(KEY, images, either)[:, 0, 0, 0].tolist() == expected
    assert len(set(expected)) == 2


def test_each_layer_of_rand_augment_draws_its_own_magnitude_from_a_range():
    policy = ja.RandAugment(2, (3, 5), layers=["Rotate"])
    degrees = np.abs([[step.strength["degrees"] for step in steps] for steps in steps_of(policy)])
    assert np.unique(degrees.round(3)).tolist() == [3, 4, 5]
    assert_share(degrees[:, 0] == degrees[:, 1], 1 / 3)
