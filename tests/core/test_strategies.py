"""What each platform's program holds, and that all give the same pixels, with no accelerator."""

import functools
import re

import jax
import jmp
import numpy as np
import pytest
import release_cases
from compiled_text import CYCLES, estimate, gathers_and_scatters, lowered_for
from support import COUNTS_GATHERS, difference, needs_newer_jax, noise, shard_map, share_within

import jaxaug as ja
from jaxaug.ops.color_ops import Equalize
from jaxaug.ops.pixels import Pixels

pytestmark = pytest.mark.all_platforms

KEY = jax.random.key(5)
WARPS = ["Rotate", "ShearX", "TranslateY", "Equalize"]


def augment(transform, strategy, **options):
    return functools.partial(ja.augment_batch, transform=transform, strategy=strategy, **options)


@pytest.mark.parametrize("size", [(1, 1), (301, 1333)])
def test_the_tpu_gets_no_gather_or_scatter_at_any_size(size):
    batch = {"image": noise(2, *size, 3), "mask": noise(2, *size)}
    transform = ja.Chain(ja.RandomLayers(augmentations_per_image=1), ja.RandomResizedCrop(300))
    assert gathers_and_scatters(lowered_for("tpu", augment(transform, "tpu"), KEY, batch)) == 0


@pytest.mark.oldest
@pytest.mark.parametrize("name", ["Warp", "CLAHE", "Mosaic", "blurs", "channels", "damage"])
def test_every_platforms_program_passes_shard_maps_checks(name):
    mesh, split = jax.sharding.Mesh(jax.devices()[:2], "d"), jax.sharding.PartitionSpec("d")
    damage = ja.Chain(ja.JPEG(p=0.5), ja.MotionBlur(), ja.GaussianNoise(p=0.5), ja.CoarseDropout())
    run = augment(release_cases.TRANSFORMS.get(name, damage), "auto", axis_name="d")
    step = shard_map(
        run, mesh=mesh, in_specs=(jax.sharding.PartitionSpec(), split), out_specs=split
    )
    batch = release_cases.batch_for(name)
    with jax.numpy_rank_promotion("raise"):
        assert len(jax.eval_shape(step, KEY, batch)["image"]) == len(batch["image"])


@pytest.mark.oldest
@COUNTS_GATHERS
def test_auto_gives_a_tpu_that_program_and_a_gpu_no_loop():
    run, images = augment(ja.RandAugment(), "auto"), noise(8, 40, 48, 3)
    texts = {
        platform: lowered_for(platform, run, KEY, images) for platform in ("cpu", "cuda", "tpu")
    }
    assert [gathers_and_scatters(text) > 0 for text in texts.values()] == [True, True, False]
    assert ["stablehlo.while" in text for text in texts.values()] == [True, False, True]
    assert not any(re.search("f64|callback", text) for text in texts.values())


@pytest.mark.parametrize("strategy", ["map", "vmap", "tpu"])
def test_a_flip_and_normalize_pack_nothing_and_do_not_loop(strategy):
    run = augment(ja.Chain(ja.HorizontalFlip(), ja.Normalize()), strategy)
    text = lowered_for("tpu", run, KEY, noise(8, 40, 48, 3))
    assert "40x48xui32" not in text
    assert "stablehlo.while" not in text


