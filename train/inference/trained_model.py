"""A trained model, ready to predict or to be evaluated."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxaug.config.config_file import merged, overridden
from jaxaug.config.imports import names_a_data_set, names_code
from jaxaug.data.loader import Loader
from jaxaug.data.read_image import OPTIONS, read_image
from jaxaug.data.sources.options import ALL
from jaxaug.errors import InputError
from jaxaug.train.config import Config
from jaxaug.train.evaluation import Evaluator, logits_of
from jaxaug.train.inference.held_out import unseen_loader
from jaxaug.train.models.arrays import shapes_of
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import Model, Weights
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.run import devices, store
from jaxaug.train.run.checkpoints import Checkpoints
from jaxaug.train.run.data_loaders import validation_loader
from jaxaug.train.run.run_info import not_allowed, read_run
from jaxaug.train.run.stopping import Stop

Picture = str | os.PathLike[str] | np.ndarray


@dataclasses.dataclass(frozen=True)
class Run:
    """What `load_run` gives: a model with its weights, classes and preprocessing.

    `model.apply(weights, normalised_images, False)[0]` gives logits; `predict` does it all.

    Example:
        >>> jaxaug.train.load_run("runs/a").predict(["cat.jpg"]).shape
        (1, 3)
    """

    config: Config
    model: Model
    weights: Weights = dataclasses.field(repr=False)
    """The moving average, if the run kept one."""
    class_names: list[str] | None
    """None for timm's weights, which number their classes in the order of ImageNet's folders."""
    step: int | None = None
    label_type: str = "class"
    """Or "multi", or "float", for which `class_names` are the names of the numbers."""
    _code_not_allowed: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    """What evaluating would import."""
    _unseen: Callable[[Config], Loader] | None = dataclasses.field(default=None, repr=False)
    """Makes the validation loader of a run, whose training data is known."""

    def preprocess(self, image: Picture) -> np.ndarray:
        """Crops an image as evaluation does.

        Args:
            image: a file's path, or (H, W, 3) uint8 pixels.
        """
        options = self.config.data.options(training=False)
        return read_image(image, **{name: options[name] for name in OPTIONS & options.keys()})

    def predict(self, images: Sequence[Picture] | np.ndarray) -> np.ndarray:
        """Gives (N, classes) probabilities or, for float labels, the numbers.

        Args:
            images: files' paths, or (H, W, 3) uint8 images of any sizes. They make one batch.
        """
        if isinstance(images, str | os.PathLike) or not len(images):
            raise InputError(f"predict takes a list of files or images, got {images!r}.")
        return self._outputs(np.stack([self.preprocess(image) for image in images]))

    def _outputs(self, images: np.ndarray) -> np.ndarray:
        last = {"class": jax.nn.softmax, "multi": jax.nn.sigmoid, "float": np.asarray}
        return np.asarray(last[self.label_type](self._logits(self._placed_weights, images)))  # type: ignore[operator]

    def evaluate(self, worst_classes: bool = False) -> dict[str, Any]:
        """The metrics on the config's validation split.

        With `val_fraction`, that is the images which the run held out, whatever was added or
        deleted since. Other data is refused if the run is known to have been trained on it.

        Args:
            worst_classes: adds "val_worst_classes", the one entry that is a list and not a number.
        """
        for name in self._code_not_allowed:
            raise not_allowed(name)
        config, stop = self.config, Stop()
        # The count is reported, and there is no training for the broken files to spoil.
        lenient = config.train.model_copy(update={"max_skipped_share": 1.0})
        loader = self._unseen(config) if self._unseen else validation_loader(config, None)
        evaluator = Evaluator(config.model_copy(update={"train": lenient}), self.model, loader)
        metrics = evaluator(devices.replicate(self.weights), stop)
        if metrics is None:
            raise stop.error or InputError("The evaluation has failed on another host.")
        return {k: x for k, x in metrics.items() if worst_classes or k != "val_worst_classes"}

    @functools.cached_property
    def _placed_weights(self) -> Weights:
        return jax.device_put(self.weights)

    @functools.cached_property
    def _logits(self) -> Callable[..., jax.Array]:
        return jax.jit(functools.partial(logits_of, self.config, self.model))


def load_run(
    workdir: str | os.PathLike[str],
    step: int | str = "best",
    overrides: Sequence[str] = (),
    *,
    allow_code: bool = False,
) -> Run:
    """Loads a trained model from its run's folder.

    Args:
        workdir: the folder that `jaxaug train` wrote, which may be in a bucket.
        step: "best" (the last, if none was evaluated), "last", or a checkpoint's step.
        overrides: texts of the form "dotted.key=value", such as "data.val=other/folder".
        allow_code: lets it import the model, the loss and the data set that the run names as
            "package.module:function". That runs their modules, so the run must be one you trust.

    Example:
        >>> jaxaug.train.load_run("runs/a", "last").class_names
        ['class0', 'class1', 'class2']
    """
    folder = store.locate(workdir)
    info = read_run(folder)
    config = Config.parse(_overridden(info.config, overrides), str(folder), trusted=False)
    if names_code(config.model.name) and not allow_code:
        raise not_allowed(config.model.name)
    val = config.data.names("val") or config.data.names("train")
    code = [*filter(names_code, [config.train.loss]), *filter(names_a_data_set, val)]
    checkpoints = Checkpoints(folder)
    chosen, (model, template) = checkpoints.chosen(step), _model(config, len(info.class_names))
    field = "ema" if config.train.ema_decay else "weights"
    weights = checkpoints.restore(chosen, {field: template})[field]
    barred = () if allow_code else tuple(code)
    unseen = functools.partial(unseen_loader, run=info, workdir=folder, allow_code=allow_code)
    return Run(config, model, weights, info.class_names, chosen, info.label_type, barred, unseen)


def _overridden(stored: Config, overrides: Sequence[str]) -> dict[str, Any]:
    values, data = stored.model_dump(), stored.data
    if overridden(values, overrides)["data"].get("val") != data.val:
        # Other validation data does not inherit what the run's own had from training.
        shared = {"val_root": data.root, "val_mask_root": data.mask_root, "val_split": ALL}
        values["data"] |= {key: None for key in shared if getattr(data, key) == shared[key]}
    return overridden(values, overrides)


def load_timm(name: str, base: dict[str, Any], overrides: Sequence[str] = ()) -> Run:
    """timm's weights, with their own model and preprocessing over the config `base`."""
    timm = TimmWeights(name)
    plain = {"eval_size": None, "eval_interpolation": None, "antialias": True, "crop_first": False}
    if not timm.num_classes:
        raise InputError(f"{name} has no head, so it can only be fine-tuned.")
    own = merged(timm.config(), {"data": {"num_classes": timm.num_classes, **plain}})
    values = overridden(merged(base, own), overrides)
    config = Config.parse(values, name)
    if config.normalize.model_fields_set != {"mean", "std"}:
        config = Config.parse(merged({"normalize": timm.normalize()}, values), name)
    model, template = _model(config, timm.num_classes)
    return Run(config, model, timm.fill(template, new_head=False, size=config.data.last_size), None)


def _model(config: Config, num_classes: int) -> tuple[Model, Weights]:
    model = build_model(config.model, num_classes, config.policy, config.seed)
    return model, shapes_of(config, model)
