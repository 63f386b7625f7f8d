"""What the programs of the two-step switch hold."""

import collections
import functools
import math

import jax
import numpy as np
import pytest
from baseline import run_every_layer
from support import equations, noise, share_within

import jaxaug

KEY = jax.random.key(0)
IMAGES = noise(8, 40, 48, 3)
WARPS = ["Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY"]
TAPS = {"nearest": 1, "bilinear": 4}


def vmapped(key, images, transform):
    return jaxaug.augment_batch(key, images, transform, strategy="vmap")


def program(run, transform):
    return list(equations(jax.make_jaxpr(functools.partial(run, transform=transform))(KEY, IMAGES)))


def image_sized(run, transform):
    """How many gathers and scatters have an index for every pixel of the batch."""
    return collections.Counter(
        equation.primitive.name.split("-")[0]
        for equation in program(run, transform)
        if equation.primitive.name.startswith(("gather", "scatter"))
        and equation.invars[1].aval.size >= math.prod(IMAGES.shape[:3])
    )


@pytest.mark.parametrize("interpolation", TAPS)
def test_vmap_holds_one_warp_and_one_histogram_a_round(interpolation):
    rounds = 2
    one, five = (
        jaxaug.RandAugment(
            rounds, layers=[*warps, "Equalize", "Color"], interpolation=interpolation
        )
        for warps in (WARPS[:1], WARPS)
    )
    # A warp is a gather for each row of taps. Equalize is a scatter for each half of the values,
    # and a lookup for each channel.
    expected = {"gather": rounds * (math.isqrt(TAPS[interpolation]) + 3), "scatter": rounds * 2}
    assert image_sized(vmapped, one) == expected
    assert image_sized(vmapped, five) == expected
    assert image_sized(vmapped, jaxaug.RandAugment(interpolation=interpolation)) == expected
    assert image_sized(run_every_layer, five)["gather"] == rounds * (5 * TAPS[interpolation] + 3)


def test_the_baseline_gives_the_same_pixels():
    transform = jaxaug.RandAugment(1)
    images = np.tile(IMAGES, (8, 1, 1, 1))
    theirs = jax.jit(run_every_layer, static_argnums=2)(KEY, images, transform)
    assert share_within(jaxaug.augment_batch(KEY, images, transform), theirs, 1) >= 0.999


@pytest.mark.parametrize("kind", ["bilinear", "random"])
def test_the_shortcut_for_whole_pixels_changes_none(kind):
    transform = jaxaug.RandAugment(1, layers=["TranslateX", "TranslateY"], interpolation=kind)
    shifted = jaxaug.augment_batch(KEY, IMAGES, transform, strategy="map")
    assert np.array_equal(shifted, vmapped(KEY, IMAGES, transform))
    assert not np.array_equal(shifted, IMAGES)


def test_vmap_has_no_control_flow_and_map_has_real_branches():
    transform = jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.RandAugment(), jaxaug.RandomLayers())
    assert not {e.primitive.name for e in program(vmapped, transform)} & {"cond", "while", "scan"}
    mapped = program(functools.partial(jaxaug.augment_batch, strategy="map"), transform)
    assert {e.primitive.name for e in mapped} >= {"cond", "scan"}


@pytest.mark.slow
@pytest.mark.slow
@pytest.mark.parametrize("interpolation", TAPS)
@pytest.mark.parametrize(("strategy", "count"), [("vmap", 16), ("tpu", 128)])
def test_temporary_memory_is_at_most_16_batches(interpolation, strategy, count):
    images, transform = noise(count, 224, 224, 3), jaxaug.RandAugment(interpolation=interpolation)
    run = functools.partial(jaxaug.augment_batch, transform=transform, strategy=strategy)
    compiled = jax.jit(run).lower(KEY, images).compile()
    assert 0 < compiled.memory_analysis().temp_size_in_bytes <= 16 * images.nbytes
