"""A folder written by `jaxaug pack`: TFRecord shards, their indices, and a manifest."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from jaxaug import limits
from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import storage
from jaxaug.data.sources.class_names import renumbering
from jaxaug.data.sources.packed_extras import ExtraRecords, Extras
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.errors import InputError
from jaxaug.files import write_atomically
from jaxaug.schema import Schema

MANIFEST = "jaxaug-pack.json"
FORMAT_VERSION = 2


class Shard(Schema):
    file: str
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


def open_packed(
    folder: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Records:
    where = os.path.join(folder, MANIFEST)
    manifest = Manifest.parse_stored(storage.read_all(where), where, FORMAT_VERSION)
    paths = []
    for shard in manifest.shards:
        if not storage.exists(path := os.path.join(folder, shard.file)):
            findings.refuse(path, "the shard is missing.")
        elif (size := storage.size_and_time(path)[0]) != shard.bytes:
            findings.refuse(path, f"the shard is damaged: it has {size} bytes, not {shard.bytes}.")
        else:
            paths.append(path)
    # The options that describe a source's records were used up in packing.
    own = SourceOptions(
        num_classes=options.num_classes,
        label_type="none" if options.label_type == "none" else None,
        max_boxes=manifest.max_boxes and (options.max_boxes or manifest.max_boxes),
    )
    files, names = RecordFiles(paths, findings), class_names or manifest.class_names
    labels = None
    if class_names and manifest.class_names:
        labels = renumbering(folder, manifest.class_names, class_names)
    if manifest.extras:
        if labels and manifest.extras.masks and manifest.max_boxes:
            raise InputError(
                f"{folder} has masks that are numbered by its own classes, and class_names has "
                "another order. Pack it again with those class_names."
            )
        source = ExtraRecords(files, own, names, labels, manifest.extras, options)
        source.flip_pairs = [(a, b) for a, b in manifest.settings.get("flip_pairs", ())]
        return source
    return Records(files, own, names, labels)
