"""TFRecords of `tf.train.Example`."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from jaxaug._util.box_formats import in_order
from jaxaug.data.example import BrokenImage, Example
from jaxaug.data.native.jobs import Stored
from jaxaug.data.sources.common.class_names import check_label, numbered_classes
from jaxaug.data.sources.options import BOXES, FeatureNames, MaxBoxes, Splits
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Reading, Source
from jaxaug.data.sources.tfrecords.protobuf import BYTES, FLOATS, INTEGERS, Features, Finder, parse
from jaxaug.data.sources.tfrecords.record_files import RecordFiles
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import InputError, suggest

IMAGE, LABEL = "image/encoded", "image/class/label"
FORMAT, HEIGHT, WIDTH = "image/format", "image/height", "image/width"
RAW = b"raw"
"""The `FORMAT` of a record whose image is H x W x 3 bytes of RGB."""
CORNERS = ("xmin", "ymin", "xmax", "ymax")
BOX, BOX_LABEL = "image/object/bbox", "image/object/class/label"


class RecordOptions(FeatureNames, MaxBoxes):
    box_feature: Annotated[str, BOXES] = BOX
    """What stands before /xmin, /ymin, /xmax and /ymax in the names of the boxes' features."""
    box_label_feature: Annotated[str, BOXES] = BOX_LABEL
    """The name of the boxes' labels in a record."""


class Records(Source):
    """The base of the sources whose examples are `tf.train.Example`s."""

    knows_all_classes = True

    def take_records(
        self, files: RecordFiles, options: RecordOptions, renumbering: Sequence[int] | None = None
    ) -> None:
        """`options` say what a record holds. With boxes, the image's own label may be absent."""
        self._files, self._options, self._renumbering = files, options, renumbering
        self.is_remote = files.is_remote  # which the name of a TFDS data set does not show
        self._numbers = np.array(renumbering or (), np.int32)
        image, label = options.image_feature or IMAGE, options.label_feature or LABEL
        numbers = ((name, INTEGERS) for name in (label, HEIGHT, WIDTH))
        # Beside boxes, some sets list every object's class under the image's label.
        one_label = not options.max_boxes and options.label_type != "none"
        single = [(image, BYTES)] + [(label, INTEGERS)] * one_label
        self._find = Finder((image, BYTES), (FORMAT, BYTES), *numbers, single=single)
        self.max_boxes, self.has_labels = options.max_boxes, options.label_type != "none"
        if options.class_names or options.num_classes:
            self.class_names = options.class_names or numbered_classes(options.num_classes or 0)
        for index in range(min(len(files), 8)):  # a wrong feature name fails now, not mid-run
            try:
                features = parse(files.payload(index))
            except BrokenImage:
                continue
            if self.max_boxes and self.has_labels and not options.label_feature:
                self.has_labels = any(name == label for name, _ in features)
            self._require(features, image, BYTES, "image_feature", index)
            if self.has_labels:
                self._require(features, label, INTEGERS, "label_feature", index)
            break
        self._has_class = self.has_labels  # a pack may add labels of another kind

    def __len__(self) -> int:
        return len(self._files)

    def name(self, index: int) -> str:
        return self._files.name(index)

    def prepare(self, reading: Reading) -> None:
        self._files = self._files.in_blocks(reading.block, reading.blocks_kept)

    def file_ids(self) -> np.ndarray:
        return self._files.file_ids()

    def read(self, index: int) -> Example:
        return self.example_in(self._files.payload(index), index)

    def extent(self, index: int) -> Extent | None:
        return self._files.extent(index)

    def stored(self, indices: np.ndarray) -> Stored | None:
        plain = not self.max_boxes and abs(self._options.label_offset) < 2**31
        places = self._files.stored(indices) if plain else None
        return places and places._replace(features=self._find.table)

    def stored_labels(self, indices: np.ndarray, found: np.ndarray) -> np.ndarray:
        labels = found - self._options.label_offset
        count = len(self._renumbering or self.class_names or ()) or 2**31
        known = (labels >= 0) & (labels < count)
        return np.where(known, self._numbers[labels * known] if self._renumbering else labels, -1)

    def example_in(self, record: np.ndarray, index: int) -> Example:
        image, kind, label, height, width = self._find(record)
        if image is None or (label is None and self._has_class):
            raise BrokenImage("the record lacks its image or its label")
        if kind is None or kind.tobytes() != RAW:
            image = image.tobytes()
        elif height and width and height > 0 and height * width * 3 == len(image):
            image = image.reshape(height, width, 3)
        else:
            raise BrokenImage("the record lacks its size, or its pixels do not fit that")
        label = self._checked(label, index) if self._has_class else 0
        if self.max_boxes:
            boxes, box_labels = self._boxes(parse(record), index)
            size = (height, width) if height and width and len(boxes) else None
            return Example(image, label, boxes, box_labels, size, size_may_be_stale=True)
        return Example(image, label)

    def _require(self, features: Features, name: str, kind: str, option: str, index: int) -> None:
        fitting = sorted(key for key, its_kind in features if its_kind == kind)
        if name not in fitting:
            raise InputError(
                f"{self.name(index)} has no {kind} feature {name!r}. "
                f"Set {option}. {suggest(name, fitting)}"
            )

    def _checked(self, stored: int, index: int) -> int:
        count = len(self._renumbering or self.class_names or ()) or None
        label = check_label(stored, count, self._options.label_offset, lambda: self.name(index))
        return self._renumbering[label] if self._renumbering else label

    def _boxes(self, features: Features, index: int) -> tuple[np.ndarray, np.ndarray]:
        options = self._options
        names = [f"{options.box_feature}/{corner}" for corner in CORNERS]
        others = sorted(k.removesuffix("/xmin") for k, _ in features if k.endswith("/xmin"))
        if others and options.box_feature not in others:
            raise InputError(
                f"{self.name(index)} has no {names[0]!r}. "
                f"Set box_feature. {suggest(options.box_feature, others)}"
            )
        corners = [list(features.get((name, FLOATS), ())) for name in names]
        if corners[0]:
            self._require(features, options.box_label_feature, INTEGERS, "box_label_feature", index)
        stored = features.get((options.box_label_feature, INTEGERS), ())
        if any(len(values) != len(stored) for values in corners):
            raise BrokenImage("its boxes' corners and labels differ in number")
        if len(stored) > (self.max_boxes or 0):
            raise InputError(
                f"{self.name(index)} has {len(stored)} boxes, over max_boxes={self.max_boxes}."
            )
        boxes = in_order(np.array(corners).T.reshape(-1, 4))
        if np.isnan(boxes).any():
            raise BrokenImage("one of its boxes has a corner that is not a number")
        if np.any(np.abs(boxes) > 2):
            raise InputError(f"{self.name(index)} has boxes in pixels, and not in shares of 0..1.")
        return boxes, np.array([self._checked(label, index) for label in stored], np.int32)


class TFRecordOptions(RecordOptions, Splits):
    pass


class TFRecords(Records):
    """TFRecord shards, such as ImageNet's. With `max_boxes`, it reads boxes too.

    Args:
        source: A file, or a glob such as "records/train-*". It may be in a bucket.

    Example:
        >>> len(jaxaug.data.TFRecords("records/train-*", num_classes=1000, label_offset=1))
        6
    """

    options: TFRecordOptions

    def open(self, source: Place) -> None:
        self.take_records(RecordFiles(self.shards_at(source), self.findings), self.options)
