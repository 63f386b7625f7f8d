"""Runs one layer of one of our policies at a chosen level and sign, to compare with a library."""

import functools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

import jaxaug
from jaxaug.core.kernel_layer import LAYER_UNIFORMS, LayerRng
from jaxaug.ops.pixels import Pixels
from jaxaug.policies.tables import AUTO_AUGMENT

# name: (our policy for an interpolation, the level at which u is 1, the highest level)
POLICIES = {
    "RandAugment": (jaxaug.RandAugment, 30, 30),
    "TrivialAugmentWide": (jaxaug.TrivialAugmentWide, 30, 30),
    "AutoAugment": (functools.partial(jaxaug.AutoAugment, layers=list(AUTO_AUGMENT)), 9, 9),
    "AugMix": (jaxaug.AugMix, 9, 9),
    **{
        spec: (functools.partial(jaxaug.RandAugment.from_timm, spec), 10, top)
        for spec, top in [("rand-inc1-mmax15", 15), ("rand-mmax15", 15), ("rand-t3a", 10)]
    },
}
_EXACT = ("Identity", "Posterize", "Solarize", "SolarizeAdd", "Equalize", "Invert")


def layers_of(name, interpolation):
    policy = POLICIES[name][0](interpolation=interpolation)
    pairs = zip(policy._options, policy._kernels, strict=True)
    return {x.name: replace(x, op=replace(x.op, kernel=kernel)) for x, kernel in pairs}


def tolerance(layer):
    if layer.startswith(("Shear", "Translate", "Rotate", "GaussianBlur")):
        return "warp"
    return "exact" if layer in _EXACT else "blend"


@functools.partial(jax.jit, static_argnums=0)
def _apply(op, strength, image):
    return op(Pixels.of(image), list(strength)).array()


def our_pixels(name, layer, level, sign, image, interpolation):
    chosen = layers_of(name, interpolation)[layer]
    # Both signs are equally likely, and the libraries differ on which way is positive.
    if layer.startswith("Translate") and name.startswith("rand"):
        sign = -sign
    rng = LayerRng(
        jnp.full(LAYER_UNIFORMS, 0.5 + sign / 4), jnp.float32(level) / POLICIES[name][1], 0.0
    )
    return np.asarray(_apply(chosen.op, chosen._vector(rng), image))


def pattern():
    """A small colourful image that needs no data set, with enough pixels to equalize."""
    y, x = np.indices((23, 37))
    planes = [20 + 5 * x + y, 120 + 90 * np.sin(x / 3) * np.cos(y / 4), (x * y * 7) % 200 + 30]
    return np.stack(planes, axis=-1).astype(np.uint8)


def digest(image):
    """Each channel's mean over each quarter of the image."""
    quarters = [q for half in np.array_split(image, 2) for q in np.array_split(half, 2, axis=1)]
    return [round(float(value), 1) for q in quarters for value in q.mean(axis=(0, 1))]
