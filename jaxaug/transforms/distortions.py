"""Random warps that keep no line parallel to another, or no spacing even."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug._util import limits
from jaxaug.core.geometric import GeometricTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked, fixed
from jaxaug.errors import check_count
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar
from jaxaug.ops.moves import Move, Size, Stretched, onto_corners
from jaxaug.ops.warp import Fill, check_fill

_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def _last_pixel(size: Size) -> np.ndarray:
    return np.maximum(np.array([size[::-1]], np.float32) - 1, 1)


@dataclasses.dataclass(frozen=True)
class RandomPerspective(GeometricTransform):
    """Moves each corner inward by whole pixels, as torchvision does.

    Args:
        distortion_scale: 0 to 1: how far a corner may move, as a share of half the side.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a level of 0..255, one for each channel, "reflect" or "edge".

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomPerspective(0, p=1))[0])
        RandomPerspective(corners=[[0, 0], [31, 0], [31, 31], [0, 31]])
    """

    distortion_scale: Scalar = checked(0.5, check_scalar, 0, 1)
    _: dataclasses.KW_ONLY
    p: Scalar = 0.5
    fill: Fill = checked(0, check_fill)

    def sample(self, rng: Rng) -> Named:
        return {"corners": rng.uniform(shape=(4, 2))}

    def in_pixels(self, params: Named, size: Size) -> Named:
        """Where the corners go, as (x, y), clockwise from the top left."""
        farthest = jnp.floor(self.distortion_scale * (np.array([size[::-1]], np.float32) // 2))
        inward = jnp.floor(params["corners"] * (farthest + 1))
        return {"corners": jnp.where(_CORNERS, _last_pixel(size) - inward, inward)}

    def matrix(self, params: Named, size: Size) -> jax.Array:
        return onto_corners(params["corners"]) / np.append(_last_pixel(size), np.float32(1))[None]


@dataclasses.dataclass(frozen=True)
class GridDistortion(GeometricTransform):
    """Stretches or squeezes each row and column of a grid, as Albumentations does. The edges stay.

    Args:
        steps: the number of cells along each side.
        limit: a cell shows 1 plus this times as much as before: (lowest, highest), or n for
            (-n, n), within 0.99 of 0.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.GridDistortion(limit=0, p=1)(key, image) == image).all())
        True
    """

    steps: int = checked(5, check_count, 1, limits.TILES)
    limit: Range = checked(0.3, check_range, -0.99, 0.99, about=0)
    _: dataclasses.KW_ONLY
    p: Scalar = 0.5
    fill: Any = fixed(None)

    def sample(self, rng: Rng) -> Named:
        return {name: 1 + rng.between(self.limit, self.steps) for name in ("widths", "heights")}

    def in_pixels(self, params: Named, size: Size) -> Named:
        sides = {"widths": size[1], "heights": size[0]}
        return {name: params[name] * (side / params[name].sum()) for name, side in sides.items()}

    def _move(self, params: Named, size: Size) -> Move:
        return Stretched(**params, source=size, size=size, interpolation=self.interpolation)
