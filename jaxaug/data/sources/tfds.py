"""A prepared TensorFlow Datasets classification set, as "tfds:NAME/SPLIT"."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import storage
from jaxaug.data.sources.base import Example, Source, check_label
from jaxaug.data.sources.file_ids import ids_of_records
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.errors import InputError, MissingPackage, check_choice

PREFIX = "tfds:"


def open_tfds(
    source: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Source:
    """NAME is a registered name or the prepared folder. SPLIT may be a slice: train[:90%]."""
    import tensorflow_datasets as tfds  # takes a second or two, and most sources do without

    if not hasattr(tfds, "features"):  # it logs why, and leaves its module empty
        raise MissingPackage(
            "TensorFlow Datasets did not import. Beside TensorFlow 2.19, run: "
            "pip install 'tensorflow-metadata<1.17.3'"
        )
    name, _, split = source.removeprefix(PREFIX).rpartition("/")
    if not name or not split:
        raise InputError(f"{source} names no split. Write it as tfds:imagenet2012/train.")
    builder = _builder(tfds, name, options)
    info = builder.info
    try:
        instructions = info.splits[split].file_instructions
    except (KeyError, ValueError, AssertionError):
        valid = ", ".join(map(str, info.splits))
        raise InputError(f"{name} has no split {split!r}. Valid: {valid}.") from None
    image = _feature(info, tfds.features.Image, "image", options.image_feature)
    label = _feature(info, tfds.features.ClassLabel, "label", options.label_feature)
    names = list(info.features[label].names)
    if class_names is not None and len(class_names) != len(names):
        raise InputError(f"{name} has {len(names)} classes, but got {len(class_names)} names.")
    names = list(class_names or names)
    options = options.model_copy(update={"image_feature": image, "label_feature": label})
    if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        decoders = {image: tfds.decode.SkipDecoding()}
        data = builder.as_data_source(split, decoders=decoders)
        return _DataSource(source, data, instructions, options, names)
    # TFDS's own reader cannot seek in TFRecords, so they are read through our index.
    parts = [range(i.skip, i.skip + i.take) for i in instructions]
    files = RecordFiles([i.filename for i in instructions], findings, parts)
    for instruction, part, count in zip(instructions, parts, files.counts, strict=True):
        if count < part.stop and instruction.filename not in findings.refused:
            findings.refuse(instruction.filename, f"it has {count} records, not {part.stop}.")
    return Records(files, options, names)


def _builder(tfds: Any, name: str, options: SourceOptions) -> Any:
    """Stays off the network unless `options.download` is set."""
    folder = os.path.expanduser(name)
    if storage.exists(os.path.join(folder, "dataset_info.json")):
        return tfds.builder_from_directory(folder)
    try:
        if options.download:
            builder = tfds.builder(name, data_dir=options.data_dir)
            builder.download_and_prepare()
            return builder
        # tfds.builder would ask a bucket about a data set that is not prepared yet.
        return tfds.core.read_only_builder.builder_from_files(name, data_dir=options.data_dir)
    except (tfds.core.DatasetNotFoundError, ValueError):
        where = options.data_dir or tfds.core.constants.get_default_data_dir()
        hint = "Check its name" if options.download else "Set data_dir, or download to true"
        raise InputError(
            f"The TFDS data set {name!r} is not prepared in {where}. {hint}."
        ) from None


def _feature(info: Any, kind: type, usual: str, given: str | None) -> str:
    fitting = [name for name, feature in info.features.items() if isinstance(feature, kind)]
    supervised = [name for name in info.supervised_keys or () if name in fitting]
    chosen = given or next(iter(supervised), fitting[0] if len(fitting) == 1 else usual)
    check_choice(f"{usual}_feature for {info.name}:", chosen, fitting)
    return chosen


class _DataSource(Source):
    """A set in a format with random access of its own, such as ArrayRecord."""

    def __init__(
        self,
        name: str,
        data: Any,
        instructions: Any,
        options: SourceOptions,
        class_names: list[str],
    ) -> None:
        self._name, self._data, self._options = name, data, options
        self._instructions = instructions
        self.class_names, self._class_count = class_names, len(class_names)

    def __len__(self) -> int:
        return len(self._data)

    def name(self, index: int) -> str:
        return f"{self._name}, example {index}"

    def file_ids(self) -> np.ndarray:
        return np.concatenate(
            [ids_of_records(x.filename, np.arange(x.take) + x.skip) for x in self._instructions]
        )

    def read(self, index: int) -> Example:
        example, options = self._data[index], self._options
        stored = int(example[options.label_feature]) if self.has_labels else options.label_offset
        label = check_label(stored, self._class_count, options, lambda: self.name(index))
        return Example(bytes(example[options.image_feature]), label)
