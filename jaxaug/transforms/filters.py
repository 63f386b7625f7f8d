"""Random transforms that read a pixel's surroundings. Each is a pass of its own."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug.core.context import Context
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, RandomTransform, Sampled, checked
from jaxaug.errors import InputError, check_count
from jaxaug.ops import windows
from jaxaug.ops.checks import Range, Scalar, check_range, check_size
from jaxaug.ops.clahe import clahe
from jaxaug.ops.indexing import varying_like
from jaxaug.ops.pixels import Pixels


class Filter(RandomTransform):
    """A pass of its own, which an image that `p` leaves out does not pay for on a CPU."""

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        raise NotImplementedError

    def _apply(self, sampled: Sampled, image: Pixels, context: Context) -> Pixels:
        # Within shard_map, JAX cannot vmap a branch that holds a table which all devices share.
        if not context.branches:
            result = self._filtered(sampled.params, image, context)
            return image.with_data(jnp.where(self._applies(sampled), result.data, image.data))
        image = varying_like(image, sampled.applied)
        return jax.lax.cond(
            sampled.applied, lambda: self._filtered(sampled.params, image, context), lambda: image
        )


def _separable(
    by_axis: Sequence[jax.Array], image: Pixels, context: Context, black: bool = False
) -> Pixels:
    """Filters down the columns and then along the rows, each by its weights scaled to sum to 1."""
    reach = [len(weights) // 2 for weights in by_axis]
    down, across = jax.lax.optimization_barrier([weights / weights.sum() for weights in by_axis])
    wider = windows.padded(image, reach, "constant" if black else "reflect", context.strategy)
    # Fused, the first pass would be repeated for each tap of the second.
    parts = windows.down_columns(wider, down)
    if context.strategy == "vmap":
        return windows.along_rows(image, jax.lax.optimization_barrier(parts), across)
    return context.unfused(lambda image: windows.along_rows(image, parts, across), image, across)


def _check_odd(what: str, value: Any, low: int = 1, high: int = limits.WINDOW) -> int:
    if check_count(what, value, low, high) % 2 == 0:
        raise InputError(f"{what} must be odd, so that the window has a centre; got {value}.")
    return value


def _check_sides(what: str, value: Any, longest: int = limits.WINDOW) -> tuple[int, int]:
    low, high = check_size(what, value)
    return _check_odd(what, low, 1, longest), _check_odd(f"The highest {what}", high, low, longest)


def _odd_between(rng: Rng, low: int, high: int) -> jax.Array:
    return low + 2 * rng.integers((high - low) // 2 + 1)


def _distances(size: int) -> jax.Array:
    return jnp.abs(jnp.arange(size, dtype=jnp.float32) - size // 2)


@dataclasses.dataclass(frozen=True)
class Blur(Filter):
    """Takes the mean of a square window.

    Args:
        size: the window's side in pixels, which is odd: one number, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> dot = np.pad(np.uint8([[[90]]]), [(2, 2), (2, 2), (0, 0)])
        >>> jaxaug.Blur(3)(jax.random.key(0), dot)[2, :, 0].tolist()
        [0, 10, 10, 10, 0]
    """

    size: int | Sequence[int] = checked((3, 7), _check_sides)

    def sample(self, rng: Rng) -> Named:
        return {"size": _odd_between(rng, *_check_sides("size", self.size))}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        _, widest = _check_sides("size", self.size)
        if context.strategy == "map" and image.packed and widest <= windows.WIDEST_BOX:
            return windows.box_mean(image, params["size"], widest)
        inside = 2 * _distances(widest) < params["size"]
        return _separable([inside.astype(jnp.float32)] * 2, image, context)


@dataclasses.dataclass(frozen=True)
class GaussianBlur(Filter):
    """Blurs with a Gaussian, as torchvision does.

    Args:
        size: the window's odd side in pixels, or (width, height): torchvision's `kernel_size`. By
            default it spans three sigmas each way.
        sigma: the Gaussian's standard deviation in pixels, or (lowest, highest).
        black_edge: takes what lies past the edge as black, as SimCLR does, and not as mirrored.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.GaussianBlur(sigma=(0.1, 2.0)).size
        13
    """

    size: Any = None
    sigma: Range = checked((0.1, 2.0), check_range, 1e-3, limits.SIDE)
    black_edge: bool = dataclasses.field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        _, high = check_range("sigma", self.sigma)
        if self.size is None and not isinstance(high, float):
            raise InputError("GaussianBlur needs a size if its sigma is traced.")
        if self.size is None:
            self._store(size=_check_odd("The window of 6 sigmas", 2 * math.ceil(3 * high) + 1))
        sides = self.size if isinstance(self.size, list | tuple) else [self.size]
        if len(sides) not in (1, 2):
            raise InputError(f"size must be one number or (width, height), got {self.size}.")
        what = "GaussianBlur's size (its window; give a deviation as sigma=)"
        width, height = (_check_odd(what, side) for side in (sides[0], sides[-1]))
        self._store(size=width if width == height else (width, height))

    def sample(self, rng: Rng) -> Named:
        return {"sigma": rng.between(self.sigma)}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        sides = self.size[::-1] if isinstance(self.size, tuple) else (self.size,) * 2
        weights = [jnp.exp(-0.5 * (_distances(side) / params["sigma"]) ** 2) for side in sides]
        return _separable(weights, image, context, self.black_edge)


@dataclasses.dataclass(frozen=True)
class MotionBlur(Filter):
    """Takes the mean along a straight line through each pixel, as Albumentations does.

    Args:
        size: the line's odd length in pixels: one number, or (lowest, highest).
        angle: the line's angle in degrees, clockwise from the x axis, or (lowest, highest).
        direction: -1 to 1, or (lowest, highest). At 0 the line is centred on the pixel, and at 1
            it starts there.
        shifted: moves the line by up to a quarter of its length, as Albumentations' default does.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> dot = np.pad(np.uint8([[[90]]]), [(2, 2), (2, 2), (0, 0)])
        >>> jaxaug.MotionBlur(3, 0, 0, p=1)(jax.random.key(0), dot)[2, :, 0].tolist()
        [0, 30, 30, 30, 0]
    """

    size: Any = checked((3, 7), _check_sides, limits.STREAK)
    angle: Range = checked((0.0, 360.0), check_range)
    direction: Range = checked((-1.0, 1.0), check_range, -1, 1)
    _: dataclasses.KW_ONLY
    shifted: bool = False
    p: Scalar = 0.5

    def sample(self, rng: Rng) -> Named:
        size, angle = _odd_between(rng, *self.size), rng.between(self.angle)
        params = {"size": size, "angle": angle, "direction": rng.between(self.direction)}
        return params | ({"shift": rng.uniform(-0.5, 0.5, 2) * (size // 2)} if self.shifted else {})

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        size, direction, radians = params["size"], params["direction"], jnp.deg2rad(params["angle"])
        start, end = jnp.maximum(direction, 0) - 1, jnp.minimum(direction, 0) + 1
        shares = jnp.minimum(jnp.arange(self.size[1]) / jnp.maximum(size - 1, 1), 1)
        along, centre = size // 2 * (start + (end - start) * shares), size // 2
        shifts = params.get("shift", (0, 0))
        rows, columns = (
            jnp.clip(jnp.round(centre + step * along + shift).astype(jnp.int32), 0, size - 1)
            - centre
            for step, shift in zip((jnp.sin(radians), jnp.cos(radians)), shifts, strict=True)
        )
        new = jnp.append(True, (jnp.diff(rows) != 0) | (jnp.diff(columns) != 0))  # each counts once
        weights = (new / new.sum()).astype(jnp.float32)
        return windows.along_line(
            image, rows, columns, weights, self.size[1] // 2, context.strategy
        )


@dataclasses.dataclass(frozen=True)
class MedianBlur(Filter):
    """Takes the median of a square window.

    Args:
        size: the window's side in pixels: 3, 5 or 7.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> dot = np.pad(np.uint8([[[90]]]), [(2, 2), (2, 2), (0, 0)])
        >>> int(jaxaug.MedianBlur()(jax.random.key(0), dot).max())
        0
    """

    size: int = checked(3, _check_odd, 3, 7)

    def sample(self, rng: Rng) -> Named:
        return {}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        return windows.median(image, self.size, context.strategy)


@dataclasses.dataclass(frozen=True)
class Sharpen(Filter):
    """Blends with a copy whose edges are raised by a 3x3 kernel, as Albumentations does.

    Args:
        alpha: that copy's share, 0 to 1, or (lowest, highest).
        lightness: what the copy's flat areas are multiplied by, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> dot = np.pad(np.uint8([[[10]]]), [(2, 2), (2, 2), (0, 0)])
        >>> int(jaxaug.Sharpen(1, 1, p=1)(jax.random.key(0), dot).max())
        90
    """

    alpha: Range = checked((0.2, 0.5), check_range, 0, 1)
    lightness: Range = checked((0.5, 1.0), check_range, 0)
    p: Scalar = dataclasses.field(default=0.5, kw_only=True)

    def sample(self, rng: Rng) -> Named:
        return {"alpha": rng.between(self.alpha), "lightness": rng.between(self.lightness)}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        own = 1 + params["alpha"] * (8 + params["lightness"])
        return windows.less_neighbours(image, own, params["alpha"], context.strategy)


@dataclasses.dataclass(frozen=True)
class CLAHE(Filter):
    """Equalises each tile's histogram, with a limit on the contrast, as OpenCV does.

    Args:
        clip_limit: a bin's cap, as a multiple of the mean count: 1 or more, or (lowest, highest).
        tiles: the number of tiles, as (rows, columns) or one number for both.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.CLAHE(2, tiles=4))[0])
        CLAHE(clip_limit=2)
    """

    clip_limit: Range = checked((1.0, 4.0), check_range, 1)
    tiles: int | Sequence[int] = checked((8, 8), check_size, limits.TILES)

    def sample(self, rng: Rng) -> Named:
        return {"clip_limit": rng.between(self.clip_limit)}

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        def equalized(image: Pixels) -> Pixels:
            tiles = check_size("tiles", self.tiles)
            return clahe(image, params["clip_limit"], tiles, context.strategy)

        return equalized(image) if image.is_color else image.each_channel(equalized)
