"""Each library's layers, as a function of the normalised magnitude u."""

import dataclasses
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.ops import colour, filters, geometry, tone
from jaxaug.ops.op import IDENTITY
from jaxaug.transforms.layer import Dice, KernelLayer

Table = dict[str, KernelLayer]


@dataclasses.dataclass(frozen=True)
class Line:
    """The strength `start + slope * u`. If `signed`, a fair coin may negate the slope."""

    start: float
    slope: float
    signed: bool = False
    whole: str | None = None
    """Makes `slope * u` a whole number: "nearest", or "cut" toward zero as Python's int does."""
    lowest: float = -math.inf

    def __call__(self, dice: Dice) -> Sequence[jax.Array]:
        change = abs(self.slope) * jnp.float32(dice.magnitude)
        if self.whole:  # float32 makes 0.9 * 110 a little under 99
            change = jnp.floor(change + (0.5 if self.whole == "nearest" else 1e-4))
        sign = dice.sign(0) if self.signed else math.copysign(1, self.slope)
        return (jnp.maximum(self.start + sign * change, self.lowest),)


@dataclasses.dataclass(frozen=True)
class _BinnedThreshold:
    """255 (1 - u) at the nearest of torchvision's bins.

    Its float32 bins put a threshold such as 204 a hair above or below that level, which decides
    whether the level is inverted. So they are built as `torch.linspace` builds them.
    """

    bins: int

    def __call__(self, dice: Dice) -> Sequence[jax.Array]:
        last, index = self.bins - 1, np.arange(self.bins)
        step = float(np.float32(1 / last))
        shares = np.where(index < self.bins // 2, 1 - step * index, step * (last - index))
        thresholds = np.ceil(255 * shares.astype(np.float32).astype(np.float64))
        nearest = jnp.round(jnp.clip(dice.magnitude, 0, 1) * last).astype(jnp.int32)
        return (jnp.asarray(thresholds, jnp.float32)[nearest],)


def _table(*layers: KernelLayer) -> Table:
    """A later layer takes the place of an earlier one of the same name."""
    return {layer.name: layer for layer in layers}


def _shears(limit: float) -> list[KernelLayer]:
    rule = Line(0, limit, signed=True)
    return [
        KernelLayer("ShearX", geometry.SHEAR_X, rule),
        KernelLayer("ShearY", geometry.SHEAR_Y, rule),
    ]


def _translations(limit: float, *, relative: bool, whole: bool) -> list[KernelLayer]:
    ops = {a: geometry.translation(a.lower(), relative=relative, whole=whole) for a in "XY"}
    return [KernelLayer(f"Translate{a}", op, Line(0, limit, signed=True)) for a, op in ops.items()]


def _rotation(limit: float) -> KernelLayer:
    return KernelLayer("Rotate", geometry.ROTATE, Line(0, limit, signed=True))


def _blends(rule: Line) -> list[KernelLayer]:
    return [
        KernelLayer("Brightness", tone.BRIGHTNESS, rule),
        KernelLayer("Color", colour.COLOR, rule),
        KernelLayer("Contrast", tone.CONTRAST, rule),
        KernelLayer("Sharpness", filters.SHARPNESS, rule),
    ]


_AUTO_CONTRAST = KernelLayer("AutoContrast", tone.AUTOCONTRAST)
_EQUALIZE = KernelLayer("Equalize", colour.EQUALIZE)

TORCHVISION = _table(
    KernelLayer("Identity", IDENTITY),
    *_shears(0.3),
    *_translations(150 / 331, relative=True, whole=True),
    _rotation(30),
    *_blends(Line(1, 0.9, signed=True)),
    KernelLayer("Posterize", tone.POSTERIZE, Line(8, -4, whole="nearest")),
    KernelLayer("Solarize", tone.SOLARIZE, _BinnedThreshold(31)),
    _AUTO_CONTRAST,
    _EQUALIZE,
)
