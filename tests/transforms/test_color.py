"""Colour transforms and filters at fixed parameters, against Pillow, OpenCV and NumPy."""

import itertools

import cv2
import jax
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from support import assert_share, difference, noise, share_within

import jaxaug as ja
from jaxaug import Chain, InputError

KEY = jax.random.key(0)


def enhanced(kind, factor):
    return lambda image: np.asarray(kind(Image.fromarray(image)).enhance(factor))


def in_hsv(turns, saturation=1, value=1):
    def reference(image):
        h, s, v = cv2.split(cv2.cvtColor(np.float32(image) / 255, cv2.COLOR_RGB2HSV))
        hsv = (h + 360 * turns) % 360, np.minimum(s * saturation, 1), np.minimum(v * value, 1)
        return 255 * cv2.cvtColor(cv2.merge(hsv), cv2.COLOR_HSV2RGB)

    return reference


def jittered(image):
    """In floats, since Pillow would round down after each of its passes."""

    def grey(x):
        return cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)[..., None]

    x = np.minimum(np.float32(image) * 1.2, 255)
    x = 0.7 * x + 0.3 * grey(x).mean()
    return in_hsv(0.1)(np.clip(1.4 * x - 0.4 * grey(x), 0, 255))


def fixed(kind, *values):
    in_order = {"random_order": False} if kind is ja.ColorJitter else {}
    return kind(*((value, value) for value in values), **in_order)


# The transform, its reference, and the most levels that they may differ by.
CASES = {
    "brightness": (fixed(ja.RandomBrightness, 1.3), enhanced(ImageEnhance.Brightness, 1.3), 1),
    "contrast": (fixed(ja.RandomContrast, 1.6), enhanced(ImageEnhance.Contrast, 1.6), 1),
    "saturation": (fixed(ja.ColorJitter, 1, 1, 0.4, 0), enhanced(ImageEnhance.Color, 0.4), 1),
    "hue": (fixed(ja.ColorJitter, 1, 1, 1, -0.3), in_hsv(-0.3), 0.51),
    "all four": (fixed(ja.ColorJitter, 1.2, 0.7, 1.4, 0.1), jittered, 0.6),
    "hsv": (fixed(ja.HSVJitter, 0.2, 1.5, 1.3), in_hsv(0.2, 1.5, 1.3), 0.51),
    "gamma": (ja.RandomGamma(0.6), lambda x: 255 * (x / 255) ** 0.6, 0.51),
    "grey": (ja.RandomGrayscale(1), lambda x: Image.fromarray(x).convert("L").convert("RGB"), 1),
    "solarize": (ja.Solarize(100, p=1), lambda x: ImageOps.solarize(Image.fromarray(x), 100), 0),
    "blur": (ja.Blur(5), lambda x: cv2.blur(x, (5, 5)), 1),
    "widest box": (ja.Blur(15), lambda x: cv2.blur(x, (15, 15)), 1),
    "wider": (ja.Blur(17), lambda x: cv2.blur(x, (17, 17)), 1),
    "gaussian": (ja.GaussianBlur(sigma=1.5), lambda x: cv2.GaussianBlur(x, (11, 11), 1.5), 1),
    "median 3": (ja.MedianBlur(3), lambda x: cv2.medianBlur(x, 3), 0),
    "median 5": (ja.MedianBlur(5), lambda x: cv2.medianBlur(x, 5), 0),
    "floats": (ja.ByteToFloat(), lambda x: x / 255, 1e-6),
}


@pytest.mark.oldest
@pytest.mark.parametrize("name", CASES)
def test_fixed_parameters_give_the_references_pixels(photos, name):
    transform, reference, levels = CASES[name]
    results = ja.augment_batch(KEY, photos, transform, strategy="map")
    assert difference(results, np.stack([reference(photo) for photo in photos])).max() <= levels


def test_a_jitter_in_each_of_the_24_orders_is_its_four_steps_in_turn(photos):
    def grey(x):
        return cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)[..., None]

    steps = [
        lambda x, factor: factor * x,
        lambda x, factor: factor * x + (1 - factor) * grey(x).mean(),
        lambda x, factor: factor * x + (1 - factor) * grey(x),
        lambda x, turns: in_hsv(turns)(x),
    ]
    names, jitter = ("brightness", "contrast", "saturation", "hue"), ja.ColorJitter(1, 1, 1, 0.5)
    images, orders = np.float32(np.tile(photos[:, ::9, ::9], (50, 1, 1, 1))), set()
    results = np.asarray(ja.augment_batch(KEY, images, jitter))
    for x, result, record in zip(images, results, ja.explain(KEY, images, jitter), strict=True):
        drawn = record.steps[0].strength
        orders.add(order := tuple(map(int, drawn["order"])))
        for index in order:
            x = np.float32(np.clip(steps[index](x, drawn[names[index]]), 0, 255))
        assert difference(result, x).max() < 0.02, drawn
    assert len(orders) == 24


