"""One key gives the same pixels however the batch is spread over devices."""

import functools
import re

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from support import set_mesh, shard_map, share_within

import jaxaug
from jaxaug import layers

KEY = jax.random.key(3)
SPECKLE = jaxaug.Layer(lambda image, key, policy: image + 9 * jax.random.normal(key, image.shape))
EVERYTHING = jaxaug.Chain(
    jaxaug.HorizontalFlip(), jaxaug.RandomLayers([*layers.__all__, SPECKLE], 2), layers.cutout
)
LIGHT = jaxaug.RandomLayers(["brightness", "cutout"], 1)


def augment(strategy, transform=EVERYTHING, **options):
    return functools.partial(
        jaxaug.augment_batch, transform=transform, strategy=strategy, **options
    )


@pytest.fixture(scope="module")
def images(photos):
    return np.tile(photos[:, 50:87, 80:125], (16, 1, 1, 1))


@pytest.fixture(scope="module")
def expected(images):
    return functools.cache(lambda *how: np.asarray(jax.jit(augment(*how))(KEY, images)))


@pytest.mark.slow
def test_the_strategies_agree(expected):
    assert share_within(expected("map"), expected("vmap"), 1) >= 0.999
    assert share_within(expected("map"), expected("tpu"), 1) >= 0.999
    assert np.array_equal(expected("auto"), expected("map"))


@pytest.mark.oldest
def test_the_strategies_agree_on_rand_augment(expected):
    policy = jaxaug.RandAugment()
    assert share_within(expected("map", policy), expected("vmap", policy), 1) >= 0.999


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "count"), [("map", 2), ("vmap", 4), ("tpu", 4)])
def test_pmap(images, expected, strategy, count):
    step = jax.pmap(augment(strategy, axis_name="d"), "d", in_axes=(None, 0))
    result = step(KEY, images.reshape(count, -1, *images.shape[1:]))
    assert np.array_equal(np.reshape(np.asarray(result), images.shape), expected(strategy))


def placed(images, shape, kinds, spec):
    mesh = jax.make_mesh(shape, ("d", "m")[: len(shape)], axis_types=kinds)
    return mesh, jax.device_put(images, NamedSharding(mesh, spec))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["map", "vmap", "tpu"])
def test_shard_map(images, expected, strategy):
    mesh, sharded = placed(images, (4,), (AxisType.Auto,), P("d"))
    step = shard_map(
        augment(strategy, axis_name="d"), mesh=mesh, in_specs=(P(), P("d")), out_specs=P("d")
    )
    assert np.array_equal(jax.jit(step)(KEY, sharded), expected(strategy))


def check_sharded_jit(sharded, step, expected):
    program = jax.jit(step).lower(KEY, sharded).compile()
    result = program(KEY, sharded)
    assert np.array_equal(result, expected)
    assert result.sharding.is_equivalent_to(sharded.sharding, 4)
    assert "all-gather" not in program.as_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharded_jit_gathers_nothing(images, expected, kind):
    check_sharded_jit(placed(images, (4,), (kind,), P("d"))[1], augment("auto"), expected("map"))


@pytest.mark.parametrize(
    ("shape", "kinds", "spec"),
    [
        ((4,), (AxisType.Auto,), P("d")),
        ((4,), (AxisType.Explicit,), P()),
        ((4, 1), (AxisType.Auto,) * 2, P("d")),
        ((2, 2), (AxisType.Auto,) * 2, P("d")),
        ((2, 2), (AxisType.Explicit,) * 2, P("m")),
        ((2, 2), (AxisType.Explicit,) * 2, P(("d", "m"))),
    ],
)
def test_other_meshes_with_vmap(images, expected, shape, kinds, spec):
    mesh, sharded = placed(images, shape, kinds, spec)
    with set_mesh(mesh):
        step = jax.jit(augment("vmap", LIGHT))
        result = step(KEY, sharded)
        assert "all-gather" not in step.lower(KEY, sharded).compile().as_text()
    assert np.array_equal(result, expected("vmap", LIGHT))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "shape", "kinds"),
    [
        ("map", (4,), (AxisType.Auto,)),
        ("tpu", (4,), (AxisType.Explicit,)),
        ("map", (2, 2), (AxisType.Auto,) * 2),
        ("tpu", (2, 2), (AxisType.Auto,) * 2),
        ("map", (2, 2), (AxisType.Explicit, AxisType.Auto)),
    ],
)
def test_each_device_of_a_mesh_loops_over_its_own_share(images, strategy, shape, kinds):
    batch = {"image": images, "mask": images[..., 0]}
    step = jax.jit(augment(strategy, jaxaug.OneOf(layers.rotate, layers.equalize)))
    _, sharded = placed(batch, shape, kinds, P("d"))
    program = step.lower(KEY, sharded).compile()
    assert not re.search(rf"\[{len(images)},37,45\S* all-gather", program.as_text())
    jax.tree.map(np.testing.assert_array_equal, program(KEY, sharded), step(KEY, batch))


@pytest.mark.oldest
def test_auto_on_a_mesh_of_an_explicit_and_an_auto_axis(images, expected):
    _, sharded = placed(images, (2, 2), (AxisType.Explicit, AxisType.Auto), P("d"))
    assert np.array_equal(jax.jit(augment("auto", LIGHT))(KEY, sharded), expected("vmap", LIGHT))


@pytest.mark.parametrize("count", [6, 8])
def test_an_auto_mesh_takes_a_users_branch_and_any_batch_that_its_data_axis_divides(images, count):
    def blackout(image, key, policy):
        black = jax.numpy.zeros(image.shape)
        return jax.lax.cond(jax.random.bernoulli(key), lambda: image, lambda: black)

    step = jax.jit(augment("auto", jaxaug.Layer(blackout)))
    _, sharded = placed(images[:count], (2, 2), (AxisType.Auto,) * 2, P("d"))
    program = step.lower(KEY, sharded).compile()
    assert not re.search(rf"\[{count},37,45\S* all-gather", program.as_text())
    assert np.array_equal(program(KEY, sharded), step(KEY, images[:count]))


@pytest.mark.slow
@pytest.mark.parametrize("own_vmap", [False, True])
def test_warps_and_histograms_stay_on_their_device_in_an_auto_mesh(images, own_vmap):
    transform = jaxaug.OneOf(layers.rotate, layers.equalize)
    mesh, sharded = placed(images, (2, 2), (AxisType.Auto,) * 2, P("d"))
    keys = jax.device_put(jax.random.split(KEY, len(images)), NamedSharding(mesh, P("d")))
    step, key = (jax.vmap(transform), keys) if own_vmap else (augment("vmap", transform), KEY)
    program = jax.jit(step).lower(key, sharded).compile()
    assert not re.findall("all-gather|all-reduce|all-to-all|collective-permute", program.as_text())
    assert np.array_equal(program(key, sharded), jax.jit(step)(key, images))


@pytest.mark.oldest
def test_draws_differ_between_images_devices_and_steps_with_one_compilation(images):
    traces = []

    @functools.partial(jax.pmap, axis_name="d", in_axes=(None, 0))
    def step(number, batch):
        traces.append(number)
        transform = jaxaug.Chain(layers.brightness, layers.rotate)
        return jaxaug.augment_batch(
            jax.random.fold_in(KEY, number), batch, transform, axis_name="d"
        )

    copies = np.broadcast_to(images[0], (2, 32, *images.shape[1:]))
    results = np.concatenate([step(np.int32(number), copies) for number in range(3)])
    assert len(np.unique(results.reshape(3 * 64, -1), axis=0)) == 3 * 64
    assert len(traces) == 1
