"""Geometric transforms that set the image's size. Sizes are (height, width)."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar, check_size
from jaxaug.ops.indexing import entry
from jaxaug.ops.moves import Affine, Move, Size, shift
from jaxaug.ops.warp import INTERPOLATIONS, Fill, check_fill
from jaxaug.transforms.base import Draw, Step, Trait
from jaxaug.transforms.chance import Chance, Roll, Strength, between, log_between
from jaxaug.transforms.fusion import Geometric


@dataclasses.dataclass(frozen=True)
class _Sized(Geometric):
    """Gives an output of `height` x `width`. Without a width, a square."""

    height: int
    width: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.height, Sequence):
            raise InputError(f"{self.name} takes height and width as two numbers: {self.height}.")
        height, width = self.size_after((0, 0))
        self._store(height=height, width=width)

    def size_after(self, size: Size) -> Size:
        pair = self.height, self.height if self.width is None else self.width
        return check_size(f"{self.name}'s size", pair)

    def _spare(self, size: Size) -> Size:
        """How many rows and columns a crop leaves over."""
        after = self.size_after(size)
        if after[0] > size[0] or after[1] > size[1]:
            raise InputError(f"{self.name} of {after} does not fit in {size}. Pad the image first.")
        return size[0] - after[0], size[1] - after[1]

    def _cut(self, size: Size, top: Scalar, left: Scalar) -> Move:
        return Affine(shift(-left, -top), source=size, size=self.size_after(size))


@dataclasses.dataclass(frozen=True)
class Crop(Geometric):
    """Cuts the same window from every image."""

    top: int
    left: int
    height: int
    width: int
    _copies_only = True

    def __post_init__(self) -> None:
        for name, least in (("top", 0), ("left", 0), ("height", 1), ("width", 1)):
            check_count(name, getattr(self, name), least)

    def size_after(self, size: Size) -> Size:
        return self.height, self.width

    def moves(self, draw: Draw, size: Size) -> list[Move]:
        if self.top + self.height > size[0] or self.left + self.width > size[1]:
            raise InputError(f"{self} does not fit in {size}. Pad the image first.")
        return [Affine(shift(-self.left, -self.top), source=size, size=self.size_after(size))]


@dataclasses.dataclass(frozen=True)
class CenterCrop(_Sized):
    """Cuts the centre, as torchvision does."""

    _copies_only = True

    def moves(self, draw: Draw, size: Size) -> list[Move]:
        return [self._cut(size, *(round(spare / 2) for spare in self._spare(size)))]


@dataclasses.dataclass(frozen=True)
class Pad(Geometric):
    """Adds `padding`: one number, or (top, bottom, left, right). `fill` may be "reflect"."""

    padding: int | Sequence[int]
    fill: Fill = dataclasses.field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        if len(self._sides) != 4:
            raise InputError(
                f"padding must be one number or (top, bottom, left, right), got {self.padding!r}."
            )
        for side in self._sides:
            check_count("padding", side)
        self._store(padding=self._sides, fill=check_fill(self.fill))

    @property
    def _sides(self) -> tuple[int, ...]:
        return tuple(self.padding) if isinstance(self.padding, Sequence) else (self.padding,) * 4

    def size_after(self, size: Size) -> Size:
        return size[0] + sum(self._sides[:2]), size[1] + sum(self._sides[2:])

    def moves(self, draw: Draw, size: Size) -> list[Move]:
        matrix, after = shift(self._sides[2], self._sides[0]), self.size_after(size)
        return [Affine(matrix, source=size, size=after, fill=check_fill(self.fill))] * (
            after != size
        )


@dataclasses.dataclass(frozen=True)
class RandomCrop(_Sized, Chance):
    """Cuts a window anywhere in the padded image. An image that `p` leaves out gets the centre."""

    padding: int | Sequence[int] = dataclasses.field(default=0, kw_only=True)
    fill: Fill = dataclasses.field(default=0, kw_only=True)
    numbers: ClassVar[int] = 2

    def __post_init__(self) -> None:
        _Sized.__post_init__(self)
        Chance.__post_init__(self)
        self._store(padding=self._pad.padding, fill=self._pad.fill)

    @property
    def _pad(self) -> Pad:
        return Pad(self.padding, fill=self.fill)

    @property
    def _copies_only(self) -> bool:
        return self._pad.size_after((0, 0)) == (0, 0)

    def strength(self, noise: jax.Array, size: Size) -> Strength:
        rows, columns = self._spare(self._pad.size_after(size))
        return {"top": _up_to(rows, noise[0]), "left": _up_to(columns, noise[1])}

    def moves(self, draw: Roll, size: Size) -> list[Move]:
        padded = self._pad.size_after(size)
        pairs = zip(self.strength(draw.noise, size).values(), self._spare(padded), strict=True)
        corner = (jnp.where(self.applies(draw), drawn, round(spare / 2)) for drawn, spare in pairs)
        return [*self._pad.moves((), size), self._cut(padded, *corner)]


@dataclasses.dataclass(frozen=True)
class _Resizing(_Sized):
    interpolation: str = dataclasses.field(default="bilinear", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)

    def _stretched(self, size: Size, after: Size, window: Sequence[Scalar]) -> Move:
        """Resizes the `window` (top, left, height, width) to `after`."""
        top, left, height, width = window
        matrix = width / after[1], 0.0, left, 0.0, height / after[0], top
        shrink = max(size[0] / after[0], size[1] / after[1])
        return Affine(
            matrix, source=size, size=after, interpolation=self.interpolation, shrink=shrink
        )


@dataclasses.dataclass(frozen=True)
class Resize(_Resizing):
    """With Pillow's antialiasing. `mode="letterbox"` keeps the aspect, and fills the rest."""

    mode: str = dataclasses.field(default="stretch", kw_only=True)
    fill: Fill = dataclasses.field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("mode", self.mode, ("stretch", "letterbox"))
        self._store(fill=check_fill(self.fill))

    def moves(self, draw: Draw, size: Size) -> list[Move]:
        inner = after = self.size_after(size)
        if self.mode == "letterbox":
            scale = min(after[0] / size[0], after[1] / size[1])
            inner = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
        rows, columns = after[0] - inner[0], after[1] - inner[1]
        sides = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
        bars = Pad(sides, fill=self.fill).moves((), inner)
        return [self._stretched(size, inner, (0, 0, *size)), *bars]