@pytest.mark.parametrize("size", [(144, 208), (144, 211)])
def test_clahe_is_opencvs(photos, size):
    grey = np.ascontiguousarray(photos[0, : size[0], : size[1], 1])
    expected = cv2.createCLAHE(3.0, (4, 8)).apply(grey)
    assert difference(ja.CLAHE(3.0, (8, 4))(KEY, grey[..., None])[..., 0], expected).max() <= 1


def test_clahe_equalises_the_lightness_of_a_color_image(photos):
    values = np.float32(photos[0]) / 255  # made linear here: OpenCV's sRGB table is too coarse
    linear = np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)
    lab = cv2.cvtColor(linear, cv2.COLOR_LRGB2Lab)
    lab[..., 0] = cv2.createCLAHE(2.0, (8, 8)).apply(np.uint8(lab[..., 0] * 2.55 + 0.5)) / 2.55
    expected = 255 * cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
    assert share_within(ja.CLAHE(2.0)(KEY, photos[0]), expected, 2) >= 0.995


def outcomes(transform):
    images = np.broadcast_to(np.uint8([60, 120, 180]), (6000, 1, 1, 3))
    return np.asarray(ja.augment_batch(KEY, images, transform)).reshape(-1, 3)


def test_channels_are_shuffled_and_dropped_fairly_and_p_is_kept():
    shuffled, dropped = outcomes(ja.ChannelShuffle(1)), outcomes(ja.ChannelDrop(0.6, fill=9))
    for order in itertools.permutations([60, 120, 180]):
        assert_share((shuffled == order).all(axis=1), 1 / 6)
    for color in ([9, 120, 180], [60, 9, 180], [60, 120, 9]):
        assert_share((dropped == color).all(axis=1), 0.2)


@pytest.mark.parametrize("per_channel", [False, True])
def test_gamma_is_drawn_once_or_for_each_channel(per_channel):
    result = outcomes(ja.RandomGamma((0.5, 2), per_channel=per_channel))
    gammas = np.log(result / 255) / np.log(np.array([60, 120, 180]) / 255)
    assert np.corrcoef(gammas.T)[0, 2] == pytest.approx(0 if per_channel else 1, abs=0.06)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_blur_draws_each_odd_size_and_obeys_p(dtype):
    images = np.zeros((3000, 9, 9, 1), dtype)
    images[:, 4, 4] = 255
    spread = np.sum(np.asarray(ja.augment_batch(KEY, images, ja.Blur(p=0.75))) > 0, axis=(1, 2, 3))
    for size in (1, 3, 5, 7):
        assert_share(spread == size * size, 1 / 4)


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_a_blurs_sums_do_not_spill_into_another_channel(channels):
    images = noise(2, 20, 24, channels) | np.uint8([255, 0, 255, 0][:channels])
    expected = np.stack([cv2.blur(image, (15, 15)) for image in images]).reshape(images.shape)
    assert difference(ja.augment_batch(KEY, images, ja.Blur(15)), expected).max() <= 1


def test_neighbours_round_once_and_clip_in_order():
    image = np.uint8([[[1, 77, 250]]])
    down, up = fixed(ja.RandomBrightness, 0.1), fixed(ja.RandomBrightness, 10)
    assert Chain(down, up)(KEY, image).tolist() == image.tolist()
    assert Chain(up, down)(KEY, image).tolist() == [[[1, 26, 26]]]


def test_steps_after_byte_to_float_go_on_in_its_range(photos):
    batch = {"image": photos, "label": np.arange(4)}
    steps = ja.MixUp(num_classes=4), ja.Pad(2, fill=51), ja.Solarize(150, p=1), ja.Normalize()
    late = ja.augment_batch(KEY, {**batch, "image": np.float32(photos)}, Chain(ja.Pad(0), *steps))
    early = ja.augment_batch(KEY, batch, Chain(ja.ByteToFloat(), *steps))
    assert share_within(early["image"], late["image"], 1e-3) > 0.9999


@pytest.mark.parametrize(
    ("make", "channels", "message"),
    [
        (lambda: ja.ColorJitter(hue=0.6), 3, "hue must be from 0 to 0.5"),
        (lambda: ja.Blur(4), 3, "must be odd"),
        (lambda: ja.Solarize(p=2), 3, "p must be from 0 to 1"),
        (lambda: ja.ChannelDrop(), 1, "needs several channels"),
        (lambda: ja.HSVJitter(), 4, "1 or 3 channels"),
    ],
)
def test_mistakes_are_named(make, channels, message):
    with pytest.raises(InputError, match=message):
        jax.eval_shape(make(), KEY, noise(10, 12, channels))
