"""From a config and a workdir to all that the loop needs, at the step where it left off."""

import contextlib
import logging
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxaug.data.loader import Loader
from jaxaug.errors import InputError
from jaxaug.train import compilation_cache, devices
from jaxaug.train.config import Config
from jaxaug.train.evaluation import Evaluator
from jaxaug.train.models.model import build_model
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.optimizer import learning_rate
from jaxaug.train.recorder import Recorder, Silent
from jaxaug.train.step import State, Trainer
from jaxaug.train.workdir import RunInfo


class Start(NamedTuple):
    trainer: Trainer
    loader: Loader
    evaluator: Evaluator | None
    recorder: Silent
    state: State
    """On the host."""


def start(config: Config, workdir: Path, stack: contextlib.ExitStack) -> Start:
    """The config and the data are checked before the workdir is touched."""
    devices.join_cluster(config)
    _check(config)
    loader = config.data.loader(True, batch_size=config.train.batch_size, seed=config.seed)
    if not loader.has_labels:
        raise InputError(f"data.train: {config.data.train} has boxes, but no label for each image.")
    if loader.class_names is None:
        raise InputError("data.num_classes is required for TFRecords, to check their labels.")
    classes, examples = len(loader.class_names), loader.num_examples
    model = build_model(config.model, classes, config.policy)
    schedule = learning_rate(config, examples)
    trainer = Trainer(config, model, schedule, classes, config.total_steps(examples))
    evaluator = Evaluator(config, model, loader.class_names) if config.data.has_val else None
    template = jax.eval_shape(lambda: trainer.first_state(trainer.first_weights()))

    recorder, refusal = Silent(), None
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), template)
    cache = compilation_cache.cache_folder(config.train.compilation_cache, workdir)
    if devices.is_leader():
        loaders = {"train": loader, **({"val": evaluator.loader} if evaluator else {})}
        fingerprints = {split: each.fingerprint() for split, each in loaders.items()}
        run = RunInfo(class_names=loader.class_names, fingerprints=fingerprints, config=config)
        try:
            recorder = Recorder(workdir, run, trainer.total_steps, stack)
            state = recorder.restore(template) or _first_state(trainer)
            if cache:
                compilation_cache.make(cache)
        except InputError as error:  # the other processes must hear of it, or they would wait
            refusal = error
    if devices.from_leader(np.int32(refusal is not None)):
        raise refusal or InputError("The first process could not start. Its output says why.")
    if cache:
        stack.enter_context(compilation_cache.kept_in(cache))
    state = jax.device_get(devices.from_leader(state))
    loader.start_step = int(state.step)
    return Start(trainer, loader, evaluator, recorder, state)


def _check(config: Config) -> None:
    if not config.train.steps and not config.train.epochs:
        raise InputError("train.steps or train.epochs is required.")
    if config.outputs:
        raise InputError("outputs names the fields of jaxaug.pipeline.load. Training takes none.")
    count, parts = jax.device_count(), config.train.accumulate
    if config.train.batch_size % (count * parts):
        raise InputError(
            f"train.batch_size={config.train.batch_size} must be a multiple of {count * parts}: "
            f"{count} devices times train.accumulate={parts}."
        )
    if config.model.weights and (config.model.library != "flax" or "vit" in config.model.name):
        raise InputError("model.weights takes timm's ResNet weights, for a Flax ResNet.")
    in_mixes = any(getattr(step, "label_smoothing", 0) for step in config.transform(None)._steps)
    if in_mixes and config.train.label_smoothing:  # not refused: such a run must still resume
        logging.getLogger("jaxaug").warning(
            "Labels are smoothed twice: by a mix in augment, and by train.label_smoothing. "
            "Set only one of the two."
        )


def _first_state(trainer: Trainer) -> State:
    weights = devices.compiling("the first weights", jax.jit(trainer.first_weights))()
    if trainer.config.model.weights:
        weights = TimmWeights(trainer.config.model.weights).fill(weights, new_head=True)
    return jax.jit(trainer.first_state)(weights)