@dataclasses.dataclass(frozen=True)
class RandomResizedCrop(_Resizing, Chance):
    """torchvision's crop. An image that `p` leaves out is resized whole.

    Attributes:
        area: the range of the window's share of the image.
        aspect: the range of its width over its height, drawn log-uniformly.
    """

    area: Range = dataclasses.field(default=(0.08, 1.0), kw_only=True)
    aspect: Range = dataclasses.field(default=(3 / 4, 4 / 3), kw_only=True)
    numbers: ClassVar[int] = 4 * 10

    def __post_init__(self) -> None:
        _Resizing.__post_init__(self)
        Chance.__post_init__(self)
        self._store(
            area=check_range("area", self.area, 1e-6, 1),
            aspect=check_range("aspect", self.aspect, 1e-6),
        )

    def _tries(self, noise: jax.Array, size: Size) -> tuple[jax.Array, jax.Array]:
        """(tries, 4) windows as (top, left, height, width), and which of them fit."""
        noise = noise.reshape(4, -1)
        area = size[0] * size[1] * between(self.area, noise[0])
        aspect = log_between(self.aspect, noise[1])
        height, width = jnp.round(jnp.sqrt(area / aspect)), jnp.round(jnp.sqrt(area * aspect))
        top, left = _up_to(size[0] - height, noise[2]), _up_to(size[1] - width, noise[3])
        fits = (height > 0) & (height <= size[0]) & (width > 0) & (width <= size[1])
        return jnp.stack([top, left, height, width], axis=1), fits

    def _otherwise(self, size: Size) -> Sequence[Scalar]:
        """The window if no try fits: the centre, at the nearest allowed aspect."""
        narrowest, widest = self.aspect  # type: ignore[misc]
        height = jnp.clip(jnp.round(size[1] / narrowest), 1, size[0])
        width = jnp.clip(jnp.round(size[0] * widest), 1, size[1])
        return (size[0] - height) // 2, (size[1] - width) // 2, height, width

    def _first(self, windows: jax.Array, fits: jax.Array, size: Size) -> jax.Array:
        otherwise = jnp.array(self._otherwise(size), jnp.float32)
        return jnp.where(fits.any(), entry(windows, jnp.argmax(fits)), otherwise)

    def _window(self, draw: Any, size: Size) -> jax.Array:
        return self._first(*self._tries(draw.noise, size), size)

    def moves(self, draw: Roll, size: Size) -> list[Move]:
        everything = jnp.array([0, 0, *size], jnp.float32)
        window = jnp.where(self.applies(draw), self._window(draw, size), everything)
        return [self._stretched(size, self.size_after(size), list(window))]

    def describe(self, draw: Roll, size: Size) -> list[Step]:
        names = ("top", "left", "height", "width")
        window = dict(zip(names, self._window(draw, size).tolist(), strict=True))
        return [Step(self.name, window if draw.applied else {})]


@dataclasses.dataclass(frozen=True)
class RandomBoxCrop(RandomResizedCrop):
    """A random resized crop that keeps `min_overlap` of the area of a box, or of `every` box.

    If none of its 50 tries does, the whole image is resized. Without boxes, any try will do.
    """

    min_overlap: Scalar = dataclasses.field(default=0.5, kw_only=True)
    every: bool = dataclasses.field(default=False, kw_only=True)
    area: Range = dataclasses.field(default=(0.3, 1.0), kw_only=True)
    numbers: ClassVar[int] = 4 * 50

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(min_overlap=check_scalar("min_overlap", self.min_overlap, 0, 1))

    @property
    def traits(self) -> Trait:
        return super().traits | Trait.AIMS

    def _otherwise(self, size: Size) -> Sequence[Scalar]:
        return 0, 0, *size

    def aim(self, draw: Roll, size: Size, boxes: jax.Array, valid: jax.Array) -> Draw:
        windows, fits = self._tries(draw.noise, size)
        low, sides = (jnp.flip(half, 2) for half in jnp.split(windows[:, None], 2, axis=2))
        starts, ends = jnp.split(boxes[None], 2, axis=2)
        shared = jnp.minimum(low + sides, ends) - jnp.maximum(low, starts)  # (tries, boxes, xy)
        needed = self.min_overlap * jnp.prod(boxes[:, 2:] - boxes[:, :2], axis=1) * (1 - 1e-6)
        kept = jnp.prod(jnp.maximum(shared, 0), axis=2) >= needed[None]
        good = (kept | ~valid[None]).all(axis=1) if self.every else (kept & valid[None]).any(axis=1)
        return _Aimed(draw.applied, self._first(windows, fits & (good | ~valid.any()), size))

    def _window(self, draw: Any, size: Size) -> jax.Array:
        return draw.window if isinstance(draw, _Aimed) else super()._window(draw, size)

    def describe(self, draw: Roll, size: Size) -> list[Step]:
        return [Step(self.name, {})]  # the window depends on the boxes


class _Aimed(NamedTuple):
    applied: jax.Array
    window: jax.Array


def _up_to(highest: Scalar, uniform: jax.Array) -> jax.Array:
    return jnp.minimum(jnp.floor(uniform * (highest + 1)), highest)
