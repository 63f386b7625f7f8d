"""Tells a folder of classes from the other ways that data sets are laid out."""

import os
import re
from collections.abc import Sequence

from jaxaug.data.findings import Findings
from jaxaug.data.sources.base import IMAGE_SUFFIXES
from jaxaug.errors import InputError

_SPLIT = re.compile(r"(\w+[_-])?(train|training|val|valid|validation|test|testing)[\d_-]*(set)?")
_PLAIN_SPLITS = {"train", "training", "val", "valid", "validation", "test"}
_IMAGES = re.compile(r"(jpeg|all|raw)?_?(images?|imgs?|photos|pictures|pics)|jpe?g|png|data|all")
_TARGETS = re.compile(
    r"masks?|labels?|annotations?|anns?|gt\w*|ground_?truth|seg(mentation\w*)?|trimaps|depth"
)
_LABEL_FILES = (".csv", ".tsv", ".txt", ".json", ".xml", ".mat", ".yaml")
_OTHER_PICTURES = (".heif", ".hif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm", ".exr")
_OVERRULE = "If these are the classes, give class_names."


def check_folder_names(root: str, names: Sequence[str], findings: Findings) -> None:
    if set(map(str.lower, names)) <= _PLAIN_SPLITS:
        raise InputError(f"{root} holds splits ({', '.join(names)}): give the folder of one.")
    images, targets, splits = (
        [name for name in names if kind.fullmatch(name.lower())]
        for kind in (_IMAGES, _TARGETS, _SPLIT)
    )
    if images and targets and len(names) < 10:
        raise InputError(
            f"{root} has {images[0]}/ and {targets[0]}/, which look like images and their masks "
            f"or labels, not like classes. For masks, give {images[0]}/ and set mask_root; for "
            f"YOLO's labels, give its data.yaml. {_OVERRULE}"
        )
    if len(splits) > 1 and 2 * len(splits) >= len(names):
        found = f"the classes {splits[0]!r} and {splits[1]!r} look like splits"
        findings.doubt("layout", f"{root}: {found}. Give the folder of one. {_OVERRULE}")


def check_only_class(
    root: str, name: str, last_path: str, beside: Sequence[str], findings: Findings
) -> None:
    """For a folder whose images are all in the sub-folder `name`. `beside` are its own files."""
    lists = [path for path in beside if path.lower().endswith(_LABEL_FILES)]
    if last_path.count(os.sep) > 1 and not lists:
        cure = f"If its sub-folders are the classes, give {os.path.join(root, name)}."
    elif lists or _IMAGES.fullmatch(name.lower()):
        where = f" Are they in {lists[0]}?" if lists else ""
        cure = f"For labels, give a list of paths and labels as the source.{where}"
    else:
        return
    findings.doubt("layout", f"{root}: all images are in one class, {name!r}. {cure} {_OVERRULE}")


def check_ignored(ignored: Sequence[str], findings: Findings) -> None:
    if lost := [x for x in ignored if x.lower().endswith(_OTHER_PICTURES + IMAGE_SUFFIXES)]:
        findings.doubt(
            "ignored",
            f"{lost[0]} and {len(lost) - 1} more pictures are left out: they are in no class "
            "folder, or in a format that Pillow does not read, such as HEIF, DICOM or camera raw.",
        )
