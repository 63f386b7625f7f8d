"""The ImageNet recipes against their sources: timm as recorded, and optax and TensorFlow as
Flax's example and big_vision call them."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import recipe_cases as cases
from support import difference, encoded, noise, placements

import jaxaug
from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.options import LoaderOptions
from jaxaug.train.config import load_config
from jaxaug.train.losses import mean_loss
from jaxaug.train.optimizer import build_optimizer, learning_rate

TIMM = json.loads(Path(__file__).with_name("recorded_timm.json").read_text())
WARMUP = cases.WARMUP_EPOCHS * cases.STEPS_PER_EPOCH
CROPS = 4000


def after_the_updates(optimizer, penalty=lambda params: 0.0):
    @jax.jit
    def update(params, state, gradients):
        gradients = optax.tree.add(gradients, jax.grad(penalty)(params))
        changes, state = optimizer.update(gradients, state, params)
        return optax.apply_updates(params, changes), state

    params, state = cases.parameters(), optimizer.init(cases.parameters())
    for step in range(cases.UPDATES):
        params, state = update(params, state, cases.gradients(step))
    return params


def assert_updates_as(expected, recipe, *changes):
    short = [f"train.steps={cases.UPDATES}", f"optimizer.warmup_steps={WARMUP}", *changes]
    config = load_config(recipe, short)
    schedule = learning_rate(config, cases.STEPS_PER_EPOCH * config.train.batch_size)
    ours = after_the_updates(build_optimizer(config, schedule))
    for name, start in cases.parameters().items():  # the moves, which are far smaller than `start`
        np.testing.assert_allclose(ours[name] - start, expected[name] - start, rtol=1e-3, atol=3e-7)


def test_a3_updates_as_timms_lamb_and_cosine_and_has_its_loss():
    assert_updates_as(TIMM["parameters"], "resnet50_a3")
    with pytest.raises(AssertionError):
        assert_updates_as(TIMM["parameters"], "resnet50_a3", "optimizer.trust_ratio=all")
    logits, labels = cases.logits_and_mixed_labels()
    loss = mean_loss(load_config("resnet50_a3").train, logits, {"label": labels})
    assert loss == pytest.approx(TIMM["loss"], rel=1e-6)


def test_resnet50_updates_as_flaxs_example_whose_decay_is_in_the_loss():
    peak = 0.1 * 1024 / 256
    parts = optax.linear_schedule(0, peak, WARMUP), optax.cosine_decay_schedule(peak, 20 - WARMUP)
    sgd = optax.sgd(optax.join_schedules(parts, [WARMUP]), 0.9, nesterov=True)
    expected = after_the_updates(sgd, lambda params: 1e-4 / 2 * jnp.sum(params["kernel"] ** 2))
    assert_updates_as(expected, "resnet50")


def test_vit_updates_as_big_vision_whose_decay_is_not_scaled_by_the_peak_rate():
    def share(step):
        done = jnp.clip((step - WARMUP) / (cases.UPDATES - WARMUP), 0, 1)
        return (1 + jnp.cos(jnp.pi * done)) / 2 * jnp.minimum(1, step / WARMUP)

    chain = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.scale_by_adam(mu_dtype="bfloat16"),
        optax.scale(1e-3),
        optax.add_decayed_weights(1e-4, {"kernel": True, "bias": False, "scale": False}),
        optax.scale_by_schedule(share),
        optax.scale(-1),
    )
    assert_updates_as(after_the_updates(chain), "vit_s16")


def crop_areas(recipe, size, *changes):
    data = load_config(recipe, changes).data
    windows = placements([size] * CROPS, data.size, **LoaderOptions.taken_from(data))
    return windows[:, 2] * windows[:, 3]


def tensorflows_areas(size, boxes, **options):
    tf.random.set_seed(0)
    draw = tf.image.sample_distorted_bounding_box
    options["use_image_if_no_bounding_boxes"] = True
    return np.array(
        [draw([*size, 3], boxes, **options)[1][:2].numpy().prod() for _ in range(CROPS)]
    )


def are_alike(ours, theirs):
    """Kolmogorov and Smirnov's test, at a level of 1 in 10,000."""
    points = np.union1d(ours, theirs)
    shares = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (ours, theirs)]
    return np.abs(shares[0] - shares[1]).max() < 2.23 * np.sqrt(2 / CROPS)