def test_an_image_that_does_not_equalize_counts_nothing():
    def tables(image, on):
        return Equalize().tables(Pixels.of(image), on[None])

    result = jax.jit(jax.vmap(tables))(noise(4, 40, 48, 3) // 2, np.float32([0, 1, 0, 1]))
    assert [bool((table == np.arange(256)).all()) for table in result] == [True, False] * 2


LARGE = {
    "nearest": (ja.TrivialAugmentWide(layers=WARPS), "uint8"),
    "bilinear or bicubic": (ja.RandAugment(1, preset="timm", p=1, layers=WARPS), "uint8"),
    "reflected": (
        ja.RandomAffine(180, 0.4, (0.3, 2), 30, interpolation="bilinear", fill="reflect"),
        "uint8",
    ),
    "shrunk and turned": (ja.Chain(ja.RandomResizedCrop(61, 97), ja.Rotate()), "uint8"),
    "shuffled": (ja.GridShuffle(), "uint8"),
    **{
        dtype: (ja.RandomLayers(["rotate", "translate", "equalize", "flipX"], 1), dtype)
        for dtype in ("float32", "bfloat16")
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LARGE)
def test_the_strategies_agree_on_images_of_many_tiles(photos, name):
    transform, dtype = LARGE[name]
    images = np.tile(photos, (3, 1, 1, 1))
    batch = {"image": images.astype(jax.numpy.dtype(dtype)), "mask": np.int32(images[..., 0])}
    policy = None if dtype == "uint8" else jmp.get_policy(dtype)
    expected = augment(transform, "map", policy=policy)(KEY, batch)
    for strategy in ("vmap", "tpu"):
        result = augment(transform, strategy, policy=policy)(KEY, batch)
        assert result["image"].dtype == dtype
        assert share_within(result["image"], expected["image"], 1) >= 0.999
        assert share_within(result["mask"], expected["mask"], 0) >= 0.999


@pytest.mark.parametrize("strategy", ["vmap", "tpu"])
@needs_newer_jax("the strategies break ties in different ways")
def test_an_image_and_its_mask_break_ties_as_on_a_cpu(strategy):
    images = noise(16, 40, 40, 1)
    batch = {"image": images, "mask": images}
    transform = ja.Chain(ja.HorizontalFlip(), ja.Resize(30, 30, interpolation="nearest"))
    expected = augment(transform, "map")(KEY, batch)["image"]
    for result in augment(transform, strategy)(KEY, batch).values():
        assert np.array_equal(result, expected)


@pytest.mark.parametrize("dtype", ["uint8", "int4", "complex64"])
def test_auto_traces_any_mask_and_leaks_no_tracer(dtype):
    batch = {"image": noise(2, 7, 9, 3), "mask": jax.numpy.zeros((2, 7, 9), dtype)}
    run = augment(ja.Rotate(), "auto", targets=ja.Targets(mask_fill=0))
    with jax.checking_leaks():
        assert jax.eval_shape(run, KEY, batch)["mask"].dtype == dtype


@pytest.mark.parametrize("strategy", ["map", "vmap", "tpu"])
def test_positions_on_the_pixels_centres_give_those_pixels(strategy):
    images = noise(2, 149, 211, 3)
    there_and_back = ja.Chain(ja.Rotate((20, 20)), ja.RandomApply(ja.Rotate((-20, -20)), 1))
    result = augment(there_and_back, strategy)(KEY, images)
    assert np.array_equal(result[:, 40:110, 50:160], images[:, 40:110, 50:160])


def test_a_hole_in_a_dense_map_stays_a_small_hole_on_a_tpu():
    batch = {"image": noise(2, 70, 90, 3), "dense": np.float32(noise(2, 70, 90)) * 1000}
    batch["dense"][:, 30, 40] = np.nan
    expected, result = (augment(ja.Rotate(), s)(KEY, batch)["dense"] for s in ("map", "tpu"))
    assert np.isnan(expected).any()
    assert np.array_equal(np.isnan(result), np.isnan(expected))
    assert np.nanmax(difference(result, expected)) < 255_000 * 1e-4


def test_the_tpu_has_the_same_gradients_for_the_image_and_the_angle(photos):
    def loss(images, degrees, strategy):
        return (augment(ja.Rotate((degrees, degrees)), strategy)(KEY, images) ** 2).mean()

    gradient = jax.jit(jax.grad(loss, (0, 1)), static_argnums=2)
    images = np.float32(photos[:2, :45, :70])
    for result, expected in zip(*(gradient(images, 20.0, s) for s in ("tpu", "map")), strict=True):
        assert np.any(expected != 0)
        np.testing.assert_allclose(result, expected, rtol=1e-2, atol=1e-5)


def test_an_estimate_counts_each_trip_of_a_loop_and_the_mean_of_a_switch():
    def step(x):
        branches = [jax.numpy.sin, jax.numpy.cos, jax.numpy.tanh]
        return jax.lax.fori_loop(0, 7, lambda i, x: jax.lax.switch(i % 3, branches, x), x)

    text = jax.jit(step).lower(np.zeros(10**6, np.float32)).compile().as_text()
    priced = re.sub(r'(.*op_name=\S*/(sin|cos)".*)', r'\1 "estimated_cycles":"30"', text)
    assert estimate(text, CYCLES) == 0
    assert estimate(priced, CYCLES) == 7 * (30 + 30 + 0) / 3
