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
from jaxaug.data.sources.base import numbered_classes
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.errors import InputError, suggest
from jaxaug.files import write_atomically
from jaxaug.schema import Schema

MANIFEST = "jaxaug-pack.json"
FORMAT_VERSION = 1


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

    def write(self, folder: Path) -> None:
        write_atomically(
            folder / MANIFEST, json.dumps(self.model_dump(), indent=1).encode() + b"\n"
        )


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
        max_boxes=manifest.max_boxes and (options.max_boxes or manifest.max_boxes),
    )
    files = RecordFiles(paths, findings)
    if not class_names or not manifest.class_names:
        return Records(files, own, class_names or manifest.class_names)
    return Records(files, own, class_names, _renumbering(folder, manifest.class_names, class_names))


def _renumbering(folder: str, packed: list[str], wanted: Sequence[str]) -> list[int] | None:
    """The label in `wanted` of each packed class: a packed split may have lacked some classes."""
    label_of = {name: label for label, name in enumerate(wanted)}
    if all(name in label_of for name in packed):
        return [label_of[name] for name in packed]
    if packed == numbered_classes(len(packed)):  # packed from bare numbers, which stay as they are
        return None
    name = next(name for name in packed if name not in label_of)
    raise InputError(f"{folder} has the unknown class {name!r}. {suggest(name, wanted)}")
