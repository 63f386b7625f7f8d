import jax
import numpy as np
import pytest
from support import assert_share, draws, noise

import jaxaug
from jaxaug import InputError, RandomLayers, randomAugmentJax, randomLayers

KEY = jax.random.key(1)
IMAGES = noise(32, 9, 14, 3)


def test_every_layer_gets_its_share_and_rounds_are_independent():
    option = draws(RandomLayers()).option
    assert option.shape == (20_000, 3)
    for index in range(9):
        assert_share(option == index, 10 / 11 / 9)
    assert_share(option == 9, 1 / 11)
    assert_share((option[:, 0] == 8) & (option[:, 1] == 8), (10 / 11 / 9) ** 2)


def test_a_skipped_round_keeps_the_earlier_ones():
    step = jaxaug.Layer(lambda image, key, policy: image + 1)
    black = np.zeros((8000, 1, 1, 1), np.uint8)
    counts = jaxaug.augment_batch(KEY, black, RandomLayers([step], rate=0.5))
    for count, share in enumerate([1 / 8, 3 / 8, 3 / 8, 1 / 8]):
        assert_share(counts == count, share)


def test_random_augment_jax_is_the_default_of_augment_batch():
    result = randomAugmentJax(IMAGES, KEY)
    assert np.array_equal(result, jaxaug.augment_batch(KEY, IMAGES))
    assert not np.array_equal(result, IMAGES)


def test_only_layer_0_mirrors_left_to_right():
    result = randomAugmentJax(IMAGES, KEY, augmentations_per_image=1, rate=1, onlyLayer=0)
    assert np.array_equal(result, IMAGES[:, :, ::-1])


@pytest.mark.parametrize(
    ("options", "kept"), [({"thruLayer": 2}, randomLayers[:3]), ({"onlyLayer": 6}, ["brightness"])]
)
def test_thru_and_only_narrow_the_list(options, kept):
    expected = jaxaug.augment_batch(KEY, IMAGES, RandomLayers(kept))
    assert np.array_equal(randomAugmentJax(IMAGES, KEY, **options), expected)


def test_no_rounds_change_nothing():
    assert np.array_equal(randomAugmentJax(IMAGES, KEY, augmentations_per_image=0), IMAGES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: randomAugmentJax(IMAGES, KEY, onlyLayer=9), "from -1 to 8, got 9"),
        (lambda: randomAugmentJax(IMAGES, KEY, onlyLayer=1, thruLayer=1), "not both"),
        (lambda: RandomLayers(magnitude=9), "from 0 to 1, got 9"),
        (lambda: RandomLayers(augmentations_per_image=1.5), "whole number"),
        (lambda: RandomLayers(["rotat"]), "mean 'rotate'"),
        (lambda: RandomLayers([]), "at least one"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
