"""Random warps that keep no line parallel to another, or no spacing even."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug._util import limits
from jaxaug.core.geometric import GeometricTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar
from jaxaug.ops.matrices import inverse_3x3, onto_corners
from jaxaug.ops.moves import Move, Size, Stretched
from jaxaug.ops.pixels import BLACK
from jaxaug.ops.warp import Fill, check_fill

_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_FARTHEST_CORNER = 0.32  # a share of the side
_NO_WIDTH = 1e-3  # pixels: a cell that can still be inverted


def _check_up_to(what: str, ends: Any) -> Range:
    return check_range(what, ends if isinstance(ends, list | tuple) else (0, ends), 0, 1)


def _last_pixel(size: Size) -> np.ndarray:
    return np.maximum(np.array([size[::-1]], np.float32) - 1, 1)


@dataclasses.dataclass(frozen=True)
class RandomPerspective(GeometricTransform):
    """Moves each corner inward by whole pixels, as torchvision does.

    Args:
        distortion_scale: 0 to 1: how far a corner may move, as a share of half the side.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomPerspective(0, p=1))[0])
        RandomPerspective(corners=[[0, 0], [31, 0], [31, 31], [0, 31]])
    """

    distortion_scale: Scalar = checked(0.5, check_scalar, 0, 1)
    _: dataclasses.KW_ONLY
    p: Scalar = 0.5
    fill: Fill = checked(BLACK, check_fill)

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
class Perspective(GeometricTransform):
    """Enlarges a random four-sided part of the picture, as Albumentations does.

    Args:
        scale: (lowest, highest) of the standard deviation by which that part's corners lie inside
            the image's, as a share of the side.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.Perspective((0, 0), p=1)(key, image) == image).all())
        True
    """

    scale: Range = checked((0.05, 0.1), _check_up_to)
    _: dataclasses.KW_ONLY
    p: Scalar = 0.5
    fill: Fill = checked(BLACK, check_fill)
    _soft_edge = 1

    def sample(self, rng: Rng) -> Named:
        inward = jnp.abs(rng.normal(0, rng.between(self.scale), (4, 2))) % _FARTHEST_CORNER
        return {"corners": jnp.where(_CORNERS, 1 - inward, inward)}

    def in_pixels(self, params: Named, size: Size) -> Named:
        """The part's corners, as (x, y), clockwise from the top left."""
        return {"corners": params["corners"] * np.array([size[::-1]], np.float32)}

    def matrix(self, params: Named, size: Size) -> jax.Array:
        corners = params["corners"]
        left, top, right, bottom = jnp.hypot(*(corners - jnp.roll(corners, 1, 0)).T)
        # Albumentations enlarges once more, by the image's sides over the part's longest.
        wide = jnp.floor(jnp.maximum(top, bottom)) / size[1] ** 2
        tall = jnp.floor(jnp.maximum(left, right)) / size[0] ** 2
        x, y, one = (onto_corners(corners) * jnp.array([[wide, tall, 1]])).T
        back = jnp.stack([x, y, one - (x + y) / 2], axis=1)  # its pixel centres are whole numbers
        return inverse_3x3(back + back[2:] * np.array([[0.5], [0.5], [0]], np.float32))


@dataclasses.dataclass(frozen=True)
class GridDistortion(GeometricTransform):
    """Stretches or squeezes each row and column of a grid. The edges stay.

    Args:
        steps: the number of cells along each side.
        limit: a cell shows 1 plus this times as much as before: (lowest, highest), or n for
            (-n, n), within 0.99 of 0.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        preset: "even" has equal cells. "albumentations" has that library's, which each repeat a
            pixel, and of which the last ends a pixel outside the image.
        fill: for that pixel: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value there. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.GridDistortion(limit=0, p=1)(key, image) == image).all())
        True
    """

    steps: int = checked(5, check_count, 1, limits.TILES)
    limit: Range = checked(0.3, check_range, -0.99, 0.99, about=0)
    _: dataclasses.KW_ONLY
    p: Scalar = 0.5
    preset: str = checked("even", check_choice, ("even", "albumentations"))
    fill: Fill = checked(BLACK, check_fill)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._is_even and (self.fill != BLACK or self.mask_fill is not None):
            raise InputError(
                "GridDistortion leaves nothing to fill, but for preset='albumentations'."
            )

    @property
    def _is_even(self) -> bool:
        return self.preset == "even"

    @property
    def _uncovered(self) -> Any:
        return None if self._is_even else self.fill

    def sample(self, rng: Rng) -> Named:
        count = self.steps + (not self._is_even)  # one more, for the pixels that are left over
        return {name: 1 + rng.between(self.limit, count) for name in ("widths", "heights")}

    def in_pixels(self, params: Named, size: Size) -> Named:
        result = {}
        for name, side in (("widths", size[1]), ("heights", size[0])):
            cells = params[name]
            if not self._is_even:
                cells *= np.array(self._counts(side), np.float32) / (side // self.steps)
            result[name] = cells * (side / cells.sum())
        return result

    def _counts(self, side: int) -> list[int]:
        """The output's pixels in each of Albumentations' cells."""
        each, rest = divmod(side, self.steps)
        if each < max(rest, 2):
            raise InputError(f"GridDistortion's {self.steps} steps are too many for {side} pixels.")
        return [each] * self.steps + [rest]

    def _move(self, params: Named, size: Size) -> Move:
        axes = map(self._cells, (params["widths"], params["heights"]), size[::-1])
        (widths, across), (heights, down) = axes
        return Stretched(widths, heights, (across, down), **self._style(size))

    def _cells(self, lengths: jax.Array, side: int) -> tuple[Any, list[float]]:
        """The lengths of one axis's cells in the input, and in the output."""
        if self._is_even:
            return lengths, [side / self.steps] * self.steps
        # A cell runs from the centre of its first pixel to that of its last, and the next one
        # starts at the same place of the input.
        pairs: list[tuple[Any, float]] = [(0.5, 0.5)]
        for length, count in zip(lengths, self._counts(side), strict=True):
            pairs += [(_NO_WIDTH, 1.0)] * (count > 0 and len(pairs) > 1)
            pairs += [(length, count - 1.0)] * (count > 1)
        return [old for old, _ in pairs], [new for _, new in pairs]
