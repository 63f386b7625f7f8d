"""Batch mixes for detection, which keep the boxes of every image that they join."""

import dataclasses
import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import Self

import jax
import jax.numpy as jnp

from jaxaug.core.context import Context
from jaxaug.core.mixing import BatchTransform
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.scales import scales_of
from jaxaug.core.targets import FLAGS, Fields, kept
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar, check_size
from jaxaug.ops.erase import box_mask
from jaxaug.ops.matrices import shift
from jaxaug.ops.moves import Affine, Size
from jaxaug.ops.pixels import Levels
from jaxaug.ops.resample import move_image
from jaxaug.ops.rescaling import scaled_size, times
from jaxaug.ops.warp import Fill, check_fill
from jaxaug.transforms.dirichlet import beta, check_alpha
from jaxaug.transforms.mixes import blend_two
from jaxaug.transforms.sized import size_fields

_YOLOS_GREY = Levels([114.0])


@dataclasses.dataclass(frozen=True)
class Mosaic(BatchTransform):
    """Tiles each image with the next three of its device, unscaled, around a random centre.

    A tile smaller than its image shows a random part of it. Boxes, keypoints and contours get four
    times as many rows, and "instances" is renumbered to match.

    Args:
        height: the output's height, or (height, width). By default the input's, and twice
            that is YOLO's canvas.
        width: by default `height` if that is given, else the input's.
        centre: (lowest, highest) of the centre, as a share of each side.
        fill: where a tile is larger than its image: a pixel value, or one for each channel.
        p: the probability, 0 to 1, of tiling. Other images stand alone in the middle.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> jaxaug.augment_batch(key, images, jaxaug.Mosaic(64)).shape
        (4, 64, 64, 3)
    """

    height: int | None = None
    width: int | None = None
    _: dataclasses.KW_ONLY
    centre: Range = checked((0.25, 0.75), check_range, 0, 1)
    fill: Fill = checked(_YOLOS_GREY, check_fill)
    p: Scalar = checked(1.0, check_scalar, 0, 1)
    _traits = Trait.MIXES | Trait.MOVES_PIXELS | Trait.NEEDS_RANGE | Trait.CUTS_ON_GRID
    _labels = "refused"
    _at_any_scale = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.height, Sequence):
            self._store(**size_fields(self.name, self.height, self.width))
        self.output_size((1, 1))

    def output_size(self, size: Size) -> Size:
        if self.height is None:
            return check_size("Mosaic's size", (size[0], self.width or size[1]))
        return check_size("Mosaic's size", (self.height, self.width or self.height))

    def sample(self, rng: Rng) -> Named:
        """`parts` says, for each tile and axis, which part of its image shows."""
        tiled, centre = rng.uniform() < self.p, rng.between(self.centre, 2)
        return {"tiled": tiled, "centre": centre, "parts": rng.uniform(shape=(4, 2))}

    def mix(self, params: Named, batch: Fields, context: Context) -> Fields:
        _check_keypoints(self, batch, context)
        four = [jax.tree.map(lambda x, k=k: jnp.roll(x, -k, axis=0), batch) for k in range(4)]
        if context.targets.numbers_boxes(batch):
            _check_instances(batch)
        return jax.vmap(functools.partial(self._one, context))(params, four)

    def _carries(self, target: str) -> bool:
        return True

    def _for_scale(self, scale: Fraction, size: Size) -> Self:
        height, width = scaled_size(self.output_size(size), scale)
        return dataclasses.replace(self, height=height, width=width)

    def _describe(self, params: Named, size: Size) -> list[Step]:
        return [Step(self.name, {})] if params["tiled"] else []

    def _one(self, context: Context, params: Named, four: list[Fields]) -> Fields:
        size = four[0]["image"].shape[0], four[0]["image"].shape[1]
        after, fill, tiles = self.output_size(size), check_fill("fill", self.fill), []
        scales = scales_of(four[0], context.targets, size)
        distinct: list[Fraction | int] = [1, *sorted(set(scales.values()))]
        for k, fields in enumerate(four):
            (top, bottom, down), (left, right, across) = (
                self._span(params, k, axis, size[axis], after[axis]) for axis in (0, 1)
            )
            window = left, top, right, bottom
            move = Affine(shift(across, down), source=size, size=after, fill=fill, window=window)
            image = move_image(context.pixels(fields["image"]), [move], context.strategy)
            tile = context.targets.moved(fields, [move], context.strategy)
            if context.targets.numbers_boxes(tile):
                own = tile["instances"]
                tile["instances"] = jnp.where(own > 0, own + k * len(tile["boxes"]), own)
            edges = jnp.stack([top, left, bottom, right])
            inside = {s: box_mask(scaled_size(after, s), times(edges, s)) for s in distinct}
            tiles.append((inside, tile | {"image": image.array(cast=True)}))
        result = {}
        for name, values in tiles[0][1].items():
            for inside, tile in tiles[1:]:
                if name in ("image", *context.targets.maps):
                    shown = jax.lax.expand_dims(inside[scales.get(name, 1)], range(2, values.ndim))
                    values = jnp.where(shown, tile[name], values)
                else:
                    values = jnp.concatenate([values, tile[name]])
            result[name] = values
        return result

    def _span(self, params: Named, tile: int, axis: int, side: int, length: int) -> list[jax.Array]:
        """Along one axis: where a tile starts and ends, and where its image starts."""
        grid = params.get("_grid", 1)
        side, length = side // grid, length // grid
        centre = jnp.round(params["centre"][axis] * length)
        second = (tile // 2, tile % 2)[axis]
        start, end = (centre, length) if second else (0.0, centre)
        hidden = jnp.floor(params["parts"][tile, axis] * jnp.maximum(side - (end - start) + 1, 0))
        tiled = start, end, start - hidden if second else end - side + hidden
        alone = (0, length, (length - side) // 2) if tile == 0 else (-2, -1, -2 - side)
        pairs = zip(tiled, alone, strict=True)
        cells = [jnp.float32(jnp.where(params["tiled"], a, b)) for a, b in pairs]
        return [times(count, grid) for count in cells]


@dataclasses.dataclass(frozen=True)
class DetectionMixUp(BatchTransform):
    """Blends each image with the one half a device's batch later, and keeps both sets of boxes.

    Boxes, keypoints and contours get twice as many rows.

    Args:
        alpha: above 0. The image's own share is Beta(alpha, alpha).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> batch = {"image": images, "boxes": np.ones((4, 5, 4), np.float32)}
        >>> jaxaug.augment_batch(key, batch, jaxaug.DetectionMixUp())["boxes"].shape
        (4, 10, 4)
    """

    alpha: Scalar = checked(32.0, check_alpha)
    _: dataclasses.KW_ONLY
    p: Scalar = checked(1.0, check_scalar, 0, 1)
    _labels = "refused"
    _at_any_scale = True

    def sample(self, rng: Rng) -> Named:
        return {"lam": jnp.where(rng.uniform() < self.p, beta(rng, self.alpha), 1)}

    def mix(self, params: Named, batch: Fields, context: Context) -> Fields:
        _check_keypoints(self, batch, context)
        count, lam = len(batch["image"]), params["lam"]
        partners = jax.tree.map(lambda x: jnp.roll(x, count // 2, axis=0), batch)
        result = {"image": jax.vmap(blend_two)(1 - lam, batch["image"], partners["image"])}
        for name in batch.keys() - {"image"}:
            added = kept(partners[name], (lam < 1) & (count > 1))
            result[name] = jnp.concatenate([batch[name], added], axis=1)
        return result

    def _carries(self, target: str) -> bool:
        return target in FLAGS

    def _describe(self, params: Named, size: Size) -> list[Step]:
        return super()._describe(params, size) if params["lam"] < 1 else []


def _check_instances(batch: Fields) -> None:
    if "boxes" not in batch:
        raise InputError(
            "Mosaic numbers 'instances' by the rows of 'boxes', which the batch lacks."
        )
    rows, dtype = 4 * batch["boxes"].shape[1], batch["instances"].dtype
    if rows > jnp.iinfo(dtype).max:
        raise InputError(f"Mosaic gives {rows} boxes, too many for {dtype} 'instances'. Use int32.")


def _check_keypoints(mix: BatchTransform, batch: Fields, context: Context) -> None:
    if "keypoints" in batch and batch["keypoints"].ndim == 3 and context.targets.flip_pairs:
        raise InputError(
            f"With flip_pairs, {mix.name} needs keypoints of shape (batch, objects, points, 2); "
            f"got {batch['keypoints'].shape}."
        )
