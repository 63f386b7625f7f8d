"""Keeps XLA from fusing a pass with its readers, which would each work it out again."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp

from jaxaug.ops.op import Strategy

Result = TypeVar("Result")


def apart(work: Callable[[], Result], strategy: Strategy, unknown: jax.Array) -> Result:
    """`work()`, written to memory. `unknown` is any array whose values the compiler cannot know.

    A barrier is enough on a GPU. On a CPU, XLA may fuse through a barrier, into one loop that takes
    four times as long. So there the work stands in a branch that is always taken.
    """
    if strategy == "vmap":
        return jax.lax.optimization_barrier(work())
    if strategy != "map":
        return work()
    # Under a jit, so that the work is traced once for both branches.
    once, corner = jax.jit(work), unknown[(0,) * unknown.ndim]
    return jax.lax.cond(
        (corner != 1) | (corner != 2), once, lambda: jax.tree.map(jnp.zeros_like, once())
    )
