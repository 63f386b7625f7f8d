"""A folder written by `jaxaug pack`: TFRecord shards, their indices, and a manifest."""

import functools
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from jaxaug._util import limits
from jaxaug._util.files import write_atomically
from jaxaug.config.schema import Schema
from jaxaug.data.example import NUMBER, TEXT, Example
from jaxaug.data.native.jobs import Stored
from jaxaug.data.sources.common.class_names import renumbering
from jaxaug.data.sources.common.masks import mask_of
from jaxaug.data.sources.options import KEYPOINTS, MASKS, MaxBoxes, Names
from jaxaug.data.sources.pack import extras, origin
from jaxaug.data.sources.pack.extras import Extras
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Reading
from jaxaug.data.sources.tfrecords.protobuf import BYTES, Finder
from jaxaug.data.sources.tfrecords.record_files import RecordFiles
from jaxaug.data.sources.tfrecords.source import RecordOptions, Records
from jaxaug.data.storage import filesystem
from jaxaug.errors import InputError, check_choice

MANIFEST = "jaxaug-pack.json"
FORMAT_VERSION = 2


class Shard(Schema):
    file: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    records: int
    bytes: int


class Manifest(Schema):
    format_version: int
    num_examples: int
    class_names: list[str] | None
    class_counts: list[int]
    """Of the images' labels or, where there are none, of the boxes'."""
    max_boxes: Annotated[int, Field(ge=1, le=limits.BOXES)] | None
    shards: list[Shard]
    skipped: dict[str, str]
    settings: dict[str, Any]
    extras: Extras | None = None
    """What format 1 cannot hold."""

    def write(self, folder: Path) -> None:
        content = self.model_dump(exclude=None if self.extras else {"extras"})
        write_atomically(folder / MANIFEST, json.dumps(content, indent=1).encode() + b"\n")


class PackOptions(MaxBoxes):
    fields: Names | None = None
    """The stored fields to pass on to the batch, by default all."""
    masks: Annotated[bool | Literal["instances"], MASKS] = False
    """Checks that the pack has masks. It gives them either way."""
    keypoints: Annotated[bool, KEYPOINTS] = False
    """Checks that the pack has keypoints. It gives them either way."""


