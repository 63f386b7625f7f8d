"""The batch mixes, random erasing, and dm_pix functions as layers."""

import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec
from scipy import stats
from support import assert_share, difference, draws, equations, noise

import jaxaug
from jaxaug import (
    Chain,
    CutMix,
    InputError,
    MixUp,
    MixUpCutMix,
    Normalize,
    RandomErasing,
    augment_batch,
    from_pix,
)

KEY = jax.random.key(0)
LABELS = np.repeat([0, 1], 100)
BLACK_AND_WHITE = {
    "image": np.uint8(np.ones((200, 17, 26, 3)) * 255 * LABELS[:, None, None, None]),
    "label": LABELS,
}


@pytest.mark.parametrize("kind", [MixUp, CutMix, MixUpCutMix])
def test_a_labels_weight_is_the_share_of_its_pixels(kind):
    result = augment_batch(KEY, BLACK_AND_WHITE, kind(num_classes=2, per_image=True))
    white = np.asarray(result["image"]).mean(axis=(1, 2, 3)) / 255
    np.testing.assert_allclose(result["label"][:, 1], white, atol=1e-6 if kind is CutMix else 0.002)
    np.testing.assert_allclose(result["label"].sum(axis=1), 1, atol=1e-6)
    assert len(np.unique(white)) > 30
    assert kind is not CutMix or set(np.unique(result["image"])) == {0, 255}


@pytest.mark.parametrize("alpha", [0.1, 0.8, 1.0, 5.0])
def test_lambda_is_beta(alpha):
    lam = np.float64(draws(MixUp(alpha))["lam"])
    for edge in (1e-4, 0.01, 0.2, 0.5, 0.7, 0.99):
        assert_share(lam < edge, stats.beta(alpha, alpha).cdf(edge))


def test_the_switch_and_the_probability():
    drawn = draws(MixUpCutMix(50, 1, cutmix_p=0.3, p=0.8))
    assert_share(drawn["cutmix"], 0.3)
    assert_share(drawn["lam"] == 1, 0.2)
    assert stats.kstest(drawn["lam"][drawn["cutmix"] & (drawn["lam"] < 1)], "uniform").pvalue > 1e-4


def test_one_lambda_a_batch_with_smoothing_or_as_a_pair():
    batch = {"image": noise(6, 5, 4, 3), "label": np.array([0, 1, 2, 3, 0, 2])}
    pair = augment_batch(KEY, batch, Chain(Normalize(0, 1), MixUp(labels="pair")))
    [lam] = np.unique(pair["lam"])
    assert np.array_equal(pair["label"], batch["label"])
    assert np.array_equal(pair["partner_label"], batch["label"][::-1])
    assert (
        difference(
            pair["image"] * 255, lam * batch["image"] + (1 - lam) * batch["image"][::-1]
        ).max()
        < 1e-3
    )
    smooth = MixUp(num_classes=4, label_smoothing=0.2)
    soft = augment_batch(KEY, batch, Chain(Normalize(0, 1), smooth))["label"]
    rows = np.where(np.eye(4)[batch["label"]], 1 - 0.2 + 0.2 / 4, 0.2 / 4)
    np.testing.assert_allclose(soft, lam * rows + (1 - lam) * rows[::-1], atol=1e-6)


def test_each_device_mixes_its_own_images_by_its_own_lambda():
    batch = {"image": noise(8, 5, 4, 3), "label": np.arange(8)}
    chain = Chain(MixUp(labels="pair"), Normalize())
    step = jax.pmap(lambda b: augment_batch(KEY, b, chain, axis_name="d"), "d")
    result = jax.device_get(step(jax.tree.map(lambda x: x.reshape(2, 4, *x.shape[1:]), batch)))
    assert result["partner_label"].tolist() == [[3, 2, 1, 0], [7, 6, 5, 4]]
    told = [r.steps[0].strength["lam"] for r in jaxaug.explain(KEY, batch, chain, devices=2)]
    assert np.allclose(result["lam"].ravel(), told) and len(set(told)) == 2
    mesh = jax.make_mesh((2,), ("d",), devices=jax.devices()[:2])
    placed = {
        **batch,
        "image": jax.device_put(batch["image"], NamedSharding(mesh, PartitionSpec("d"))),
    }
    assert np.array_equal(augment_batch(KEY, placed, chain)["lam"], result["lam"].ravel())


