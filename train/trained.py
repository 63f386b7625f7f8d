"""A trained model, ready to predict or to be evaluated."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxaug
from jaxaug.errors import InputError
from jaxaug.pipeline.config_file import merged, overridden
from jaxaug.train import devices, store
from jaxaug.train.checkpoints import Checkpoints
from jaxaug.train.config import Config
from jaxaug.train.evaluation import Evaluator, logits_of
from jaxaug.train.models.model import Model, Weights, build_model
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.run_info import read_run
from jaxaug.train.splits import validation_loader
from jaxaug.train.stopping import Stop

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

    def preprocess(self, image: Picture) -> np.ndarray:
        """Crops an image as evaluation does.

        Args:
            image: a file's path, or (H, W, 3) uint8 pixels.
        """
        return jaxaug.data.read_image(image, **self.config.data.options(training=False))

    def predict(self, images: Sequence[Picture] | np.ndarray) -> np.ndarray:
        """Gives (N, classes) probabilities.

        Args:
            images: files' paths, or (H, W, 3) uint8 images of any sizes. They make one batch.
        """
        if isinstance(images, str | os.PathLike) or not len(images):
            raise InputError(f"predict takes a list of files or images, got {images!r}.")
        batch = np.stack([self.preprocess(image) for image in images])
        return np.asarray(jax.nn.softmax(self._logits(self.weights, batch)))

    def evaluate(self) -> dict[str, Any]:
        """The metrics on the config's validation split."""
        config, stop = self.config, Stop()
        # The count is reported, and there is no training for the broken files to spoil.
        lenient = config.train.model_copy(update={"max_skipped_share": 1.0})
        loader = validation_loader(config, self.class_names)
        evaluator = Evaluator(config.model_copy(update={"train": lenient}), self.model, loader)
        metrics = evaluator(devices.replicate(self.weights), stop)
        if metrics is None:
            raise stop.error or InputError("The evaluation has failed on another host.")
        return metrics

    @functools.cached_property
    def _logits(self) -> Callable[..., jax.Array]:
        return jax.jit(functools.partial(logits_of, self.config, self.model))


def load_run(
    workdir: str | os.PathLike[str], step: int | str = "best", overrides: Sequence[str] = ()
) -> Run:
    """Loads a trained model from its run's folder. It imports no code that the run names.

    Args:
        workdir: the folder that `jaxaug train` wrote, which may be in a bucket.
        step: "best" (the last, if none was evaluated), "last", or a checkpoint's step.
        overrides: texts of the form "dotted.key=value", such as "data.val=other/folder".

    Example:
        >>> jaxaug.train.load_run("runs/a", "last").class_names
        ['class0', 'class1', 'class2']
    """
    folder = store.locate(workdir)
    info = read_run(folder)
    values = overridden(info.config.model_dump(), overrides)
    config = Config.parse(values, str(folder), trusted=False)
    checkpoints = Checkpoints(folder)
    if not (steps := checkpoints.steps()):
        raise InputError(f"{folder} has no checkpoint yet.")
    model, template = _model(config, len(info.class_names))
    by_name = {"best": checkpoints.best_step() or steps[-1], "last": steps[-1]}
    by_name |= {str(s): s for s in steps}
    chosen = by_name.get(str(step))
    if chosen is None:
        raise InputError(f"{folder} has no checkpoint {step!r}. Valid: {', '.join(by_name)}.")
    field = "ema" if config.train.ema_decay else "weights"
    weights = checkpoints.restore(chosen, {field: template})[field]
    return Run(config, model, weights, info.class_names, chosen)


def load_timm(name: str, base: dict[str, Any], overrides: Sequence[str] = ()) -> Run:
    """timm's ResNet weights, with their own model and preprocessing over the config `base`."""
    timm = TimmWeights(name)
    plain = {"eval_size": None, "eval_interpolation": None, "antialias": True, "crop_first": False}
    own = merged(timm.config(), {"data": {"num_classes": timm.num_classes, **plain}})
    config = Config.parse(overridden(merged(base, own), overrides), name)
    model, template = _model(config, timm.num_classes)
    return Run(config, model, timm.fill(template, new_head=False), None)


def _model(config: Config, num_classes: int) -> tuple[Model, Weights]:
    model = build_model(config.model, num_classes, config.policy)
    images = jax.ShapeDtypeStruct((1, *config.data.size, 3), jnp.float32)
    return model, jax.eval_shape(lambda x: model.init(jax.random.key(0), x), images)
