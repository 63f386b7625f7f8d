"""The kernel that resamples an image through a matrix, as Pillow's `Image.transform` does."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.errors import InputError, check_choice
from jaxaug.ops import cpu_sampling, gpu_sampling, tpu_sampling
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.matrices import Position, projected, through
from jaxaug.ops.moves import Affine, Move, Size
from jaxaug.ops.op import Kernel, Strategy
from jaxaug.ops.pixels import GREY, Levels, Pixels, grid
from jaxaug.ops.taps import Taps, blend, by_axis, nudge

INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "opencv_bicubic")

Fill = float | Sequence[float] | str
"""A value in the images' range, one for each channel, or one of `FOLDS`."""
FOLDS = ("reflect", "reflect_101", "edge")
"""Left of the pixels a b c, they show c b a, d c b and a a a."""


BICUBIC, _LAST_ROW, _IS_3X3 = 6, slice(7, 10), 10
"""Places in the kernel's numbers, after the six coefficients."""


def check_fill(what: str, fill: Fill) -> tuple[float, ...] | str:
    """Returns `fill` in a form that can be hashed."""
    if isinstance(fill, str):
        if fill not in FOLDS:
            folds = ", ".join(map(repr, FOLDS))
            raise InputError(f"Unknown {what} {fill!r}. Valid: pixel values, or {folds}.")
        return fill
    return check_solid(what, fill)


def check_solid(what: str, fill: Any) -> tuple[float, ...]:
    """One value, or one for each channel. Only the image can tell whether they are in its range."""
    if isinstance(fill, Levels):
        return fill
    if not np.size(fill):
        raise InputError(f"{what} must be one value, or one for each channel; got {fill!r}.")
    return tuple(float(check_scalar(what, value)) for value in np.ravel(fill))


def check_interpolation(what: str, name: str) -> str:
    return check_choice(what, name, INTERPOLATIONS)


def projective_numbers(move: Any) -> jax.Array:
    """What a `projective` kernel reads, for a `Projective` move."""
    matrix = jnp.where(move.active, move.homography, np.eye(3, dtype=np.float32))
    return jnp.array([*matrix[:2].ravel(), 0, *matrix[2], 1], jnp.float32)


