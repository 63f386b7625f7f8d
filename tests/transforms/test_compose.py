import pickle

import jax
import jax.numpy as jnp
import jmp
import numpy as np
import pytest
from support import assert_share, difference, noise

import jaxaug
from jaxaug import Chain, HorizontalFlip, InputError, Layer, Normalize, OneOf, RandomApply, layers

KEY = jax.random.key(0)
BLACK = np.zeros((4000, 2, 2, 1), np.uint8)


def adding(amount):
    return Layer(lambda image, key, policy: image + amount)


def levels(transform, strategy="auto"):
    return np.asarray(jaxaug.augment_batch(KEY, BLACK, transform, strategy=strategy))[:, 0, 0, 0]


def test_chain_keeps_its_order():
    doubling = Layer(lambda image, key, policy: image * 2)
    assert set(levels(Chain(adding(1), Chain(doubling, adding(3))))) == {5}
    assert set(levels(Chain())) == {0}


def test_steps_of_a_chain_draw_apart():
    result = levels(Chain(RandomApply(adding(1), 0.5), RandomApply(adding(2), 0.25)))
    for level, share in enumerate([0.375, 0.375, 0.125, 0.125]):
        assert_share(result == level, share)


@pytest.mark.parametrize("strategy", ["map", "vmap"])
def test_one_of_follows_its_weights(strategy):
    nested = OneOf(adding(3), Chain(adding(2), adding(2)))
    result = levels(OneOf(adding(1), adding(2), nested, adding(9), weights=[1, 3, 4, 0]), strategy)
    for level, share in [(1, 1 / 8), (2, 3 / 8), (3, 1 / 4), (4, 1 / 4), (9, 0)]:
        assert_share(result == level, share)


def test_a_users_layer_gets_a_new_key_for_each_image_and_round():
    coin = Layer(lambda image, key, policy: image + jax.random.bernoulli(key))
    result = levels(jaxaug.RandomLayers([coin], 2, rate=1))
    for level, share in enumerate([0.25, 0.5, 0.25]):
        assert_share(result == level, share)


def test_a_users_layer_sees_levels_and_is_kept_in_range():
    seen = []

    def wild(image, key, policy):
        seen.append((image.dtype, policy.compute_dtype))
        return jnp.array([jnp.nan, -5.0, 999.0, image[0, 3, 0] + 51]).reshape(1, 4, 1)

    policy = jmp.get_policy("params=float32,compute=float16,output=float32")
    image = np.full((1, 4, 1), 0.4, np.float32)
    result = Layer(wild)(KEY, image, policy=policy, value_range=(0, 1))
    np.testing.assert_allclose(result.ravel(), [0, 0, 1, 0.6], atol=1e-3)
    assert seen == [(jnp.float32, jnp.float16)]


@pytest.mark.parametrize("p", [0, 0.3, 1])
def test_horizontal_flip_mirrors_a_share_of_the_images(p):
    images = noise(2000, 2, 5, 3)
    result = jaxaug.augment_batch(KEY, images, HorizontalFlip(p))
    flipped = np.all(result == images[:, :, ::-1], axis=(1, 2, 3))
    assert np.array_equal(result[~flipped], images[~flipped])
    assert_share(flipped, p)


def test_normalize_takes_fractions_of_either_range():
    images = noise(2, 4, 5, 3)
    expected = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    from_bytes = jaxaug.augment_batch(KEY, images, Normalize())
    from_unit = jaxaug.augment_batch(KEY, np.float32(images / 255), Normalize(), value_range=(0, 1))
    flipped = jaxaug.augment_batch(KEY, images, Chain(Normalize(), HorizontalFlip(1)))
    assert from_bytes.dtype == np.float32
    for result in (from_bytes, from_unit, flipped[:, :, ::-1]):
        assert difference(result, expected).max() < 1e-5


