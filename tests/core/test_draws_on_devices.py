"""With one key and no axis_name, devices draw for their own images, and copies agree."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P
from support import needs_newer_jax, noise, shard_map

import jaxaug as ja

pytestmark = [pytest.mark.all_platforms, pytest.mark.oldest]

KEY, SHIFT = jax.random.key(1), ja.Translate(2, 2, interpolation="nearest")
IMAGES = np.tile(noise(1, 6, 6, 1), (8, 1, 1, 1))  # copies, so only the draws tell them apart
OLD_PMAP = not getattr(jax.config, "jax_pmap_shmap_merge", True)
HIDES_TRACES = needs_newer_jax("a jit hides what it stands in, so it needs axis_name")


def augment(key, images, **options):
    return ja.augment_batch(key, images, SHIFT, **options)


def shares(count):
    return IMAGES.reshape(count, -1, 6, 6, 1)


def joined(result):
    return np.asarray(result).reshape(IMAGES.shape)


def mesh():
    return jax.make_mesh((2, 2), ("data", "model"), axis_types=(AxisType.Auto,) * 2)


@pytest.fixture(scope="module")
def expected():
    whole = np.asarray(augment(KEY, IMAGES))
    assert not np.array_equal(whole[:4], whole[4:])
    return whole


@pytest.mark.parametrize(("count", "name"), [(2, None), (4, "batch")])
def test_pmap_gives_the_pixels_of_one_device(expected, count, name):
    step = jax.pmap(lambda key, x: augment(key, x + 0), name, in_axes=(None, 0))
    assert np.array_equal(joined(step(KEY, shares(count))), expected)


def test_copies_of_one_key_count_as_one_key_and_own_keys_are_used_as_they_are(expected):
    step, keys = jax.pmap(augment, "batch"), jax.random.split(KEY)
    assert np.array_equal(joined(step(jax.numpy.stack([KEY] * 2), shares(2))), expected)
    assert np.array_equal(np.asarray(step(keys, shares(2)))[1], augment(keys[1], IMAGES[4:]))


def test_random_augment_jax():
    def call(images):
        return ja.randomAugmentJax(images, KEY, None, 1, onlyLayer=6)

    assert np.array_equal(joined(jax.pmap(call)(shares(2))), call(IMAGES))


def test_one_image_on_each_device(expected):
    assert np.array_equal(jax.pmap(lambda x: SHIFT(KEY, x))(IMAGES[:4]), expected[:4])


def test_a_key_for_each_image_gives_the_same_on_any_number_of_devices():
    keys = jax.random.split(KEY, 8)
    result = jax.pmap(jax.vmap(SHIFT), "batch")(keys.reshape(2, 4), shares(2))
    assert np.array_equal(joined(result), jax.vmap(SHIFT)(keys, IMAGES))


def test_a_branch_that_only_one_device_takes_waits_for_no_other(expected):
    def step(key, images, wanted):
        return jax.lax.cond(wanted, lambda: augment(key, images), lambda: images)

    result = jax.pmap(step)(jax.numpy.stack([KEY] * 2), shares(2), np.array([False, True]))
    assert np.array_equal(joined(result)[4:], expected[4:])


def test_inverting_undoes_each_devices_own_draws():
    turn = ja.Rotate90()

    def there_and_back(x):
        turned = ja.augment_batch(KEY, x, turn)
        one = ja.invert(KEY, turn(KEY, x[0]), turn, 6)
        return turned, ja.invert_batch(KEY, turned, turn, 6), one

    turned, back, one = jax.pmap(there_and_back)(shares(4))
    assert np.array_equal(joined(back), IMAGES) and np.array_equal(one, IMAGES[:4])
    for record, image in zip(ja.explain(KEY, IMAGES, turn), joined(turned), strict=True):
        assert np.array_equal(image, np.rot90(IMAGES[0], int(record.steps[0].strength["turns"])))


def test_devices_that_pmap_gives_the_same_images_agree(expected):
    step = jax.pmap(lambda x, _: augment(KEY, x), in_axes=(None, 0))
    assert np.array_equal(step(IMAGES, np.arange(2)), [expected] * 2)


@needs_newer_jax("shard_map has no types, so it needs axis_name")
def test_shard_map_splits_along_the_data_axis_and_agrees_along_the_models(expected):
    step = shard_map(
        lambda x: augment(KEY, x)[None],
        mesh=mesh(),
        in_specs=P("data"),
        out_specs=P("model", "data"),
    )
    assert np.array_equal(jax.jit(step)(IMAGES), [expected] * 2)


def test_an_inner_jit_under_an_unnamed_pmap(expected):
    step = jax.pmap(jax.jit(augment), in_axes=(None, 0))
    assert np.array_equal(joined(step(KEY, shares(2))), expected)


@pytest.mark.parametrize("inner", [lambda f: f, pytest.param(jax.jit, marks=HIDES_TRACES)])
def test_a_named_vmap_is_no_axis_of_devices(expected, inner):
    step = jax.vmap(inner(lambda x: augment(KEY, x)), axis_name="members")
    assert np.array_equal(step(shares(2)), [expected[:4]] * 2)


def unchecked_shard_map(f):
    options = {"in_specs": P("data"), "out_specs": P("data"), "check_vma": False}
    return jax.jit(shard_map(f, mesh=mesh(), **options))(IMAGES)


def jit_under_pmap(f):
    return jax.pmap(jax.jit(f), "data")(shares(2))


def nested_pmap(f):
    if not OLD_PMAP:
        pytest.skip("this JAX has no nested pmap")
    inner = jax.pmap(lambda x, _: f(x), "model", in_axes=(None, 0))
    result = np.asarray(jax.pmap(inner, "data")(shares(2), np.zeros((2, 2))))
    assert np.array_equal(result[:, 0], result[:, 1])
    return result[:, 0]


@pytest.mark.parametrize("run", [unchecked_shard_map, jit_under_pmap, nested_pmap])
def test_a_split_that_cannot_be_told_is_refused_until_it_is_stated(expected, run):
    with pytest.raises(ja.InputError, match="axis_name="):
        run(lambda x: augment(KEY, x))
    assert np.array_equal(joined(run(lambda x: augment(KEY, x, axis_name="data"))), expected)


def test_a_transform_that_draws_nothing_needs_no_axis_name():
    steps = ja.Chain(ja.CenterCrop(6), ja.Normalize(0, 1))
    result = jit_under_pmap(lambda x: ja.augment_batch(KEY, x, steps))
    np.testing.assert_allclose(joined(result), IMAGES / 255, atol=1e-6)


def test_an_empty_axis_name_says_that_all_devices_hold_the_same_images(expected):
    step = jax.pmap(lambda x: augment(KEY, x, axis_name=()), "model")
    assert np.array_equal(step(np.stack([IMAGES] * 2)), [expected] * 2)
