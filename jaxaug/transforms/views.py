"""Transforms that give several views of each image."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from jaxaug._util import limits
from jaxaug.core.node import Trait, check_transform, shared_targets
from jaxaug.core.transform import Named, Transform
from jaxaug.errors import InputError, check_count
from jaxaug.ops.checks import check_size
from jaxaug.ops.matrices import Matrix, shift
from jaxaug.ops.moves import Size
from jaxaug.transforms.compose import Chain
from jaxaug.transforms.crops import CenterCrop
from jaxaug.transforms.geometry import HorizontalFlip, VerticalFlip
from jaxaug.transforms.sized import Sized, size_fields

Groups = list[tuple[Transform, int]]
"""Each transform, and how many views in a row it makes."""


class ViewMaker(Transform):
    def _groups(self, cropped: bool) -> Groups:
        """`cropped` says that the loader has cut the views already."""
        raise NotImplementedError

    def _as_views(self, cropped: bool) -> tuple[Any, list[tuple[Any, int]]]:
        return None, self._groups(cropped)

    @property
    def _traits(self) -> Trait:
        theirs = (member._traits for member, _ in self._groups(False))
        return functools.reduce(Trait.__or__, theirs, Trait.MAKES_VIEWS | Trait.NEEDS_RANGE)


@dataclasses.dataclass(frozen=True, init=False)
class Views(ViewMaker):
    """Gives each view its own transform and its own draws.

    The result has "views", a tuple, in place of "image", and a tuple for each target. A batch that
    has "views" from the loader needs a transform for each. One with "image" gets all from that.

    Args:
        *transforms: one for each view, or (transform, count) for several, which is compiled once.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> views = jaxaug.Views(jaxaug.Identity(), (jaxaug.RandomCrop(8), 2))
        >>> [view.shape[1] for view in jaxaug.augment_batch(key, {"image": images}, views)["views"]]
        [32, 8, 8]
    """

    transforms: tuple[tuple[Transform, int], ...]

    def __init__(self, *transforms: Transform | tuple[Transform, int]) -> None:
        groups = tuple(map(_group, transforms))
        check_count("The number of views", sum(count for _, count in groups), 1, limits.VIEWS)
        self._store(transforms=groups)

    @property
    def _targets(self) -> Any:
        return shared_targets(member for member, _ in self.transforms)

    def _groups(self, cropped: bool) -> Groups:
        return list(self.transforms)


def _group(given: Any) -> tuple[Transform, int]:
    counted = isinstance(given, list | tuple) and len(given) == 2
    member, count = given if counted and not isinstance(given[1], Transform) else (given, 1)
    if Trait.MAKES_VIEWS in check_transform("Views", member)._traits:
        raise InputError(f"Views cannot hold {member.name}, which makes views itself.")
    return member, int(check_count("A count of views", count, 1, limits.VIEWS))


@dataclasses.dataclass(frozen=True, kw_only=True)
class CornerCrop(Sized):
    bottom: bool
    right: bool

    def coefficients(self, params: Named, size: Size) -> Matrix:
        rows, columns = self._spare(size)
        return shift(-columns * self.right, -rows * self.bottom)


@dataclasses.dataclass(frozen=True)
class FiveCrop(ViewMaker):
    """Five views, in torchvision's order: the upper corners, the lower corners, and the centre.

    Args:
        height: each view's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> bool((jaxaug.FiveCrop(8)(key, image)[1] == image[:8, -8:]).all())
        True
    """

    height: int | Sequence[int]
    width: int | None = None

    def __post_init__(self) -> None:
        self._store(**size_fields(self.name, self.height, self.width))

    def _groups(self, cropped: bool) -> Groups:
        size, sides = check_size("size", (self.height, self.width)), (False, True)
        corners = [CornerCrop(size, bottom=y, right=x) for y in sides for x in sides]
        return [(crop, 1) for crop in (*corners, CenterCrop(size))]


@dataclasses.dataclass(frozen=True)
class TenCrop(FiveCrop):
    """`FiveCrop`'s views of the image, and then those of its mirror image.

    Args:
        height: each view's height in pixels, or (height, width).
        width: the width in pixels. By default it equals the height.
        vertical_flip: mirrors top to bottom, and not left to right.

    Example:
        >>> len(jaxaug.TenCrop(8)(jax.random.key(0), jaxaug.sample_photos(32)[0]))
        10
    """

    vertical_flip: bool = dataclasses.field(default=False, kw_only=True)

    def _groups(self, cropped: bool) -> Groups:
        five = super()._groups(cropped)
        flip = VerticalFlip(p=1) if self.vertical_flip else HorizontalFlip(p=1)
        return five + [(Chain(flip, crop), 1) for crop, _ in five]
