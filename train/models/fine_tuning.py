"""The weights that a run starts from, where `model.weights` names some."""

import os
from collections.abc import Sequence

import jax
import numpy as np

from jaxaug.config.config_file import merged
from jaxaug.config.imports import names_code
from jaxaug.errors import InputError
from jaxaug.train.config import Config
from jaxaug.train.models.arrays import head_axes
from jaxaug.train.models.model import Weights
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.run import hosts, store
from jaxaug.train.run.checkpoints import Checkpoints, by_path
from jaxaug.train.run.run_info import read_run


def with_their_normalize(config: Config) -> Config:
    """Fills in what the config does not state of `normalize`, as the weights were trained."""
    theirs = None
    with hosts.together():
        if hosts.is_leader() and config.takes_normalize_from_weights:  # no other host needs them
            timm, name = _timm(config), config.model.weights or ""
            own = None if timm else read_run(store.locate(name)).config.normalize.model_dump()
            theirs = timm.normalize() if timm else own
    if not (theirs := hosts.gather(theirs)[0]):
        return config
    if config.data.channels == 1:
        theirs = {key: [float(np.mean(values))] for key, values in theirs.items()}
    stated = config.normalize.model_dump(exclude_unset=True)
    values = merged(config.model_dump(), {"normalize": theirs | stated})
    return Config.parse(values, "The config", trusted=False)


def starting_weights(config: Config, shapes: Weights, class_names: Sequence[str]) -> Weights:
    """Fills `shapes`, or refuses weights that do not fit. A new head's arrays stay shapes."""
    if timm := _timm(config):
        return timm.fill(shapes, new_head=True, size=config.data.last_size)
    name = config.model.weights or ""
    folder = store.locate(name)
    info, checkpoints = read_run(folder), Checkpoints(folder)
    stored = checkpoints.arrays(checkpoints.chosen("best"))
    field = "ema" if info.config.train.ema_decay else "weights"
    stored = {k.partition(":")[2]: v for k, v in stored.items() if k.startswith(f"{field}:")}
    own, head = by_path(shapes), dict[str, list[int]]()
    if info.class_names != list(class_names):
        found = zip(own, head_axes(config, shapes, len(class_names)), strict=True)
        head = {key: axes for key, axes in found if axes is not None}
    if head and sorted(info.class_names) == sorted(class_names):  # only their order differs
        places = [info.class_names.index(each) for each in class_names]
        for key, axes in list(head.items()):
            if axes and key in stored and stored[key].shape == own[key].shape:
                for axis in head.pop(key):
                    stored[key] = np.take(stored[key], places, axis)
    for key in sorted((own.keys() | stored.keys()) - head.keys()):
        theirs, ours = (each[key].shape if key in each else "missing" for each in (stored, own))
        if theirs != ours:
            raise InputError(
                f"model.weights: {name} is a run of {info.config.model.name}, and does not fit "
                f"{config.model.name}: its {key} is {theirs}, and here {ours}."
            )
    leaves = [leaf if key in head else stored[key].astype(leaf.dtype) for key, leaf in own.items()]
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)


def _timm(config: Config) -> TimmWeights | None:
    """None if `model.weights` names a run."""
    name = config.model.weights or ""
    if "://" in name or os.path.isdir(os.path.expanduser(name)):
        return None
    if config.model.library != "flax" or names_code(config.model.name):
        raise InputError(
            f"model.weights: there is no run at {name}, and timm's weights fit only the "
            "built-in Flax models."
        )
    return TimmWeights(name)
