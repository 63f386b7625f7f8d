"""Tells which kind of source a string names, and opens it."""

import os
from collections.abc import Sequence

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import packed, storage, tfds
from jaxaug.data.sources.base import Source
from jaxaug.data.sources.coco import open_coco
from jaxaug.data.sources.folders import open_folder
from jaxaug.data.sources.lists import open_list
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.errors import InputError, InputTypeError

_LISTS = (".csv", ".tsv", ".txt", ".lst", ".list")


def open_source(
    source: str | os.PathLike[str],
    options: SourceOptions,
    class_names: Sequence[str] | None = None,
    enforce: bool = True,
) -> Source:
    """Without `enforce`, entries that would be refused are left out, and are in `findings`."""
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(f"source must be a path or a string, got {source!r}.")
    if class_names is not None:
        if isinstance(class_names, str) or not all(isinstance(n, str) for n in class_names):
            raise InputTypeError(f"class_names must be a list of strings, got {class_names!r}.")
        class_names = list(class_names) or None
    if "\0" in f"{source}{options.root}{options.data_dir}":
        raise InputError(f"A path cannot hold a zero byte: {source}, from {options.root}.")
    findings = Findings()
    try:
        opened = _open(os.path.expanduser(source), options, class_names, findings)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    opened.findings = findings
    if findings.refused:
        if enforce:
            findings.enforce()
        return opened
    if not len(opened):
        raise InputError(f"{source} holds no images. {findings.doubts.get('ignored', '')}".strip())
    for option, found in (("masks", opened.has_masks), ("keypoints", opened.keypoint_count)):
        if getattr(options, option) and not found:
            raise InputError(f"{source} gives no {option}: only a COCO file that has them does.")
    names = opened.class_names
    if names and options.num_classes not in (None, len(names)):
        raise InputError(
            f"{source} has {len(names)} classes, but num_classes is {options.num_classes}."
        )
    if enforce:
        findings.enforce()
    return opened


def _open(
    source: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Source:
    if source.startswith(tfds.PREFIX):
        return tfds.open_tfds(source, options, class_names, findings)
    if storage.exists(os.path.join(source, packed.MANIFEST)):
        return packed.open_packed(source, options, class_names, findings)
    if os.path.isdir(source):
        if any(name.endswith(".tfrecord") for name in os.listdir(source)):
            raise InputError(
                f"{source} has TFRecords but no {packed.MANIFEST}. A pack without it is "
                f"unfinished. For other TFRecords give a glob: {os.path.join(source, '*.tfrecord')}"
            )
        return open_folder(source, options, class_names, findings)
    if os.path.isfile(source) and source.lower().endswith(_LISTS):
        return open_list(source, options, class_names, findings)
    if os.path.isfile(source) and source.lower().endswith(".json"):
        return open_coco(source, options, class_names, findings)
    paths = [path for path in storage.matching(source) if not path.endswith((".idx", ".json"))]
    if not paths:
        raise storage.nothing_at(source)
    return Records(RecordFiles(paths, findings), options, class_names)
