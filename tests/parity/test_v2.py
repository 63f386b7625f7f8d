"""Transforms against torchvision's v2 and Albumentations: their pixels, and their draws."""

import os

import jax
import numpy as np
import pytest
import torch
from dino import dino_views
from PIL import Image
from scipy import stats
from support import assert_matches, difference, share_within
from torchvision.transforms import v2

import jaxaug as ja

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask PyPI for its latest version
import albumentations as al

KEY, COUNT = jax.random.key(0), 3000
F = v2.functional


def drawn(transform, images):
    return [record.steps[0].strength for record in ja.explain(KEY, images, transform)]


def blank(count=COUNT):
    return np.zeros((count, 40, 60, 3), np.uint8)


def their_params(transform):
    torch.manual_seed(0)
    return [transform.make_params([Image.new("RGB", (60, 40))]) for _ in range(COUNT)]


def assert_alike(ours, theirs):
    ours, theirs = (np.reshape(np.float32(x), (len(x), -1)) for x in (ours, theirs))
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-4


SAME = {
    "RandomInvert": ({"p": 1}, 0),
    "RandomEqualize": ({"p": 1}, 0),
    "RandomAutocontrast": ({"p": 1}, 1),
    "RandomPosterize": ({"bits": 3, "p": 1}, 0),
    "RandomAdjustSharpness": ({"sharpness_factor": 2, "p": 1}, 1),
    "Grayscale": ({"num_output_channels": 3}, 0),
    "Identity": ({}, 0),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_call_gives_torchvisions_pixels(photos, name):
    options, levels = SAME[name]
    expected = np.stack([getattr(v2, name)(**options)(Image.fromarray(x)) for x in photos])
    ours = ja.augment_batch(KEY, photos, getattr(ja, name)(**options))
    assert difference(ours, expected).max() <= levels


def test_ten_crops_come_in_torchvisions_order(photos):
    for vertical in (False, True):
        theirs = v2.TenCrop((40, 50), vertical)(Image.fromarray(photos[0]))
        assert np.array_equal(ja.TenCrop((40, 50), vertical_flip=vertical)(KEY, photos[0]), theirs)


def test_jpeg_is_torchvisions(photos):
    expected = np.stack([F.jpeg(Image.fromarray(photo), 30) for photo in photos])
    assert difference(ja.augment_batch(KEY, photos, ja.JPEG(30)), expected).mean() < 0.6
    theirs = [x["quality"] for x in their_params(v2.JPEG((20, 40)))]
    assert_alike([x["quality"] for x in drawn(ja.JPEG((20, 40)), blank())], theirs)


def test_noise_has_torchvisions_values():
    torch.manual_seed(0)
    theirs = v2.GaussianNoise(0.1, 0.3)(torch.full((3, 100, 100), 0.5)).ravel()
    grey = np.full((100, 100, 3), 0.5, np.float32)
    assert_alike(ja.GaussianNoise(0.1, 0.3)(KEY, grey, value_range=(0, 1)).ravel(), theirs)


def test_a_perspective_has_torchvisions_pixels_and_corners(photos):
    transform, start = ja.RandomPerspective(0.6, p=1), [[0, 0], [210, 0], [210, 148], [0, 148]]
    pairs = zip(photos, drawn(transform, photos), strict=True)
    expected = [F.perspective(Image.fromarray(x), start, own["corners"]) for x, own in pairs]
    assert_matches("warp", ja.augment_batch(KEY, photos, transform), np.stack(expected))
    from torchvision.transforms import RandomPerspective

    torch.manual_seed(0)
    theirs = [RandomPerspective.get_params(60, 40, 0.6)[1] for _ in range(COUNT)]
    assert_alike([x["corners"] for x in drawn(transform, blank())], theirs)


def test_zooming_out_has_torchvisions_canvases():
    ours = [
        [x["left"], x["top"], x["width"] - 60 - x["left"], x["height"] - 40 - x["top"]]
        for x in drawn(ja.RandomZoomOut(keep_size=True, p=1), blank())
    ]
    assert_alike(ours, [x["padding"] for x in their_params(v2.RandomZoomOut(p=1))])


def test_scale_jitter_has_torchvisions_sizes():
    ours = [[x["height"], x["width"]] for x in drawn(ja.ScaleJitter(50), blank())]
    assert_alike(ours, [x["size"] for x in their_params(v2.ScaleJitter((50, 50)))])


def test_an_affine_has_torchvisions_translations_and_centre(photos):
    ours = drawn(ja.RandomAffine(0, (0.3, 0.1)), blank())
    theirs = their_params(v2.RandomAffine(0, (0.3, 0.1)))
    assert_alike([[x["x"], x["y"]] for x in ours], [x["translate"] for x in theirs])
    options = {"interpolation": v2.InterpolationMode.BILINEAR, "center": [30, 90], "fill": 128}
    expected = [F.affine(Image.fromarray(x), 20, [0, 0], 1.3, [0, 0], **options) for x in photos]
    transform = ja.RandomAffine(
        (20, 20), scale=(1.3, 1.3), centre=(30, 90), interpolation="bilinear", fill=128
    )
    assert_matches("warp", ja.augment_batch(KEY, photos, transform), np.stack(expected))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ja.ColorJitter(0.4, 0.4, 0.4, 0.1), v2.ColorJitter(0.4, 0.4, 0.4, 0.1)),
        (ja.RandomPhotometricDistort(), v2.RandomPhotometricDistort()),
        (
            ja.RandomOrder(ja.RandomInvert(1), ja.RandomBrightness(0.9)),
            v2.RandomOrder([v2.RandomInvert(1), v2.ColorJitter(0.9)]),
        ),
        (ja.RandomCrop(12, pad_if_needed=True), v2.RandomCrop(12, pad_if_needed=True)),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_the_results_have_torchvisions_distribution(photos, ours, theirs):
    image = np.float32(photos[0, ::16, ::12]) / 255
    torch.manual_seed(0)
    expected = np.stack([theirs(torch.tensor(image).permute(2, 0, 1)) for _ in range(COUNT)])
    result = ja.augment_batch(KEY, np.stack([image] * COUNT), ours, value_range=(0, 1))
    summaries = (
        np.c_[x.mean((2, 3)), x.std((2, 3))] for x in (result.transpose(0, 3, 1, 2), expected)
    )
    ours, theirs = summaries
    noise = np.random.default_rng(0).normal(0, 0.002, (2, *ours.shape))  # which hides rounding
    assert_alike(ours + noise[0], theirs + noise[1])