def test_random_erasing_draws_timms_boxes():
    white = np.full((3000, 40, 60, 1), 255, np.uint8)
    erased = np.asarray(augment_batch(KEY, white, Chain(Normalize(0, 1), RandomErasing(0.6)))) == 0
    heights, widths = (erased.any(axis=axis).sum(axis=(1, 2)) for axis in (2, 1))
    assert_share(heights > 0, 0.6)
    assert np.array_equal(erased.sum(axis=(1, 2, 3)), heights * widths)
    heights, widths = heights[heights > 0], widths[heights > 0]
    rng = np.random.default_rng(0)
    area, aspect = 2400 * rng.uniform(0.02, 1 / 3, 9000), 0.3 ** rng.uniform(-1, 1, 9000)
    tall, wide = np.round(np.sqrt(area * aspect)), np.round(np.sqrt(area / aspect))
    fits = (tall < 40) & (wide < 60)
    assert stats.ks_2samp(heights * widths, (tall * wide)[fits]).pvalue > 1e-4
    assert stats.ks_2samp(heights / widths, (tall / wide)[fits]).pvalue > 1e-4
    assert erased.any(axis=0).all()


def test_random_erasing_with_noise():
    chain = Chain(Normalize(0, 1), RandomErasing(1, fill="normal"))
    result = np.asarray(augment_batch(KEY, np.zeros((50, 20, 20, 3), np.uint8), chain))
    assert stats.kstest(result[result != 0], "norm").pvalue > 1e-4


def test_mixes_and_erasing_add_no_control_flow_to_vmap():
    chain = Chain(
        jaxaug.AugMix(), Normalize(), RandomErasing(fill="normal"), MixUpCutMix(num_classes=2)
    )
    program = jax.make_jaxpr(lambda b: augment_batch(KEY, b, chain, strategy="vmap"))(
        BLACK_AND_WHITE
    )
    assert not {e.primitive.name for e in equations(program)} & {"cond", "while", "scan"}


def test_from_pix_takes_care_of_range_and_dtype(photos):
    photo = photos[0, :40, :50]
    unit = np.float32(photo) / 255
    for layer, expected in [
        (from_pix(dm_pix.adjust_brightness, 0.3), np.clip(unit + 0.3, 0, 1)),
        (from_pix(dm_pix.random_hue, max_delta=0.2), dm_pix.random_hue(KEY, unit, 0.2)),
        (from_pix(dm_pix.gaussian_blur, 1.5, 5), dm_pix.gaussian_blur(unit, 1.5, 5)),
        (from_pix(dm_pix.random_crop, [8, 9, 3]), dm_pix.random_crop(KEY, unit, (8, 9, 3))),
    ]:
        assert difference(layer(KEY, photo), expected * 255).max() <= 0.51
        half = layer(KEY, jnp.asarray(unit, jnp.bfloat16), value_range=(0, 1))
        assert half.dtype == jnp.bfloat16 and difference(half, expected).max() < 0.02


IMAGES = BLACK_AND_WHITE["image"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: augment_batch(KEY, IMAGES, MixUp()), "images alone. Valid: a dict with"),
        (lambda: augment_batch(KEY, {"image": IMAGES}, CutMix()), "'label'"),
        (lambda: augment_batch(KEY, BLACK_AND_WHITE, MixUp()), "needs num_classes"),
        (lambda: augment_batch(KEY, {"image": IMAGES, "label": LABELS[:3]}, MixUp()), r"\(200,\)"),
        (lambda: augment_batch(KEY, {**BLACK_AND_WHITE, "boxes": 0}, MixUp()), "carry 'boxes'"),
        (lambda: MixUp()(KEY, IMAGES[0]), "use augment_batch"),
        (lambda: jaxaug.OneOf(MixUp(), CutMix()), "MixUpCutMix"),
        (lambda: MixUp(0), "above 0"),
        (lambda: MixUp(labels="pair", label_smoothing=0.1), "labels='soft'"),
        (lambda: RandomErasing(fill="normal")(KEY, IMAGES[0]), "after Normalize"),
        (lambda: RandomErasing(area=(0.5, 0.1)), "highest area"),
        (lambda: from_pix(dm_pix.random_hue, delta=0.1), "Valid: max_delta"),
        (
            lambda: jaxaug.RandomApply(from_pix(dm_pix.center_crop, 4, 4))(KEY, IMAGES[0]),
            "changes the size",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
