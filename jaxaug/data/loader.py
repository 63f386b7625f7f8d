"""`load`: a source and its options become a tf.data pipeline of batches."""

import contextlib
import functools
import hashlib
import json
import logging
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxaug.data import order
from jaxaug.data.assemble import Assembler
from jaxaug.data.batches import NOTES, Batches
from jaxaug.data.crops import Cropper
from jaxaug.data.options import SizedOptions
from jaxaug.data.sources.base import BrokenImage
from jaxaug.data.sources.opening import open_source
from jaxaug.data.tf_setup import tf
from jaxaug.errors import InputError, InputTypeError, check_count

_log = logging.getLogger("jaxaug")


def load(
    source: str | os.PathLike[str],
    *,
    batch_size: int,
    size: int | tuple[int, int],
    training: bool,
    seed: int = 0,
    start_step: int = 0,
    shard_index: int | None = None,
    shard_count: int | None = None,
    class_names: Sequence[str] | None = None,
    dtype: Any = "uint8",
    **options: Any,
) -> "Loader":
    """Opens one split of a data set.

    Args:
        source: a folder with a sub-folder for each class, a glob of TFRecords, a list file, a COCO
            JSON file, a packed folder, or "tfds:NAME/SPLIT".
        batch_size: the global one. Each shard gets an equal share of every batch.
        size: of the output, as (height, width) or one number.
        training: shuffles, crops at random and repeats without end; else one pass in order.
        seed: with the step, it fixes every batch.
        start_step: the first batch. Nothing before it is read.
        shard_index: with `shard_count`, which share this is. By default, this JAX process's.
        class_names: the classes in label order. Give validation those of training.
        dtype: of the images: uint8, or a float dtype, still with values of 0..255.
        **options: see docs/data.md.
    """
    checked = SizedOptions.parse({"size": size, **options}, "jaxaug.data.load")
    check_count("batch_size", batch_size, 1)
    check_count("seed", seed, 0, 2**63 - 1)
    check_count("start_step", start_step)
    shard_index, shard_count = _shard(shard_index, shard_count, batch_size)
    if not training and checked.crop in ("random_resized", "distorted_box"):
        raise InputError(f"crop={checked.crop!r} is random, so it is for training only.")
    opened = open_source(source, checked, class_names)
    if checked.read_block:
        lanes = math.ceil(min(order.LANES, batch_size) / shard_count)
        opened.read_in_blocks(checked.read_block, kept=2 * lanes + 8)

    members = np.arange(len(opened), dtype=np.int32)
    if checked.val_fraction:
        members = order.split(len(opened), checked.val_fraction, checked.split_seed)[not training]
        if len(members) in (0, len(opened)):
            raise InputError(
                f"val_fraction={checked.val_fraction} of the {len(opened)} images in {source} "
                "leaves one split empty."
            )
    seed, batch_size = int(seed), int(batch_size)
    assembler = Assembler(
        opened,
        functools.cache(opened.read) if checked.cache else opened.read,
        Cropper(checked.size, checked, training),
        seed,
        members,
        order.TrainingOrder(members, seed, batch_size, checked.read_block) if training else None,
    )
    return Loader(assembler, batch_size, start_step, shard_index, shard_count, _tf_dtype(dtype))


class Loader:
    """Yields dicts of NumPy arrays. Each iteration starts again at `start_step`.

    Attributes:
        class_names: in label order; None for TFRecords that were given no classes.
        num_examples: in the split, over all shards.
        has_labels: false for a source that has boxes only.
        steps_per_epoch: whole batches in training, at least 1; all batches in evaluation.
        start_step: may be set anew between iterations.
        skipped: with `on_error="skip"`, the reason for each broken file met so far, by its name.
    """

    def __init__(
        self,
        assembler: Assembler,
        batch_size: int,
        start_step: int,
        shard_index: int,
        shard_count: int,
        dtype: Any,
    ) -> None:
        self.class_names = assembler.source.class_names
        self.num_examples = len(assembler.members)
        self.has_labels = assembler.source.has_labels
        self.skipped: dict[str, str] = {}
        self._assembler = assembler
        self._training = assembler.training_order is not None
        self.steps_per_epoch = math.ceil(self.num_examples / batch_size)
        if self._training:
            self.steps_per_epoch = max(1, self.num_examples // batch_size)
        share = batch_size // shard_count
        self._pipeline = Batches(assembler, batch_size, share, shard_index, dtype)
        self.start_step = start_step

    def fingerprint(self) -> str:
        """A digest of the size and of 16 examples, to know a data set wherever it lies."""
        members, digest = self._assembler.members, hashlib.sha256(str(self.num_examples).encode())
        for index in members[np.linspace(0, len(members) - 1, 16).astype(int)].tolist():
            with contextlib.suppress(BrokenImage):
                example = self._assembler.source.read(index)
                digest.update(bytes(example.image) + str(example.label).encode())
        return digest.hexdigest()[:16]

    @property
    def _batches(self) -> Any:
        end = 2**48 if self._training else self.steps_per_epoch  # without end, for all purposes
        return self._pipeline.dataset(range(self.start_step, end))

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        for batch in self._batches.as_numpy_iterator():
            self._take_notes(batch.pop(NOTES))
            yield batch

    @property
    def dataset(self) -> Any:
        """The same batches as a `tf.data.Dataset`. An error comes as one of TensorFlow's."""

        def without_notes(batch: dict[str, Any]) -> dict[str, Any]:
            with tf.control_dependencies([tf.numpy_function(self._take_notes, [batch[NOTES]], [])]):
                return {name: tf.identity(batch[name]) for name in batch if name != NOTES}

        return self._batches.map(tf.autograph.experimental.do_not_convert(without_notes))

    def _take_notes(self, text: bytes) -> None:
        notes = json.loads(text)
        if isinstance(notes, str):
            raise InputError(notes)
        for name, reason in notes:
            if name not in self.skipped:
                _log.warning("Skipped %s: %s.", name, reason)
            self.skipped[name] = reason


def _shard(index: int | None, count: int | None, batch_size: int) -> tuple[int, int]:
    if index is None and count is None:
        import jax  # only here: asking for the process starts JAX's backend

        index, count = jax.process_index(), jax.process_count()
    if index is None or count is None:
        raise InputError("Give both shard_index and shard_count, or neither.")
    check_count("shard_count", count, 1)
    check_count("shard_index", index, 0, count - 1)
    if batch_size % count:
        raise InputError(f"batch_size {batch_size} is not a multiple of the {count} shards.")
    return index, count


def _tf_dtype(dtype: Any) -> Any:
    try:
        checked = tf.as_dtype(np.dtype(dtype))
    except TypeError:
        checked = None
    if checked is None or not (checked == tf.uint8 or checked.is_floating):
        raise InputTypeError(f"dtype must be uint8 or a float dtype, got {dtype!r}.")
    return checked
