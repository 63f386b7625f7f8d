"""Values that contradict the options are refused, inside jit too."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from jax.sharding import AxisType
from support import encoded, noise, set_mesh, shard_map, tagged, write_records

import jaxaug
from jaxaug import InputError, Targets

pytestmark = pytest.mark.oldest

KEY, IMAGES = jax.random.key(0), noise(2, 8, 8, 3)
LEVELS, NORMALIZE = np.float32(IMAGES), jaxaug.Normalize(0.5, 0.5)
UNIT, FLIP = LEVELS / 255, jaxaug.HorizontalFlip(1)
# JAX reports a callback's error as one of these, by the path that the call has taken.
AS_IT_RUNS = (jax.errors.JaxRuntimeError, ValueError)


def normalized(images, **options):
    return jaxaug.augment_batch(KEY, images, NORMALIZE, **options)


def calls_the_host(function, *arguments):
    return "callback" in jax.jit(function).lower(*arguments).as_text()


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ((0, 1), r"value_range=\(0, 1\) for floats"),
        ((-1, 1), r"value_range=\(-1, 1\)"),
        ((-2.1, 2.6), "leave normalising"),
        ((-128, 127), "far outside 0..255"),
        ((0, 4095), "far outside 0..255"),
    ],
)
def test_floats_of_another_range_are_refused_until_it_is_stated(ends, message):
    images = ends[0] + UNIT * (ends[1] - ends[0])
    with pytest.raises(InputError, match=message):
        NORMALIZE(KEY, images[0])
    with pytest.raises(AS_IT_RUNS, match=message):
        np.asarray(jax.jit(normalized)(images))
    result = jax.jit(lambda x: normalized(x, value_range=ends))(images)
    np.testing.assert_allclose(result, 2 * UNIT - 1, atol=1e-5)


@pytest.mark.parametrize("images", [LEVELS, LEVELS * 0, LEVELS * 0 + 1, UNIT * 3, LEVELS - 2])
def test_floats_of_0_to_255_need_no_option_even_if_dark(images):
    for call in (normalized, jax.jit(normalized)):
        np.testing.assert_allclose(call(images), images / 127.5 - 1, atol=1e-5)


def on_a_mesh(kind):
    def run(images):
        mesh = jax.make_mesh((2,), ("data",), axis_types=(kind,))
        placed = jax.device_put(images, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("data")))
        with set_mesh(mesh):
            return jax.jit(lambda x: normalized(x).sum())(placed)

    return run


def in_shard_map(images):
    mesh, split = (
        jax.make_mesh((2,), ("data",), axis_types=(AxisType.Auto,)),
        jax.sharding.PartitionSpec("data"),
    )
    return jax.jit(shard_map(normalized, mesh=mesh, in_specs=split, out_specs=split))(images)


def with_in_shardings(images):
    split = jax.NamedSharding(
        jax.sharding.Mesh(jax.devices()[:2], "data"), jax.sharding.PartitionSpec("data")
    )
    return jax.jit(lambda x: normalized(x).sum(), in_shardings=split)(images)


WAYS = {
    "in_shardings": with_in_shardings,
    "pmap": lambda x: jax.pmap(lambda x: jax.lax.pmean(normalized(x), "d"), "d")(x[:, None]),
    "shard_map": in_shard_map,
    "auto mesh": on_a_mesh(AxisType.Auto),
    "explicit mesh": on_a_mesh(AxisType.Explicit),
    "vmap": lambda x: jax.vmap(NORMALIZE, (None, 0))(KEY, x),
    "grad": lambda x: jax.jit(jax.value_and_grad(lambda x: normalized(x).sum()))(x)[0],
    "views": lambda x: jax.jit(
        lambda x: jaxaug.augment_batch(KEY, x, jaxaug.Views((NORMALIZE, 1)))[0]
    )(x),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_range_is_checked_under_each_of_jaxs_transformations(way):
    assert np.sum(np.asarray(WAYS[way](LEVELS))) == pytest.approx((2 * UNIT - 1).sum(), abs=1e-3)
    if jax.__version_info__ < (0, 7) and way not in ("vmap", "grad", "views"):
        pytest.skip("in jax 0.5, an error on several CPU devices fails all their later programs")
    with pytest.raises(AS_IT_RUNS, match="value_range"):
        np.asarray(WAYS[way](UNIT))


def test_one_devices_dark_share_is_no_fault():
    images = np.stack([LEVELS, UNIT])
    np.testing.assert_allclose(jax.pmap(normalized)(images), images / 127.5 - 1, atol=1e-5)


def test_an_exported_program_cannot_raise_and_gives_nan():
    saved = export.export(jax.jit(normalized))(LEVELS)
    np.testing.assert_allclose(saved.call(LEVELS), 2 * UNIT - 1, atol=1e-5)
    assert np.isnan(saved.call(UNIT)).all()


def test_only_what_is_unstated_costs_a_callback():
    boxed = {"image": IMAGES, "boxes": np.ones((2, 1, 4), np.float32)}
    labelled, stated = {"image": IMAGES, "label": np.arange(2)}, Targets(box_units="pixels")
    assert calls_the_host(normalized, LEVELS)
    assert calls_the_host(lambda x: jaxaug.augment_batch(KEY, x, FLIP), boxed)
    assert not calls_the_host(normalized, IMAGES)
    assert not calls_the_host(lambda x: normalized(x, value_range=(0, 255)), LEVELS)
    assert not calls_the_host(lambda x: jaxaug.augment_batch(KEY, x, FLIP), UNIT)
    assert not calls_the_host(lambda x: jaxaug.augment_batch(KEY, x, FLIP, targets=stated), boxed)
    mix = jaxaug.MixUp(num_classes=2)
    assert not calls_the_host(lambda x: jaxaug.augment_batch(KEY, x, mix), labelled)


@pytest.mark.parametrize("images", [LEVELS, UNIT * 2 - 1, UNIT * np.nan])
def test_values_outside_a_stated_range_are_refused_outside_jit(images):
    with pytest.raises(InputError, match=r"outside value_range=\(0, 1\)"):
        normalized(jnp.asarray(images), value_range=(0, 1))


def test_a_stated_range_is_believed_of_dark_images():
    np.testing.assert_allclose(normalized(UNIT, value_range=(0, 255)), UNIT / 127.5 - 1, atol=1e-5)


def test_the_deterministic_ops_refuse_floats_of_another_range():
    with pytest.raises(InputError, match=r"levels of 0\.\.255"):
        jaxaug.ops.invert(UNIT[0])
    assert np.array_equal(jaxaug.ops.invert(LEVELS[0]), 255 - LEVELS[0])


def test_16_bits_need_their_range_unless_values_are_only_copied():
    images = np.uint16(IMAGES) * 16
    with pytest.raises(InputError, match=r"uint16 .*value_range=\(0, 65535\)"):
        jax.jit(normalized)(images)
    np.testing.assert_allclose(normalized(images, value_range=(0, 4080)), 2 * UNIT - 1, atol=1e-5)
    assert np.array_equal(jaxaug.augment_batch(KEY, images, FLIP), images[:, :, ::-1])


@pytest.mark.parametrize("label", [-1, 4])
def test_inside_jit_a_label_outside_a_mixs_classes_gives_nan(label):
    batch = {"image": np.tile(IMAGES, (2, 1, 1, 1)), "label": np.int32([label, 1, 2, 3])}
    mixed = jax.jit(lambda x: jaxaug.augment_batch(KEY, x, jaxaug.MixUp(num_classes=4)))(batch)
    np.testing.assert_allclose(mixed["label"].sum(axis=1), [np.nan, 1, 1, np.nan], atol=1e-6)


def test_whole_numbers_that_jax_would_wrap_round_are_refused():
    batch = {"image": IMAGES, "mask": np.full((2, 8, 8), 2**32 + 7)}
    with pytest.raises(InputError, match=r"'mask' has the value 4294967303.*JAX_ENABLE_X64"):
        jaxaug.augment_batch(KEY, batch, FLIP)


@pytest.mark.whole
def test_a_label_outside_a_mixs_classes(tmp_path):
    def mix(*labels):
        batch = {"image": IMAGES, "label": np.int32(labels)}
        return jaxaug.augment_batch(KEY, batch, jaxaug.MixUp(num_classes=3))["label"]

    assert mix(0, 2).sum() == pytest.approx(2)
    with pytest.raises(InputError, match=r"num_classes=3.*the label 3. Do they count from 1"):
        mix(1, 3)
    with pytest.raises(InputError, match=r"num_classes=3.*label -1.*labels=.pair"):
        mix(1, -1)

    example = {"image/encoded": [encoded(tagged(0))], "image/class/label": [3]}
    changes = [f"data.train={write_records(tmp_path / 'r', [example])}", "train.batch_size=4"]
    changes += ["augment=[{type: CutMix, num_classes: 3}]"]
    with pytest.raises(InputError, match="CutMix has num_classes=3"):
        next(iter(jaxaug.pipeline.load("quickstart", changes)))
    with pytest.raises(InputError, match="num_classes is 3, but the data has 10"):
        next(iter(jaxaug.pipeline.load("quickstart", changes[1:])))


@pytest.mark.parametrize(
    ("box", "options", "message"),
    [
        ([6, 1, 2, 5], {}, "negative width .*box_format='xyxy'"),
        ([7, 5, -4, -4], {"box_format": "xywh"}, "negative width"),
        ([np.nan, 1, 2, 5], {}, "not finite"),
        ([0.1, 0.1, 0.5, 0.5], {}, "box_units='fractions'"),
        ([0, 0, 1, 1], {}, "box_units='fractions'"),
        ([2, 2, 6, 6], {"box_units": "fractions"}, "twice the image"),
    ],
)
def test_boxes_of_another_form_are_refused_unless_they_are_padding(box, options, message):
    sample, targets = {"image": IMAGES[0], "boxes": np.float32([box])}, Targets(**options)
    with pytest.raises(InputError, match=message):
        FLIP(KEY, sample, targets=targets)
    padding = FLIP(KEY, sample | {"box_valid": np.array([False])}, targets=targets)
    assert padding["boxes"].tolist() == [[0] * 4]


def test_boxes_as_fractions_are_refused_inside_jit_until_that_is_stated():
    def flipped(boxes, **options):
        step = jax.jit(lambda x: jaxaug.augment_batch(KEY, x, FLIP, targets=Targets(**options)))
        return np.asarray(step({"image": IMAGES[:1], "boxes": np.float32([[boxes]])})["boxes"])

    with pytest.raises(AS_IT_RUNS, match="box_units='fractions'"):
        flipped([0.1, 0.1, 0.6, 0.6])
    result = flipped([0.1, 0.1, 0.6, 0.6], box_units="fractions")
    np.testing.assert_allclose(result, [[[0.4, 0.1, 0.9, 0.6]]], atol=1e-6)
    assert flipped([1, 1, 6, 6]).tolist() == [[[2, 1, 7, 6]]]