class Pack(Records):
    """A data set that `pack` has written.

    Args:
        source: The pack's folder. It may be in a bucket.

    Example:
        >>> _ = jaxaug.data.pack("imagenet/val", "packed-val")
        >>> len(jaxaug.data.Pack("packed-val"))
        6
    """

    options: PackOptions

    @classmethod
    def recognizes(cls, place: Place, options: Mapping[str, Any]) -> bool:
        unfinished = place.is_folder and any(x.endswith(".tfrecord") for x in os.listdir(place))
        return unfinished or filesystem.exists(os.path.join(place, MANIFEST))

    def open(self, source: Place) -> None:
        folder, options, given = source.path, self.options, self.options.class_names
        if not filesystem.exists(where := os.path.join(folder, MANIFEST)):
            raise InputError(
                f"{folder} has no {MANIFEST}. A pack without it is unfinished. For other TFRecords "
                f"give a glob: {os.path.join(folder, '*.tfrecord')}"
            )
        if options.masks == "instances":
            raise InputError(f"masks='instances' cannot be followed: {folder} is a pack.")
        manifest = Manifest.parse_stored(filesystem.read_all(where), where, FORMAT_VERSION)
        paths = []
        files = [os.path.join(folder, shard.file) for shard in manifest.shards]
        for shard, path, size in zip(manifest.shards, files, filesystem.sizes(files), strict=True):
            if size is None:
                self.findings.refuse(path, "the shard is missing.")
            elif size != shard.bytes:
                reason = f"the shard is damaged: it has {size} bytes, not {shard.bytes}."
                self.findings.refuse(path, reason)
            else:
                paths.append(path)
        self._extras, own = manifest.extras, manifest.class_names
        classes = not self._extras or self._extras.label_type == "class"
        record = RecordOptions(
            class_names=given or own,
            num_classes=options.num_classes,
            label_type=None if classes and options.label_type != "none" else "none",
            max_boxes=manifest.max_boxes and (options.max_boxes or manifest.max_boxes),
        )
        labels = renumbering(folder, own, given) if own and given else None
        self.take_records(RecordFiles(paths, self.findings), record, labels)
        self.flip_pairs = [(a, b) for a, b in manifest.settings.get("flip_pairs", ())]
        self.masks_show_classes = manifest.settings.get("masks_show_classes", False)
        self._take_origin(manifest, labels, where)
        if self._extras:
            # An older pack does not say what its masks show.
            of_boxes = self.max_boxes and manifest.settings.get("masks_show_classes", True)
            if labels and self._extras.masks and of_boxes:
                raise InputError(
                    f"{folder} has masks that are numbered by its own classes, and class_names has "
                    "another order. Pack it again with those class_names."
                )
            self._take_extras(self._extras)
        for name in options.fields or ():
            check_choice(f"field of {folder}:", name, self.fields)

    def _take_origin(self, manifest: Manifest, labels: Sequence[int] | None, where: str) -> None:
        self._origin, self.has_shrunk_images = None, bool(manifest.settings.get("max_resolution"))
        if given := manifest.settings.get("origin"):
            self._origin = stored = origin.Origin.parse(given, where)
            self.has_shrunk_images = stored.shrunk
            self.image_id_form = {None: None, True: TEXT, False: NUMBER}[stored.text_ids]
            if ids := stored.category_ids:
                id_of = dict(zip(labels or range(len(ids)), ids, strict=False))
                self.category_ids = list(map(id_of.get, range(len(self.class_names or ()))))
        if self.has_shrunk_images and not (self._origin and self._origin.sizes_known):
            self.origin_lost = (
                f"{self.title} has shrunk images, and not their earlier sizes. Pack the photos "
                "again, without draft"
            )

    def _take_extras(self, stored: Extras) -> None:
        self.has_masks, self.keypoint_count = stored.masks, stored.keypoints
        wanted = stored.fields if self.options.fields is None else self.options.fields
        self.fields = {key: x.form for key, x in stored.fields.items() if key in wanted}
        self._label = None if self.options.label_type == "none" else stored.label
        if self._label:
            self.has_labels, self.label_type = True, stored.label_type
            self.label_form, count = self._label.form, len(self.class_names or ())
            if self._renumbering and stored.label_type == "multi":
                self.label_form = (count,), np.float32
            elif self._renumbering or count not in (0, math.prod(self._label.shape)):
                raise InputError(f"class_names are not those of the labels in {self.title}.")
        names = [extras.MASK, extras.KEYPOINTS, extras.LABEL]
        names += [extras.FIELD + name for name in self.fields]
        self._find_extras = Finder(*((name, BYTES) for name in names))

    def prepare(self, reading: Reading) -> None:
        super().prepare(reading)
        self._read_options = reading.options
        wanted = reading.with_origin and self._origin
        self._find_origin = Finder((origin.FEATURE, BYTES)) if wanted else None

    def stored(self, indices: np.ndarray) -> Stored | None:
        return None if self._extras or self._find_origin else super().stored(indices)

    def example_in(self, record: np.ndarray, index: int) -> Example:
        example = super().example_in(record, index)
        if self._find_origin:
            example = origin.added_to(example, *self._find_origin(record))
        if not (stored := self._extras):
            return example
        mask, points, label, *values = self._find_extras(record)
        pairs = zip(self.fields, values, strict=True)
        changes: dict[str, Any] = {"fields": {k: stored.fields[k].decode(x, k) for k, x in pairs}}
        if self._label:
            changes["label"] = label = self._label.decode(label, extras.LABEL)
            if self._renumbering:
                changes["label"] = np.bincount(self._renumbering, label, self.label_form[0][0])
        if stored.keypoints:
            form = stored.points(len(example.boxes))
            changes["keypoints"] = form.decode(points, extras.KEYPOINTS)
        if stored.masks:
            data = None if mask is None else mask.tobytes()
            changes["mask"] = functools.partial(mask_of, data, self._read_options)
        return example._replace(**changes)
