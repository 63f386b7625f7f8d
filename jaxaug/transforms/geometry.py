"""Random geometric transforms that show the whole image: flips, turns and warps."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug.core.geometric import GeometricTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, Transform, checked, fixed, optional
from jaxaug.errors import InputError, brief, check_count
from jaxaug.ops import matrices
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar, check_size
from jaxaug.ops.indexing import entry
from jaxaug.ops.matrices import Matrix
from jaxaug.ops.moves import Move, Shuffle, Size
from jaxaug.transforms import default_ops
from jaxaug.transforms.compose import RandomApply


@dataclasses.dataclass(frozen=True, kw_only=True)
class WholePixels(GeometricTransform):
    """Copies whole pixels and uncovers nothing, so it may follow `Normalize`."""

    interpolation: Any = fixed(None)
    fill: Any = fixed(None)
    mask_fill: Any = fixed(None)

    def sample(self, rng: Rng) -> Named:
        return {}

    @property
    def _draws(self) -> bool:
        return not self._always or type(self).sample is not WholePixels.sample


@dataclasses.dataclass(frozen=True)
class HorizontalFlip(RandomApply):
    """Mirrors the image left to right.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.HorizontalFlip(p=1)(key, image) == image[:, ::-1]).all())
        True
    """

    transform: Transform = fixed(default_ops.flipX)  # a layer, since its kernel needs no gather


@dataclasses.dataclass(frozen=True)
class VerticalFlip(WholePixels):
    """Mirrors the image top to bottom.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.VerticalFlip(p=1)(key, image) == image[::-1]).all())
        True
    """

    p: Scalar = 0.5

    def coefficients(self, params: Named, size: Size) -> Matrix:
        return matrices.about_centre(size, 1.0, 0.0, 0.0, -1.0)


@dataclasses.dataclass(frozen=True)
class Transpose(WholePixels):
    """Swaps rows and columns.

    Args:
        p: the probability, 0 to 1, that an image gets it. Under 1, the image must be a square.

    Example:
        >>> jaxaug.Transpose(p=1)(jax.random.key(0), np.uint8([[[1], [2]]])).tolist()
        [[[1]], [[2]]]
    """

    p: Scalar = 0.5

    def output_size(self, size: Size) -> Size:
        return size[1], size[0]

    def coefficients(self, params: Named, size: Size) -> Matrix:
        return 0.0, 1.0, 0.0, 1.0, 0.0, 0.0


def check_position(what: str, position: Any) -> tuple[Scalar, ...]:
    if not isinstance(position, list | tuple) or len(position) != 2:
        raise InputError(f"{what} must be (x, y) in pixels, got {brief(position)}.")
    return tuple(check_scalar(what, value) for value in position)


def _check_turns(what: str, turns: Any) -> tuple[int, ...]:
    if not (choices := turns if isinstance(turns, Sequence) else [turns]):
        raise InputError("Rotate90 needs at least one number of turns.")
    return tuple(check_count(what, count, 0, 3) for count in choices)


@dataclasses.dataclass(frozen=True)
class Rotate90(WholePixels):
    """Turns counter-clockwise by quarter turns.

    Args:
        turns: 0 to 3 quarter turns, or a list to choose from. Mixing odd and even needs a square.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.Rotate90(1)(key, image) == np.rot90(image)).all())
        True
    """

    turns: int | Sequence[int] = checked((0, 1, 2, 3), _check_turns)

    def sample(self, rng: Rng) -> Named:
        return {"turns": entry(self.turns, rng.integers(len(_check_turns("turns", self.turns))))}

    def output_size(self, size: Size) -> Size:
        odd = {n % 2 for n in _check_turns("turns", self.turns)} | (set() if self._always else {0})
        if len(odd) > 1 and size[0] != size[1]:
            raise InputError(
                f"Rotate90 would give some images the size {size} and some {size[::-1]}. Crop to "
                "a square first, or use turns=(0, 2), or turns=(1, 3) with p=1."
            )
        return (size[1], size[0]) if odd == {1} else size

    def coefficients(self, params: Named, size: Size) -> Matrix:
        after = self.output_size(size)
        centred = matrices.shift((after[1] - size[1]) / 2, (after[0] - size[0]) / 2)
        return matrices.then(centred, matrices.rotation(size, 90 * jnp.float32(params["turns"])))


@dataclasses.dataclass(frozen=True)
class Rotate(GeometricTransform):
    """Turns counter-clockwise about the centre.

    Args:
        degrees: (lowest, highest), or n for (-n, n).
        centre: the (x, y) in pixels to turn about, if not the image's centre.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Rotate((45, 45), fill=(255, 0, 0))(key, image)[0, 0].tolist()
        [255, 0, 0]
    """

    degrees: Range = checked(30.0, check_range, about=0)
    _: dataclasses.KW_ONLY
    centre: Sequence[Scalar] | None = optional(check_position)

    def sample(self, rng: Rng) -> Named:
        return {"degrees": rng.between(self.degrees)}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        return matrices.pivoted(matrices.rotation(size, params["degrees"]), size, self.centre)


@dataclasses.dataclass(frozen=True)
class Translate(GeometricTransform):
    """Shifts the picture.

    Args:
        x: pixels to the right: (lowest, highest), or n for (-n, n).
        y: pixels down: (lowest, highest), or n for (-n, n).
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.Translate(x=(3, 3))(key, image)[:, 3:] == image[:, :-3]).all())
        True
    """

    x: Range = checked(0.0, check_range, about=0)
    y: Range = checked(0.0, check_range, about=0)

    def sample(self, rng: Rng) -> Named:
        return {"x": rng.between(self.x), "y": rng.between(self.y)}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        return matrices.shift(**params)


@dataclasses.dataclass(frozen=True)
class Warp(GeometricTransform):
    """Bends the picture elastically, by moving the knots of a square grid.

    Args:
        reach: how many pixels a knot moves at most; up to a sixth of the coarseness.
        coarseness: the pixels between two knots.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Warp(reach=2, coarseness=16, fill="reflect")(key, image).shape
        (32, 32, 3)
    """

    reach: Scalar = 5.0
    coarseness: float = checked(32.0, check_scalar, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        what = "reach (a sixth of the coarseness at most, or the picture could fold)"
        self._store(reach=check_scalar(what, self.reach, 0, float(self.coarseness) / 6))

    def sample(self, rng: Rng) -> Named:
        return {"key": rng.key()}  # how many knots there are depends on the size

    def displacements(self, params: Named, size: Size) -> tuple[jax.Array, float]:
        shape = (*(math.ceil(side / self.coarseness) + 1 for side in size), 2)
        knots = self.reach * jax.random.uniform(params["key"], shape, jnp.float32, -1, 1)
        return knots, self.coarseness


@dataclasses.dataclass(frozen=True)
class GridShuffle(WholePixels):
    """Shuffles equal tiles of the image. It cannot carry boxes or contours.

    Args:
        grid: the number of tiles, as (rows, columns) or one number for both.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool(jaxaug.GridShuffle(2)(key, image).sum() == image.sum())
        True
    """

    grid: int | Sequence[int] = checked((3, 3), check_size, limits.TILES)

    def sample(self, rng: Rng) -> Named:
        return {"_order": jnp.argsort(rng.uniform(shape=math.prod(check_size("grid", self.grid))))}

    def _carries(self, target: str) -> bool:
        return target not in ("boxes", "contours")

    def _move(self, params: Named, size: Size) -> Move:
        grid = check_size("grid", self.grid)
        if grid[0] > size[0] or grid[1] > size[1]:
            raise InputError(f"GridShuffle's grid {grid} is finer than the image's {size} pixels.")
        return Shuffle(params["_order"], grid, source=size, size=size)
