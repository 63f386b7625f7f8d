"""From a config and a workdir to all that the loop needs, at the step where it left off."""

import contextlib
import functools
from typing import Any

import jax
import numpy as np

from jaxaug.config.imports import names_code
from jaxaug.data.loader import Loader
from jaxaug.errors import InputError, printable
from jaxaug.train.config import Config
from jaxaug.train.evaluation import Evaluator
from jaxaug.train.losses import check_loss
from jaxaug.train.models.building import build_model
from jaxaug.train.models.fine_tuning import starting_weights, with_their_normalize
from jaxaug.train.models.model import Weights
from jaxaug.train.optimizer import learning_rate
from jaxaug.train.run import compilation_cache, data_changes, data_loaders, hosts, migration, store
from jaxaug.train.run.checkpoint_saver import newest_whole
from jaxaug.train.run.checkpoints import Checkpoints
from jaxaug.train.run.config_changes import check_same_on_hosts, resumed
from jaxaug.train.run.devices import compiling, devices_in_use
from jaxaug.train.run.logs import SkippedFiles
from jaxaug.train.run.loop_state import LoopState
from jaxaug.train.run.recorder import Recorder, Silent
from jaxaug.train.run.run_info import FORMAT_VERSION, RunInfo, write_run
from jaxaug.train.run.stopping import Stop
from jaxaug.train.run.workdir import claimed
from jaxaug.train.step import State, Trainer


def start(config: Config, workdir: store.Place, stack: contextlib.ExitStack) -> LoopState:
    """The config, data and weights are checked, on every host, before the workdir is touched."""
    hosts.join(config.distributed)
    watch, stop = stack.enter_context(hosts.Watch(config.distributed)), Stop()
    stack.enter_context(compilation_cache.off_where_it_hangs())
    check_same_on_hosts(hosts.gather(config.model_dump()))
    before, notes = data_changes.read(workdir), list[str]()
    if not before.run:
        config = with_their_normalize(config)
    with hosts.together():
        skipped = SkippedFiles(workdir)
        if before.run:
            config, notes = resumed(config, before.run, workdir)
        config = Config.parse(config.model_dump(), "The config")  # which checks the transforms
        _check(config, is_new=not before.run)
        loaders = _loaders(config, names := before.run.class_names if before.run else None)
        if not before.run:  # a stored run keeps the keys that its release ignored
            config.data.check_followed({split: x.source for split, x in loaders.items()})
        is_old = before.run and before.run.began_in_an_old_format
        if is_old and (scaled := migration.with_pixel_range(config, loaders["train"])):
            config, loaders = scaled, _loaders(scaled, names)
        met = set(skipped.reasons)
        loaders, renewed, changes = data_changes.as_it_began(before, loaders, config, workdir, met)
        if "val" in loaders and loaders["val"].options.crop != config.data.options(False)["crop"]:
            # The source chose it, and `predict` and `export` must crop alike without the source.
            config = config.with_data(eval_crop=loaders["val"].options.crop)
        if config.data.val and not (before.run and "val" in before.run.fingerprints):
            data_loaders.check_validation(config, loaders["train"], loaders["val"])
        trainer = _trainer(config, loaders["train"])
    loaders, taken = data_changes.as_on_host_0(before, loaders)
    template = jax.eval_shape(lambda: trainer.first_state(trainer.first_weights()))
    cache = compilation_cache.cache_folder(config.train.compilation_cache, workdir)

    recorder: Recorder | Silent = Silent()
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), template)
    with hosts.together():
        if hosts.is_leader():
            starting = functools.partial(_starting, config, template.weights, loaders["train"])
            weights = None if before.run else starting()
            check_claim = stack.enter_context(claimed(workdir))
            state = newest_whole(Checkpoints(workdir), template, stop)
            state = state or _first_state(trainer, weights or starting())
            # run.json comes first, since it marks the other files as a run's own.
            write_run(workdir, _run_info(config, loaders, before.run))
            if renewed or taken:
                data_changes.write_inventories(workdir, before.inventories | renewed | taken)
            if cache:
                compilation_cache.make(cache)
            steps = range(int(state.step), trainer.total_steps)
            recorder = Recorder(workdir, config, steps, stop, check_claim, stack)
            watch.last_act = recorder.save_what_is_kept
    skipped.remove(mended := data_changes.mended(list(skipped.reasons), config))
    changes += [f"{data_loaders.some(mended)} can be read now"] if mended else []
    if hosts.is_leader():
        stop.say(devices_in_use())
    for note in notes * hosts.is_leader() + changes:
        stop.say(printable(f"Note: {note}."))
    if cache:
        stack.enter_context(compilation_cache.kept_in(cache))
    state = jax.device_get(hosts.leaders_arrays(state))
    evaluator = Evaluator(config, trainer.model, loaders["val"]) if "val" in loaders else None
    stack.enter_context(stop.on_signals())
    return LoopState(trainer, loaders["train"], evaluator, recorder, skipped, stop, watch, state)


