"""Tells which kind of source a path or an object is, and opens it."""

import os
from collections.abc import Sequence
from typing import Any

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import packed, storage, tfds, voc
from jaxaug.data.sources.base import IMAGE_SUFFIXES, Source
from jaxaug.data.sources.coco import open_coco
from jaxaug.data.sources.folders import open_folder, open_matches
from jaxaug.data.sources.items import Items
from jaxaug.data.sources.lists import open_list
from jaxaug.data.sources.masks import WithMasks
from jaxaug.data.sources.objects import rows_of
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.data.sources.tars import Tars
from jaxaug.data.sources.yolo import open_yolo
from jaxaug.errors import InputError, InputTypeError, brief

_BY_ENDING = {
    (".csv", ".tsv", ".txt", ".lst", ".list"): open_list,
    (".json",): open_coco,
    (".yaml", ".yml"): open_yolo,
}
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
_PARQUET = (".parquet", ".pq")


def title_of(source: Any) -> str:
    """What a message calls a source."""
    is_path = isinstance(source, str | os.PathLike)
    return os.fspath(source) if is_path else f"the {type(source).__name__}"


def open_source(
    source: Any,
    options: SourceOptions,
    class_names: Sequence[str] | None = None,
    enforce: bool = True,
) -> Source:
    """Without `enforce`, entries that would be refused are left out, and are in `findings`."""
    if class_names is not None:
        if isinstance(class_names, str) or not all(isinstance(n, str) for n in class_names):
            raise InputTypeError(
                f"class_names must be a list of strings, got {brief(class_names)}."
            )
        class_names = list(class_names) or None
    title, findings = title_of(source), Findings()
    if "\0" in f"{title}{options.root}{options.data_dir}{options.mask_root}{options.split}":
        raise InputError(f"A path cannot hold a zero byte: {title}, from {options.root}.")
    try:
        if isinstance(source, str | os.PathLike):
            opened = _open(os.path.expanduser(source), options, class_names, findings)
        else:
            opened = Items(rows_of(source), options, class_names, findings)
        opened.findings = findings
        if options.mask_root:
            opened = WithMasks(opened, options, findings)
    except OSError as error:
        raise InputError(f"Cannot read {title}: {error.strerror or error}.") from None
    if options.label_type == "none":
        opened.has_labels = False
    if not findings.refused:
        _check(opened, title, options)
    if enforce:
        findings.enforce()
    return opened


def _check(opened: Source, title: str, options: SourceOptions) -> None:
    """Refuses an option that the source has not been able to follow."""
    if not len(opened):
        ignored = opened.findings.doubts.get("ignored", "")
        raise InputError(f"{title} holds no images. {ignored}".strip())
    if options.masks and not opened.has_masks:
        raise InputError(f"{title} gives no masks. For a folder of them, set mask_root.")
    if options.keypoints and not opened.keypoint_count:
        raise InputError(f"{title} gives no keypoints: only COCO's and YOLO's files can have them.")
    given = {opened.label_type if opened.has_labels else "none", opened.max_boxes and "boxes"}
    if options.label_type and options.label_type not in given:
        raise InputError(f"{title} has no labels of label_type={options.label_type!r}.")
    if missing := [name for name in options.fields or () if name not in opened.fields]:
        raise InputError(f"{title} has no field {missing[0]!r} to pass on.")
    names = opened.class_names
    if names and options.num_classes not in (None, len(names)):
        raise InputError(
            f"{title} has {len(names)} classes, but num_classes is {options.num_classes}."
        )


def _open(
    source: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Source:
    rest = options, class_names, findings
    if source.startswith(tfds.PREFIX):
        return tfds.open_tfds(source, *rest)
    if storage.exists(os.path.join(source, packed.MANIFEST)):
        return packed.open_packed(source, *rest)
    if os.path.isdir(source):
        if any(name.endswith(".tfrecord") for name in os.listdir(source)):
            raise InputError(
                f"{source} has TFRecords but no {packed.MANIFEST}. A pack without it is "
                f"unfinished. For other TFRecords give a glob: {os.path.join(source, '*.tfrecord')}"
            )
        if options.label_type in (None, "boxes") and (
            files := voc.annotation_files(source, options)
        ):
            return voc.open_voc(source, files, *rest)
        return open_folder(source, *rest)
    for endings, opener in _BY_ENDING.items():
        if source.lower().endswith(endings) and os.path.isfile(source):
            return opener(source, *rest)
    return _open_matches(source, *rest)


def _open_matches(
    pattern: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Source:
    rest = options, class_names, findings
    found = storage.matching(pattern, recursive=pattern.lower().endswith(IMAGE_SUFFIXES))
    paths = [path for path in found if not path.endswith((".idx", ".json"))]

    def ending_in(endings: tuple[str, ...]) -> list[str]:
        return [path for path in paths if path.lower().endswith(endings)]

    if not paths:
        raise storage.nothing_at(pattern)
    if images := ending_in(IMAGE_SUFFIXES):
        return open_matches(pattern, images, *rest)
    if files := ending_in(_PARQUET):
        from jaxaug.data.sources.parquet import Parquet  # pyarrow takes a while to import

        return Items(Parquet(pattern, files, findings), *rest)
    if files := ending_in(_TARS):
        return Items(Tars(pattern, files, findings), *rest)
    if files := ending_in((".xml",)):
        return voc.open_voc(pattern, files, *rest)
    return Records(RecordFiles(paths, findings), options, class_names)
