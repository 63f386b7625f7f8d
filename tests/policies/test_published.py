"""The published policies' draws and compositions, against their definitions."""

import collections

import jax
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from scipy import stats
from support import assert_matches, assert_share, difference, draws, share_within

import jaxaug
from jaxaug import AugMix, AutoAugment, InputError, RandAugment, ThreeAugment
from jaxaug.policies.auto_augment_pairs import PAIRS

KEY = jax.random.key(0)


def by_layer(policy):
    drawn = draws(policy)
    return {
        o.name: drawn.layer_params[drawn.option == i] for i, o in enumerate(policy._options)
    }, drawn


@pytest.mark.parametrize(
    ("preset", "rounds", "count", "p"),
    [
        ("torchvision", 2, 14, 1),
        ("timm", 2, 15, 0.5),
        ("big_vision", 2, 16, 1),
        ("keras_cv", 3, 10, 10 / 11),
    ],
)
def test_presets_draw_every_layer_equally_and_both_signs(preset, rounds, count, p):
    strengths, drawn = by_layer(RandAugment(preset=preset))
    assert (drawn.option.shape[1], len(strengths)) == (rounds, count)
    for index in range(count):
        assert_share(drawn.option == index, p / count)
    assert_share(strengths["ShearX"][:, 0] > 0, 0.5)
    assert_share(strengths["TranslateY"][:, 0] > 0, 0.5)


def test_big_visions_strengths_go_past_magnitude_10():
    strengths, _ = by_layer(RandAugment(magnitude=15, preset="big_vision"))
    expected = {"Rotate": 45, "ShearY": 0.45, "TranslateX": 150, "Color": 2.8, "Posterize": 6}
    for name, value in {**expected, "Solarize": 256, "SolarizeAdd": 165, "Cutout": 60}.items():
        np.testing.assert_allclose(np.abs(strengths[name][:, 0]), value, rtol=1e-5)


def test_big_visions_contrast_bug_and_cutout():
    grey = np.full((1, 224, 224, 3), 150, np.uint8)

    def run(layer, **options):
        policy = RandAugment(1, 10, preset="big_vision", layers=[layer], **options)
        return np.asarray(jaxaug.augment_batch(KEY, grey, policy)), jaxaug.explain(
            KEY, grey, policy
        )

    assert np.all(run("Contrast")[0] == 150)
    assert np.all(run("Contrast", contrast_bug=True)[0] == int(196 + 1.9 * (150 - 196)))
    painted, [record] = run("Cutout")
    y, x = (int(record.steps[0].strength[axis] * 224) for axis in "yx")
    grey[0, max(y - 40, 0) : y + 40, max(x - 40, 0) : x + 40] = 128
    assert np.array_equal(painted, grey)


def test_keras_cvs_strengths():
    strengths, _ = by_layer(RandAugment(magnitude=0.4, magnitude_stddev=0.1, preset="keras_cv"))
    for values, distribution in [
        (np.abs(strengths["ShearX"][:, 0]), stats.norm(0.4, 0.1)),
        (strengths["Color"][:, 0], stats.norm(0.6, 0.1)),
        (strengths["TranslateX"][:, 0], stats.uniform(-0.4, 0.8)),
        (strengths["Contrast"][:, 0], stats.uniform(0.6, 0.8)),
        (strengths["Brightness"][:, 0], stats.uniform(-102, 204)),
    ]:
        assert stats.kstest(values, distribution.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("spec", "degrees"),
    [("rand-m5-mstd1", stats.norm(15, 3)), ("rand-m8-mstd101", stats.uniform(0, 24))],
)
def test_timms_magnitude_noise_is_independent_of_whether_a_layer_applies(spec, degrees):
    params, rounds = by_layer(RandAugment.from_timm(spec))
    rotations = params["Rotate"]
    assert stats.kstest(np.abs(rotations[:, 0]), degrees.cdf).pvalue > 1e-4
    assert_share(rounds.bicubic[rounds.option == list(params).index("Rotate")], 0.5)


def test_timms_weighted_sets_draw_without_replacement():
    option = draws(
        RandAugment(2, preset="timm", p=1, layers=["Invert", "Color", "Rotate"], weights=[6, 3, 1])
    ).option
    assert np.all(option[:, 0] != option[:, 1])
    assert_share((option[:, 0] == 0) & (option[:, 1] == 2), 0.6 * 0.25)