ALBUMENTATIONS = {
    "MotionBlur": (ja.MotionBlur(p=1), al.MotionBlur(allow_shifted=False, p=1)),
    "CoarseDropout": (ja.CoarseDropout(p=1), al.CoarseDropout(p=1)),
    "Transpose": (ja.Transpose(), al.Transpose()),
    "SomeOf": (
        ja.SomeOf(ja.RandomInvert(1), ja.VerticalFlip(1), ja.HorizontalFlip(1), n=2),
        al.SomeOf([al.InvertImg(p=1), al.VerticalFlip(p=1), al.HorizontalFlip(p=1)], n=2),
    ),
    "RandomMaskCrop": (ja.RandomMaskCrop(30), al.CropNonEmptyMaskIfExists(30, 30)),
}


@pytest.mark.parametrize("name", ALBUMENTATIONS)
def test_the_results_have_albumentations_mean_and_spread(photos, name):
    ours, theirs = ALBUMENTATIONS[name]
    image, mask = photos[0, :100, :100].copy(), np.zeros((100, 100), np.uint8)
    mask[10:30, 60:65] = 1
    pipeline = al.Compose([theirs], seed=0)
    expected = np.stack([pipeline(image=image, mask=mask)["image"] for _ in range(COUNT)])
    batch = {"image": np.stack([image] * COUNT), "mask": np.stack([mask] * COUNT)}
    result = np.asarray(ja.augment_batch(KEY, batch, ours)["image"])
    spread = expected.std(axis=0).mean()
    assert difference(result.mean(axis=0), expected.mean(axis=0)).mean() < 0.15 * spread
    assert abs(result.std(axis=0).mean() / spread - 1) < 0.1


def test_a_grid_distortion_has_albumentations_cells():
    """Its pixels differ: it shows the edge between two cells twice."""
    theirs = al.GridDistortion(p=1)
    theirs.set_random_seed(0)
    maps = (theirs.get_params_dependent_on_data({"shape": (40, 60, 3)}, {}) for _ in range(COUNT))
    widths = [np.diff(each["map_x"][0, [0, 11, 23, 35, 47, 59]]) for each in maps]
    assert_alike([x["widths"] for x in drawn(ja.GridDistortion(p=1), blank())], widths)


@pytest.mark.parametrize(("angle", "direction"), [(0, 0), (30, 0.5), (200, -1), (100, 0.2)])
def test_a_motion_blur_has_albumentations_pixels(photos, angle, direction):
    theirs = al.MotionBlur((7, 7), False, (angle, angle), (direction, direction), p=1)
    ours = ja.MotionBlur(7, angle, direction, p=1)(KEY, photos[0])
    assert share_within(ours, theirs(image=photos[0])["image"], 1) == 1


def test_dinos_views_have_the_distribution_of_its_own_code(photos):
    recipe, photo = ja.DINO(48, 24, 2), photos[1]
    loader = ja.data.load([photo], batch_size=1500, training=True, **recipe.loader_options)
    ours = ja.augment_batch(KEY, next(iter(loader)), recipe)["views"]
    torch.manual_seed(0)
    augment = dino_views(48, 24, 2)
    theirs = zip(*(augment(Image.fromarray(photo)) for _ in range(1500)), strict=True)

    def summary(x):
        return np.c_[x.mean((1, 2)), x.std((1, 2, 3)), np.abs(np.diff(x, axis=1)).mean((1, 2, 3))]

    for view, expected in zip(ours, theirs, strict=True):
        assert_alike(summary(np.float32(view)), summary(np.float32(np.stack(expected))))
