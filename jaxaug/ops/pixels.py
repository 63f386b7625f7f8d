"""One image in the form that kernels work on."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug._util.versions import SHARDS_BYTE_CASTS
from jaxaug.errors import InputError
from jaxaug.ops.fast_math import clamped
from jaxaug.ops.indexing import gather

SLACK = 1e-3
"""In levels. Keeps float32's 99.99999 from being cut to 99, or from missing a threshold of 100."""


class Levels(tuple[float, ...]):
    """A fill on the scale of 0..255, as a default is. Any other fill is in the images' range."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Levels) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return {BLACK: "black", GREY: "grey"}.get(self, f"levels{tuple(self)}")


BLACK, GREY = Levels([0.0]), Levels([128.0])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Pixels:
    """An image, read and written as float32 planes of 0..255 whatever it is stored as.

    uint8 pixels of up to four channels are packed into one uint32 each, so `data` is (H, W):
    interleaved channels vectorise badly, and one gather then fetches a whole pixel. Any other
    image stays (H, W, C).
    """

    data: jax.Array
    channels: int = dataclasses.field(metadata={"static": True})
    max_value: float | None = dataclasses.field(metadata={"static": True})
    """The stored value of full brightness, such as 255 or 1. None once normalised."""
    black: float = dataclasses.field(default=0.0, metadata={"static": True})
    """The caller's value of black, which has been taken off."""

    @classmethod
    def of(
        cls, image: jax.Array, max_value: float | None = 255.0, pack: bool = True, black: float = 0
    ) -> Self:
        """Takes an (H, W, C) array. Without `pack`, it stays as it is."""
        channels = image.shape[-1]
        if pack and image.dtype == jnp.uint8 and channels <= 4:
            image = _as_words(image)
        return cls(image, channels, max_value, black)

    def array(self, cast: bool = False) -> jax.Array:
        """The (H, W, C) array.

        A `cast` unpacks several times as fast. But on a CPU it can make XLA split the warp before
        it, so that warp must be a batch strategy's, which guards against that.
        """
        if not self.packed:
            return self.data
        # Without the barrier, the kernel before this is fused in and runs once for each channel.
        words = lax.optimization_barrier(self.data)
        if cast and SHARDS_BYTE_CASTS:
            return lax.bitcast_convert_type(words, jnp.uint8)[..., : self.channels]
        return jnp.stack([(words >> 8 * c).astype(jnp.uint8) for c in range(self.channels)], -1)

    @property
    def packed(self) -> bool:
        return self.data.dtype == jnp.uint32

    @property
    def is_uint8(self) -> bool:
        return not jnp.issubdtype(self.data.dtype, jnp.floating)

    @property
    def is_deep(self) -> bool:
        """Whether its range has more than 256 whole values."""
        return (self.max_value or 0) > 255

    @property
    def is_color(self) -> bool:
        """Whether its channels are grey, or red, green and blue."""
        return self.channels in (1, 3)

    @property
    def size(self) -> tuple[int, int]:
        """(height, width)."""
        return self.data.shape[0], self.data.shape[1]

    @property
    def to_levels(self) -> float:
        """The factor from stored values to 0..255."""
        return 255 / (self.max_value or 255)

    def planes(self) -> list[jax.Array]:
        """A float32 (H, W) array of 0..255 for each channel."""
        if self.packed:
            return [level.astype(jnp.float32) for level in self.levels()]
        return [
            self.data[..., c].astype(jnp.float32) * self.to_levels for c in range(self.channels)
        ]

    def levels(self) -> list[jax.Array]:
        """The nearest of the 256 levels, as an int32 (H, W) array for each channel."""
        if self.packed:
            return [((self.data >> 8 * c) & 255).astype(jnp.int32) for c in range(self.channels)]
        return [jnp.clip(plane + 0.5, 0, 255).astype(jnp.int32) for plane in self.planes()]

    def with_data(self, data: jax.Array) -> Self:
        return dataclasses.replace(self, data=data)

    def with_planes(self, planes: Sequence[jax.Array]) -> Self:
        """Stores planes, clipped to 0..255. uint8 drops the fraction, as Pillow does."""
        if self.is_uint8:
            return self.with_levels([to_level(plane) for plane in planes])
        max_value = self.max_value or 255
        values = clipped(jnp.stack(planes, axis=-1) * (max_value / 255), max_value)
        return self.with_data(values.astype(self.data.dtype))

    def with_levels(self, levels: Sequence[jax.Array]) -> Self:
        """Stores integer planes that are already in 0..255."""
        if self.packed:
            return self.with_data(_pack(levels))
        if self.is_uint8:
            return self.with_data(jnp.stack(levels, axis=-1).astype(jnp.uint8))
        return self.with_planes([level.astype(jnp.float32) for level in levels])

    def rounded(self, value: jax.Array) -> jax.Array:
        """Rounds an intermediate value that Pillow holds in 8 bits. Float images keep it whole."""
        return jnp.floor(value + 0.5) if self.is_uint8 else value

    def take(self, rows: jax.Array, columns: jax.Array) -> Self:
        """The pixels at in-bounds int32 positions, in one gather."""
        height, width = self.size
        flat = self.data.reshape(height * width, *self.data.shape[2:])
        return self.with_data(gather(flat, rows * width + columns))

    def where(self, keep: jax.Array, other: Self) -> Self:
        """This image where the (H, W) mask is true, and `other` elsewhere."""
        keep = keep if self.packed else keep[..., None]
        return self.with_data(jnp.where(keep, self.data, other.data))

    def each_channel(self, work: Callable[[Self], Self]) -> Self:
        """Takes each channel through `work` as a grey image."""

        def grey(plane: jax.Array) -> jax.Array:
            return work(self.of(plane[..., None], self.max_value, black=self.black)).array()[..., 0]

        return self.of(jax.vmap(grey, 2, 2)(self.array()), self.max_value, self.packed, self.black)

    def levels_of(self, fill: Sequence[float]) -> Sequence[float]:
        """A fill on the scale of 0..255. One that no pixel can have, such as 114 beside floats of
        0..1, can only be meant on that scale already."""
        white = self.black + (self.max_value or 255)
        if not isinstance(fill, Levels) and self.black <= min(fill) <= max(fill) <= white:
            return [(value - self.black) * self.to_levels for value in fill]
        if 0 <= min(fill) <= max(fill) <= 255:
            return fill
        given = fill[0] if len(fill) == 1 else fill
        raise InputError(f"fill must be from {self.black:g} to {white:g}, got {given}.")

    def solid(self, fill: Sequence[float]) -> Self:
        """A 1x1 image of one value, or of one for each channel."""
        color = self.levels_of(fill)
        if len(color) == 3 and self.channels == 1:  # a preset's RGB fill, on a grey image
            color = [0.299 * color[0] + 0.587 * color[1] + 0.114 * color[2]]
        if len(color) not in (1, self.channels):
            raise InputError(
                f"fill has {len(color)} values, but the image has {self.channels} channels. "
                "Set fill to one value."
            )
        values = list(color) * (self.channels // len(color))
        return self.with_planes([self.rounded(jnp.full((1, 1), v, jnp.float32)) for v in values])


def grid(size: tuple[int, int]) -> tuple[jax.Array, jax.Array]:
    """The int32 row and column of every pixel."""
    rows, columns = (lax.broadcasted_iota(jnp.int32, size, axis) for axis in (0, 1))
    return rows, columns


def clipped(values: jax.Array, max_value: float = 255) -> jax.Array:
    # Not jnp.clip, which halves the gradient of a value that is exactly black or white.
    return clamped(values, 0, max_value)


def to_level(plane: jax.Array) -> jax.Array:
    """Clips a float plane to 0..255 and drops the fraction."""
    return jnp.clip((plane + SLACK).astype(jnp.int32), 0, 255)  # the cast saturates


def between_levels(look_up: Callable[[jax.Array], jax.Array], values: jax.Array) -> jax.Array:
    """A table of 256 levels for deep pixels: linear from each entry to the next."""
    lower = jnp.clip(values, 0, 254).astype(jnp.int32)
    first, second = (look_up(level).astype(jnp.float32) for level in (lower, lower + 1))
    return first + (values - lower.astype(jnp.float32)) * (second - first)


def _as_words(image: jax.Array) -> jax.Array:
    if not SHARDS_BYTE_CASTS:
        return _pack([image[..., c] for c in range(image.shape[-1])])
    four = jnp.pad(image, [(0, 0), (0, 0), (0, 4 - image.shape[-1])])
    return lax.bitcast_convert_type(four, jnp.uint32)


def _pack(levels: Sequence[jax.Array]) -> jax.Array:
    shifted = [level.astype(jnp.uint32) << 8 * c for c, level in enumerate(levels)]
    return functools.reduce(operator.or_, shifted)