def _loaders(config: Config, names: list[str] | None) -> dict[str, Loader]:
    loaders = {"train": data_loaders.training_loader(config, names)}
    if config.data.has_val:
        loaders["val"] = data_loaders.validation_loader(config, loaders["train"].class_names)
        if len(types := {loader.label_type for loader in loaders.values()}) > 1:
            raise InputError(
                f"The splits' labels differ ({', '.join(sorted(types))}): set data.label_type."
            )
    return loaders


def _trainer(config: Config, loader: Loader) -> Trainer:
    classes, examples = len(loader.class_names or ()), loader.num_examples
    check_loss(config.train, loader.label_type)
    model = build_model(config.model, classes, config.policy, config.seed)
    if names_code(config.model.name):  # a wrong shape is refused before the workdir is touched
        images = jax.eval_shape(config.blank_images)
        jax.eval_shape(lambda x: model.apply(model.init(jax.random.key(0), x), x, False), images)
    schedule = learning_rate(config, examples)
    total, targets = config.total_steps(examples), config.targets_for(loader)
    return Trainer(config, model, schedule, classes, total, loader.label_type, targets)


def _run_info(config: Config, loaders: dict[str, Loader], before: RunInfo | None) -> RunInfo:
    known = before.fingerprints if before else {}
    known = known | {s: each.fingerprint() for s, each in loaders.items() if s not in known}
    return RunInfo(
        first_format_version=before.first_format_version if before else FORMAT_VERSION,
        class_names=loaders["train"].class_names or [],
        label_type=loaders["train"].label_type,  # type: ignore[arg-type]
        fingerprints=known,
        config=config,
    )


def _check(config: Config, is_new: bool) -> None:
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
    in_mixes = any(getattr(step, "label_smoothing", 0) for step in config.transform(None)._steps)
    if in_mixes and config.train.label_smoothing and is_new:  # a stored run keeps its settings
        raise InputError(
            "Labels would be smoothed twice: by a mix in augment, and by train.label_smoothing. "
            "Set train.label_smoothing=0, or take label_smoothing out of the mix."
        )


def _starting(config: Config, shapes: Weights, loader: Loader) -> Weights:
    if not config.model.weights:
        return shapes
    return starting_weights(config, shapes, loader.class_names or [])


def _first_state(trainer: Trainer, given: Weights) -> State:
    """Initialises only the arrays of which `given` has just a shape, so only those compile."""
    is_new = jax.tree.map(lambda x: isinstance(x, jax.ShapeDtypeStruct), given)

    def fresh() -> Any:
        return jax.tree.map(lambda new, x: x if new else None, is_new, trainer.first_weights())

    made = fresh() if trainer.model.is_built else compiling("the first weights", jax.jit(fresh))()
    weights = jax.tree.map(lambda new, x, old: x if new else old, is_new, made, given)
    return jax.jit(trainer.first_state)(weights)
