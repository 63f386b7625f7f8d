"""A crop for segmentation, where most windows of a large image would show only background."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxaug._util.resizing import up_to
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng, pick
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.transform import Named, Sampled, checked
from jaxaug.errors import InputError, check_count
from jaxaug.ops.indexing import entry
from jaxaug.ops.matrices import Matrix, shift
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.rescaling import times
from jaxaug.transforms.sized import Sized


def _check_classes(what: str, values: Any) -> tuple[int, ...]:
    return tuple(check_count(what, x, -(2**31), 2**31 - 1) for x in np.ravel(values).tolist())


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomMaskCrop(Sized):
    """Cuts a window that has a random pixel of the mask in it, or any if the mask is empty.

    It is Albumentations' `CropNonEmptyMaskIfExists`.

    Args:
        height: the output's height in pixels, or (height, width). A float up to 1 is a share of the
            image's side.
        width: the width in pixels. By default it equals the height.
        ignore: the mask's values besides 0 that do not count, such as 255.
        p: the probability, 0 to 1, of such a window. Other images get any window.

    Example:
        >>> sample = {"image": jaxaug.sample_photos(32)[0], "mask": np.zeros((32, 32), np.uint8)}
        >>> sample["mask"][30, 2] = 7
        >>> int(jaxaug.RandomMaskCrop(4)(jax.random.key(0), sample)["mask"].max())
        7
    """

    ignore: Sequence[int] = checked((), _check_classes)
    _reads = ("mask",)

    @property
    def _traits(self) -> Trait:
        return super()._traits | Trait.READS_TARGETS | Trait.CUTS_ON_GRID

    def sample(self, rng: Rng) -> Named:
        return {"place": rng.uniform(shape=2), "pixel": rng.uniform(shape=2)}

    def _suited(self, sampled: Sampled, size: Size, fields: Fields, targets: Targets) -> Sampled:
        if "mask" not in fields:
            raise InputError(f"{self.name} needs a 'mask' beside the image. Or use RandomCrop.")
        mask, (place, pixel) = jnp.atleast_3d(fields["mask"]), sampled.params.values()
        counts = mask != 0
        for value in self.ignore:
            counts &= mask != np.int32(value)
        counts = counts.any(axis=2).astype(jnp.float32)
        row = pick(pixel[0], len(mask), counts.sum(axis=1))
        chosen = jnp.stack([row, pick(pixel[1], mask.shape[1], entry(counts, row))])
        # From here on, lengths are in steps of the grid.
        if (step := sampled.grid * len(mask) // size[0]) > 1:
            chosen //= step
        lengths = np.array([self._spare(size), self.output_size(size)], np.float32)
        spare, sides = lengths // np.float32(sampled.grid)
        around = jnp.clip(chosen - up_to(sides - 1, place, jnp), 0, spare)
        corner = jnp.where(sampled.applied & counts.any(), around, up_to(spare, place, jnp))
        return sampled._replace(params={"corner": times(corner, sampled.grid)})

    def coefficients(self, params: Named, size: Size) -> Matrix:
        return shift(-params["corner"][1], -params["corner"][0])

    def _moves(self, sampled: Sampled, size: Size) -> list[Move]:
        return [self._move(sampled.params, size)]

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        return [Step(self.name, {})]  # the window depends on the mask
