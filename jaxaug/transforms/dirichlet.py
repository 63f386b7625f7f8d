"""Gamma samples for Beta and Dirichlet weights, with no data-dependent loop.

`jax.random.gamma` loops until it accepts, which costs a GPU a round trip to the host each turn.
"""

import jax
import jax.numpy as jnp

from jaxaug.core.rng import Rng
from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.indexing import entry

_TRIES = 8  # each succeeds over 95% of the time, so all fail less than once in 10^10


def is_one(alpha: Scalar) -> bool:
    return isinstance(alpha, float) and alpha == 1


def log_gammas(rng: Rng, alpha: Scalar, count: int) -> jax.Array:
    """`count` of log Gamma(alpha), by Marsaglia and Tsang 2000. Their softmax is Dirichlet."""
    if is_one(alpha):  # exponential, which compiles much sooner
        return jnp.log(1e-9 - jnp.log1p(-rng.uniform(shape=count)))
    d = alpha + 2 / 3  # for Gamma(alpha + 1), which is then scaled down
    x = rng.normal(shape=(count, _TRIES))
    v = jnp.maximum(1 + x / jnp.sqrt(9 * d), 1e-6) ** 3
    log_v = jnp.log(v)
    accepted = jnp.log1p(-rng.uniform(shape=x.shape)) < x * x / 2 + d * (1 - v + log_v)
    chosen = jax.vmap(entry)(log_v, jnp.argmax(accepted, axis=1))
    return jnp.log(d) + chosen + jnp.log1p(-rng.uniform(shape=count)) / alpha


def beta(rng: Rng, alpha: Scalar) -> jax.Array:
    """A sample of Beta(alpha, alpha)."""
    return jax.nn.softmax(log_gammas(rng, alpha, 2))[0]


def check_alpha(what: str, alpha: Scalar) -> Scalar:
    checked = check_scalar(what, alpha)
    if isinstance(checked, float) and checked <= 0:
        raise InputError(f"{what} must be above 0, got {checked:g}.")
    return checked
