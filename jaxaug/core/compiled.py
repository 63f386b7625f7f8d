"""A jit keyed on transforms, so that repeated eager calls and repeated rounds trace only once."""

import functools
from collections.abc import Callable
from typing import Any

import jax


def compiled(function: Callable[..., Any], *static: Any) -> Callable[..., Any]:
    """`function` with its first arguments bound, under a jit that later calls find again."""
    try:
        hash(static)
    except TypeError:  # a traced magnitude: the caller's own jit is at work
        return functools.partial(function, *static)
    return functools.partial(_jitted(function, len(static)), *static)


@functools.cache
def _jitted(function: Callable[..., Any], static_count: int) -> Callable[..., Any]:
    return jax.jit(function, static_argnums=range(static_count))
