"""Pascal VOC's XML files, in its own folders or beside their images."""

import contextlib
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import defusedxml.ElementTree
import numpy as np

from jaxaug import limits
from jaxaug.corners import as_corners
from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import locating, storage
from jaxaug.data.sources.base import Paths
from jaxaug.data.sources.class_names import class_name, in_order
from jaxaug.data.sources.detections import Detections, check_label_file
from jaxaug.errors import InputError, brief, suggest
from jaxaug.files import read_text
from jaxaug.progress import progress

_IMAGE_FOLDERS = ("../JPEGImages", "../images", "../Images", ".", "..")  # from the XML file's
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class _Annotation(NamedTuple):
    file_name: str
    size: tuple[int, int]
    names: list[str]
    boxes: list[list[float]]


class VocFiles(NamedTuple):
    wanted: Sequence[str]
    of_other_splits: Sequence[str] | None = None
    """None where there are no splits."""


def annotation_files(folder: str, options: SourceOptions) -> VocFiles | None:
    """Those of a folder in VOC's layout. None for any other folder."""
    entries = {name.lower(): name for name in os.listdir(folder)}
    inside = os.path.join(folder, entries["annotations"]) if "annotations" in entries else folder
    names = sorted(os.listdir(inside)) if os.path.isdir(inside) else []
    files = {
        x[:-4]: os.path.join(inside, x) for x in names if x.lower().endswith(".xml") and x[0] != "."
    }
    if inside == folder and (
        options.flat or any(x[0] != "." and os.path.isdir(os.path.join(folder, x)) for x in names)
    ):
        return None  # a folder of classes may have any file beside them
    sets = os.path.join(folder, entries.get("imagesets", "ImageSets"))
    if not files or not os.path.isdir(sets):
        return VocFiles(list(files.values())) if files else None
    split = options.wanted_split
    for listing in (os.path.join(sets, "Main", f"{split}.txt"), os.path.join(sets, f"{split}.txt")):
        if os.path.isfile(listing):
            ids = [line.strip() for line in read_text(listing).splitlines() if line.strip()]
            wanted = [files.get(x) or os.path.join(inside, f"{x}.xml") for x in ids]
            return VocFiles(wanted, sorted(set(files.values()).difference(wanted)))
    known = [
        os.path.basename(x)[:-4] for x in storage.matching(os.path.join(sets, "Main", "*.txt"))
    ]
    hint = suggest(split, [name for name in known if "_" not in name] or known)
    raise InputError(f"{sets} has no split {split!r}. Set split. {hint}")


def open_voc(
    source: str,
    files: VocFiles,
    options: SourceOptions,
    class_names: Sequence[str] | None,
    findings: Findings,
) -> Detections:
    read: dict[str, _Annotation] = {}
    images, find = [], locating.ImageFinder()
    with progress("Reading labels", len(files.wanted), "files") as advance:
        for file in dict.fromkeys(files.wanted):
            try:
                annotation = _parse(file)
                images.append(_image_of(file, annotation.file_name, options, find))
                read[file] = annotation
            except InputError as error:
                findings.refuse(file, str(error))
            advance()
    found = {name for annotation in read.values() for name in annotation.names}
    if not class_names:  # so that a split that lacks a class has the same numbers
        found |= _classes_in(files.of_other_splits or ())
    names = list(class_names or in_order(found, source, options, findings))
    label_of, rows = {class_name(name): label for label, name in enumerate(names)}, []
    for index, (file, annotation) in enumerate(read.items()):
        for name, box in zip(annotation.names, annotation.boxes, strict=True):
            if name in label_of:
                rows.append((index, label_of[name], *box))
            elif file not in findings.refused:
                hint = suggest(name, names) if len(findings.refused) < 20 else ""
                findings.refuse(file, f"it has the unknown class {brief(name)}. {hint}")
    table = np.array(rows, float).reshape(-1, 6)
    table[:, 2:] = as_corners(table[:, 2:], options.box_format or "xyxy")
    # VOC counts pixels from 1, and a corner below that shows a tool that counts from 0.
    origin = np.all(table[:, 2:] >= 1) if options.box_origin is None else options.box_origin
    table[:, 2:4] -= origin  # the last pixel is inside the box, so that edge stays
    sizes = np.array([annotation.size for annotation in read.values()], int).reshape(-1, 2)
    detections = Detections(Paths("", images), sizes, table, names, options, findings)
    detections.takes_split = files.of_other_splits is not None
    return detections


def _classes_in(files: Sequence[str]) -> set[str]:
    found = set()
    with progress("Reading the other splits' classes", len(files), "files") as advance:
        for file in files:
            with contextlib.suppress(InputError):  # it is named when its own split is opened
                found.update(_parse(file).names)
            advance()
    return found


def _parse(file: str) -> _Annotation:
    check_label_file(file)
    try:
        root = defusedxml.ElementTree.fromstring(storage.read_local(file))
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    except defusedxml.DefusedXmlException:
        raise InputError("it declares an XML entity, and those are not expanded.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not sound XML: {error}.") from None
    if root.tag.lower() != "annotation":
        raise InputError(f"it is not Pascal VOC's XML: it starts with <{root.tag[:40]}>.")
    names, boxes = [], []
    for count, entry in enumerate(root.findall("object"), 1):
        names.append(class_name((entry.findtext("name") or "").strip()))
        if not names[-1]:
            raise InputError(f"its object {count} has no name.")
        boxes.append([_number(entry, f"bndbox/{x}", f"its object {count}") for x in _CORNERS])
    sides = [f"size/{side}" for side in ("height", "width")]
    size = [round(_number(root, x, "it")) if (root.findtext(x) or "").strip() else 0 for x in sides]
    known = 0 < min(size) <= max(size) <= limits.OUTPUT_PIXELS  # some tools write 0
    return _Annotation(
        (root.findtext("filename") or "").strip(),
        (size[0], size[1]) if known else (0, 0),
        names,
        boxes,
    )


def _number(element: Any, field: str, owner: str) -> float:
    text = element.findtext(field)
    try:
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    except (AttributeError, ValueError):
        pass
    raise InputError(f"{owner} has {brief(text)} as {field}, and no number.")


def _image_of(file: str, file_name: str, options: SourceOptions, find: locating.ImageFinder) -> str:
    """By the XML file's own name, since the name inside is stale once both were renamed."""
    here = os.path.dirname(file)
    folders = (
        [options.root]
        if options.root
        else [os.path.normpath(os.path.join(here, x)) for x in _IMAGE_FOLDERS]
    )
    written = os.path.basename(file_name.replace("\\", "/"))
    for stem in (os.path.basename(file)[:-4], os.path.splitext(written)[0], written):
        for folder in folders:
            fitting = find(folder, stem)
            if len(fitting) > 1 and written not in fitting:
                raise InputError(f"its image could be {' or '.join(fitting)}.")
            if fitting:
                return os.path.join(folder, written if written in fitting else fitting[0])
    raise InputError(f"its image {brief(written)} is not in {folders[0]}. Set root to its folder.")
