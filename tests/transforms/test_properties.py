"""What holds for every transform, whatever the size, channels, dtype, content and strategy."""

import functools

import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import noise

import jaxaug
from jaxaug import layers

_INVERT = jaxaug.Layer(lambda image, key, policy: 255 - image)
TRANSFORMS = {
    "RandomLayers": jaxaug.RandomLayers(layers.__all__, 1),
    **{
        p: jaxaug.RandAugment(1, preset=p)
        for p in ("torchvision", "timm", "big_vision", "keras_cv")
    },
    "TrivialAugmentWide": jaxaug.TrivialAugmentWide(),
    "AutoAugment": jaxaug.AutoAugment("svhn"),
    "AugMix": jaxaug.AugMix(mixture_width=1, chain_depth=1),
    "ThreeAugment": jaxaug.ThreeAugment(),
    "OneOf": jaxaug.OneOf(jaxaug.HorizontalFlip(), jaxaug.RandomApply(_INVERT)),
    "from_pix": jaxaug.from_pix(dm_pix.random_gamma, 0.5, 2),
    "geometry": jaxaug.Chain(
        *(jaxaug.Rotate(interpolation="bicubic"), jaxaug.Warp(p=0.5), jaxaug.GridShuffle(1)),
        *(
            jaxaug.RandomAffine(9, 0.2, 0.5, 9, interpolation="bilinear", fill="reflect"),
            jaxaug.VerticalFlip(),
        ),
    ),
    "colour": jaxaug.Chain(
        *(jaxaug.ColorJitter(1, 1, 1, 0.5), jaxaug.HSVJitter(), jaxaug.RandomGamma()),
        *(jaxaug.ChannelShuffle(), jaxaug.RandomGrayscale(), jaxaug.Solarize()),
    ),
    "filters": jaxaug.Chain(jaxaug.Blur(3), jaxaug.MedianBlur(p=0.5), jaxaug.CLAHE(tiles=2)),
    "Mosaic": jaxaug.Chain(jaxaug.Mosaic(), jaxaug.DetectionMixUp()),
    "RandomErasing": jaxaug.RandomErasing(),
    "mixes": jaxaug.Chain(
        jaxaug.MixUp(num_classes=2), jaxaug.CutMix(per_image=True), jaxaug.MixUpCutMix()
    ),
    "Normalize": jaxaug.Normalize(0, 1 / 255),  # which leaves 0..255 as it is
}
# Each form costs a compilation, so three are run in full, and all others are only traced.
FORMS = [
    ((1, 1, 3), "float16", "vmap"),
    ((9, 5, 1), "bfloat16", "map"),
    ((4, 7, 3), "uint8", "map"),
]
# These share their kernels with RandomLayers, so each gets one of the forms.
PRESETS = ["torchvision", "timm", "big_vision", "keras_cv", "TrivialAugmentWide", "AutoAugment"]
RUNS = [(name, *form) for name in TRANSFORMS if name not in PRESETS for form in FORMS]
RUNS += [(name, *form) for name, form in zip(PRESETS, 2 * FORMS, strict=True)]
BATCH = 64


def labels(name, count):
    return {} if name == "Mosaic" else {"label": np.arange(count) % 2}


def check_dtype(name, given_dtype, result):
    normalised_bytes = name == "Normalize" and given_dtype == "uint8"
    assert result.dtype == ("float32" if normalised_bytes else given_dtype)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "shape", "dtype", "strategy"), RUNS)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**31 - 1), ends=st.lists(st.integers(0, 255), min_size=2, max_size=2))
def test_results_are_finite_in_range_and_repeatable(name, shape, dtype, strategy, seed, ends):
    images = np.clip(noise(BATCH, *shape, seed=seed), min(ends), max(ends))
    images[:16], images[16:24], images[24:32] = ends[0], 0, 255  # constant images
    batch = {"image": images.astype(jnp.dtype(dtype)), **labels(name, BATCH)}
    run = functools.partial(jaxaug.augment_batch, jax.random.key(seed), batch, TRANSFORMS[name])
    result = np.asarray(run(strategy=strategy)["image"])
    check_dtype(name, dtype, result)
    assert result.shape == images.shape
    assert np.all((np.float32(result) >= 0) & (np.float32(result) <= 255.001))
    assert np.array_equal(result, run(strategy=strategy)["image"])


@pytest.mark.parametrize("name", TRANSFORMS)
@settings(max_examples=3, derandomize=True, deadline=None, database=None)
@given(
    shape=st.tuples(
        st.integers(1, 3), st.integers(1, 300), st.integers(1, 300), st.sampled_from([3, 1])
    ),
    dtype=st.sampled_from(["float32", "uint8", "float16", "bfloat16"]),
    strategy=st.sampled_from(["vmap", "map", "tpu"]),
)
def test_any_form_keeps_its_shape_and_dtype(name, shape, dtype, strategy):
    batch = {"image": jax.ShapeDtypeStruct(shape, dtype), **labels(name, shape[0])}
    run = functools.partial(jaxaug.augment_batch, transform=TRANSFORMS[name], strategy=strategy)
    with jax.numpy_rank_promotion("raise"):
        result = jax.eval_shape(run, jax.random.key(0), batch)["image"]
    check_dtype(name, dtype, result)
    assert result.shape == shape
