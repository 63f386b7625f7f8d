"""Each library's layers, as a function of the normalised magnitude u."""

import dataclasses
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.core.kernel_layer import KernelLayer, LayerRng, Sampler
from jaxaug.ops import color_ops, erase, filters, geometry, tone
from jaxaug.ops.indexing import entry
from jaxaug.ops.op import IDENTITY
from jaxaug.transforms import default_ops

Table = dict[str, KernelLayer]


@dataclasses.dataclass(frozen=True)
class Line:
    """The value `start + slope * u`. If `signed`, a fair coin may negate the slope."""

    start: float
    slope: float
    signed: bool = False
    whole: str | None = None
    """Makes `slope * u` a whole number: "nearest", or "truncate" as Python's int does."""
    lowest: float = -math.inf
    highest: float = math.inf

    def __call__(self, rng: LayerRng) -> Sequence[jax.Array]:
        change = abs(self.slope) * jnp.float32(rng.magnitude)
        if self.whole:  # float32 makes 0.9 * 110 a little under 99
            change = jnp.floor(change + (0.5 if self.whole == "nearest" else 1e-4))
        sign = rng.sign() if self.signed else math.copysign(1, self.slope)
        return (jnp.clip(self.start + sign * change, self.lowest, self.highest),)


@dataclasses.dataclass(frozen=True)
class Bins:
    """The value at the nearest of equally spaced values of u."""

    values: tuple[float, ...]
    signed: bool = False

    def __call__(self, rng: LayerRng) -> Sequence[jax.Array]:
        nearest = jnp.round(jnp.clip(rng.magnitude, 0, 1) * (len(self.values) - 1))
        value = entry(np.array(self.values, np.float32), nearest.astype(jnp.int32))
        return (value * rng.sign() if self.signed else value,)


