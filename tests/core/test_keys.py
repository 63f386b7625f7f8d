"""The quickly compiled generator gives JAX's own bits."""

import jax
import numpy as np
import pytest

from jaxaug.core import keys

pytestmark = pytest.mark.oldest


@pytest.mark.parametrize(
    ("kind", "partitionable"), [("threefry2x32", True), ("threefry2x32", False), ("rbg", True)]
)
def test_keys_and_uniforms_are_jaxs(kind, partitionable):
    def draws(key, fold_in, split, uniforms):
        made = fold_in(key, 0), fold_in(key, 2**31 - 1), split(key, 5)
        return *map(jax.random.key_data, made), uniforms(key, 101), uniforms(key, 0)

    def uniforms(key, count):
        return jax.random.uniform(key, (count,))

    with jax.threefry_partitionable(partitionable):
        key = jax.random.fold_in(jax.random.key(2026, impl=kind), 9)
        ours = draws(key, keys.fold_in, keys.split, keys.uniforms)
        theirs = draws(key, jax.random.fold_in, jax.random.split, uniforms)
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