def test_random_interpolation_is_pillows_bilinear_or_bicubic(photos):
    policy, batch = (
        RandAugment.from_timm("rand-n1-p1", layers=["Rotate"]),
        np.tile(photos, (2, 1, 1, 1)),
    )
    results, kinds = jaxaug.augment_batch(KEY, batch, policy), set()
    for photo, result, record in zip(
        batch, results, jaxaug.explain(KEY, batch, policy), strict=True
    ):
        degrees, bicubic = record.steps[0].strength.values()
        kinds.add(kind := Image.Resampling.BICUBIC if bicubic else Image.Resampling.BILINEAR)
        assert_matches(
            "warp", result, Image.fromarray(photo).rotate(degrees, kind, fillcolor=(124, 116, 104))
        )
    assert len(kinds) == 2


def test_trivial_augment_is_uniform_over_31_bins():
    bins = np.abs(by_layer(jaxaug.TrivialAugmentWide())[0]["Rotate"][:, 0]) / 135 * 30
    assert np.allclose(bins, np.round(bins), atol=1e-4)
    for level in range(31):
        assert_share(np.round(bins) == level, 1 / 31)


@pytest.mark.parametrize("name", PAIRS)
def test_auto_augment_follows_its_pairs(name):
    policy, expected = AutoAugment(name), collections.Counter()
    for (first, p, _), (second, q, _) in PAIRS[name]:
        expected[first, second] += p * q / 25
    names = np.array([layer.name for layer in policy._options] + [""])[draws(policy).option]
    for pair, share in expected.items():
        assert_share(np.all(names == pair, axis=1), share)


def test_auto_augment_takes_own_pairs_weights_and_a_subset():
    pairs = [[("Rotate", 1, 3), ("Invert", 1, None)], [("Solarize", 1, 9), ("Color", 0.0, 1)]]
    policy = AutoAugment(pairs, weights=[3, 1], layers=["Rotate", "Solarize"])
    strengths, drawn = by_layer(policy)
    assert_share(drawn.option[:, 0] == 0, 0.75)
    assert np.all(drawn.option[:, 1] == 2) and np.allclose(np.abs(strengths["Rotate"][:, 0]), 10)


PILLOW = {
    "Equalize": ImageOps.equalize,
    "Solarize": ImageOps.solarize,
    "Posterize": lambda image, bits: ImageOps.posterize(image, int(bits)),
    "Grayscale": lambda image, _: image.convert("L").convert("RGB"),
    "GaussianBlur": lambda image, radius: image.filter(ImageFilter.GaussianBlur(radius)),
    **{
        name: lambda image, factor, name=name: getattr(ImageEnhance, name)(image).enhance(factor)
        for name in ("Brightness", "Color", "Contrast")
    },
}


@pytest.mark.parametrize("strategy", ["map", "vmap"])
def test_augmix_is_the_weighted_sum_of_its_chains(photos, strategy):
    policy = AugMix(severity=7, layers=["Solarize", "Posterize"])
    results = jaxaug.augment_batch(KEY, photos, policy, strategy=strategy)
    for photo, result, record in zip(
        photos, results, jaxaug.explain(KEY, photos, policy), strict=True
    ):
        parts = []
        for name, strength in record.steps:
            if name in PILLOW:
                parts[-1][1] = PILLOW[name](parts[-1][1], *strength.values())
            else:
                parts.append([*strength.values(), Image.fromarray(photo)])
        assert len(parts) == 4 and sum(weight for weight, _ in parts) == pytest.approx(1)
        assert difference(result, np.floor(sum(w * np.float64(x) for w, x in parts))).max() <= 1


def test_augmix_depths_levels_and_weights():
    policy = AugMix()
    drawn = draws(policy)
    depths = np.sum(drawn.chains.option < len(policy._options), axis=-1)
    for depth in (1, 2, 3):
        assert_share(depths == depth, 1 / 3)
    rotate = [layer.name for layer in policy._options].index("Rotate")
    degrees = np.abs(drawn.chains.layer_params[drawn.chains.option == rotate][:, 0])
    assert set(np.round(degrees * 9 / 30)) == {0, 1, 2}
    assert stats.kstest(drawn.weights[:, 0], "uniform").pvalue > 1e-4
    assert (
        stats.kstest(drawn.weights[:, 1] / (1 - drawn.weights[:, 0]), stats.beta(1, 2).cdf).pvalue
        > 1e-4
    )


