"""Rectangles that are painted over the image, and what they leave of its targets."""

import dataclasses
from fractions import Fraction

import jax
import jax.numpy as jnp

from jaxaug.ops.erase import box_mask
from jaxaug.ops.indexing import product
from jaxaug.ops.matrices import Position
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.rescaling import times


def in_any(size: Size, rectangles: jax.Array) -> jax.Array:
    """(H, W) booleans, for rectangles of (top, left, bottom, right)."""
    return jax.vmap(lambda box: box_mask(size, box))(rectangles).any(axis=0)


@dataclasses.dataclass(frozen=True, eq=False)
class Holes(Move):
    """It moves nothing. Masks get its `mask_fill`, if it has one."""

    rectangles: jax.Array
    """(top, left, bottom, right) of each."""
    hides_outlines: bool
    """Whether boxes and points are affected."""

    @property
    def along_axes(self) -> bool:
        return True

    def _back(self, x: jax.Array, y: jax.Array) -> Position:
        return x, y

    _forth = _back

    def over_mask(self, mask: jax.Array, fill: int) -> jax.Array:
        rectangles = jnp.round(times(self.rectangles, Fraction(len(mask), self.size[0])))
        hidden = self.active & in_any((mask.shape[0], mask.shape[1]), rectangles)
        hidden = jax.lax.expand_dims(hidden, range(2, mask.ndim))
        return jnp.where(hidden, jnp.array(fill, mask.dtype), mask)

    def shows(self, points: jax.Array) -> jax.Array:
        """Whether each of (..., 2) points is in no hole."""
        yx = points[..., None, ::-1]
        low, high = jnp.split(jax.lax.expand_dims(self.rectangles, range(points.ndim - 1)), 2, -1)
        return ~(self.active & ((yx >= low) & (yx < high)).all(axis=-1).any(axis=-1))

    def left_of(self, boxes: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The bounds of what is seen of each of (N, 4) xyxy boxes, and the share that is seen."""
        seen = (~(self.active & in_any(self.size, self.rectangles))).astype(jnp.bfloat16)
        # How much of each column, and of each row, lies in each box.
        edges = [jnp.arange(side, dtype=jnp.float32)[None] for side in self.size[::-1]]
        across, down = (
            jnp.clip(boxes[:, k + 2, None] - at, 0, 1) - jnp.clip(boxes[:, k, None] - at, 0, 1)
            for k, at in enumerate(edges)
        )
        areas = across * product(down, seen), down * product(across, seen.T)
        pairs = list(zip(areas, edges, strict=True))
        low = jnp.stack([jnp.where(a > 0, at, at.size).min(axis=1) for a, at in pairs], axis=1)
        high = jnp.stack([jnp.where(a > 0, at + 1, 0).max(axis=1) for a, at in pairs], axis=1)
        bounds = jnp.maximum(low, boxes[:, :2]), jnp.minimum(high, boxes[:, 2:])
        share = areas[0].sum(axis=1) / jnp.maximum(across.sum(axis=1) * down.sum(axis=1), 1e-12)
        return jnp.concatenate(bounds, axis=1), share
