"""Transforms that paint over boxes of the image."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug._util.resizing import up_to, window_sides
from jaxaug.core.context import Context
from jaxaug.core.geometric import mask_fill_field
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, Sampled, SampledTransform, checked
from jaxaug.errors import InputError, check_choice
from jaxaug.ops.checks import Scalar, check_counts, check_range, check_scalar
from jaxaug.ops.erase import box_mask
from jaxaug.ops.holes import Holes, in_any
from jaxaug.ops.indexing import entry, varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import BLACK, Pixels
from jaxaug.ops.warp import check_solid
from jaxaug.transforms.filters import Filter

_TRIES = 10


def _check_fill(what: str, fill: Any) -> str | tuple[float, ...]:
    if isinstance(fill, str):
        return check_choice(what, fill, ("zero", "normal"))
    return check_solid(what, fill)


@dataclasses.dataclass(frozen=True)
class RandomErasing(SampledTransform):
    """Overwrites one box of the image (Zhong et al. 2020). Put it after `Normalize`.

    The defaults are torchvision's.

    Args:
        p: the probability, 0 to 1, that an image gets it.
        area: (lowest, highest) of the box's share of the image.
        aspect: (lowest, highest) of the box's height over its width, sampled log-uniformly. It is
            the inverse of a crop's `aspect`.
        fill: "zero"; "normal" for N(0, 1) at each value (timm's "pixel" mode); or a number, or one
            for each channel, in the range that the images have at this step.

    Example:
        >>> erase = jaxaug.RandomErasing(p=1, area=(0.25, 0.25), aspect=(1, 1))
        >>> float(erase(jax.random.key(0), np.ones((8, 8, 3), np.float32)).mean())
        0.75
    """

    p: Scalar = checked(0.5, check_scalar, 0, 1)
    _: dataclasses.KW_ONLY
    area: Sequence[float] = checked((0.02, 0.33), check_range, 0, 1)
    aspect: Sequence[float] = checked((0.3, 3.3), check_range, 1e-6)
    fill: Any = checked("zero", _check_fill)
    _traits = Trait.NONE

    def sample(self, rng: Rng) -> Named:
        tries = Rng(None, rng.uniform(shape=(_TRIES, 2)).T.ravel())  # all areas, then all aspects
        area = tries.between(self.area, _TRIES)
        aspect = tries.between(self.aspect, _TRIES, log=True)
        place, erased = rng.uniform(shape=2), rng.uniform(shape=2)[0] < self.p
        return {"area": area, "aspect": aspect, "place": place, "erased": erased, "key": rng.key()}

    def _apply(self, params: Named, image: Pixels, context: Context) -> Pixels:
        if self.fill == "normal" and image.max_value is not None:
            raise InputError("RandomErasing(fill='normal') must come after Normalize.")
        box = self._box(params, image.size)
        data = varying_like(image.data, box)

        def erase() -> jax.Array:
            patch = jnp.zeros_like(data)
            if self.fill == "normal":
                patch = jax.random.normal(params["key"], data.shape, jnp.float32).astype(data.dtype)
            elif self.fill != "zero":
                patch = self._solid(image)
            return image.with_data(patch).where(box_mask(image.size, box), image).data

        return image.with_data(jax.lax.cond(box[2] > box[0], erase, lambda: data))

    def _solid(self, image: Pixels) -> jax.Array:
        if image.max_value is not None:
            return image.solid(self.fill).data
        if len(self.fill) not in (1, image.channels):
            raise InputError(
                f"fill has {len(self.fill)} values, but the image has {image.channels} channels."
            )
        return jnp.array(self.fill, image.data.dtype, ndmin=3)

    def _describe(self, params: Named, size: tuple[int, int]) -> list[Step]:
        top, left, bottom, right = self._box(params, size).tolist()
        box = {"top": top, "left": left, "height": bottom - top, "width": right - left}
        return [Step(self.name, box)] if bottom > top else []

    def _box(self, params: Named, size: tuple[int, int]) -> jax.Array:
        """The first try that fits, as (top, left, bottom, right). Empty if nothing is erased."""
        widths, heights = window_sides(size, params["area"], params["aspect"], jnp)
        fits = (heights < size[0]) & (widths < size[1])
        first = entry(jnp.stack([heights, widths], axis=1), jnp.argmax(fits))
        sides = first * (fits.any() & params["erased"])
        corner = jnp.floor(params["place"] * (jnp.array(size, jnp.float32) - sides + 1))
        return jnp.concatenate([corner, corner + sides])


@dataclasses.dataclass(frozen=True)
class CoarseDropout(Filter):
    """Paints over a few boxes, as Albumentations does.

    Args:
        holes: how many boxes: one number, or (fewest, most).
        height: (lowest, highest) of a box's height: as shares of the image's if both are under 1,
            and else in pixels.
        width: (lowest, highest) of a box's width: as shares if both are under 1, else in pixels.
        fill: a pixel value, or one for each channel.
        mask_fill: a mask's value in the boxes. Without it, masks stay as they are.
        hides_targets: cuts each of "boxes" to what is still seen, or drops it, and flags a covered
            keypoint.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> drop = jaxaug.CoarseDropout(holes=1, height=2, width=3, p=1)
        >>> int((drop(jax.random.key(0), np.ones((8, 8, 1), np.uint8)) == 0).sum())
        6
    """

    holes: Any = checked((1, 2), check_counts, 1, limits.HOLES)
    height: Any = checked((0.1, 0.2), check_range, 0, limits.SIDE)
    width: Any = checked((0.1, 0.2), check_range, 0, limits.SIDE)
    _: dataclasses.KW_ONLY
    fill: Any = checked(BLACK, check_solid)
    mask_fill: int | None = mask_fill_field()
    hides_targets: bool = False
    p: Scalar = 0.5

    @property
    def _changes_targets(self) -> bool:
        return self.hides_targets or self.mask_fill is not None

    @property
    def _traits(self) -> Trait:
        return Trait.NEEDS_RANGE | (Trait.MOVES_PIXELS if self._changes_targets else Trait.NONE)

    def _carries(self, target: str) -> bool:
        return True

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        if not self._changes_targets:
            return []
        style: Any = {"source": size, "size": size, "mask_fill": self.mask_fill}
        holes = Holes(self._boxes(sampled.params, size), self.hides_targets, **style)
        return [holes.when(self._applies(sampled))]

    def sample(self, rng: Rng) -> Named:
        fewest, most = self.holes
        return {"holes": rng.integers(fewest, most + 1), "_boxes": rng.uniform(shape=(2, 2, most))}

    def _boxes(self, params: Named, size: tuple[int, int]) -> jax.Array:
        """(top, left, bottom, right) of the most boxes there can be. Those not drawn are empty."""
        starts, ends = [], []
        for (lowest, highest), side, (extent, place) in zip(
            (self.height, self.width), size, params["_boxes"], strict=True
        ):
            share = jnp.floor(side * (lowest + (highest - lowest) * extent))
            least = jnp.clip(jnp.floor(lowest), 0, side)
            pixels = least + up_to(jnp.minimum(jnp.floor(highest), side) - least, extent, jnp)
            length = jnp.where(highest < 1, share, pixels)
            starts.append(up_to(side - length, place, jnp))
            ends.append(starts[-1] + length)
        drawn = jnp.arange(self.holes[1]) < params["holes"]
        return jnp.stack([*starts, *ends], axis=1) * drawn[:, None]

    def _filtered(self, params: Named, image: Pixels, context: Context) -> Pixels:
        hidden = in_any(image.size, self._boxes(params, image.size))
        return image.where(~hidden, image.solid(self.fill))

    def _describe(self, sampled: Sampled, size: tuple[int, int]) -> list[Step]:
        boxes = self._boxes(sampled.params, size)[: int(sampled.params["holes"])]
        return [Step(self.name, {"boxes": boxes.tolist()})] if sampled.applied else []
