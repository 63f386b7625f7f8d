"""Warps that give every pixel an offset of its own: a lens, and an elastic sheet."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug._util import limits
from jaxaug.core.geometric import GeometricTransform
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError, check_choice
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar
from jaxaug.ops.indexing import product
from jaxaug.ops.moves import Size
from jaxaug.ops.noise import white_noise
from jaxaug.ops.pixels import BLACK, grid
from jaxaug.ops.warp import Fill, check_fill

_ROWS_APART = 0.7  # sigmas; the blur's other rows are mixtures of these to about 1 in 10,000


@dataclasses.dataclass(frozen=True)
class OpticalDistortion(GeometricTransform):
    """Bends the picture as a lens does, in Albumentations' way.

    Args:
        limit: the strength: (lowest, highest), or n for (-n, n). Above 0 is a barrel, and below 0
            a pincushion.
        mode: "camera" for OpenCV's model of a lens, or "fisheye".
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.OpticalDistortion((1, 1), p=1)(key, image)[0, 0].tolist()
        [0, 0, 0]
    """

    limit: Range = checked(0.05, check_range, about=0)
    _: dataclasses.KW_ONLY
    mode: str = checked("camera", check_choice, ("camera", "fisheye"))
    p: Scalar = 0.5
    fill: Fill = checked(BLACK, check_fill)
    _soft_edge = 1

    def sample(self, rng: Rng) -> Named:
        return {"strength": rng.between(self.limit)}

    def offsets(self, params: Named, size: Size) -> tuple[jax.Array, jax.Array]:
        (height, width), (rows, columns) = size, grid(size)
        # The camera's centre lies half a pixel further on in the input than in the output.
        half = 0.5 * (self.mode == "camera")
        y, x = jnp.float32(rows) - (height / 2 - half), jnp.float32(columns) - (width / 2 - half)
        if self.mode == "camera":
            square = (x / width) ** 2 + (y / height) ** 2
            growth = params["strength"] * square * (1 + square)
        else:
            growth = params["strength"] * (x * x + y * y) * (4 / (width**2 + height**2))
        return x * growth + half, y * growth + half


def _check_sigma(what: str, value: Any) -> float:
    if not isinstance(sigma := check_scalar(what, value, 0.01, limits.SIDE), float):
        raise InputError(f"{what} sets the width of a filter, so it cannot be traced.")
    return sigma


@dataclasses.dataclass(frozen=True)
class ElasticField(GeometricTransform):
    """Moves each pixel by smoothed noise (Simard et al. 2003): the libraries' `ElasticTransform`.

    Args:
        alpha: how far pixels move. The smoothed noise is multiplied by it.
        sigma: the standard deviation of the smoothing, in pixels.
        preset: whose noise and scale: "torchvision" or "albumentations".
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.ElasticField(30, 3, fill="reflect")(key, image).shape
        (32, 32, 3)
    """

    alpha: Scalar = checked(50.0, check_scalar, 0)
    sigma: float = checked(5.0, _check_sigma)
    _: dataclasses.KW_ONLY
    preset: str = checked("torchvision", check_choice, ("torchvision", "albumentations"))
    fill: Fill = checked(BLACK, check_fill)

    @property
    def _soft_edge(self) -> int:
        return 2 if self.preset == "torchvision" else 1

    def sample(self, rng: Rng) -> Named:
        return {"key": rng.key()}

    def offsets(self, params: Named, size: Size) -> tuple[jax.Array, jax.Array]:
        (height, width), normal = size, self.preset == "albumentations"
        noise = white_noise(params["key"], (2 * height, width), normal)
        if normal:  # it smooths the two fields as one picture, with x above y
            both = _smoothed(noise, self.sigma, "edge") * (self.alpha / jnp.abs(noise).max())
            return both[:height], both[height:]
        dx, dy = (_smoothed(half, self.sigma, "reflect") for half in jnp.split(noise, 2))
        return dx * (self.alpha / 2), dy * (self.alpha / 2)


def _smoothed(values: jax.Array, sigma: float, border: str) -> jax.Array:
    """A Gaussian blur as products with thin matrices, which take less work the wider it is."""
    (up, down), (out, across) = (_blur_factors(side, sigma, border) for side in values.shape)
    few = product(product(jnp.asarray(down), values), jnp.asarray(across.T))
    return product(jnp.asarray(up), product(few, jnp.asarray(out.T)))


@functools.lru_cache(16)
def _blur_factors(length: int, sigma: float, border: Any) -> tuple[np.ndarray, np.ndarray]:
    """(length, k) and (k, length) matrices, whose product blurs along one axis."""
    reach = int(8 * sigma + 1) // 2
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    sources = np.pad(np.arange(length), reach, border)
    windows = np.lib.stride_tricks.sliding_window_view(sources, len(weights))
    blur = np.array([np.bincount(row, weights, length) for row in windows]) / weights.sum()
    count = min(int(length / (_ROWS_APART * sigma)) + 4, length)
    basis = np.linalg.qr(blur[np.linspace(0, length - 1, count).astype(int)].T)[0]
    return (blur @ basis).astype(np.float32), basis.T.astype(np.float32)