def test_three_augment_is_one_of_three_and_then_jitter(photos):
    batch, policy = np.tile(photos, (6, 1, 1, 1)), ThreeAugment()
    records = jaxaug.explain(KEY, batch, policy)
    for photo, result, record in zip(
        batch, jaxaug.augment_batch(KEY, batch, policy), records, strict=True
    ):
        image = Image.fromarray(photo)
        for name, strength in record.steps:
            image = PILLOW[name](image, *strength.values())
        assert share_within(result, image, 2) >= 0.98
        assert sorted(step.name for step in record.steps[1:]) == ["Brightness", "Color", "Contrast"]
    assert {record.steps[0].name for record in records} == {"Grayscale", "Solarize", "GaussianBlur"}
    first, jitter = draws(policy)
    assert (
        stats.kstest(
            first.layer_params[first.option == 2][:, 0], stats.uniform(0.1, 1.9).cdf
        ).pvalue
        > 1e-4
    )
    assert stats.kstest(jitter.layer_params[:, 2, 0], stats.uniform(0.7, 0.6).cdf).pvalue > 1e-4
    assert_share(np.all(jitter.option == [2, 0, 1], axis=1), 1 / 6)


def test_magnitude_zero_changes_nothing_where_torchvisions_table_says_so(photos):
    names = [layer.name for layer in RandAugment()._options][:-2]  # less AutoContrast and Equalize
    batch = np.minimum(np.tile(photos, (8, 1, 1, 1)), 254)  # Solarize at 255 still inverts white
    step = jax.jit(lambda m: jaxaug.augment_batch(KEY, batch, RandAugment(3, m, layers=names)))
    assert np.array_equal(step(0), batch) and not np.array_equal(step(9), batch)


def test_a_record_reads_well_and_replays(photos):
    own = jaxaug.Layer(lambda image, key, policy: image * jax.random.uniform(key))
    chain = jaxaug.Chain(jaxaug.HorizontalFlip(1), RandAugment(1, layers=["Rotate", own]))
    batch = np.tile(photos, (2, 1, 1, 1))
    records = jaxaug.explain(KEY, batch, chain, devices=2)
    assert set(map(str, records)) <= {
        "flipX, Rotate(degrees=9)",
        "flipX, Rotate(degrees=-9)",
        "flipX, <lambda>",
    }
    for photo, result, record in zip(
        batch, jaxaug.augment_batch(KEY, batch, chain), records, strict=True
    ):
        assert share_within(record.replay(photo), result, 1) >= 0.999
    record = next(record for record in records if record.steps[1].name == "Rotate")
    other = photos[0, :90, :61]
    theirs = ImageOps.mirror(Image.fromarray(other)).rotate(record.steps[1].strength["degrees"])
    assert_matches("warp", record.replay(other), theirs)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: RandAugment(magnitude=31),
            "'torchvision', magnitude must be from 0 to 30, got 31",
        ),
        (lambda: RandAugment(magnitude=9, preset="keras_cv"), "from 0 to 1, got 9"),
        (lambda: RandAugment.from_timm("rand-m15"), "from 0 to 10, got 15"),
        (lambda: RandAugment(preset="tim"), "mean 'timm'.*torchvision, timm, big_vision, keras_cv"),
        (lambda: RandAugment(layers=["Rotat"]), "mean 'Rotate'.*Identity, ShearX"),
        (lambda: RandAugment(interpolation="cubic"), "nearest, bilinear, bicubic"),
        (lambda: RandAugment(contrast_bug=True), "for the preset 'big_vision'"),
        (lambda: RandAugment.from_timm("rand-m9-mstd"), "cannot read 'mstd'. Valid: .*-mstd0.5"),
        (lambda: RandAugment.from_timm("rand-m9-w0"), "cannot read 'w0'"),
        (lambda: RandAugment.from_timm("rand-m9-m8"), "twice"),
        (lambda: RandAugment.from_timm("augmix-m5"), "start with 'rand'"),
        (lambda: RandAugment(2, preset="timm", layers=["Color"], weights=[1]), "at most 1"),
        (lambda: AutoAugment("cifar"), "imagenet, cifar10, svhn"),
        (lambda: AutoAugment([("Rotate", 1, 3)]), "list of pairs"),
        (lambda: AugMix(severity=11), "from 1 to 10"),
        (lambda: AugMix(alpha=0), "above 0"),
    ],
)
def test_mistakes_list_what_is_valid(build, message):
    with pytest.raises(InputError, match=message):
        build()
