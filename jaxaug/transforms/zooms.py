"""Detection's changes of scale. torchvision's vary in size; these give a canvas of one size."""

import dataclasses
from typing import Any

import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug._util.resizing import up_to
from jaxaug.core.geometric import GeometricTransform, mask_fill_field
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, checked, fixed
from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_counts, check_range
from jaxaug.ops.matrices import Matrix
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import BLACK
from jaxaug.ops.warp import Fill, check_fill
from jaxaug.transforms.sized import Resizing


def _check_factors(what: str, ends: Any, least: float) -> tuple[Scalar, Scalar]:
    ends = check_range(what, ends, least, limits.ZOOM)
    if not all(isinstance(end, float) for end in ends):
        raise InputError(f"{what} sets the width of a filter, so it cannot be traced.")
    return ends


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomZoomOut(GeometricTransform):
    """Puts the picture anywhere on a larger canvas, as SSD does, and shrinks that to the old size.

    Args:
        keep_size: must be true. torchvision's gives the larger canvas, which a batch cannot hold.
        side_range: (lowest, highest) of the canvas's sides over the image's, from 1 up.
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: the canvas's colour: a pixel value, one per channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> zoom = jaxaug.RandomZoomOut(keep_size=True, side_range=(2, 2), p=1)
        >>> int(zoom(jax.random.key(0), np.ones((8, 8, 1), np.uint8)).sum())
        16
    """

    keep_size: bool = False
    side_range: Any = checked((1.0, 4.0), _check_factors, 1)
    p: Scalar = 0.5
    fill: Fill = checked(BLACK, check_fill)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.keep_size:
            raise InputError(
                "RandomZoomOut shrinks its canvas back to the image's size, unlike torchvision's, "
                "since all images of a batch have one size. Write RandomZoomOut(keep_size=True)."
            )

    def sample(self, rng: Rng) -> Named:
        return {"factor": rng.between(self.side_range), "place": rng.uniform(shape=2)}

    def in_pixels(self, params: Named, size: Size) -> Named:
        """The image's corner on the canvas, and the canvas's size."""
        sides = jnp.array(size, jnp.float32)
        canvas = jnp.floor(sides * params["factor"])
        top, left = jnp.floor((canvas - sides) * params["place"])
        return {"top": top, "left": left, "height": canvas[0], "width": canvas[1]}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        top, left, height, width = params.values()
        return width / size[1], 0.0, -left, 0.0, height / size[0], -top

    def _shrink(self, size: Size, after: Size) -> float:
        return self.side_range[1]

    def _move(self, params: Named, size: Size) -> Move:
        return dataclasses.replace(super()._move(params, size), zooms=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScaleJitter(Resizing):
    """Large-scale jitter (Ghiasi et al. 2021): a random scale, on a canvas of one size.

    A picture that is larger than the canvas is cropped at random, and a smaller one lies at its top
    left, as after `ScaleJitter` and `FixedSizeCrop` in torchvision's detection recipe.

    Args:
        height: the canvas's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        scale_range: (lowest, highest) of the scale. At 1 the picture just fits the canvas.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: the canvas's colour: a pixel value, one per channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.ScaleJitter(48, scale_range=0.5))[0])
        ScaleJitter(top=0, left=0, height=24, width=24)
    """

    scale_range: Any = checked((0.1, 2.0), _check_factors, 1 / limits.ZOOM)
    p: Scalar = fixed(1.0)
    fill: Fill = checked(BLACK, check_fill)
    mask_fill: int | None = mask_fill_field()
    antialias: bool = fixed(True)

    def sample(self, rng: Rng) -> Named:
        return {"scale": rng.between(self.scale_range), "place": rng.uniform()}

    def in_pixels(self, params: Named, size: Size) -> Named:
        """The canvas's corner in the scaled picture, and that picture's size."""
        scaled = jnp.array(size, jnp.float32) * (self._fit(size) * params["scale"])
        sides = jnp.maximum(jnp.floor(scaled + 1e-3), 1)
        spare = jnp.maximum(sides - jnp.array(self.output_size(size), jnp.float32), 0)
        top, left = jnp.floor(spare * params["place"])
        return {"top": top, "left": left, "height": sides[0], "width": sides[1]}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        top, left, height, width = params.values()
        across, down = size[1] / width, size[0] / height
        return across, 0.0, left * across, 0.0, down, top * down

    def _fit(self, size: Size) -> float:
        after = self.output_size(size)
        return min(after[0] / size[0], after[1] / size[1])

    @property
    def _uncovered(self) -> Any:
        return self.fill

    def _shrink(self, size: Size, after: Size) -> float:
        least = self._fit(size) * self.scale_range[0]
        return max(side / max(int(side * least), 1) for side in size)

    def _move(self, params: Named, size: Size) -> Move:
        return dataclasses.replace(super()._move(params, size), zooms=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomScaleCrop(ScaleJitter):
    """Resizes to a random shorter side and cuts a random window, as segmentation recipes do.

    A picture that is smaller than the window lies at its top left.

    Args:
        height: the window's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        short_side: (fewest, most) pixels of the resized picture's shorter side.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for the rest of the window: a pixel value, one per channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomScaleCrop(24, short_side=20))[0])
        RandomScaleCrop(top=0, left=0, height=20, width=20)
    """

    short_side: Any = checked(dataclasses.MISSING, check_counts, 1, limits.SIDE)
    scale_range: Any = fixed(None)

    def sample(self, rng: Rng) -> Named:
        fewest, most = self.short_side
        return {"side": rng.integers(fewest, most + 1), "place": rng.uniform(shape=2)}

    def in_pixels(self, params: Named, size: Size) -> Named:
        sides = (jnp.array(size) * params["side"] // min(size)).astype(jnp.float32)
        spare = jnp.maximum(sides - jnp.array(self.output_size(size), jnp.float32), 0)
        top, left = up_to(spare, params["place"], jnp)
        return {"top": top, "left": left, "height": sides[0], "width": sides[1]}

    def _shrink(self, size: Size, after: Size) -> float:
        if min(size) > limits.ZOOM * self.short_side[0]:
            raise InputError(f"short_side would shrink {size} by over {limits.ZOOM} times.")
        return max(side / (side * self.short_side[0] // min(size)) for side in size)
