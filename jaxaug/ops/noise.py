"""Normal noise from a hash of each value's position, at a fraction of the cost of threefry."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops.fast_math import log2, polynomial
from jaxaug.ops.pixels import grid

# A minimax fit of sqrt(2) * erfinv(x) / x, in sqrt(4 - log2(1 - x * x)). The normal number is
# right to 0.001 within 2.5 deviations, and to 0.005 at the farthest, which is 5.3.
_QUANTILE = 0.0219955233, -0.352253346, 2.05809522, -3.83021678, 3.14945666


def with_noise(key: jax.Array, image: jax.Array, mean: jax.Array, sigma: jax.Array) -> jax.Array:
    """Adds an independent normal number to each value of a float32 (H, W, C) image."""
    (height, width, channels), words = image.shape, jax.random.key_data(key)
    rows, columns = grid((height, width))
    first = (rows * width + columns).astype(jnp.uint32) * channels + words[0]

    def noise(counter: jax.Array) -> jax.Array:
        return mean + sigma * _normal(_hashed(counter, words[len(words) - 1]))

    if channels > 4:
        return image + noise(first[..., None] + np.arange(channels, dtype=np.uint32)[None, None])
    # Plane by plane, since a short last axis vectorises badly.
    return jnp.stack([image[..., c] + noise(first + c) for c in range(channels)], -1)


def white_noise(key: jax.Array, size: tuple[int, int], normal: bool) -> jax.Array:
    """Independent float32 numbers: N(0, 1), or else uniform from -1 to 1."""
    (rows, columns), words = grid(size), jax.random.key_data(key)
    counter = (rows * size[1] + columns).astype(jnp.uint32) + words[0]
    bits = _hashed(counter, words[len(words) - 1])
    return _normal(bits) if normal else _uniform(bits)


def _hashed(counter: jax.Array, salt: jax.Array) -> jax.Array:
    """Wellons's triple32. The salt keeps two images apart where their counters overlap."""
    x = ((counter ^ (counter >> 17)) * np.uint32(0xED5AD4BB)) ^ salt
    x = (x ^ (x >> 11)) * np.uint32(0xAC4C1B51)
    x = (x ^ (x >> 15)) * np.uint32(0x31848BAB)
    return x ^ (x >> 14)


def _uniform(bits: jax.Array) -> jax.Array:
    odd = (jax.lax.bitcast_convert_type(bits, jnp.int32) >> 8) | 1
    return odd.astype(jnp.float32) * 2.0**-23  # symmetric about 0, and never -1 or 1


def _normal(bits: jax.Array) -> jax.Array:
    x = _uniform(bits)
    return x * polynomial(_QUANTILE, jnp.sqrt(4 - log2((1 - x) * (1 + x))))
