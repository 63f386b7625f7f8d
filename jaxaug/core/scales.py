"""Keeps fields that are larger or smaller than the image, by a whole factor, aligned with it.

Params and moves are always in the image's pixels. A field's scale is its side over the image's.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import jax

from jaxaug.core.node import Node, Params
from jaxaug.core.targets import Targets
from jaxaug.errors import InputError
from jaxaug.ops.moves import Size
from jaxaug.ops.rescaling import misfit

Scales = dict[str, Fraction]
"""Of each field that has another size than the image."""


@jax.tree_util.register_static
class Grid(int):
    """Among params: the step, in pixels, of the positions at which every field has a pixel edge."""


def scale_of(shape: Sequence[int], image: Sequence[int]) -> Fraction | None:
    """None unless it is a whole number, or one over that. `image` is a shape without channels."""
    lead = len(image) - 2
    if tuple(shape[: lead + 2]) == tuple(image):
        return Fraction(1)
    if len(shape) < len(image) or tuple(shape[:lead]) != tuple(image[:lead]) or 0 in image:
        return None
    down, across = map(Fraction, shape[lead:], image[lead:])
    return down if down == across and down and 1 in (down.numerator, down.denominator) else None


def scales_of(fields: Mapping[str, Any], targets: Targets, image: Sequence[int]) -> Scales:
    shapes = {name: getattr(fields.get(name), "shape", ()) for name in targets.named}
    scales = {name: scale_of(shape, image) for name, shape in shapes.items()}
    return {name: scale for name, scale in scales.items() if scale and scale != 1}


def grid_of(scales: Scales) -> int:
    return math.lcm(*(scale.denominator for scale in scales.values()))


def on_grid(params: Params, grid: int) -> Params:
    """`params`, however deeply nested, with which crops and mixes cut only on that grid."""

    def is_grid(value: Any) -> bool:
        return isinstance(value, Grid)

    return jax.tree.map(lambda x: Grid(grid) if is_grid(x) else x, params, is_leaf=is_grid)


def check_moves(
    steps: Sequence[Node], params: Sequence[Params], size: Size, scales: Scales
) -> None:
    """Refuses a step after which a field would not lie on the image."""
    for step, own in zip(steps if scales else (), params, strict=False):
        for move in step._moves(own, size):
            size = move.size
            for name, scale in scales.items():
                if move.fill == "reflect_101":
                    raise InputError(
                        f"{step.name}'s fill 'reflect_101' mirrors about the centre of a pixel, "
                        f"which lies elsewhere in {name!r}, of another size. Use fill='reflect'."
                    )
                if problem := misfit(move, scale):
                    raise off_grid(step, problem, name, scale)


def off_grid(step: Node, problem: str, name: str, scale: Fraction) -> InputError:
    return InputError(
        f"{step.name} {problem}, which would split the pixels of {name!r}, at {scale} of the "
        f"image's size. Choose sizes that make these multiples of {scale.denominator}."
    )
