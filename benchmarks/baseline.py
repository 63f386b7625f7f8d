"""What `vmap(lax.switch)` over whole layers does: run every layer on every image, then select."""

import jax
from jax import lax

from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.layer import KernelLayer
from jaxaug.transforms.run import image_keys
from jaxaug.transforms.switch import Switch


def run_every_layer(key: jax.Array, images: jax.Array, transform: Switch) -> jax.Array:
    """`augment_batch`'s draws and kernels, without its two-step dispatch."""
    ops = [layer.op for layer in transform.options if isinstance(layer, KernelLayer)]
    assert len(ops) == len(transform.options), "the baseline takes built-in layers only"

    def one(key: jax.Array, image: jax.Array) -> jax.Array:
        drawn, pixels = transform.draw(key), Pixels.of(image)
        for option, strength in zip(drawn.option, drawn.strength, strict=True):
            pixels = lax.switch(option, [*ops, lambda pixels, _: pixels], pixels, list(strength))
        return pixels.array()

    return jax.vmap(one)(image_keys(key, 0, len(images)), images)
