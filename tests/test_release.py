"""A key or a seed gives what it gave in the release, by every strategy."""

import json

import jax
import numpy as np
import pytest
import release_cases as cases
from compiled_text import gathers_and_scatters
from support import difference, equations, share_within

# Each compiles for seconds.
SLOW = (cases.POLICIES | cases.GEOMETRY).keys() - {"RandAugment", "RandomCrop", "Rotate"}
# These differ from ImageNet's AutoAugment only in their draws, which all strategies share.
BY_STRATEGY = [x for x in cases.TRANSFORMS if x not in ("AutoAugment-cifar10", "AutoAugment-svhn")]
NOT_PARTITIONABLE = json.loads((cases.FOLDER / "draws_not_partitionable.json").read_text())


@pytest.fixture(scope="module")
def released():
    with np.load(cases.FOLDER / "arrays.npz") as arrays:
        names = [name.split("/") for name in arrays]
        return {c: {f: arrays[f"{c}/{f}"] for case, f in names if case == c} for c, _ in names}


def assert_same_pixels(result, expected, level=1.0):
    """Processors round differently, so a few values may be a level off, and fewer still more."""
    assert share_within(result, expected, level / 100) >= 0.99
    assert share_within(result, expected, level) >= 0.999


def assert_as_released(name, result, expected):
    for field, values in result.items():
        assert values.dtype == expected[field].dtype
        if field == "image":
            normalised = name in ("RandomErasing", "bfloat16")
            assert_same_pixels(values, expected[field], 1 / 50 if normalised else 1)
        elif field == "mask":
            assert share_within(values, expected[field], 0) >= 0.999
        else:
            assert difference(values, expected[field]).max() <= 1e-3, field


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in cases.TRANSFORMS],
)
def test_pixels_and_targets(released, name):
    result = cases.recorded_batch(name, "map", cases.batch_for(name))
    assert result.keys() == released[name].keys()
    assert_as_released(name, result, released[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_STRATEGY)
def test_the_gpus_pixels(released, name):
    result = cases.recorded_batch(name, "vmap", cases.maps_for(name))
    assert_as_released(name, result, released[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_STRATEGY)
def test_the_tpus_pixels_come_from_no_gather_or_scatter_and_from_exact_products(released, name):
    batch = cases.maps_for(name)
    assert_as_released(name, cases.recorded_batch(name, "tpu", batch), released[name])
    traced = jax.jit(cases.augmenting(name, "tpu")).trace(batch)
    assert gathers_and_scatters(traced.lower(lowering_platforms=("tpu",)).as_text()) == 0
    for equation in equations(traced.jaxpr.jaxpr):
        if equation.primitive.name == "dot_general":
            factors = zip(equation.invars, equation.params["precision"], strict=True)
            for factor, precision in factors:
                assert factor.aval.dtype == "bfloat16" or precision == jax.lax.Precision.HIGHEST


def approximately(images):
    return [[[s, pytest.approx(params, rel=1e-4, abs=1e-5)] for s, params in i] for i in images]


@pytest.mark.parametrize("name", cases.TRANSFORMS)
def test_draws(name):
    expected = json.loads((cases.FOLDER / "draws.json").read_text())[name]
    assert cases.recorded_draws(name) == approximately(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", NOT_PARTITIONABLE)
def test_draws_of_jaxs_older_generator_which_depend_on_how_many_are_made(name):
    with jax.threefry_partitionable(False):
        assert cases.recorded_draws(name)[:4] == approximately(NOT_PARTITIONABLE[name])


@pytest.mark.oldest
def test_the_other_entry_points(released):
    for name, result in cases.recorded_calls().items():
        assert_same_pixels(result, released["calls"][name])


@pytest.mark.oldest
@pytest.mark.parametrize("name", cases.LOADS)
def test_the_loader(released, name):
    result, expected = cases.recorded_load(name), released[f"load {name}"]
    assert result.keys() == expected.keys()
    for field in expected:
        assert np.array_equal(result[field], expected[field]), field
