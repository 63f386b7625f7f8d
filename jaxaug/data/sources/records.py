"""TFRecords of `tf.train.Example`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import BrokenImage, Example, Source, check_label, numbered_classes
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.wire import split_off
from jaxaug.data.tf_setup import tf
from jaxaug.errors import InputError, suggest

IMAGE, LABEL = "image/encoded", "image/class/label"
FORMAT, HEIGHT, WIDTH = "image/format", "image/height", "image/width"
RAW = b"raw"
"""The `FORMAT` of a record whose image is H x W x 3 bytes of RGB."""
CORNERS = ("xmin", "ymin", "xmax", "ymax")

_Example, _Features = tf.train.Example, tf.train.Features


class Records(Source):
    """With `max_boxes` set, boxes are read too, and the image's own label may be absent."""

    def __init__(
        self,
        files: RecordFiles,
        options: SourceOptions,
        class_names: Sequence[str] | None,
        renumbering: Sequence[int] | None = None,
    ) -> None:
        self._files, self._options, self._renumbering = files, options, renumbering
        self._image, self._label = options.image_feature or IMAGE, options.label_feature or LABEL
        self.max_boxes = options.max_boxes
        if class_names or options.num_classes:
            self.class_names = list(class_names or numbered_classes(options.num_classes or 0))
        for index in range(min(len(files), 8)):  # a wrong feature name fails now, not mid-run
            try:
                features = _parse(_Example, files.payload(index)).features.feature
            except BrokenImage:
                continue
            if self.max_boxes and not options.label_feature:
                self.has_labels = self._label in features
            self._require(features, self._image, "bytes_list", "image_feature", index)
            if self.has_labels:
                self._require(features, self._label, "int64_list", "label_feature", index)
            break

    def __len__(self) -> int:
        return len(self._files)

    def name(self, index: int) -> str:
        return self._files.name(index)

    def read_in_blocks(self, block: int, kept: int) -> None:
        self._files.read_in_blocks(block, kept)

    def read(self, index: int) -> Example:
        payload = self._files.payload(index)
        image: Any
        try:
            if parts := split_off(payload, self._image.encode()):
                image, features = parts[0], _parse(_Features, parts[1]).feature
            else:
                features = _parse(_Example, payload).features.feature
                image = features[self._image].bytes_list.value[0]
            label = features[self._label].int64_list.value[0] if self.has_labels else None
            if FORMAT in features and features[FORMAT].bytes_list.value[:] == [RAW]:
                height = features[HEIGHT].int64_list.value[0]
                width = features[WIDTH].int64_list.value[0]
                image = np.frombuffer(image, np.uint8).reshape(height, width, 3)
            else:
                image = bytes(image)
        except (IndexError, ValueError):
            raise BrokenImage("the record lacks its image, its label or its size") from None
        label = 0 if label is None else self._checked(label, index)
        return Example(image, label, *(self._boxes(features, index) if self.max_boxes else ()))

    def _require(self, features: Any, name: str, kind: str, option: str, index: int) -> None:
        fitting = sorted(key for key in features if features[key].WhichOneof("kind") == kind)
        if name not in fitting:
            raise InputError(
                f"{self.name(index)} has no {kind} feature {name!r}. "
                f"Set {option}. {suggest(name, fitting)}"
            )

    def _checked(self, stored: int, index: int) -> int:
        if self._renumbering:
            return self._renumbering[stored]
        count = len(self.class_names) if self.class_names else None
        return check_label(stored, count, self._options, self.name(index))

    def _boxes(self, features: Any, index: int) -> tuple[Any, ...]:
        options = self._options
        names = [f"{options.box_feature}/{corner}" for corner in CORNERS]
        others = sorted(k.removesuffix("/xmin") for k in features if k.endswith("/xmin"))
        if names[0] not in features and others:
            raise InputError(
                f"{self.name(index)} has no {names[0]!r}. "
                f"Set box_feature. {suggest(options.box_feature, others)}"
            )
        corners = [list(features[name].float_list.value) for name in names]
        if corners[0]:
            self._require(
                features, options.box_label_feature, "int64_list", "box_label_feature", index
            )
        stored = features[options.box_label_feature].int64_list.value
        if any(len(values) != len(stored) for values in corners):
            raise BrokenImage("its boxes' corners and labels differ in number")
        if len(stored) > (self.max_boxes or 0):
            raise InputError(
                f"{self.name(index)} has {len(stored)} boxes, over max_boxes={self.max_boxes}."
            )
        boxes = np.array(corners).T.reshape(-1, 4)
        if np.any(np.abs(boxes) > 2):
            raise InputError(
                f"{self.name(index)} has boxes in pixels; they must be shares of 0..1."
            )
        return boxes, np.array([self._checked(label, index) for label in stored], np.int32)


def _parse(kind: Any, data: bytes | memoryview) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise BrokenImage("the record is not a tf.train.Example") from None


def serialize(features: dict[str, list[Any]]) -> bytes:
    """A `tf.train.Example` of lists of bytes, whole numbers or floats."""
    example = tf.train.Example()
    kinds = {bytes: "bytes_list", int: "int64_list", float: "float_list"}
    for name, values in features.items():
        getattr(example.features.feature[name], kinds[type(values[0])]).value.extend(values)
    return example.SerializeToString(deterministic=True)
