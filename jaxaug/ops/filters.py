"""Ops that read a pixel's neighbours."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxaug.ops.op import Kernel, Op, one_number
from jaxaug.ops.pixels import Pixels


@dataclasses.dataclass(frozen=True)
class Sharpen(Kernel):
    """Blends with Pillow's SMOOTH filter: 3x3 ones with centre 5. The border stays."""

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        height, width = image.size
        padded = jnp.pad(image.data, [(1, 1), (1, 1), (0, 0)][: image.data.ndim])
        views = [padded[y : y + height, x : x + width] for y in range(3) for x in range(3)]
        views[4] = image.data
        if image.packed:  # red and blue add up side by side, in the two halves of a word
            outer, middle = (_smooth_sum([v & m for v in views]) for m in (0xFF00FF, 0xFF00))
            sums = [part.astype(jnp.int32) for part in (outer & 0xFFFF, middle >> 8, outer >> 16)]
        else:
            planes = zip(*(image.with_data(view).planes() for view in views), strict=True)
            sums = [_smooth_sum(window) for window in planes]
        blended = []
        for plane, total in zip(image.planes(), sums[: image.channels], strict=True):
            smooth = image.rounded(total.astype(jnp.float32) * (1 / 13))
            blended.append(smooth + numbers[0] * (plane - smooth))
        rows, columns = image.grid()
        border = (rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)
        return image.where(border, image.with_planes(blended))


def _smooth_sum(window: Sequence[jax.Array]) -> jax.Array:
    return sum(window, 4 * window[4])


SHARPNESS = Op(Sharpen(), one_number, ("factor",))
