"""The base of the transforms that move pixels, and every target with them."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug.core.compiled import compiled
from jaxaug.core.context import Context
from jaxaug.core.fusion import move_together
from jaxaug.core.node import Step, Trait
from jaxaug.core.transform import Named, RandomTransform, Sampled, checked, optional
from jaxaug.errors import InputError, check_count
from jaxaug.ops.checks import check_size
from jaxaug.ops.matrices import Matrix, inverse_3x3
from jaxaug.ops.moves import Affine, Elastic, Move, Projective, Size
from jaxaug.ops.offsets import Offsets
from jaxaug.ops.pixels import GREY, Pixels
from jaxaug.ops.warp import Fill, MatrixWarp, check_fill, check_interpolation, projective_numbers

_WAYS = ("matrix", "coefficients", "displacements", "offsets")


def mask_fill_field() -> Any:
    return optional(check_count, -(2**31), 2**31 - 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GeometricTransform(RandomTransform):
    """The base class of transforms that move pixels and targets. Define `sample` and `matrix`.

    Neighbours in a `Chain` resample the image once. docs/writing-transforms.md has the rest.

    Args:
        p: the probability, 0 to 1, that an image gets it.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill: for empty areas: a pixel value, one for each channel, "reflect" or "edge".
        mask_fill: a mask's value in those areas. By default that of `Targets`.

    Example:
        >>> @dataclasses.dataclass(frozen=True)
        ... class Squeeze(jaxaug.GeometricTransform):
        ...     most: float = 0.2
        ...     def sample(self, rng):
        ...         return {"factor": 1 - rng.uniform(0, self.most)}
        ...     def matrix(self, params, size):
        ...         return jnp.diag(jnp.array([params["factor"], 1, 1]))
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> Squeeze(0.5, fill=0)(key, image)[0, -1].tolist()
        [0, 0, 0]
    """

    # A built-in transform fixes these at None if it copies whole pixels, or uncovers nothing.
    interpolation: str = checked("bilinear", check_interpolation)
    fill: Fill = checked(GREY, check_fill)
    mask_fill: int | None = mask_fill_field()
    _fuses_as = "geometry"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask_fill is not None and isinstance(self.fill, str):
            raise InputError(f"With fill={self.fill!r} masks are folded too: leave out mask_fill.")

    def matrix(self, params: Named, size: Size) -> jax.Array:
        """3x3, from an input position (x, y, 1) to the output's. `size` is (height, width).

        Positions are in pixels from the top-left corner, with pixel centres at halves. A last row
        other than (0, 0, 1) is a perspective.
        """
        back = jnp.array([*self.coefficients(params, size), 0, 0, 1], jnp.float32)
        return inverse_3x3(back.reshape(3, 3))

    def coefficients(self, params: Named, size: Size) -> Matrix:
        """In place of `matrix`: Pillow's (a, b, c, d, e, f), which need no inverting.

        The output's position (x, y) shows the input's (ax + by + c, dx + ey + f).
        """
        raise self._lacks("matrix(self, params, size)")

    def displacements(self, params: Named, size: Size) -> tuple[jax.Array, float]:
        """In place of `matrix`, for an elastic warp: (knots, spacing).

        The (rows, columns, 2) knots lie `spacing` pixels apart, from the top-left corner on. The
        output shows there what lies that (x, y) further on in the input.
        """
        raise self._lacks("displacements(self, params, size)")

    def offsets(self, params: Named, size: Size) -> tuple[jax.Array, jax.Array]:
        """In place of `matrix`, for any smooth warp: (H, W) offsets in x, and in y.

        Each pixel of the output shows what lies that many pixels further on in the input.
        """
        raise self._lacks("offsets(self, params, size)")

    def in_pixels(self, params: Named, size: Size) -> Named:
        """The params as `matrix` and `explain` get them, for those that depend on the size."""
        return params

    @property
    def _traits(self) -> Trait:
        copies = self.interpolation is None and self._uncovered is None
        return Trait.MOVES_PIXELS | Trait.RESAMPLES | (Trait.NONE if copies else Trait.NEEDS_RANGE)

    @property
    def _soft_edge(self) -> int:
        """As in `Move`."""
        return 0

    @property
    def _uncovered(self) -> Any:
        """The fill, or None if every output pixel lies on the input."""
        return None if self.fill is None else check_fill("fill", self.fill)

    @property
    def _way(self) -> str:
        """Which method says where pixels go."""
        return next(way for way in _WAYS if way in vars(self._owner_of(*_WAYS)))

    def _carries(self, target: str) -> bool:
        return True

    def _apply(self, sampled: Sampled, image: Pixels, context: Context) -> Pixels:
        return move_together([self], [sampled], image, context)

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        move = self._move(self._call("in_pixels", sampled.params, size), size)
        if move.size != size and not self._always:
            raise InputError(f"{self.name} changes the size to {move.size}, so its p must be 1.")
        return [move.when(self._applies(sampled))]

    def _move(self, params: Named, size: Size) -> Move:
        options = self._style(size)
        if self._way == "offsets":
            field = compiled(type(self)._checked_offsets, self, size)
            return Offsets(functools.partial(field, dict(params)), **options)
        result = self._call(self._way, params, size)
        if self._way == "coefficients":
            self._array("coefficients", result, (6,))
            return Affine(tuple(result), **options)  # as they came: a plain 0.0 spares work
        if self._way == "displacements":
            if not isinstance(result, tuple) or len(result) != 2:
                raise InputError(f"{self.name}.displacements must return (knots, spacing).")
            grid = (max(count, 2) for count in (*jnp.shape(result[0]), 0, 0)[:2])
            knots = self._array("displacements", result[0], (*grid, 2)).astype(jnp.float32)
            return Elastic(knots, result[1], **options)
        return Projective.of(self._array("matrix", result, (3, 3)), **options)

    def _style(self, size: Size) -> dict[str, Any]:
        """The arguments that any kind of `Move` takes."""
        after = check_size(f"{self.name}'s output_size", self.output_size(size))
        options = {"source": size, "size": after, "soft_edge": self._soft_edge}
        options |= {"fill": self._uncovered, "mask_fill": self.mask_fill}
        return options | {"interpolation": self.interpolation, "shrink": self._shrink(size, after)}

    def _checked_offsets(self, size: Size, params: Named) -> tuple[jax.Array, ...]:
        result, after = self._call("offsets", params, size), self.output_size(size)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise InputError(f"{self.name}.offsets must return two arrays, for x and for y.")
        return tuple(self._array("offsets", x, after).astype(jnp.float32) for x in result)

    def _shrink(self, size: Size, after: Size) -> float | None:
        """A change of size is antialiased, up to the ratio of the sides."""
        resizes = self.interpolation is not None and after != size
        return max(size[0] / after[0], size[1] / after[1]) if resizes else None

    def _kernel(self, warp: MatrixWarp | None) -> MatrixWarp | None:
        """An interpolation or a fill that was left at its default gives way to the policy's."""
        if self._way != "matrix" or None in (self.interpolation, self._uncovered):
            return None
        own = {"interpolation": self.interpolation, "fill": self._uncovered}
        own["soft_edge"] = bool(self._soft_edge)
        changed = {name: v for name, v in own.items() if v != getattr(MatrixWarp(), name)}
        return dataclasses.replace(warp or MatrixWarp(), projective=True, **changed)

    def _numbers(self, sampled: Sampled, image: Pixels) -> jax.Array:
        return projective_numbers(*self._moves(sampled, image.size))

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        params = self._call("in_pixels", sampled.params, size)
        return super()._describe(sampled._replace(params=params), size)
