"""The weights that a run starts from, where `model.weights` names some."""

import os
from collections.abc import Sequence
from typing import Any

import jax

from jaxaug.errors import InputError, warn
from jaxaug.importing import names_code
from jaxaug.train import store
from jaxaug.train.checkpoints import Checkpoints, by_path
from jaxaug.train.config import Config
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import Weights
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.run_info import read_run


def starting_weights(config: Config, fresh: Weights, class_names: Sequence[str]) -> Weights:
    """`fresh` has the new head's."""
    name = config.model.weights or ""
    if "://" not in name and not os.path.isdir(os.path.expanduser(name)):
        if config.model.library != "flax" or names_code(config.model.name):
            raise InputError(
                f"model.weights: there is no run at {name}, and timm's weights fit only the "
                "built-in Flax models."
            )
        timm = TimmWeights(name)
        weights = timm.fill(fresh, new_head=True, size=config.data.last_size)
        _warn_of_another_normalize(config, timm.config().get("normalize"))
        return weights
    folder = store.locate(name)
    info, checkpoints = read_run(folder), Checkpoints(folder)
    stored = checkpoints.arrays(checkpoints.chosen("best"))
    field = "ema" if info.config.train.ema_decay else "weights"
    stored = {
        k.removeprefix(f"{field}:"): v for k, v in stored.items() if k.startswith(f"{field}:")
    }
    own, head = by_path(fresh), set[str]()
    if info.class_names != list(class_names):
        head = _head(config, own, len(class_names))
    for key in sorted((own.keys() | stored.keys()) - head):
        shapes = [each[key].shape if key in each else "missing" for each in (stored, own)]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"model.weights: {name} is a run of {info.config.model.name}, and does not fit "
                f"{config.model.name}: its {key} is {shapes[0]}, and here {shapes[1]}."
            )
    _warn_of_another_normalize(config, info.config.normalize.model_dump())
    leaves = [leaf if key in head else stored[key].astype(leaf.dtype) for key, leaf in own.items()]
    return jax.tree.unflatten(jax.tree.structure(fresh), leaves)


def _head(config: Config, own: dict[str, Any], num_classes: int) -> set[str]:
    """The arrays whose shape depends on the number of classes."""
    wider = build_model(config.model, num_classes + 1, config.policy)
    shapes = by_path(jax.eval_shape(wider.init, jax.random.key(0), config.blank_images()))
    return {
        key for key, leaf in own.items() if key not in shapes or shapes[key].shape != leaf.shape
    }


def _warn_of_another_normalize(config: Config, theirs: dict[str, Any] | None) -> None:
    def channels(values: Sequence[float]) -> list[float]:
        return list(values) * (3 // len(values))

    ours = config.normalize.model_dump()
    if theirs and any(channels(theirs[key]) != channels(ours[key]) for key in ours):
        wanted = " ".join(f"normalize.{key}={list(theirs[key])}" for key in ours)
        warn(f"{config.model.weights} was trained with {wanted}, and this run has other values.")
