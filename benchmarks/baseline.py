"""What `vmap(lax.switch)` over whole layers does: run every layer on every image, then select."""

import dataclasses

import jax
from jax import lax

from jaxaug.core.run import image_keys
from jaxaug.core.switch import Switch
from jaxaug.ops.pixels import Pixels


def run_every_layer(key: jax.Array, images: jax.Array, transform: Switch) -> jax.Array:
    """`augment_batch`'s params and kernels, without its two-step dispatch. Built-in layers only."""
    pairs = zip(transform._options, transform._kernels, strict=True)
    ops = [dataclasses.replace(layer.op, kernel=kernel) for layer, kernel in pairs]

    def one(key: jax.Array, image: jax.Array) -> jax.Array:
        rounds, pixels = transform._params_for(key), Pixels.of(image)
        for option, params in zip(rounds.option, rounds.layer_params, strict=True):
            pixels = lax.switch(option, [*ops, lambda pixels, _: pixels], pixels, list(params))
        return pixels.array()

    return jax.vmap(one)(image_keys(key, 0, len(images)), images)