@pytest.mark.parametrize("size", cases.PHOTO_SIZES)
def test_a3s_crop_areas_are_timms(size):
    theirs = TIMM["crop_areas"][cases.PHOTO_SIZES.index(size)]
    assert are_alike(crop_areas("resnet50_a3", size), theirs)


@pytest.mark.slow
@pytest.mark.parametrize("size", cases.PHOTO_SIZES)
def test_resnet50s_crop_areas_are_those_of_flaxs_example(size):
    options = {"aspect_ratio_range": (3 / 4, 4 / 3), "area_range": (0.08, 1), "max_attempts": 10}
    theirs = tensorflows_areas(size, [[[0.0, 0, 1, 1]]], min_object_covered=0.1, **options)
    theirs[theirs == np.prod(size)] = int(224 / 256 * min(size)) ** 2  # its centre crop
    assert are_alike(crop_areas("resnet50", size), theirs)


@pytest.mark.slow
@pytest.mark.parametrize("size", cases.PHOTO_SIZES)
def test_vits_crop_areas_are_big_visions(size):
    theirs = tensorflows_areas(
        size, tf.zeros([0, 0, 4]), min_object_covered=0, area_range=(0.05, 1)
    )
    assert are_alike(crop_areas("vit_s16", size), theirs)
    assert not are_alike(crop_areas("vit_s16", size, "data.min_object_covered=0.1"), theirs)


def evaluated(recipe, pixels):
    return jaxaug.data.read_image(pixels, **load_config(recipe).data.options(training=False))


def test_resnet50_evaluates_on_a_centre_that_is_cut_and_then_resized_without_smoothing(photos):
    for photo in photos:
        pixels = np.tile(photo, (3, 3, 1))[:446]
        side = int(224 / 256 * 446)
        top, left = ((length - side + 1) // 2 for length in pixels.shape[:2])
        centre = pixels[top : top + side, left : left + side]
        theirs = np.clip(tf.image.resize(centre, (224, 224), "bicubic"), 0, 255)
        assert difference(evaluated("resnet50", pixels), theirs).mean() < 0.5


def test_vit_evaluates_on_the_centre_of_an_area_resize(photos):
    for photo in photos:
        pixels = np.tile(photo, (3, 3, 1))[:400, :600]
        theirs = tf.image.resize(pixels, (256, 384), "area")[16:240, 80:304]
        assert difference(evaluated("vit_s16", pixels), theirs).max() <= 1.01


@pytest.mark.parametrize("size", [(7, 9), (33, 80), (120, 50)])
@pytest.mark.parametrize("interpolation", ["bilinear", "area"])
def test_resizing_without_antialiasing_is_tensorflows(tmp_path, interpolation, size):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/x.png").write_bytes(encoded(pixels := noise(60, 70, 3)))
    whole = {"area": (1, 1), "aspect": (70 / 60, 70 / 60), "antialias": False}
    loader = jaxaug.data.load(
        tmp_path, batch_size=1, size=size, training=True, interpolation=interpolation, **whole
    )
    theirs = tf.image.resize(pixels, size, interpolation)
    assert difference(next(iter(loader))["image"][0], theirs).max() <= 1.01


@pytest.mark.parametrize("magnitude", [3, 10])
def test_the_solarize_bug_is_tensorflows_comparison_of_bytes_with_256(magnitude):
    pixels = noise(2, 8, 8, 3)
    image = tf.constant(pixels)
    theirs = tf.where(image < int(magnitude / 10 * 256), image, 255 - image)
    policy = jaxaug.RandAugment(
        1, magnitude, preset="big_vision", layers=["Solarize"], solarize_bug=True
    )
    assert np.array_equal(jaxaug.augment_batch(jax.random.key(0), pixels, policy), theirs)
