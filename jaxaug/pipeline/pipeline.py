"""`load`: one config file as a whole loader, for a training loop of your own."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Sharding

import jaxaug
from jaxaug.config.config_file import overridden, read_config
from jaxaug.core.values import check_labels
from jaxaug.data.check import check_apart
from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError, check_choice
from jaxaug.pipeline.config import PipelineConfig, RunLength
from jaxaug.pipeline.data_config import DataConfig
from jaxaug.prefetch import batch_sharding, is_text, prefetch

_AXIS = "devices"
_TRAINERS_OWN = ("model", "optimizer", "distributed")


def load(
    config: str | os.PathLike[str],
    overrides: Sequence[str] = (),
    *,
    training: bool = True,
    start_step: int = 0,
    class_names: Sequence[str] | None = None,
    sharding: Sharding | None = None,
) -> "Pipeline":
    """Makes a whole loader from a config: read, cropped, augmented and on the devices.

    Args:
        config: a YAML file, or the name of a shipped config.
        overrides: texts of the form "dotted.key=value".
        training: if false, it makes one pass over `data.val`, with `normalize` but not `augment`.
        start_step: the first batch. Nothing before it is read.
        class_names: the classes in label order. By default those of `data.train`, in both splits.
        sharding: as in `jaxaug.prefetch`: makes the batches global arrays for jit.

    Example:
        >>> pipeline = jaxaug.pipeline.load("quickstart", ["train.batch_size=8"], training=False)
        >>> sorted(next(iter(pipeline)))
        ['image', 'label', 'valid']
    """
    values = overridden(read_config(os.fspath(config)), overrides)
    if "model" in values:  # a trainer's config, of which a loader needs only part
        values = {key: value for key, value in values.items() if key not in _TRAINERS_OWN}
        train = values.get("train") or {}
        values["train"] = {key: train[key] for key in RunLength.model_fields if key in train}
    checked = PipelineConfig.parse(values, os.fspath(config))
    return Pipeline(checked, training, start_step, class_names, sharding)


def _source(data: DataConfig, training: bool, class_names: Sequence[str] | None) -> Source:
    """Where the config has two splits, they get one numbering and must share no example."""
    if not (data.train and data.val):
        source = data.open(training, class_names)
        data.check_followed({"val" if data.val else "train": source})
        return source
    sources = {}
    try:
        sources[True] = data.open(True, class_names)
        sources[False] = data.open(False, sources[True].class_names)
    except InputError as error:
        if training in sources:  # validation's fault is told when that is loaded
            return sources[training]
        if training or sources:
            raise
        if not (class_names or data.class_names):
            cure = "To evaluate without it, give class_names."
            raise InputError(f"{error} {cure}") from error.__cause__
        return data.open(False, class_names)
    data.check_followed({"train": sources[True], "val": sources[False]})
    check_apart(sources[True], sources[False])
    return sources[training]


class Pipeline:
    """What `load` gives. It yields dicts of augmented, normalised arrays.

    They are shaped (devices, images per device, ...) or, with a `sharding`, (batch, ...).

    Attributes:
        loader: the host stage, with `class_names`, `num_examples`, `steps_per_epoch` and `skipped`.
        config: the checked config.

    Example:
        >>> len(jaxaug.pipeline.load("quickstart").loader.class_names)
        10
    """

    def __init__(
        self,
        config: PipelineConfig,
        training: bool,
        start_step: int,
        class_names: Sequence[str] | None,
        sharding: Sharding | None = None,
    ) -> None:
        self.config, self._training = config, training
        self._sharding = None if sharding is None else batch_sharding(sharding)
        source = _source(config.data, training, class_names)
        order = {"batch_size": config.train.batch_size, "seed": config.seed}
        self.loader = config.data.loader(training, source, start_step=start_step, **order)
        self._classes = len(self.loader.class_names or ()) or None
        self._has_classes = self.loader.label_type == "class"
        if sharding is None:
            self._finish: Any = jax.pmap(self._finished, _AXIS, in_axes=(0, None))
        else:
            self._finish = jax.jit(self._finished, out_shardings=self._sharding)

    def __iter__(self) -> Iterator[dict[str, jax.Array]]:
        with contextlib.closing(prefetch(self.loader, sharding=self._sharding)) as batches:
            for step, batch in enumerate(batches, self.loader.start_step):
                if step == self.loader.start_step and self._training and self._has_classes:
                    labels = np.ravel(batch["label"].addressable_data(0))
                    check_labels(labels, self.config.transform(self._classes))
                texts = {name: batch.pop(name) for name in list(batch) if is_text(batch[name])}
                yield self._renamed(self._finish(batch, np.int32(step)) | texts)

    def _finished(self, batch: dict[str, Any], step: jax.Array) -> dict[str, Any]:
        config, loader = self.config, self.loader
        targets = config.targets_for(loader)
        transform: jaxaug.Transform = config.normalize.transform()
        if self._training:
            total = config.total_steps(loader.num_examples)
            transform = config.transform_at(step, total, self._classes)
        if "boxes" in batch:  # the host stage gives xyxy in pixels
            batch["boxes"] = jax.tree.map(
                lambda boxes, images: targets.from_corners(boxes, images.shape[1:3]),
                batch["boxes"],
                batch["views"] if "views" in batch else batch["image"],
            )
        options = {"policy": config.policy, "targets": targets, **config.range_option}
        axis = _AXIS if self._sharding is None else None
        return jaxaug.augment_batch(config.key(step), batch, transform, axis_name=axis, **options)

    def _renamed(self, batch: dict[str, Any]) -> dict[str, Any]:
        if (outputs := self.config.outputs) is None:
            return batch
        for name, field in outputs.items():
            check_choice(f"field in outputs.{name}:", field, batch)
        padding = {"valid": batch["valid"]} if "valid" in batch else {}
        return padding | {name: batch[field] for name, field in outputs.items()}
