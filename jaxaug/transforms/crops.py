"""Geometric transforms that set the image's size: crops, padding and resizes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits, resizing
from jaxaug._util.resizing import up_to
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.transform import Named, Sampled, checked, fixed, optional
from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar, check_size
from jaxaug.ops.indexing import entry
from jaxaug.ops.moves import Matrix, Move, Size, shift
from jaxaug.ops.rescaling import times
from jaxaug.ops.warp import Fill, check_fill
from jaxaug.transforms.geometry import WholePixels
from jaxaug.transforms.sized import Resizing, Sized


@dataclasses.dataclass(frozen=True)
class Crop(WholePixels):
    """Cuts the same window from every image.

    Args:
        top: the window's first row.
        left: the window's first column.
        height: the window's number of rows.
        width: the window's number of columns.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.Crop(1, 2, 8, 9)(key, image) == image[1:9, 2:11]).all())
        True
    """

    top: int
    left: int
    height: int
    width: int
    _: dataclasses.KW_ONLY
    p: Scalar = fixed(1.0)

    def __post_init__(self) -> None:
        for name, least in (("top", 0), ("left", 0), ("height", 1), ("width", 1)):
            check_count(name, getattr(self, name), least)

    def output_size(self, size: Size) -> Size:
        return self.height, self.width

    def coefficients(self, params: Named, size: Size) -> Matrix:
        if self.top + self.height > size[0] or self.left + self.width > size[1]:
            raise InputError(f"{self} does not fit in {size}. Pad the image first.")
        return shift(-self.left, -self.top)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CenterCrop(Sized):
    """Cuts the centre, as torchvision does.

    Args:
        height: the output's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.CenterCrop(16)(key, image) == image[8:24, 8:24]).all())
        True
    """

    p: Scalar = fixed(1.0)

    def coefficients(self, params: Named, size: Size) -> Matrix:
        return shift(*(-round(spare / 2) for spare in self._spare(size)[::-1]))


def _check_padding(what: str, padding: Any) -> tuple[int, ...]:
    """Returns (left, top, right, bottom), from any of torchvision's forms."""
    sides = (
        tuple(padding) if isinstance(padding, Sequence) else (0 if padding is None else padding,)
    )
    if len(sides) not in (1, 2, 4):
        raise InputError(
            f"{what} must be one number, (x, y) or (left, top, right, bottom), got {padding!r}."
        )
    return tuple(check_count(what, side, 0, limits.SIDE) for side in sides * (4 // len(sides)))


@dataclasses.dataclass(frozen=True)
class Pad(WholePixels):
    """Adds a border, as torchvision does.

    Args:
        padding: the border in pixels: one number, (x, y), or (left, top, right, bottom).
        fill: a level of 0..255, one for each channel, "reflect" or "edge".

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Pad((0, 1, 0, 2), fill="reflect")(key, image).shape
        (35, 32, 3)
    """

    padding: int | Sequence[int] = checked(dataclasses.MISSING, _check_padding)
    _: dataclasses.KW_ONLY
    p: Scalar = fixed(1.0)
    fill: Fill = checked(0, check_fill)

    def output_size(self, size: Size) -> Size:
        left, top, right, bottom = _check_padding("padding", self.padding)
        return size[0] + top + bottom, size[1] + left + right

    def coefficients(self, params: Named, size: Size) -> Matrix:
        left, top, _, _ = _check_padding("padding", self.padding)
        return shift(left, top)

    def _moves(self, sampled: Any, size: Size) -> list[Move]:
        return [self._move({}, size)] if self.output_size(size) != size else []


@dataclasses.dataclass(frozen=True)
class RandomCrop(Sized):
    """Cuts a window anywhere in the padded image.

    Args:
        height: the output's height in pixels, or (height, width).
        width: by default the height. Give it by name: torchvision's second argument is `padding`.
        p: the probability, 0 to 1, of a random window. Other images get the centre.
        padding: the border in pixels: one number, (x, y), or (left, top, right, bottom).
        pad_if_needed: pads an image that is still too small by what it lacks, on both sides.
        fill: the padding's colour: a level of 0..255, one per channel, "reflect" or "edge".

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.RandomCrop(32, padding=4)(key, image).shape
        (32, 32, 3)
    """

    _: dataclasses.KW_ONLY
    padding: int | Sequence[int] = checked(0, _check_padding)
    pad_if_needed: bool = False
    fill: Fill = checked(0, check_fill)

    def sample(self, rng: Rng) -> Named:
        return {"top": rng.uniform(), "left": rng.uniform()}

    def in_pixels(self, params: Named, size: Size) -> Named:
        rows, columns = self._spare(self._pad(size).output_size(size))
        grid, spare = params.get("grid", 1), {"top": rows, "left": columns}
        return {k: times(up_to(most // grid, params[k], jnp), grid) for k, most in spare.items()}

    def coefficients(self, params: Named, size: Size) -> Matrix:
        left, top, _, _ = _check_padding("padding", self._pad(size).padding)
        return shift(left - params["left"], top - params["top"])

    def _pad(self, size: Size) -> Pad:
        sides = _check_padding("padding", self.padding)
        if self.pad_if_needed:
            pairs = zip(self.output_size(size), Pad(padding=sides).output_size(size), strict=True)
            lacking = [max(wanted - side, 0) for wanted, side in pairs]
            sides = tuple(side + lacking[1 - i % 2] for i, side in enumerate(sides))
        return Pad(padding=sides, fill=self.fill)

    @property
    def _uncovered(self) -> Any:
        return self.fill if self.pad_if_needed or self.padding != (0, 0, 0, 0) else None

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        if self._uncovered:  # two moves round as `Pad` and then a crop do
            pad, unpadded = self._pad(size), RandomCrop(self.output_size(size), p=self.p)
            return [*pad._moves(None, size), *unpadded._moves(sampled, pad.output_size(size))]
        centre = [round(spare / 2 / sampled.grid) * sampled.grid for spare in self._spare(size)]
        return [self._window_or(centre, self._with_grid(sampled), size)]

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        return super()._describe(self._with_grid(sampled), size)

    def _with_grid(self, sampled: Sampled) -> Sampled:
        return sampled._replace(params={**sampled.params, "grid": sampled.grid})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resize(Resizing):
    """Resizes the whole image, with Pillow's antialiasing.

    Args:
        height: the output's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        interpolation: "nearest", "bilinear" or "bicubic".
        mode: "stretch"; "letterbox" to keep the aspect and fill the rest; or "short_side" to keep
            the aspect and give the shorter side `height` pixels. As in torchvision, the default is
            "short_side" for one number and "stretch" for two.
        fill: for a letterbox's bars: a level of 0..255, one per channel, "reflect" or "edge".

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Resize(16, 24, mode="letterbox", fill=114)(key, image)[0, 0].tolist()
        [114, 114, 114]
    """

    p: Scalar = fixed(1.0)
    mode: str | None = optional(check_choice, ("stretch", "letterbox", "short_side"))
    fill: Fill = checked(0, check_fill)

    def __post_init__(self) -> None:
        if self.mode is None:
            pair = isinstance(self.height, Sequence) and len(self.height) > 1
            self._store(mode="stretch" if pair or self.width is not None else "short_side")
        super().__post_init__()
        if self.mode == "short_side" and self.height != self.width:
            raise InputError(f"mode='short_side' takes one number, got {self.height, self.width}.")

    def output_size(self, size: Size) -> Size:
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
        stretch = Resize((height, width), interpolation=self.interpolation)
        sides = left, top, after[1] - left - width, after[0] - top - height
        bars = Pad(padding=sides, fill=self.fill)
        return [stretch._move({}, size), *bars._moves(None, (height, width))]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomResizedCrop(Resizing):
    """Resizes a random window of the image, as torchvision does.

    Args:
        height: the output's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        p: the probability, 0 to 1, of a random window. Other images are resized whole.
        interpolation: "nearest", "bilinear" or "bicubic".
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