@dataclasses.dataclass(frozen=True)
class MatrixWarp(Kernel):
    """Reads output pixel (x, y) at (ax + by + c, dx + ey + f), with pixel centres at halves."""

    interpolation: str = "bilinear"
    """One of `INTERPOLATIONS`, or "random": bicubic where numbers[BICUBIC] is 1, else bilinear."""
    fill: tuple[float, ...] | str = GREY
    soft_edge: bool = False
    """Interpolates between the edge and the fill, and rounds, as torchvision does for tensors."""
    projective: bool = False
    """Also takes `projective_numbers`, at the cost of a division for each pixel."""
    strategy: Strategy = dataclasses.field(default="single", repr=False)

    needs_color = False
    moves_pixels = True

    def __post_init__(self) -> None:
        check_choice("interpolation", self.interpolation, (*INTERPOLATIONS, "random"))

    def __call__(self, image: Pixels, numbers: jax.Array) -> Pixels:
        height, width = image.size
        y, x = (index.astype(jnp.float32) + 0.5 for index in grid(image.size))
        x, y = self._positions(numbers, x, y)
        if self.interpolation == "nearest":
            rows = numbers[:3], numbers[3:6]
            exact = (jnp.floor(position).astype(jnp.int32) for position in (x, y))
            x, y = (whole_position(image.size, row, *grid(image.size)) for row in rows)
            if self.projective:
                x, y = (jnp.where(numbers[_IS_3X3], *p) for p in zip(exact, (x, y), strict=True))
            take = tpu_sampling.take if self.strategy == "tpu" else Pixels.take
            warped = take(image, self._fold(y, height), self._fold(x, width))
        else:
            planes = self.interpolate(image, x, y, numbers[BICUBIC])
            if self.soft_edge and not isinstance(self.fill, str):
                share = covered_share(x, y, (height, width))
                planes = blend([planes, image.solid(self.fill).planes()], [share, 1 - share])
                return image.with_planes([image.rounded(plane) for plane in planes])
            warped = image.with_planes(planes)
        if isinstance(self.fill, str):
            return warped
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return warped.where(inside, image.solid(self.fill))

    def on_cpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        if self.interpolation == "nearest":
            return self(image, numbers)
        kinds = (
            INTERPOLATIONS[:3]
            if self.interpolation == "random"
            else ("nearest", self.interpolation)
        )
        # A shift by whole pixels has nothing to interpolate, and nearest takes a third of the time.
        whole = jnp.array([1, 0, jnp.round(numbers[2]), 0, 1, jnp.round(numbers[5])], numbers.dtype)
        shifts = jnp.all(numbers[:6] == whole) & (not self.projective or numbers[_IS_3X3] == 0)
        chosen = jnp.where(shifts, 0, jnp.where(numbers[BICUBIC] > 0, 2, 1))
        kernels = [dataclasses.replace(self, interpolation=kind, strategy="map") for kind in kinds]
        return jax.lax.switch(chosen, kernels, image, numbers)

    def on_gpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return dataclasses.replace(self, strategy="vmap")(image, numbers)

    def on_tpu(self, image: Pixels, numbers: jax.Array) -> Pixels:
        return dataclasses.replace(self, strategy="tpu")(image, numbers)

    def styled(self, warp: Any) -> Kernel:
        return warp

    def _positions(self, numbers: jax.Array, x: jax.Array, y: jax.Array) -> Position:
        if not self.projective:
            return through(list(numbers[:6]), x, y)
        g, h, i = numbers[_LAST_ROW]  # all 0 for an affine layer
        return projected([*numbers[:6], g, h, i + (1 - numbers[_IS_3X3])], x, y)

    def move(self, size: Size, numbers: jax.Array) -> Move:
        kind = "bilinear" if self.interpolation == "random" else self.interpolation
        style: Any = {"fill": self.fill, "interpolation": kind}
        return Affine(list(numbers[:6]), kind == "nearest", source=size, size=size, **style)

    def interpolate(
        self, image: Pixels, x: jax.Array, y: jax.Array, cubic: Scalar = 0.0
    ) -> list[jax.Array]:
        """The planes at any positions. Those outside get the edge, or its reflection."""

        def taps(axis: int, position: jax.Array) -> Taps:
            first = jnp.floor(position - (0.5 - nudge(image, self.strategy)))
            offsets = (0, 1) if self.interpolation == "bilinear" else (-1, 0, 1, 2)
            indices = [self._fold(first.astype(jnp.int32) + i, image.size[axis]) for i in offsets]
            return Taps(indices, self._weights(position - 0.5 - first, cubic))

        if self.strategy == "tpu":
            return tpu_sampling.interpolate(image, y, x, taps)
        rows, columns, rising = taps(0, y), taps(1, x), self.fill not in ("reflect", "reflect_101")
        if self.strategy == "map" and cpu_sampling.suits(image):
            if by_axis(rows, columns):
                return cpu_sampling.along_axes(image, rows, columns)
            if self.interpolation == "bilinear" and rising:
                return cpu_sampling.bilinear(image, x, y)
        if self.strategy == "vmap" and gpu_sampling.suits(image, len(columns.indices)):
            return gpu_sampling.interpolate(image, rows, columns, rising)
        pixels = [[image.take(r, c).planes() for c in columns.indices] for r in rows.indices]
        return blend([blend(line, columns.weights) for line in pixels], rows.weights)

    def _weights(self, t: jax.Array, cubic: Scalar) -> list[jax.Array]:
        s = 1 - t
        if self.interpolation == "bilinear":
            return [s, t]
        if self.interpolation == "opencv_bicubic":  # the cubic with a = -0.75, as PyTorch's too
            smooth, before, after = t * t * (3 - 2 * t), 0.75 * s * s * t, 0.75 * s * t * t
            return [-before, 1 - smooth + after, smooth + before, -after]
        # Pillow's warps use the cubic with a = -1: the linear weights plus a bend.
        bend = s * t if self.interpolation == "bicubic" else s * t * cubic
        return [-bend * s, s + bend * s, t + bend * t, -bend * t]

    def _fold(self, index: jax.Array, length: int) -> jax.Array:
        """Brings an index inside the image."""
        if self.fill in ("reflect", "reflect_101") and length > 1:
            repeats_edge = self.fill == "reflect"
            period = 2 * (length - 1 + repeats_edge)
            # A float division vectorises; an integer remainder does not.
            periods = jnp.floor((index.astype(jnp.float32) + 0.5) * (1 / period))
            index = index - periods.astype(jnp.int32) * period
            index = jnp.minimum(index, period - repeats_edge - index)
        return jnp.clip(index, 0, length - 1)


def covered_share(x: jax.Array, y: jax.Array, size: Size) -> jax.Array:
    """How much of a pixel centred there lies on the image."""
    return _covered(x, size[1]) * _covered(y, size[0])


def _covered(position: jax.Array, length: int) -> jax.Array:
    return jnp.clip(jnp.minimum(position, length - position) + 0.5, 0, 1)


def whole_position(size: Size, row: jax.Array, y: jax.Array, x: jax.Array) -> jax.Array:
    """One source coordinate of the pixels (y, x), rounded down, in Pillow's 16.16 fixed point.

    A shear of 0.2 puts every fifth row exactly between two pixels, and float32 breaks those ties
    its own way. Coordinates too large for 16 bits take their room from the fraction.
    """
    height, width = size
    reach = jnp.abs(row[0]) * width + jnp.abs(row[1]) * height + jnp.abs(row[2])
    bits = jnp.clip(jax.lax.clz(jnp.clip(reach, 0, 2.0**30).astype(jnp.int32)) - 2, 0, 16)
    one = (jnp.int32(1) << bits).astype(jnp.float32)
    a, b, c = (
        jnp.floor(value * one + 0.5).astype(jnp.int32)
        for value in (row[0], row[1], row[2] + (row[0] + row[1]) / 2)
    )
    return (a * x + (b * y + c)) >> bits
