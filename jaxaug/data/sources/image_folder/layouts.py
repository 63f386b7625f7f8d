"""Tells a folder of classes from the other ways that data sets are laid out."""

import os
import re
from collections.abc import Mapping, Sequence

from jaxaug.data.findings import Findings
from jaxaug.data.sources.common.split_names import is_split_name, usual_spelling
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError

_SPLIT = re.compile(r"(\w+[_-])?(train|training|val|valid|validation|test|testing)[\d_-]*(set)?")
_IMAGES = re.compile(r"(jpeg|all|raw)?_?(images?|imgs?|photos|pictures|pics)|jpe?g|png|data|all")
_TARGETS = re.compile(
    r"masks?|labels?|annotations?|anns?|gt\w*|ground_?truth|seg(mentation\w*)?|trimaps|depth"
)
_LABEL_FILE = re.compile(r"(?!readme|licen[cs]e).*\.(csv|tsv|txt|json|xml|mat)", re.IGNORECASE)
_OVERRULE = "To take it as it is, set label_type to 'class'."


def check_folder_names(root: str, names: Sequence[str]) -> None:
    """What can be told before the folders are listed."""
    images, targets, splits = (
        [name for name in names if kind.fullmatch(name.lower())]
        for kind in (_IMAGES, _TARGETS, _SPLIT)
    )
    if all(map(is_split_name, names)) or (len(splits) > 1 and 2 * len(splits) >= len(names)):
        found = ", ".join(splits or names)
        raise InputError(f"{root} holds splits ({found}): give the folder of one. {_OVERRULE}")
    if images and targets and len(names) < 10:
        raise InputError(
            f"{root} has {images[0]}/ and {targets[0]}/, which look like images and their masks "
            f"or labels, not like classes. For masks, give {images[0]}/ and set mask_root; for "
            f"YOLO's labels, give its data.yaml. {_OVERRULE}"
        )


def check_contents(
    root: str, inside: Mapping[str, set[str]], beside: Sequence[str], findings: Findings
) -> None:
    """`inside` has, for each class with images, the sub-folders that hold them.

    An empty name there stands for the class's own folder. `beside` are the files in `root`.
    """
    for cause in (_only_class(root, inside, beside), _split_inside(inside), _same_inside(inside)):
        if cause:
            findings.refuse(root, f"{cause} {_OVERRULE}")
            return


def _only_class(root: str, inside: Mapping[str, set[str]], beside: Sequence[str]) -> str | None:
    if len(inside) != 1:
        return None
    [(name, folders)] = inside.items()
    found = f"all images are in one class, {name!r}."
    lists = [path for path in beside if _LABEL_FILE.fullmatch(os.path.basename(path))]
    if len(folders - {""}) > ("" in folders):
        return f"{found} For its sub-folders as the classes, give {os.path.join(root, name)}."
    if lists or _IMAGES.fullmatch(name.lower()):
        where = f", such as {lists[0]}" if lists else ""
        return f"{found} Give a list of paths and labels{where}, or set label_type to 'none'."
    return None


def _split_inside(inside: Mapping[str, set[str]]) -> str | None:
    for name, folders in inside.items():
        twins = sorted(folders & inside.keys() - {name})
        if len(twins) > (not _SPLIT.fullmatch(name.lower())):
            return f"{name}/ holds the classes again, such as {twins[0]}/. Move it out."
        if name.lower() in ("val", "validation"):
            return f"{name}/ is a split, and no class. Move it out."
        splits = sorted(filter(is_split_name, folders))
        if len({*map(usual_spelling, splits)}) > 1:
            return (
                f"{name}/ holds splits ({', '.join(splits)}). Give a list of one split's paths "
                "and labels."
            )
    return None


def _same_inside(inside: Mapping[str, set[str]]) -> str | None:
    """As when each camera or each download has the same class folders."""
    first = next(iter(inside.values()), set())
    alike = all(folders == first for folders in inside.values())
    if alike and "" not in first and 1 < len(inside) <= len(first):
        return (
            f"every folder holds the same sub-folders, such as {min(first)}/. For those as the "
            "classes, give a glob such as 'FOLDER/*/*/*.jpg'."
        )
    return None


def check_one_split(pattern: str, paths: Paths, findings: Findings) -> None:
    """Refuses a glob that reaches into the class folders of several splits."""
    above = {os.path.dirname(os.path.dirname(path)) for path in paths}
    below_root = (path.removeprefix(paths.root).split(os.sep) for path in above)
    splits = sorted({name for parts in below_root for name in parts if is_split_name(name)})
    if len(splits) > 1:
        found = f"it takes in several splits ({', '.join(splits)})."
        findings.refuse(pattern, f"{found} Name one in the glob. {_OVERRULE}")
