"""The 14 layers: each one's pixels against Pillow or dm_pix, and each one's draws."""

import dm_pix
import jax
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy import stats
from support import assert_matches, assert_share, difference, draws

import jaxaug
from jaxaug import layers

BILINEAR = {"resample": Image.Resampling.BILINEAR, "fillcolor": (128,) * 3}


def translate(image, x, y):
    matrix = (1, 0, -x * image.width, 0, 1, -y * image.height)
    return image.transform(image.size, Image.AFFINE, matrix, **BILINEAR)


def shear(image, x, y):
    centre = np.array([[1, 0, image.width / 2], [0, 1, image.height / 2], [0, 0, 1]])
    along_x, along_y = np.eye(3), np.eye(3)
    along_x[0, 1], along_y[1, 0] = x, y
    matrix = centre @ along_y @ along_x @ np.linalg.inv(centre)
    return image.transform(image.size, Image.AFFINE, matrix[:2].ravel().tolist(), **BILINEAR)


def pix_contrast(image, factor):
    return np.clip(dm_pix.adjust_contrast(np.float32(image) / 255, factor), 0, 1) * 255


def add_then_solarize(image, added, threshold):
    return dm_pix.solarize(np.clip(np.float32(image) + added, 0, 255) / 255, threshold / 255) * 255


REFERENCES = {
    "flipX": ("exact", ImageOps.mirror),
    "translate": ("warp", translate),
    "color_degen": ("blend", lambda image, f: ImageEnhance.Color(image).enhance(f)),
    "auto_contrast": ("blend", ImageOps.autocontrast),
    "equalize": ("exact", ImageOps.equalize),
    "random_contrast": ("blend", pix_contrast),
    "brightness": ("blend", lambda image, f: ImageEnhance.Brightness(image).enhance(f)),
    "rotate": ("warp", lambda image, degrees: image.rotate(degrees, **BILINEAR)),
    "solarize": ("blend", add_then_solarize),
    "solarize_pix": ("exact", ImageOps.solarize),
    "shear": ("warp", shear),
    "posterize": ("exact", lambda image, bits: ImageOps.posterize(image, int(bits))),
    "sharpness": ("blend", lambda image, f: ImageEnhance.Sharpness(image).enhance(f)),
}


def test_every_layer_has_a_reference_or_a_test_of_its_own():
    assert {*REFERENCES, "cutout"} == set(layers.__all__)
    assert [layer.name for layer in jaxaug.randomLayers] == [
        *("flipX", "translate", "color_degen", "auto_contrast", "equalize"),
        *("random_contrast", "brightness", "cutout", "rotate"),
    ]


@pytest.mark.parametrize("name", REFERENCES)
def test_layer_matches_its_reference_at_the_strength_it_drew(photos, name):
    layer, (kind, reference) = getattr(layers, name), REFERENCES[name]
    for seed, photo in enumerate(photos // 4 * 3 + 20):
        key = jax.random.key(seed)
        strength = layer._params_for(key)[: len(layer.op.units)].tolist()
        ours = layer(key, photo)
        assert_matches(kind, ours, reference(Image.fromarray(photo), *strength))
        assert difference(ours, photo).max() > 0


def test_cutout_paints_one_box_of_up_to_a_third_anywhere():
    black = np.zeros((400, 30, 61, 3), np.uint8)
    painted = np.asarray(jaxaug.augment_batch(jax.random.key(0), black, layers.cutout))
    assert set(np.unique(painted)) == {0, 128}
    masks = painted[..., 0] > 0
    heights, widths = masks.any(axis=2).sum(axis=1), masks.any(axis=1).sum(axis=1)
    assert np.array_equal(masks.sum(axis=(1, 2)), heights * widths)
    assert (heights.min(), heights.max(), widths.min(), widths.max()) == (1, 10, 1, 20)
    assert masks.any(axis=0).mean() > 0.99


def uniform(low, high):
    return stats.uniform(low, high - low).cdf


M, S = 0.4, 0.1
DISTRIBUTIONS = [
    ("translate", 0, uniform(-0.3 * M, 0.3 * M)),
    ("translate", 1, uniform(-0.1 * M, 0.1 * M)),
    ("color_degen", 0, stats.norm(1 - M, S).cdf),
    ("random_contrast", 0, uniform(1 - M, 1 + M)),
    ("brightness", 0, uniform(1 - M, 1 + M)),
    ("sharpness", 0, uniform(1 - M, 1 + M)),
    ("rotate", 0, uniform(-90 * M, 90 * M)),
    ("solarize", 0, stats.norm(110 * M, 110 * S).cdf),
    ("solarize", 1, stats.norm(255 * (1 - M), 255 * S).cdf),
    ("solarize_pix", 0, stats.norm(255 * (1 - M), 255 * S).cdf),
    ("shear", 0, lambda x: (stats.norm(M, S).cdf(x) + stats.norm(-M, S).cdf(x)) / 2),
    ("shear", 1, lambda x: (stats.norm(M, S).cdf(x) + stats.norm(-M, S).cdf(x)) / 2),
]


@pytest.fixture(scope="module")
def strengths():
    drawn = draws(jaxaug.RandomLayers(layers.__all__, 4, 0.7, M, S))
    return {name: drawn.layer_params[drawn.option == i] for i, name in enumerate(layers.__all__)}


@pytest.mark.parametrize(("name", "slot", "cdf"), DISTRIBUTIONS)
def test_strength_has_its_distribution_even_when_rounds_are_skipped(strengths, name, slot, cdf):
    assert stats.kstest(strengths[name][:, slot], cdf).pvalue > 1e-4


def test_posterize_bits_and_independent_axes(strengths):
    assert set(strengths["posterize"][:, 0]) == {4, 5}
    assert_share(strengths["posterize"][:, 0] == 5, 0.25 / M)
    for name in ("translate", "shear"):
        assert_share((strengths[name][:, 0] > 0) == (strengths[name][:, 1] > 0), 0.5)


def test_magnitude_zero_changes_nothing(photos):
    scaled = ["translate", "color_degen", "random_contrast", "brightness", "rotate", "shear"]
    transform = jaxaug.RandomLayers([*scaled, "sharpness"], 8, 1, 0, 0)
    assert np.array_equal(jaxaug.augment_batch(jax.random.key(0), photos, transform), photos)