def test_transforms_print_compare_and_pickle():
    def build():
        return Chain(HorizontalFlip(), jaxaug.RandAugment(), jaxaug.RandomLayers(), Normalize())

    assert build() == build() == pickle.loads(pickle.dumps(build()))
    assert hash(build()) == hash(build())
    assert HorizontalFlip(0.1) != HorizontalFlip(0.2)
    assert (
        repr(Chain(HorizontalFlip(), layers.rotate))
        == "jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.layers.rotate)"
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Chain(Normalize(), layers.rotate), "rotate .* after Normalize"),
        (lambda: Chain(Chain(Normalize()), OneOf(layers.equalize)), "after Normalize"),
        (lambda: Chain(Normalize(), Normalize()), "after Normalize"),
        (lambda: RandomApply(Chain(Normalize())), "cannot hold Normalize"),
        (lambda: Chain(np.flip), r"bare function.*jaxaug.Layer\(flip\)"),
        (lambda: Chain(HorizontalFlip), r"call it: HorizontalFlip\(\)"),
        (lambda: Normalize(mean=(123.7, 116.3, 103.5)), "divide levels by 255"),
        (lambda: Normalize(std=0), "above 0"),
        (lambda: Normalize()(KEY, noise(4, 4, 1)), r"shape \(4, 4, 1\)"),
        (lambda: HorizontalFlip(1.5), "from 0 to 1, got 1.5"),
        (lambda: OneOf(), "at least one"),
        (lambda: OneOf(layers.flipX, weights=[1, 2]), "2 weights for 1"),
        (lambda: OneOf(layers.flipX, weights=[0]), "above 0"),
        (lambda: Layer(lambda x, k, p: x[1:])(KEY, noise(4, 4, 3)), r"shape \(4, 4, 3\)"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize("kind", ["Chain", "OneOf"])
def test_a_chain_and_a_choice_take_p(kind):
    transform = getattr(jaxaug, kind)(jaxaug.RandomInvert(1), p=0.3)
    result = jaxaug.augment_batch(jax.random.key(0), np.zeros((2000, 1, 1, 1), np.uint8), transform)
    assert_share(result == 255, 0.3)


def test_a_chain_with_a_p_gives_all_its_steps_or_none_and_cannot_normalise():
    steps = jaxaug.Chain(jaxaug.RandomInvert(1), jaxaug.HorizontalFlip(1), p=0.5)
    result = jaxaug.augment_batch(jax.random.key(0), np.uint8([[[[1], [2]]]] * 32), steps)
    assert set(map(tuple, np.reshape(result, (32, 2)).tolist())) == {(1, 2), (253, 254)}
    with pytest.raises(jaxaug.InputError, match="A Chain with a p cannot hold Normalize"):
        jaxaug.Chain(jaxaug.Normalize(), p=0.5)


def test_a_chains_targets_hold_unless_the_call_states_another_value():
    own = jaxaug.Chain(jaxaug.Pad((1, 0)), targets=jaxaug.Targets(mask_fill=3, box_format="xywh"))
    sample = {"image": np.zeros((9, 9, 1), np.uint8), "mask": np.zeros((9, 9), np.uint8)}
    sample["boxes"] = np.float32([[5, 5, 2, 2]])
    for targets, fill in ((None, 3), (jaxaug.Targets(mask_fill=255), 255)):
        result = jaxaug.Chain(own, jaxaug.Identity())(jax.random.key(0), sample, targets=targets)
        assert (result["mask"][0, 0], result["boxes"].tolist()) == (fill, [[6, 5, 2, 2]])
    assert Chain(own, targets=jaxaug.Targets(mask_fill=4)).targets.box_format == "xywh"
    views = jaxaug.Views((own, 1))(KEY, sample)
    assert views["mask"][0][0, 0] == 3
    del sample["boxes"]
    shift = Chain(jaxaug.Translate((2, 2)), targets=jaxaug.Targets(mask_fill=4))
    assert OneOf(shift)(KEY, sample)["mask"][0, 0] == 4
    with pytest.raises(jaxaug.InputError, match="different targets"):
        Chain(own, shift)
