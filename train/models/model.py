"""What the trainer asks of a model, whichever library it is written in."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import jax

AXIS = "devices"
Layers = Collection[str]
"""Layers by their dotted names."""


class Weights(NamedTuple):
    params: Any
    batch_stats: Any
    """And whatever else a user's model changes without a gradient."""


class Model(NamedTuple):
    init: Callable[[jax.Array, jax.Array], Weights]
    """(key, images) -> float32 weights."""
    apply: Callable[..., tuple[jax.Array, Any]]
    """(weights, normalised images, training, key=None, frozen=()) -> float32 logits, statistics.

    The key is for dropout. `frozen` names the BatchNorm layers that use their stored statistics.
    """
    is_built: bool = False
    """Whether `init` only hands over weights that exist, which jit would copy into its program."""
    has_collections: bool = False
    """Whether the first key of `batch_stats` is the name of a linen collection, not of a layer."""


def dotted(path: Iterable[Any]) -> str:
    """The name of a layer or an array, in any library. Haiku's paths have "/" and "~" in them."""
    return ".".join(part for key in path for part in str(key).split("/") if part != "~")
