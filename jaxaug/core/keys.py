"""`jax.random`'s `fold_in`, `split` and `uniform`, bit for bit, in a form that compiles quickly.

On a CPU, JAX makes each use of its generator a loop, which takes about a second to compile. Here
the generator, Threefry-2x32 (Salmon et al. 2011), is straight code. Other kinds of key go to JAX.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
_ONE = np.float32(1).view(np.uint32)


def fold_in(key: jax.Array, number: jax.Array | int) -> jax.Array:
    if not _is_threefry(key):
        return jax.random.fold_in(key, number)
    words = _threefry(jax.random.key_data(key), jnp.asarray(number, jnp.uint32))
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def fold_in_each(key: jax.Array, numbers: jax.Array) -> jax.Array:
    return jax.vmap(fold_in, (None, 0))(key, numbers)


def split(key: jax.Array, count: int) -> jax.Array:
    if not _counts_plainly(key):
        return jax.random.split(key, count)
    return fold_in_each(key, jnp.arange(count))


def uniforms(key: jax.Array, count: int) -> jax.Array:
    """`count` float32 numbers in [0, 1)."""
    if not _counts_plainly(key):
        return jax.random.uniform(key, (count,), jnp.float32)
    first, second = jax.random.key_data(split(key, count)).T
    return lax.bitcast_convert_type((first ^ second) >> 9 | _ONE, jnp.float32) - 1


def _is_threefry(key: jax.Array) -> bool:
    return str(jax.random.key_impl(key)) == "threefry2x32"


def _counts_plainly(key: jax.Array) -> bool:
    """Whether JAX makes its i-th number from the counter i, as it does by default."""
    return _is_threefry(key) and jax.config.values["jax_threefry_partitionable"]


@jax.jit
def _threefry(key: jax.Array, counter: jax.Array) -> jax.Array:
    words = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    a, b = words[0], words[1] + counter
    for block in range(1, 6):
        for bits in _ROTATIONS[(block - 1) % 2]:
            a += b
            b = (b << bits | b >> 32 - bits) ^ a
        a, b = a + words[block % 3], b + words[(block + 1) % 3] + block
    return lax.optimization_barrier(jnp.stack([a, b]))  # or each reader would work it out again
