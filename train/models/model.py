"""What the trainer asks of a model, whichever library it is written in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

AXIS = "devices"


class Weights(NamedTuple):
    params: Any
    batch_stats: Any
    """And whatever else a user's model changes without a gradient."""


class Model(NamedTuple):
    init: Callable[[jax.Array, jax.Array], Weights]
    """(key, images) -> float32 weights."""
    apply: Callable[..., tuple[jax.Array, Any]]
    """(weights, normalised images, training, key=None) -> float32 logits, new batch statistics.

    The key is for dropout.
    """
    is_built: bool = False
    """Whether `init` only hands over weights that exist, which jit would copy into its program."""
