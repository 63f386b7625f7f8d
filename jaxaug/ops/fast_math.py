"""Float32 arithmetic for every pixel, in fewer instructions than XLA's own.

On a CPU, XLA calls the C library once for each value of a power. Its maximum, minimum and casts to
integers each take several instructions, to deal with NaN and overflow.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

# Minimax fits, highest power first: log2(1 + x) / x from sqrt(1/2) - 1 to sqrt(2) - 1, and
# (2**x - 1) / x from -1/2 to 1/2.
_LOG2 = 0.170636804, -0.272707104, 0.297265219, -0.358960952, 0.480464793, -0.721375892, 1.44269973
_EXP2 = 0.00132647314, 0.00967153285, 0.0555073392, 0.240222418, 0.693146977
_ROOT_OF_HALF = np.float32(0.5**0.5).view(np.int32)
_NO_FRACTION = 2.0**23  # from here on, a float32's lowest bit counts ones


def larger(a: jax.Array, b: ArrayLike) -> jax.Array:
    """The maximum. It is `a` if they are equal, or if either is NaN."""
    return jnp.where(a < b, b, a)


def smaller(a: jax.Array, b: ArrayLike) -> jax.Array:
    """The minimum. It is `a` if they are equal, or if either is NaN."""
    return jnp.where(a > b, b, a)


def clamped(values: jax.Array, low: ArrayLike, high: ArrayLike) -> jax.Array:
    return smaller(larger(values, low), high)


def nearest(values: jax.Array) -> jax.Array:
    """The nearest int32 to float32 values from 0 to 2**23. A half goes to the even one."""
    return lax.bitcast_convert_type(values + _NO_FRACTION, jnp.int32) & (2**23 - 1)


def polynomial(coefficients: Sequence[float], x: jax.Array) -> jax.Array:
    """The coefficient of the highest power comes first."""
    # Estrin's scheme: by Horner's, a CPU would wait for each product before it starts the next.
    terms: list[Any] = list(reversed(coefficients))
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [low + high * x for low, high in pairs] + terms[len(terms) // 2 * 2 :]
        x = x * x
    return terms[0]


def log2(values: jax.Array) -> jax.Array:
    """Of positive values, to within 4e-7 and float32's rounding. It has no gradient."""
    bits = lax.bitcast_convert_type(values, jnp.int32)
    exponent = (bits - _ROOT_OF_HALF) >> 23
    rest = lax.bitcast_convert_type(bits - (exponent << 23), jnp.float32) - 1
    return rest * polynomial(_LOG2, rest) + exponent.astype(jnp.float32)


def _exp2(values: jax.Array) -> jax.Array:
    values = clamped(values, -126, 127)
    whole = jnp.floor(values + 0.5)
    exponent = lax.bitcast_convert_type(whole + (_NO_FRACTION + 127), jnp.int32) << 23
    return polynomial((*_EXP2, 1), values - whole) * lax.bitcast_convert_type(exponent, jnp.float32)


@jax.custom_jvp
@jax.jit
def power(base: jax.Array, exponent: ArrayLike) -> jax.Array:
    """`base ** exponent` for a positive base, to about six digits."""
    return lax.platform_dependent(
        base,
        exponent,
        tpu=lambda x, y: jnp.exp(y * jnp.log(x)),  # which it has hardware for
        default=lambda x, y: _exp2(y * log2(x)),
    )


power.defjvps(
    lambda change, result, base, exponent: change * (result * exponent / base),
    lambda change, result, base, exponent: change * (result * jnp.log(base)),
)
