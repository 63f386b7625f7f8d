"""Haiku's own ResNet, under `hk.mixed_precision`."""

import haiku as hk
import jax
import jax.numpy as jnp
import jmp

from jaxaug.train.models.resnet import Layout


def haiku_resnet(
    layout: Layout, num_classes: int, policy: jmp.Policy, axis_name: str | None
) -> hk.TransformedWithState:
    depths, bottleneck = layout.depths, layout.bottleneck
    # BatchNorm's statistics need float32; only its result has the compute dtype.
    norm_policy = jmp.Policy(jnp.float32, jnp.float32, policy.compute_dtype)

    def forward(images: jax.Array, training: bool) -> jax.Array:
        with (
            hk.mixed_precision.push_policy(hk.nets.ResNet, policy),
            hk.mixed_precision.push_policy(hk.BatchNorm, norm_policy),
        ):
            network = hk.nets.ResNet(
                depths,
                num_classes,
                bn_config={"cross_replica_axis": axis_name} if axis_name else None,
                bottleneck=bottleneck,
                channels_per_group=[layout.width << i + 2 * bottleneck for i in range(4)],
                use_projection=(bottleneck, True, True, True),
            )
            return network(images, is_training=training)

    return hk.transform_with_state(forward)
