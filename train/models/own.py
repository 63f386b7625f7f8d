"""A user's linen, nnx or Haiku model, from the function that `model.name` names."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxaug._util.versions import importing_flax
from jaxaug.config.imports import imported, imported_function
from jaxaug.errors import InputError, brief
from jaxaug.train.config import ModelConfig
from jaxaug.train.models import frozen_norms
from jaxaug.train.models.model import Layers, Model, Weights

_MODE_NAMES = ("training", "train", "is_training")


def own_model(config: ModelConfig, num_classes: int, dtype: Any, seed: int) -> Model:
    options = dict(config.options)
    if "rngs" in _parameters(imported(config.name)):
        with importing_flax():
            from flax import nnx
        options["rngs"] = nnx.Rngs(seed)
    function = imported_function(config.name, "num_classes", "dtype", **options)
    model = _adapted(config.name, functools.partial(function, num_classes, dtype, **options))

    def apply(
        weights: Weights, images: jax.Array, training: bool, key: Any = None, frozen: Layers = ()
    ) -> Any:
        key = jax.random.key(0) if key is None else key
        logits, changed = model.apply(weights, images, training, key, frozen)
        if num_classes == 1 and getattr(logits, "shape", None) == (len(images),):
            logits = logits[:, None]
        if (found := getattr(logits, "shape", type(logits))) != (len(images), num_classes):
            raise InputError(
                f"{config.name} must give logits of shape {(len(images), num_classes)} for images "
                f"of {images.shape}, but gave {found}."
            )
        return logits.astype(jnp.float32), changed

    return model._replace(apply=apply)


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []


def _adapted(name: str, make: Callable[[], Any]) -> Model:
    try:
        made = make()
    except ValueError as error:
        if "hk.transform" not in str(error):
            raise

        def made(images: jax.Array, training: bool) -> Any:  # a Haiku module is made inside
            return make()(images, training)

    if isinstance(made, nn.Module):
        return _linen(made)
    # Neither is imported unless the user's module has done so.
    nnx, haiku = sys.modules.get("flax.nnx"), sys.modules.get("haiku")
    if nnx and isinstance(made, nnx.Module):
        return _nnx(made, nnx)
    if haiku and isinstance(made, haiku.Transformed):
        return _haiku(haiku.with_empty_state(made))
    if haiku and isinstance(made, haiku.TransformedWithState):
        return _haiku(made)
    if haiku and callable(made):
        return _haiku(haiku.transform_with_state(made))
    raise InputError(f"{name} must give a linen, nnx or Haiku model, but gave {brief(made)}.")


def _linen(module: nn.Module) -> Model:
    def call(method: Any, first: Any, images: jax.Array, training: bool, **more: Any) -> Any:
        if _parameters(module.__call__)[1:2] in ([], ["deterministic"]):
            return method(first, images, **_mode(module, training), **more)
        mode = _mode(module, training)
        return method(first, images, *([] if mode else [training]), **mode, **more)

    def init(key: jax.Array, images: jax.Array) -> Weights:
        variables = dict(nn.meta.unbox(call(module.init, key, images, False)))
        return Weights(variables.pop("params", {}), variables)

    def apply(
        weights: Weights, images: jax.Array, training: bool, key: jax.Array, frozen: Layers
    ) -> Any:
        variables = {"params": weights.params, **weights.batch_stats}
        rngs = {"params": jax.random.fold_in(key, 1), "dropout": key}  # the first serves any name
        options = {"rngs": rngs, "mutable": list(weights.batch_stats)}
        with frozen_norms.in_linen(frozen):
            logits, changed = call(module.apply, variables, images, training, **options)
        return logits, dict(changed)

    return Model(init, apply, has_collections=True)


def _mode(module: Any, training: bool) -> dict[str, bool]:
    """The keyword by which a module is told that it trains, if it has a usual one."""
    known = dict.fromkeys(_MODE_NAMES, training) | {"deterministic": not training}
    return {name: known[name] for name in _parameters(module.__call__)[1:] if name in known}


def _nnx(module: Any, nnx: Any) -> Model:
    """Weights are plain dicts. Its own random state is not kept: each step's key replaces it."""
    graph, random, *states = nnx.split(module, nnx.RngState, nnx.Param, ...)
    built, forms = Weights(*map(nnx.to_pure_dict, states)), list(map(jax.tree.structure, states))

    def apply(
        weights: Weights, images: jax.Array, training: bool, key: jax.Array, frozen: Layers
    ) -> Any:
        keys = (jax.random.fold_in(key, count) for count in range(len(jax.tree.leaves(random))))

        def renewed(leaf: jax.Array) -> jax.Array:
            if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
                return jax.random.split(next(keys), leaf.shape)
            return jnp.zeros_like(leaf)

        given = map(jax.tree.unflatten, forms, map(jax.tree.leaves, weights))
        model = nnx.merge(graph, jax.tree.map(renewed, random), *given)
        model.train() if training else model.eval()
        frozen_norms.in_nnx(frozen, model, nnx)
        logits = model(images, **_mode(model, training))
        changed = nnx.state(model, nnx.Intermediate, nnx.RngState, nnx.Param, ...)[-1]
        return logits, nnx.to_pure_dict(changed)

    return Model(lambda key, images: built, apply, is_built=True)


def _haiku(network: Any) -> Model:
    def apply(
        weights: Weights, images: jax.Array, training: bool, key: jax.Array, frozen: Layers
    ) -> Any:
        with frozen_norms.in_haiku(frozen):
            return network.apply(*weights, key, images, training)

    return Model(lambda key, images: Weights(*network.init(key, images, True)), apply)
