"""A prepared TensorFlow Datasets classification set, as "tfds:NAME/SPLIT"."""

import os
from typing import Any, Self

import numpy as np

from jaxaug.data.sources.options import FeatureNames, Folder
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Reading
from jaxaug.data.sources.tfrecords.record_files import RecordFiles
from jaxaug.data.sources.tfrecords.source import RecordOptions, Records
from jaxaug.data.storage import filesystem
from jaxaug.data.storage.paths import ids_of_records
from jaxaug.errors import InputError, MissingPackage, check_choice

PREFIX = "tfds:"


class TfdsOptions(FeatureNames):
    data_dir: Folder | None = None
    """Where TFDS keeps its data sets."""
    download: bool = False
    """Lets TFDS download a data set that it lacks."""


class TFDS(Records):
    """A classification set that TensorFlow Datasets has prepared.

    Args:
        source: "NAME/SPLIT", which `load` and configs write as "tfds:NAME/SPLIT". NAME is a
            registered name or the prepared folder. SPLIT may be a slice, such as train[:90%].

    Example:
        >>> len(jaxaug.data.TFDS("cifar10/train[:50%]", data_dir="tensorflow_datasets"))
        3
    """

    options: TfdsOptions

    def open(self, source: Place) -> None:
        options, findings, given = self.options, self.findings, self.options.class_names
        import tensorflow_datasets as tfds  # takes a second or two, and most sources do without

        if not hasattr(tfds, "features"):  # it logs why, and leaves its module empty
            raise MissingPackage(
                "TensorFlow Datasets did not import. Beside TensorFlow 2.19, run: "
                "pip install 'tensorflow-metadata<1.17.3'"
            )
        name, _, split = source.path.removeprefix(PREFIX).rpartition("/")
        if not name or not split:
            raise InputError(f"{source.path} names no split. Write it as tfds:imagenet2012/train.")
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
        if given and len(given) != len(names):
            raise InputError(f"{name} has {len(names)} classes, but got {len(given)} names.")
        own = {"image_feature": image, "label_feature": label, "class_names": given or names}
        record = RecordOptions.parse(FeatureNames.taken_from(options) | own, name)
        if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
            raw = tfds.decode.DeserializeMethod.RAW_BYTES
            data = builder.as_data_source(split, deserialize_method=raw)
            return self.take_records(_OtherFormat(source.path, data, instructions), record)
        # TFDS's own reader cannot seek in TFRecords, so they are read through our index.
        parts = [range(i.skip, i.skip + i.take) for i in instructions]
        files = RecordFiles([i.filename for i in instructions], findings, parts)
        for instruction, part, count in zip(instructions, parts, files.counts, strict=True):
            if count < part.stop and instruction.filename not in findings.refused:
                findings.refuse(instruction.filename, f"it has {count} records, not {part.stop}.")
        self.take_records(files, record)


def _builder(tfds: Any, name: str, options: TfdsOptions) -> Any:
    """Stays off the network unless `options.download` is set."""
    folder = os.path.expanduser(name)
    if filesystem.exists(os.path.join(folder, "dataset_info.json")):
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


class _OtherFormat(RecordFiles):
    """Records in a format with random access of its own, such as ArrayRecord."""

    def __init__(self, title: str, data: Any, instructions: Any) -> None:
        self._title, self._data, self._instructions = title, data, instructions
        self._rows = np.arange(sum(x.take for x in instructions))
        if len(data) != len(self._rows):  # for a slice, TFDS gives whole Parquet files
            starts = np.cumsum([0, *(x.examples_in_shard for x in instructions)])
            parts = zip(starts, instructions, strict=False)
            self._rows = np.concatenate([first + x.skip + np.arange(x.take) for first, x in parts])

    def __len__(self) -> int:
        return len(self._rows)

    def name(self, index: int) -> str:
        return f"{self._title}, example {index}"

    def file_ids(self) -> np.ndarray:
        places = ((x.filename, np.arange(x.take) + x.skip) for x in self._instructions)
        return np.concatenate([ids_of_records(*each) for each in places])

    def in_blocks(self, block: int | None, kept: int) -> Self:
        Reading(block=block).refuse_blocks()
        return self

    def stored(self, indices: np.ndarray) -> None:
        return None

    def payload(self, index: int) -> np.ndarray:
        return np.frombuffer(self._data[int(self._rows[index])], np.uint8)
