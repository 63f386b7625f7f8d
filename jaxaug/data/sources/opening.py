"""Tells which kind of source a path or an object is, and opens it."""

import os
from collections.abc import Sequence
from typing import Any

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import packed, storage, tfds, voc
from jaxaug.data.sources.base import IMAGE_SUFFIXES, Source
from jaxaug.data.sources.class_names import in_order
from jaxaug.data.sources.coco import classes_in_coco, open_coco
from jaxaug.data.sources.folders import class_folders, open_folder, open_matches, pictures_among
from jaxaug.data.sources.items import Items
from jaxaug.data.sources.lists import classes_in_list, open_list
from jaxaug.data.sources.masks import WithMasks
from jaxaug.data.sources.objects import rows_of
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.data.sources.split_names import ALL
from jaxaug.data.sources.tars import Tars
from jaxaug.data.sources.training_twin import training_twin
from jaxaug.data.sources.yolo import open_yolo
from jaxaug.errors import InputError, InputTypeError, brief

_LISTS, _YAML = (".csv", ".tsv", ".txt", ".lst", ".list"), (".yaml", ".yml")
_BY_ENDING = {_LISTS: open_list, (".json",): open_coco, _YAML: open_yolo}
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
            path = os.path.expanduser(source)
            opened = _open(path, options, class_names, findings)
            if not class_names and not findings.refused:
                opened = _numbered_as_training(opened, path, options, findings)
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
        raise InputError(f"{title} holds no images.")
    if options.split not in (None, ALL) and not opened.takes_split:
        raise InputError(
            f"{title} has no splits, so split={options.split!r} cannot be followed. Give that "
            "split's own source, or hold a part out with val_fraction."
        )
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


def _numbered_as_training(
    opened: Source, path: str, options: SourceOptions, findings: Findings
) -> Source:
    """Opens a validation or test split again, if training's beside it has other classes."""
    if not opened.class_names or opened.label_type == "float" or isinstance(opened, Records):
        return opened
    if not (twin := training_twin(path)):
        return opened
    try:
        names = _classes_in(twin, options.model_copy(update={"split": ALL}))
    except InputError:  # it is something else than this source's training split
        return opened
    if not names or names == opened.class_names:
        return opened
    origin = f"The classes are those of {twin}: for others, give class_names."
    try:
        renumbered = _open(path, options, names, findings)
    except InputError as error:
        raise InputError(f"{error} {origin}") from None
    for place in list(findings.refused):
        findings.refuse(place, origin)
    return opened if findings.refused else renumbered  # `check` counts the unknown classes too


def _classes_in(path: str, options: SourceOptions) -> list[str] | None:
    """By the quickest way. None where each split states all of its classes."""
    if path.lower().endswith(_LISTS):
        return classes_in_list(path, options)
    if path.lower().endswith(".json"):
        return classes_in_coco(path)
    if path.lower().endswith(_YAML) or storage.exists(os.path.join(path, packed.MANIFEST)):
        return None
    if os.path.isdir(path) and not voc.annotation_files(path, options):
        return None if options.flat else in_order(class_folders(path), path, options, Findings())
    return _open(path, options.model_copy(update={"root": None}), None, Findings()).class_names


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
    if images := pictures_among(paths):
        return open_matches(pattern, images, *rest)
    if files := ending_in(_PARQUET):
        from jaxaug.data.sources.parquet import Parquet  # pyarrow takes a while to import

        return Items(Parquet(pattern, files, findings), *rest)
    if files := ending_in(_TARS):
        return Items(Tars(pattern, files, findings), *rest)
    if files := ending_in((".xml",)):
        return voc.open_voc(pattern, voc.VocFiles(files), *rest)
    return Records(RecordFiles(paths, findings), options, class_names)
