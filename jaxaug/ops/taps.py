"""A separable filter, as the pixels that each position reads along each axis."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax

from jaxaug.ops.op import Strategy
from jaxaug.ops.pixels import Pixels

_NUDGE = 2.0**-11  # pixels: more than float32's error in a position, and 0.25 levels at the worst


class Taps(NamedTuple):
    """Along one axis: neighbouring pixels, all in bounds. At an edge, some are the same pixel."""

    indices: Sequence[jax.Array]
    weights: Sequence[jax.Array] = ()
    """Empty for a single pixel that is copied."""


Filter = Callable[[int, jax.Array], Taps]
"""(axis, positions along it) -> their taps."""


def by_axis(rows: Taps, columns: Taps) -> bool:
    """Whether they are (H, 1) and (1, W), as those of a move along the axes are."""
    return rows.indices[0].shape[1] == columns.indices[0].shape[0] == 1


def nudge(image: Pixels, strategy: Strategy) -> float:
    """What to add to a position before rounding it down to its first tap.

    On a whole packed batch, XLA may work out the indices and the weights in two loops that round
    differently. A position on a pixel's centre would then get its neighbour's weights.
    """
    return _NUDGE if strategy == "vmap" and image.packed else 0.0


def blend(pixels: list[list[jax.Array]], weights: Sequence[jax.Array]) -> list[jax.Array]:
    """The weighted sum of several pixels, channel by channel."""
    blended = []
    for values in zip(*pixels, strict=True):
        first, *rest = (value * weight for value, weight in zip(values, weights, strict=True))
        blended.append(sum(rest, first))
    return blended
