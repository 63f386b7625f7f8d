"""The 14 layers of `randomAugmentJax`, public as `jaxaug.layers`.

Each can stand alone or in a `Chain`, at magnitude m = 0.5 and deviation s = 0.15. `RandomLayers`
sets other values. Warps are bilinear, and the fill is 128.
"""

import jax
import jax.numpy as jnp

from jaxaug.ops import colour, erase, filters, geometry, tone
from jaxaug.transforms.layer import Dice, KernelLayer

Strength = tuple[jax.Array, ...]


def _factor(dice: Dice) -> Strength:
    return (dice.uniform(0, 1 - dice.magnitude, 1 + dice.magnitude),)


def _shift(dice: Dice) -> Strength:
    m = dice.magnitude
    return dice.uniform(0, -0.3 * m, 0.3 * m), dice.uniform(1, -0.1 * m, 0.1 * m)


def _greying(dice: Dice) -> Strength:
    return (1 - dice.level(0),)


def _box(dice: Dice) -> Strength:
    return tuple(dice.noise[:4])


def _angle(dice: Dice) -> Strength:
    return (90 * dice.uniform(0, -dice.magnitude, dice.magnitude),)


def _threshold(dice: Dice) -> Strength:
    return (255 * (1 - dice.level(0)),)


def _addition_and_threshold(dice: Dice) -> Strength:
    return (110 * dice.level(1), *_threshold(dice))


def _shears(dice: Dice) -> Strength:
    return dice.sign(2) * dice.level(0), dice.sign(3) * dice.level(1)


def _bits(dice: Dice) -> Strength:
    return (5 - jnp.floor(4 * dice.uniform(0, 0, dice.magnitude)),)


flipX = KernelLayer("flipX", geometry.FLIP)
translate = KernelLayer("translate", geometry.TRANSLATE, _shift)
color_degen = KernelLayer("color_degen", colour.COLOR, _greying)
auto_contrast = KernelLayer("auto_contrast", tone.AUTOCONTRAST)
equalize = KernelLayer("equalize", colour.EQUALIZE)
random_contrast = KernelLayer("random_contrast", tone.CHANNEL_CONTRAST, _factor)
brightness = KernelLayer("brightness", tone.BRIGHTNESS, _factor)
cutout = KernelLayer("cutout", erase.CUTOUT, _box)
rotate = KernelLayer("rotate", geometry.ROTATE, _angle)
solarize = KernelLayer("solarize", tone.ADD_THEN_SOLARIZE, _addition_and_threshold)
solarize_pix = KernelLayer("solarize_pix", tone.SOLARIZE, _threshold)
shear = KernelLayer("shear", geometry.SHEAR, _shears)
posterize = KernelLayer("posterize", tone.POSTERIZE, _bits)
sharpness = KernelLayer("sharpness", filters.SHARPNESS, _factor)

randomLayers = (
    flipX,
    translate,
    color_degen,
    auto_contrast,
    equalize,
    random_contrast,
    brightness,
    cutout,
    rotate,
)
"""The default nine."""

BY_NAME = {
    layer.name: layer
    for layer in (*randomLayers, solarize, solarize_pix, shear, posterize, sharpness)
}
