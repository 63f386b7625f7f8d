"""Transforms that resize the image, or a random window of it."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxaug._util import resizing
from jaxaug._util.resizing import up_to
from jaxaug.core.geometric import mask_fill_field
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.transform import Named, Sampled, checked, fixed, optional
from jaxaug.errors import InputError, check_choice
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar, check_size
from jaxaug.ops.indexing import entry
from jaxaug.ops.matrices import Matrix
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.pixels import BLACK
from jaxaug.ops.warp import Fill, check_fill
from jaxaug.transforms.padding import Pad
from jaxaug.transforms.sized import Resizing


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resize(Resizing):
    """Resizes the whole image, with Pillow's antialiasing.

    Args:
        height: the output's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        interpolation: "nearest", "bilinear" or "bicubic".
        antialias: False shrinks with no wider filter, as OpenCV does.
        mode: "stretch"; "letterbox" to keep the aspect and fill the rest; or "short_side" to keep
            the aspect and give the shorter side `height` pixels. As in torchvision, the default is
            "short_side" for one number and "stretch" for two. "fit" and "cover" keep the aspect,
            and give the largest size within that one, or the smallest around it.
        fill: for a letterbox's bars: a pixel value, one per channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Resize(16, 24, mode="letterbox", fill=114)(key, image)[0, 0].tolist()
        [114, 114, 114]
    """

    p: Scalar = fixed(1.0)
    mode: str | None = optional(
        check_choice, ("stretch", "letterbox", "short_side", "fit", "cover")
    )
    fill: Fill = checked(BLACK, check_fill)
    mask_fill: int | None = mask_fill_field()

    def __post_init__(self) -> None:
        if self.mode is None:
            pair = isinstance(self.height, Sequence) and len(self.height) > 1
            self._store(mode="stretch" if pair or self.width is not None else "short_side")
        super().__post_init__()
        if self.mode == "short_side" and self.height != self.width:
            raise InputError(f"mode='short_side' takes one number, got {self.height, self.width}.")

    def output_size(self, size: Size) -> Size:
        if self.mode in ("fit", "cover"):
            ratios = self.height / size[0], self.width / size[1]
            scale = min(ratios) if self.mode == "fit" else max(ratios)
            return check_size("Resize's size", [max(round(side * scale), 1) for side in size])
        if self.mode != "short_side":
            return super().output_size(size)
        short, _ = super().output_size(size)
        return check_size("Resize's size", [short * side // min(size) for side in size])

    def _target(self, size: Size) -> tuple[int, ...]:
        """(top, left, height, width) of the image on the output."""
        after = self.output_size(size)
        return resizing.letterbox(size, after) if self.mode == "letterbox" else (0, 0, *after)

    def coefficients(self, params: Named, size: Size) -> Matrix:
        top, left, height, width = self._target(size)
        across, down = size[1] / width, size[0] / height
        return across, 0.0, -left * across, 0.0, down, -top * down

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        (top, left, height, width), after = self._target(size), self.output_size(size)
        stretch = Resize(
            (height, width), interpolation=self.interpolation, antialias=self.antialias
        )
        sides = left, top, after[1] - left - width, after[0] - top - height
        bars = Pad(padding=sides, fill=self.fill, mask_fill=self.mask_fill)
        return [stretch._move({}, size), *bars._moves(None, (height, width))]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomResizedCrop(Resizing):
    """Resizes a random window of the image, as torchvision does.

    Args:
        height: the output's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        p: the probability, 0 to 1, of a random window. Other images are resized whole.
        interpolation: "nearest", "bilinear" or "bicubic".
        antialias: False shrinks with no wider filter, as OpenCV does.
        area: (lowest, highest) of the window's share of the image.
        aspect: (lowest, highest) of the window's width over its height, sampled log-uniformly.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomResizedCrop(8, area=1, aspect=1))[0])
        RandomResizedCrop(top=0, left=0, height=32, width=32)
    """

    area: Range = checked((0.08, 1.0), check_range, 1e-6, 1)
    aspect: Range = checked((3 / 4, 4 / 3), check_range, 1e-6)
    _tries = 10

    def sample(self, rng: Rng) -> Named:
        area = rng.between(self.area, self._tries)
        aspect = rng.between(self.aspect, self._tries, log=True)
        return {"area": area, "aspect": aspect, "place": rng.uniform(shape=(2, self._tries))}

    def in_pixels(self, params: Named, size: Size) -> Named:
        """The first try that fits."""
        windows, fits = self._windows(params, size)
        fits &= params.get("keeps_boxes", True)
        otherwise = jnp.array(self._if_none_fits(size), jnp.float32)
        window = jnp.where(fits.any(), entry(windows, jnp.argmax(fits)), otherwise)
        return dict(zip(("top", "left", "height", "width"), window, strict=True))

    def coefficients(self, params: Named, size: Size) -> Matrix:
        (top, left, height, width), after = params.values(), self.output_size(size)
        return width / after[1], 0.0, left, 0.0, height / after[0], top

    def _windows(self, params: Named, size: Size) -> tuple[jax.Array, jax.Array]:
        """Each try's (top, left, height, width), and whether it fits."""
        height, width = resizing.window_sides(size, params["area"], params["aspect"], jnp)
        top = up_to(size[0] - height, params["place"][0], jnp)
        left = up_to(size[1] - width, params["place"][1], jnp)
        return jnp.stack([top, left, height, width], axis=1), resizing.fits(size, height, width)

    def _if_none_fits(self, size: Size) -> Sequence[Scalar]:
        return resizing.central_window(size, self.aspect, jnp)

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        return [self._window_or((0, 0, *size), sampled, size)]

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        return super()._describe(sampled, size) or [Step(self.name, {})]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomBoxCrop(RandomResizedCrop):
    """A random resized crop that keeps enough of a box.

    If none of its 50 tries does, the whole image is resized. Without boxes, any try will do.

    Args:
        height: the output's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        p: the probability, 0 to 1, of a random window. Other images are resized whole.
        interpolation: "nearest", "bilinear" or "bicubic".
        antialias: False shrinks with no wider filter, as OpenCV does.
        area: (lowest, highest) of the window's share of the image.
        aspect: (lowest, highest) of the window's width over its height, sampled log-uniformly.
        min_overlap: the share of a box's area, 0 to 1, that must be in the window.
        every: True requires `min_overlap` of every box, and False of at least one.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> sample = {"image": image, "boxes": np.float32([[4, 4, 12, 12]])}
        >>> jaxaug.RandomBoxCrop(32)(key, sample)["box_valid"].tolist()
        [True]
    """

    min_overlap: Scalar = checked(0.5, check_scalar, 0, 1)
    every: bool = False
    area: Range = checked((0.3, 1.0), check_range, 1e-6, 1)
    _tries = 50
    _reads = ("boxes", "box_valid")

    @property
    def _traits(self) -> Trait:
        return super()._traits | Trait.READS_TARGETS

    def _if_none_fits(self, size: Size) -> Sequence[Scalar]:
        return 0, 0, *size

    def _suited(self, sampled: Sampled, size: Size, fields: Fields, targets: Targets) -> Sampled:
        """Marks the tries that keep enough of the boxes."""
        if "boxes" not in fields:
            return sampled
        boxes, valid = targets.to_corners(fields["boxes"], size), fields["box_valid"].astype(bool)
        windows, _ = self._windows(sampled.params, size)
        low, sides = (jnp.flip(half, 2) for half in jnp.split(windows[:, None], 2, axis=2))
        starts, ends = jnp.split(boxes[None], 2, axis=2)
        shared = jnp.minimum(low + sides, ends) - jnp.maximum(low, starts)  # (tries, boxes, xy)
        needed = self.min_overlap * jnp.prod(boxes[:, 2:] - boxes[:, :2], axis=1) * (1 - 1e-6)
        kept = jnp.prod(jnp.maximum(shared, 0), axis=2) >= needed[None]
        good = (kept | ~valid[None]).all(axis=1) if self.every else (kept & valid[None]).any(axis=1)
        return sampled._replace(params={**sampled.params, "keeps_boxes": good | ~valid.any()})

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        return [Step(self.name, {})]  # the window depends on the boxes
