"""The 14 layers of `randomAugmentJax`, public as `jaxaug.layers`.

Each can stand alone or in a `Chain`, at magnitude m = 0.5 and deviation s = 0.15. `RandomLayers`
sets other values. Warps are bilinear, and the fill is 128.
"""

import jax
import jax.numpy as jnp

from jaxaug.core.kernel_layer import KernelLayer, LayerRng
from jaxaug.ops import color_ops, erase, filters, geometry, tone

Values = tuple[jax.Array, ...]


def _factor(rng: LayerRng) -> Values:
    return (rng.uniform(1 - rng.magnitude, 1 + rng.magnitude),)


def _shift(rng: LayerRng) -> Values:
    m = rng.magnitude
    return rng.uniform(-0.3 * m, 0.3 * m), rng.uniform(-0.1 * m, 0.1 * m)


def _greying(rng: LayerRng) -> Values:
    return (1 - rng.level(),)


def _box(rng: LayerRng) -> Values:
    return tuple(rng.uniform(shape=4))


def _angle(rng: LayerRng) -> Values:
    return (90 * rng.uniform(-rng.magnitude, rng.magnitude),)


def _threshold(rng: LayerRng) -> Values:
    return (255 * (1 - rng.level()),)


def _addition_and_threshold(rng: LayerRng) -> Values:
    threshold = _threshold(rng)  # from the first uniform, as for `solarize_pix`
    return 110 * rng.level(), *threshold


def _shears(rng: LayerRng) -> Values:
    x, y = rng.level(), rng.level()
    return rng.sign() * x, rng.sign() * y


def _bits(rng: LayerRng) -> Values:
    return (5 - jnp.floor(4 * rng.uniform(0, rng.magnitude)),)


flipX = KernelLayer("flipX", geometry.FLIP)
translate = KernelLayer("translate", geometry.TRANSLATE, _shift)
color_degen = KernelLayer("color_degen", color_ops.COLOR, _greying)
auto_contrast = KernelLayer("auto_contrast", tone.AUTOCONTRAST)
equalize = KernelLayer("equalize", color_ops.EQUALIZE)
random_contrast = KernelLayer("random_contrast", tone.CHANNEL_CONTRAST, _factor)
brightness = KernelLayer("brightness", tone.BRIGHTNESS, _factor)
cutout = KernelLayer("cutout", erase.CUTOUT, _box)
rotate = KernelLayer("rotate", geometry.ROTATE, _angle)
solarize = KernelLayer("solarize", tone.ADD_THEN_SOLARIZE, _addition_and_threshold)
solarize_pix = KernelLayer("solarize_pix", tone.SOLARIZE, _threshold)
shear = KernelLayer("shear", geometry.SHEAR, _shears)
posterize = KernelLayer("posterize", tone.POSTERIZE, _bits)
sharpness = KernelLayer("sharpness", filters.SHARPNESS, _factor)

BY_NAME = {name: layer for name, layer in dict(vars()).items() if isinstance(layer, KernelLayer)}
randomLayers = tuple(BY_NAME.values())[:9]
"""The default nine: from flipX to rotate."""