def _torch_linspace(start: float, end: float, count: int) -> np.ndarray:
    """With torch's float32 error, which decides a whole level or pixel: half of 32 is 15.999999."""
    index, step = np.arange(count), float(np.float32((end - start) / (count - 1)))
    values = np.where(index < count // 2, start + step * index, end - step * index[::-1])
    return values.astype(np.float32).astype(np.float64)


def _thresholds(count: int, dtype: type = np.float64) -> Bins:
    """255 (1 - u). torchvision compares it in float64 for Pillow, and in float32 for tensors."""
    return Bins(tuple(np.ceil((255 * _torch_linspace(1, 0, count)).astype(dtype)).tolist()))


def _square(rng: LayerRng) -> Sequence[jax.Array]:
    return *Line(0, 40, whole="truncate")(rng), *rng.uniform(shape=2)


@dataclasses.dataclass(frozen=True)
class Uniform:
    """The value `centre + U(-u, u) * spread`."""

    centre: float
    spread: float = 1.0

    def __call__(self, rng: LayerRng) -> Sequence[jax.Array]:
        return (self.centre + self.spread * rng.uniform(-rng.magnitude, rng.magnitude),)


def _signed_level(rng: LayerRng) -> Sequence[jax.Array]:
    return (rng.level() * rng.sign(),)


def _table(*members: KernelLayer) -> Table:
    """A later layer takes the place of an earlier one of the same name."""
    return {layer.name: layer for layer in members}


def _shears(sample: Sampler) -> list[KernelLayer]:
    ops = {"ShearX": geometry.SHEAR_X, "ShearY": geometry.SHEAR_Y}
    return [KernelLayer(name, op, sample) for name, op in ops.items()]


def _translations(sample: Sampler, *, relative: bool, whole: bool = False) -> list[KernelLayer]:
    ops = {a: geometry.translation(a.lower(), relative=relative, whole=whole) for a in "XY"}
    return [KernelLayer(f"Translate{axis}", op, sample) for axis, op in ops.items()]


def _either_way(limit: float) -> Line:
    return Line(0, limit, signed=True)


def _rotation(limit: float) -> KernelLayer:
    return KernelLayer("Rotate", geometry.ROTATE, _either_way(limit))


def _posterize(sample: Sampler) -> KernelLayer:
    return KernelLayer("Posterize", tone.POSTERIZE, sample)


def _solarize(sample: Sampler) -> KernelLayer:
    return KernelLayer("Solarize", tone.SOLARIZE, sample)


def _without(table: Table, *names: str) -> list[KernelLayer]:
    return [layer for name, layer in table.items() if name not in names]


def _blends(sample: Sampler) -> list[KernelLayer]:
    return [
        KernelLayer("Brightness", tone.BRIGHTNESS, sample),
        KernelLayer("Color", color_ops.COLOR, sample),
        KernelLayer("Contrast", tone.CONTRAST, sample),
        KernelLayer("Sharpness", filters.SHARPNESS, sample),
    ]


_AUTO_CONTRAST = KernelLayer("AutoContrast", tone.AUTOCONTRAST)
_EQUALIZE = KernelLayer("Equalize", color_ops.EQUALIZE)
_INVERT = KernelLayer("Invert", tone.INVERT)

TORCHVISION = _table(
    KernelLayer("Identity", IDENTITY),
    *_shears(_either_way(0.3)),
    *_translations(_either_way(150 / 331), relative=True, whole=True),
    _rotation(30),
    *_blends(Line(1, 0.9, signed=True)),
    _posterize(Line(8, -4, whole="nearest")),
    _solarize(_thresholds(31)),
    _AUTO_CONTRAST,
    _EQUALIZE,
)

TRIVIAL_WIDE = _table(
    *TORCHVISION.values(),
    *_shears(_either_way(0.99)),
    *_translations(
        Bins(tuple(np.trunc(_torch_linspace(0, 32, 31)).tolist()), True), relative=False
    ),
    _rotation(135),
    *_blends(Line(1, 0.99, signed=True)),
    _posterize(Line(8, -6, whole="nearest")),
)

AUTO_AUGMENT = _table(*_without(TORCHVISION, "Identity"), _solarize(_thresholds(10)), _INVERT)

AUGMIX = _table(
    *_without(AUTO_AUGMENT, "Invert"),
    *_translations(_either_way(1 / 3), relative=True, whole=True),
    _posterize(Line(4, -4, whole="nearest")),
    _solarize(_thresholds(10, np.float32)),
)

TIMM_PLAIN = _table(
    *_shears(_either_way(0.3)),
    *_translations(_either_way(0.45), relative=True),
    _rotation(30),
    *_blends(Line(0.1, 1.8)),
    _posterize(Line(0, 4, whole="truncate", highest=8)),
    _solarize(Line(0, 256, whole="truncate", highest=256)),
    _AUTO_CONTRAST,
    _EQUALIZE,
    _INVERT,
    KernelLayer("SolarizeAdd", tone.SOLARIZE_ADD, Line(0, 110, whole="truncate", highest=128)),
)
"""timm without `inc1`: posterize and solarize weaken as u grows."""

TIMM = _table(
    *TIMM_PLAIN.values(),
    *_blends(Line(1, 0.9, signed=True, lowest=0.1)),
    _posterize(Line(4, -4, whole="truncate", lowest=0)),
    _solarize(Line(256, -256, whole="truncate", lowest=0)),
)

TIMM_EXTRAS = _table(
    KernelLayer("Desaturate", color_ops.COLOR, Line(0.5, -0.5, lowest=0)),
    KernelLayer("GaussianBlur", filters.GAUSSIAN_BLUR, Line(0.1, 1.9, highest=2)),
)
"""In timm's `t3a` sets, and not in its default one."""

BIG_VISION = _table(
    *TIMM_PLAIN.values(),
    *_translations(_either_way(100), relative=False),
    KernelLayer("SolarizeAdd", tone.SOLARIZE_ADD, Line(0, 110, whole="truncate")),
    KernelLayer("Cutout", erase.SQUARE_CUTOUT, _square),
)

BIG_VISION_CONTRAST = dataclasses.replace(BIG_VISION["Contrast"], op=tone.AREA_CONTRAST)


def _threshold_as_a_byte(rng: LayerRng) -> Sequence[jax.Array]:
    return (Line(0, 256, whole="truncate")(rng)[0] % 256,)


BIG_VISION_SOLARIZE = _solarize(_threshold_as_a_byte)

FIXMATCH = _table(
    TORCHVISION["Identity"],
    *_without(TIMM_PLAIN, "Invert", "SolarizeAdd"),
    *_translations(Line(0, 10, signed=True, whole="truncate"), relative=False),
    KernelLayer("Rotate", geometry.ROTATE, Line(0, 30, signed=True, whole="truncate")),
    TIMM["Posterize"],
    TIMM["Solarize"],
)

KERAS_CV = _table(
    _AUTO_CONTRAST,
    _EQUALIZE,
    dataclasses.replace(default_ops.solarize, title="Solarize"),
    dataclasses.replace(default_ops.color_degen, title="Color"),
    dataclasses.replace(default_ops.random_contrast, title="Contrast"),
    KernelLayer("Brightness", tone.ADD, Uniform(0, 255)),
    *_shears(_signed_level),
    *_translations(Uniform(0), relative=True),
)

THREE_AUGMENT = _table(
    KernelLayer("Grayscale", color_ops.COLOR, Line(0, 0)),
    _solarize(Line(128, 0)),
    KernelLayer("GaussianBlur", filters.GAUSSIAN_BLUR, Uniform(1.05, 0.95)),
)
"""At u = 1."""

JITTER = _table(*(layer for layer in _blends(Uniform(1)) if layer.name != "Sharpness"))
