"""The field "instances": box k's pixels are k + 1, 0 is no object, and -1 is unknown."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops.moves import Move
from jaxaug.ops.op import Strategy
from jaxaug.ops.resample import move_mask

UNKNOWN = -1


def move_instances(instances: jax.Array, moves: Sequence[Move], strategy: Strategy) -> jax.Array:
    """A fill that repeats the image is unknown too, since the objects in it get no boxes."""
    plain = [dataclasses.replace(move, fill=move.fill and (0.0,)) for move in moves]
    return move_mask(instances, plain, UNKNOWN, strategy)


def without_dropped(instances: jax.Array, box_valid: jax.Array) -> jax.Array:
    """One image's instances, with what is left of each dropped box unknown.

    The boxes' flags are read as the bits of a few words, since a TPU is slow to gather.
    """
    row, words = instances.astype(jnp.int32) - 1, jnp.zeros_like(instances, jnp.uint32)
    for first in range(0, len(box_valid), 32):
        dropped = box_valid[first : first + 32] == 0
        bits = jnp.where(dropped, 1 << np.arange(len(dropped), dtype=np.uint32), np.uint32(0))
        words = jnp.where(row >> 5 == first >> 5, bits.sum(dtype=jnp.uint32), words)
    return jnp.where((words >> (row & 31).astype(jnp.uint32)) & 1, UNKNOWN, instances)
