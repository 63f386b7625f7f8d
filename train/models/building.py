"""Builds the model that a config names."""

from typing import Any

import jax
import jax.numpy as jnp
import jmp

from jaxaug._util.versions import importing_flax
from jaxaug.config.imports import names_code
from jaxaug.errors import InputError, MissingPackage
from jaxaug.train.config import ModelConfig
from jaxaug.train.models.model import AXIS, Layers, Model, Weights

with importing_flax():
    from jaxaug.train.models import frozen_norms, own, resnet, vit


def build_model(config: ModelConfig, num_classes: int, policy: jmp.Policy, seed: int = 0) -> Model:
    """`seed` is for an nnx model, which gets its weights as it is built."""
    if names_code(config.name):
        return own.own_model(config, num_classes, policy.compute_dtype, seed)
    axis_name = AXIS if config.sync_batch_norm else None
    if config.library == "haiku":
        return _haiku(config.name, num_classes, policy, axis_name)
    module: Any
    if config.name in vit.LAYOUTS:
        module = vit.ViT(vit.LAYOUTS[config.name], num_classes, policy.compute_dtype)
    else:
        layout = resnet.LAYOUTS[config.name]
        module = resnet.ResNet(layout, num_classes, policy.compute_dtype, axis_name)

    def init(key: jax.Array, images: jax.Array) -> Weights:
        variables = module.init(key, images, False)
        return Weights(variables["params"], variables.get("batch_stats", {}))

    def apply(
        weights: Weights, images: jax.Array, training: bool, key: Any = None, frozen: Layers = ()
    ) -> Any:
        variables = weights._asdict()
        with frozen_norms.in_linen(frozen):
            logits, changed = module.apply(variables, images, training, mutable="batch_stats")
        return logits.astype(jnp.float32), changed.get("batch_stats", {})

    return Model(init, apply)


def _haiku(name: str, num_classes: int, policy: jmp.Policy, axis_name: str | None) -> Model:
    names = [name for name, layout in resnet.LAYOUTS.items() if not layout.small_stem]
    if name not in names:
        raise InputError(f"model.library=haiku has no {name}. Valid: {', '.join(names)}.")
    try:
        from jaxaug.train.models.haiku_resnet import haiku_resnet
    except ModuleNotFoundError:
        raise MissingPackage("model.library=haiku needs Haiku: pip install dm-haiku") from None
    layout = resnet.LAYOUTS[name]

    def init(key: jax.Array, images: jax.Array) -> Weights:
        return Weights(*haiku_resnet(layout, num_classes, policy, None).init(key, images, True))

    def apply(
        weights: Weights, images: jax.Array, training: bool, key: Any = None, frozen: Layers = ()
    ) -> Any:
        network = haiku_resnet(layout, num_classes, policy, axis_name)
        with frozen_norms.in_haiku(frozen):
            return network.apply(*weights, None, images, training)

    return Model(init, apply)
