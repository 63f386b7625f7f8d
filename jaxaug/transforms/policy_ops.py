"""The layers of the policies as transforms of their own, each with a probability."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from jaxaug._util import limits
from jaxaug.core.kernel_layer import KernelLayer, LayerRng
from jaxaug.core.rng import pick
from jaxaug.core.switch import Choice, Switch
from jaxaug.core.transform import checked
from jaxaug.errors import check_choice, check_count
from jaxaug.ops import color_ops, erase, filters, tone
from jaxaug.ops.checks import Range, Scalar, check_counts, check_range, check_scalar
from jaxaug.ops.op import Op
from jaxaug.ops.pixels import GREY
from jaxaug.ops.warp import check_solid


@dataclasses.dataclass(frozen=True)
class _Between:
    ranges: tuple[Any, ...]
    whole: bool

    def __call__(self, rng: LayerRng) -> Sequence[Scalar]:
        if self.whole:
            return [rng.integers(lowest, highest + 1) for lowest, highest in self.ranges]
        return [rng.between(ends) for ends in self.ranges]


class SingleLayer(Switch):
    """A subclass has the field `p`."""

    p: Any

    def _layer(self) -> KernelLayer:
        raise NotImplementedError

    def _of(self, op: Op, *ranges: Any, whole: bool = False) -> KernelLayer:
        """`ranges` has (lowest, highest) for each of the op's params."""
        return KernelLayer(self.name, op, _Between(ranges, whole))

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(p=check_scalar("p", self.p, 0, 1), _options=(self._layer(),))

    def _choose(self, uniforms: jax.Array) -> Choice:
        return Choice(pick(uniforms[0], 1), applied=uniforms[1] < self.p)


@dataclasses.dataclass(frozen=True)
class RandomInvert(SingleLayer):
    """Gives the negative.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomInvert(p=1)(jax.random.key(0), np.uint8([[[5]]])).tolist()
        [[[250]]]
    """

    p: Scalar = 0.5

    def _layer(self) -> KernelLayer:
        return self._of(tone.INVERT)


@dataclasses.dataclass(frozen=True)
class RandomEqualize(SingleLayer):
    """Flattens each channel's histogram.

    Args:
        p: the probability, 0 to 1, that an image gets it.
        preset: whose table: "pillow", as in torchvision, or "opencv", as in Albumentations.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(64)[0] // 2
        >>> int(jaxaug.RandomEqualize(p=1)(key, image).max())
        255
    """

    p: Scalar = 0.5
    _: dataclasses.KW_ONLY
    preset: str = checked("pillow", check_choice, ("pillow", "opencv"))

    def _layer(self) -> KernelLayer:
        pillows = self.preset == "pillow"
        return self._of(color_ops.EQUALIZE if pillows else color_ops.OPENCV_EQUALIZE)


@dataclasses.dataclass(frozen=True)
class RandomAutocontrast(SingleLayer):
    """Stretches each channel from black to white.

    Args:
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomAutocontrast(p=1)(jax.random.key(0), np.uint8([[[5], [9]]])).tolist()
        [[[0], [255]]]
    """

    p: Scalar = 0.5

    def _layer(self) -> KernelLayer:
        return self._of(tone.AUTOCONTRAST)


@dataclasses.dataclass(frozen=True)
class RandomPosterize(SingleLayer):
    """Keeps the top bits of each value's level.

    Args:
        bits: how many of the 8 bits to keep: one number, or (fewest, most).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.RandomPosterize(2, p=1)(jax.random.key(0), np.uint8([[[255]]])).tolist()
        [[[192]]]
    """

    bits: int | Sequence[int] = checked(4, check_counts, 0, 8)
    p: Scalar = 0.5

    def _layer(self) -> KernelLayer:
        return self._of(tone.POSTERIZE, self.bits, whole=True)


@dataclasses.dataclass(frozen=True)
class RandomAdjustSharpness(SingleLayer):
    """Blends with a smoothed copy, as Pillow does.

    Args:
        sharpness_factor: 0 smooths, 1 changes nothing and 2 sharpens: one, or (lowest, highest).
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> dot = np.pad(np.uint8([[[130]]]), [(1, 1), (1, 1), (0, 0)])
        >>> int(jaxaug.RandomAdjustSharpness(0, p=1)(jax.random.key(0), dot).max())
        50
    """

    sharpness_factor: Range = checked(2.0, check_range, 0)
    p: Scalar = 0.5

    def _layer(self) -> KernelLayer:
        return self._of(filters.SHARPNESS, self.sharpness_factor)


@dataclasses.dataclass(frozen=True)
class Cutout(SingleLayer):
    """Paints a square that is centred on any pixel (DeVries and Taylor 2017).

    Args:
        size: the square's side in pixels, before the image's edge cuts it.
        fill: a pixel value, or one for each channel.
        p: the probability, 0 to 1, that an image gets it.

    Example:
        >>> jaxaug.Cutout(2, fill=9)(jax.random.key(0), np.uint8([[[0]]])).tolist()
        [[[9]]]
    """

    size: int = checked(16, check_count, 1, limits.SIDE)
    _: dataclasses.KW_ONLY
    fill: Any = checked(GREY, check_solid)
    p: Scalar = 1.0

    def _layer(self) -> KernelLayer:
        op = Op(erase.Erase(self.fill), erase.sized_square, ("size", "x", "y"))
        return self._of(op, (self.size, self.size), (0, 1), (0, 1))
