"""`augment_batch`'s contracts on randomness, precision and bad arguments."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import jmp
import numpy as np
import pytest
from jax._src.config import enable_x64  # its public name is not the same in every JAX
from support import difference, noise, share_within

import jaxaug
from jaxaug import InputError, augment_batch, layers

KEY = jax.random.key(7)
IMAGES = noise(4, 12, 10, 3)
SMALL = jaxaug.RandomLayers(["brightness", "flipX"], 1)


def half(name):
    return jmp.get_policy(f"params=float32,compute={name},output=float32")


def test_import_starts_neither_tensorflow_nor_a_backend(tmp_path):
    script = (
        "import sys, jaxaug; [getattr(jaxaug, name) for name in jaxaug.__all__];"
        "jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.RandAugment(), jaxaug.Normalize());"
        "from jax._src import xla_bridge;"
        "assert 'tensorflow' not in sys.modules; assert not xla_bridge.backends_are_initialized()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_image_i_gets_the_key_folded_with_i_and_old_keys_are_the_same():
    result = augment_batch(KEY, IMAGES, SMALL)
    assert np.array_equal(result, augment_batch(jax.random.PRNGKey(7), IMAGES, SMALL))
    keys = jnp.stack([jax.random.fold_in(KEY, i) for i in range(4)])
    assert np.array_equal(result, jax.jit(jax.vmap(SMALL))(keys, IMAGES))
    assert np.array_equal(result[2], jax.jit(SMALL)(keys[2], IMAGES[2]))


def test_a_dict_comes_back_with_its_other_keys():
    batch = {"image": IMAGES, "label": np.arange(4), "path": "x", "mask": IMAGES[..., 0]}
    result = augment_batch(KEY, batch, layers.brightness)
    assert all(result[name] is batch[name] for name in ("label", "path", "mask"))
    assert np.array_equal(result["image"], augment_batch(KEY, IMAGES, layers.brightness))


@pytest.mark.parametrize(
    ("given", "policy", "expected"),
    [
        ("uint8", None, "uint8"),
        ("float16", None, "float16"),
        ("uint8", "float32", "float32"),
        ("uint8", "bfloat16", "bfloat16"),
        ("float32", "float16", "float16"),
    ],
)
def test_the_result_has_the_compute_dtype_or_the_inputs(given, policy, expected):
    def run(transform):
        return augment_batch(KEY, IMAGES.astype(given), transform, policy=policy and half(policy))

    assert jax.eval_shape(lambda: run(None)).dtype == expected
    normalised = jax.eval_shape(lambda: run(jaxaug.Normalize())).dtype
    assert normalised == ("float32" if expected == "uint8" else expected)


@pytest.mark.slow
@pytest.mark.parametrize("transform", [jaxaug.RandomLayers(), jaxaug.RandAugment()], ids=type)
def test_half_precision_ends_near_float32(photos, transform):
    images = np.float32(np.tile(photos[:, :75, :105], (16, 1, 1, 1)))
    full = augment_batch(KEY, images, transform)
    for name in ("bfloat16", "float16"):
        assert (
            share_within(augment_batch(KEY, images, transform, policy=half(name)), full, 2) >= 0.995
        )


@pytest.mark.slow
def test_the_unit_range_gives_the_same_picture(photos):
    transform = jaxaug.RandomLayers(layers.__all__, 1, rate=1)
    images = np.float32(np.tile(photos[:, :60, :70], (24, 1, 1, 1)))
    unit = augment_batch(KEY, images / 255, transform, value_range=(0, 1))
    assert 0 <= unit.min() <= unit.max() <= 1
    assert difference(unit * 255, augment_batch(KEY, images, transform)).max() < 0.01


def test_a_scheduled_magnitude_and_rate_compile_once():
    @jax.jit
    def step(magnitude, rate):
        transform = jaxaug.RandomLayers(["brightness"], 2, rate, magnitude)
        return augment_batch(KEY, IMAGES, transform)

    assert np.array_equal(step(0.0, 1.0), IMAGES)
    assert np.array_equal(step(0.9, 0.0), IMAGES)
    constant = jaxaug.RandomLayers(["brightness"], 2, 1, 0.9)
    assert np.array_equal(step(0.9, 1.0), augment_batch(KEY, IMAGES, constant))
    assert step._cache_size() == 1


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["map", "vmap", "tpu"])
def test_float_images_have_finite_gradients(strategy):
    def total(images):
        transform = jaxaug.RandomLayers(layers.__all__, 1)
        return augment_batch(KEY, images, transform, strategy=strategy).sum()

    gradient = jax.jit(jax.grad(total))(np.float32(noise(32, 6, 5, 3)))
    assert np.isfinite(gradient).all() and np.any(gradient != 0)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint8", "bfloat16"])
@pytest.mark.parametrize("x64", [False, True])
def test_nothing_relies_on_rank_promotion_or_on_32_bit_defaults(dtype, x64):
    transform = jaxaug.Chain(
        jaxaug.RandomLayers(layers.__all__, 2), jaxaug.RandAugment(), jaxaug.Normalize()
    )
    with jax.numpy_rank_promotion("raise"), enable_x64(x64):
        result = jax.eval_shape(
            lambda x: augment_batch(KEY, x, transform), jnp.asarray(IMAGES, dtype)
        )
    assert result.dtype == ("float32" if dtype == "uint8" else dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: augment_batch(IMAGES, KEY), "swapped"),
        (lambda: jaxaug.randomAugmentJax(KEY, IMAGES), r"randomAugmentJax\(images, rng\)"),
        (lambda: SMALL(IMAGES[0], KEY), "swapped"),
        (lambda: augment_batch(0, IMAGES), r"jax.random.key\(0\)"),
        (lambda: augment_batch(jax.random.split(KEY), IMAGES), r"one key.*\(2,\)"),
        (lambda: augment_batch(KEY, IMAGES[0]), r"got shape \(12, 10, 3\).*image\[None\]"),
        (lambda: augment_batch(KEY, IMAGES[None]), "give prefetch sharding="),
        (lambda: augment_batch(KEY, IMAGES, [SMALL]), r"list.*jaxaug.Chain\(\*transforms\)"),
        (lambda: jaxaug.Chain([SMALL, SMALL]), r"list; write Chain\(a, b\)"),
        (lambda: jaxaug.OneOf((SMALL, SMALL)), r"tuple; write OneOf\(a, b\)"),
        (lambda: SMALL(KEY, IMAGES), r"got shape \(4, 12, 10, 3\).*augment_batch"),
        (lambda: augment_batch(KEY, IMAGES.transpose(0, 3, 1, 2)), r"\(4, 3, 12, 10\).*first"),
        (lambda: augment_batch(KEY, IMAGES.astype(np.int64)), "int64"),
        (lambda: augment_batch(KEY, {"image": IMAGES, "bboxes": 0}), "name it 'boxes'"),
        (lambda: augment_batch(KEY, {"image": IMAGES, "labels": 0}), "name it 'label'"),
        (lambda: augment_batch(KEY, {"x": IMAGES}), "needs the key 'image'"),
        (lambda: augment_batch(KEY, {"image": IMAGES, "mask": 0}), "'mask' must be an array"),
        (lambda: augment_batch(KEY, IMAGES, policy="bf16"), "jmp.Policy"),
        (lambda: augment_batch(KEY, IMAGES, strategy="vamp"), "mean 'vmap'"),
        (lambda: augment_batch(KEY, IMAGES, value_range=(-1, 1)), "value_range"),
        (lambda: augment_batch(KEY, IMAGES, value_range=(0, 1)), "uint8"),
        (lambda: augment_batch(KEY, IMAGES, axis_name="gpus"), "'gpus' is not the axis"),
        (lambda: augment_batch(KEY, IMAGES, lambda key, image: image), "bare function"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
