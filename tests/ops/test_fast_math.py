"""The quick arithmetic and the hashed noise, against NumPy and SciPy."""

import jax
import numpy as np
import pytest
from scipy import stats

import jaxaug
from jaxaug.ops import fast_math

KEY = jax.random.key(3)


def test_a_power_has_five_digits_and_the_true_gradient():
    base = np.geomspace(1e-3, 2, 5000, dtype=np.float32)
    for exponent in (0.1, 1 / 3, 1.0, 2.4, 10.0):
        expected = np.float64(base) ** exponent
        np.testing.assert_allclose(fast_math.power(base, exponent), expected, rtol=2e-5)
    slopes = jax.grad(fast_math.power, (0, 1))(0.3, 2.4)
    np.testing.assert_allclose(slopes, [2.4 * 0.3**1.4, 0.3**2.4 * np.log(0.3)], rtol=1e-4)


def test_nearest_rounds_as_numpy_does():
    values = np.float32([*np.arange(0, 300, 0.25), 65535.4, 2**23 - 1])
    assert np.array_equal(jax.jit(fast_math.nearest)(values), np.rint(values))


def standard_noise(*shape, key=KEY):
    grey, transform = np.full(shape, 0.5, np.float32), jaxaug.GaussianNoise(0, 0.05)
    noisy = jaxaug.augment_batch(key, grey, transform, value_range=(0, 1))
    return (np.float64(noisy) - 0.5) / 0.05


def assert_unrelated(first, second):
    """Neither the values nor their sizes are correlated, within five standard errors."""
    for a, b in ((first, second), (first**2, second**2)):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 5 / np.sqrt(a.size)


@pytest.mark.parametrize("channels", [1, 3, 9])
def test_noise_is_normal_into_its_tails(channels):
    noise = standard_noise(18 // channels, 256, 256, channels).ravel()
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    for deviations in (2, 3, 4):
        for beyond in (noise > deviations, noise < -deviations):
            share = stats.norm.sf(deviations)
            assert stats.binomtest(beyond.sum(), noise.size, share).pvalue > 1e-4


@pytest.mark.parametrize("channels", [3, 9])
def test_noise_is_independent_across_images_pixels_channels_and_keys(channels):
    shape = 18 // channels, 256, 256, channels
    noise = standard_noise(*shape)
    for axis, steps in enumerate([(1,), (1, 2, 64), (1, 2, 64), (1, 2)]):
        along = np.moveaxis(noise, axis, 0)
        for step in steps:
            assert_unrelated(along[step:], along[:-step])
    assert_unrelated(noise[:, 1:, 1:], noise[:, :-1, :-1])
    assert_unrelated(noise, standard_noise(*shape, key=jax.random.key(4)))


def test_no_images_noise_is_a_shifted_copy_of_anothers_or_has_a_pattern():
    spectra = np.fft.rfft(standard_noise(6, 256, 256, 3).reshape(6, -1))
    for index, spectrum in enumerate(spectra):
        by_shift = np.fft.irfft(spectrum * spectra[index:].conj()) / np.sqrt(256 * 256 * 3)
        by_shift[0, 0] = 0  # the image itself
        assert np.abs(by_shift).max() < 6.5
