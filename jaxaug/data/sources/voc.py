"""Pascal VOC's XML files, in its own folders or beside their images."""

import contextlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from lxml import etree

from jaxaug._util import limits
from jaxaug._util.box_formats import as_corners
from jaxaug._util.files import read_text
from jaxaug._util.progress import progress
from jaxaug.data.findings import OTHER_SPLITS
from jaxaug.data.sources.common import finding_files, listing
from jaxaug.data.sources.common.box_table import BoxTable, check_label_file
from jaxaug.data.sources.common.class_names import class_name, in_order
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.common.split_names import SPELLINGS, usual_spelling
from jaxaug.data.sources.options import BoxFormat, ClassOrder, MaskRoot, Root, Splits
from jaxaug.data.sources.place import Place
from jaxaug.data.storage import filesystem
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, brief, reason_of, suggest

_IMAGE_FOLDERS = ("../JPEGImages", "../images", "../Images", ".", "..")  # from the XML file's
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class _Annotation(NamedTuple):
    file_name: str
    size: tuple[int, int]
    names: list[str]
    boxes: list[list[float]]


class VocOptions(ClassOrder, Splits, Root, BoxFormat, MaskRoot):
    box_origin: Literal[0, 1] | None = None
    """The number of the first pixel. By default 1, as in VOC, unless a box has a corner below 1."""


class Voc(Files):
    """Boxes in Pascal VOC's XML files.

    Args:
        source: A folder in VOC's layout, a folder of XML files beside their images, or a glob of
            XML files.

    Example:
        >>> jaxaug.data.Voc("VOC2012", split="val").class_names
        ['cat', 'dog']
    """

    options: VocOptions

    @classmethod
    def recognizes(cls, place: Place, options: Mapping[str, Any]) -> bool:
        if not place.is_folder:
            return bool(place.matches(".xml"))
        wanted = options.get("label_type") in (None, "boxes")
        return wanted and bool(_xml_files(place.path, options.get("flat", False)))

    def find_files(self, place: Place) -> None:
        options, findings = self.options, self.findings
        files, others = self._in_split(place.path) if place.is_folder else ([], [])
        files = files if place.is_folder else place.shards(".xml")
        read: dict[str, _Annotation] = {}
        images, find = [], finding_files.ImageFinder()
        with progress("Reading labels", len(files), "files") as advance:
            for file in dict.fromkeys(files):
                try:
                    annotation = _parse(file)
                    images.append(_image_of(file, annotation.file_name, options, find))
                    read[file] = annotation
                except InputError as error:
                    findings.refuse(file, str(error))
                advance()
        # A glob, a list or a root may well leave out the images of other splits.
        if place.is_folder and not (self.takes_split or options.root or findings.refused):
            self._note_images_without_xml(images)
        found = {name for annotation in read.values() for name in annotation.names}
        if not options.class_names:  # so that a split that lacks a class has the same numbers
            found |= _classes_in(others)
        names = list(options.class_names or in_order(found, place.path, options, findings))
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
        self.take_boxes(BoxTable(Paths("", images), sizes, table, options, findings), names)

    def _in_split(self, folder: str) -> tuple[list[str], list[str]]:
        """The XML files of the wanted split, and those of the others."""
        files, sets = _xml_files(folder), _inside(folder, "ImageSets")
        if not files or not os.path.isdir(sets):
            return list(files.values()), []
        self.takes_split, split = True, self.options.wanted_split
        # Only the images of the segmentation challenge have masks.
        folders = ("Segmentation", "Main", "") if self.options.mask_root else ("Main", "")
        names = (split, *SPELLINGS.get(usual_spelling(split), ()))
        for path in (os.path.join(sets, x, f"{name}.txt") for x in folders for name in names):
            if os.path.isfile(path):
                lines = filter(None, map(str.strip, read_text(path).splitlines()))
                wanted = [_xml_for(line, files) for line in lines]
                others = sorted(set(files.values()).difference(wanted))
                self.findings.pass_over(OTHER_SPLITS, others)
                return wanted, others
        listings = filesystem.matching(os.path.join(sets, "Main", "*.txt"))
        known = [os.path.basename(path)[:-4] for path in listings]
        hint = suggest(split, [name for name in known if "_" not in name] or known)
        raise InputError(f"{sets} has no split {split!r}. Set split. {hint}")

    def _note_images_without_xml(self, images: list[str]) -> None:
        """Labelling tools write no file for an image without objects, nor for one not yet seen."""
        used, masks = set(map(os.path.normpath, images)), self.options.mask_root
        for folder in sorted({os.path.dirname(image) for image in used}):
            entries = listing.entries_in(folder or os.curdir, self.findings)
            found = listing.pictures_among([os.path.normpath(entry.path) for entry in entries])
            if masks and os.path.realpath(os.path.expanduser(masks)) == os.path.realpath(folder):
                continue
            if lost := [path for path in found if path not in used]:
                more = f" (like {len(lost) - 1} more images)" * (len(lost) > 1)
                cure = "If it is background, give it one with no objects."
                self.findings.lost[lost[0]] = f"it{more} has no XML file. {cure}"


def _xml_for(line: str, files: dict[str, str]) -> str:
    """A line of a split's list has a name, a file's name or a path, and perhaps a class's flag."""
    named = re.sub(r"\s+(-?1|0)$", "", line)
    names = [os.path.basename(x.replace("\\", "/")) for x in (line, named, line.split()[0])]
    for stem in (*names, *(os.path.splitext(name)[0] for name in names)):
        if stem in files:
            return files[stem]
    return os.path.join(os.path.dirname(next(iter(files.values()))), f"{named}.xml")


def _inside(folder: str, name: str) -> str:
    """In any letter case."""
    found = (x for x in os.listdir(folder) if x.lower() == name.lower())
    return os.path.join(folder, next(found, name))


def _xml_files(folder: str, flat: bool = False) -> dict[str, str]:
    """By their stems. Empty for a folder of classes, which may have any file beside them."""
    inside = _inside(folder, "Annotations")
    inside = inside if os.path.isdir(inside) else folder
    paths = {x: os.path.join(inside, x) for x in sorted(os.listdir(inside)) if x[0] != "."}
    files = {name[:-4]: path for name, path in paths.items() if name.lower().endswith(".xml")}
    is_other = files and inside == folder and (flat or any(map(os.path.isdir, paths.values())))
    return {} if is_other else files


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
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root: Any = etree.fromstring(filesystem.read_local(file).lstrip(b" \t\r\n"), parser)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    except etree.XMLSyntaxError as error:
        cure = " Save it as UTF-8, or declare its encoding." * ("encoding" in str(error))
        raise InputError(f"it is not sound XML: {reason_of(error)}.{cure}") from None
    if next(root.iter(etree.Entity), None) is not None:
        raise InputError("it has an XML entity, and those are not expanded.")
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
    file_name = (root.findtext("filename") or "").strip()
    return _Annotation(file_name, (size[0], size[1]) if known else (0, 0), names, boxes)


def _number(element: Any, field: str, owner: str) -> float:
    text = element.findtext(field)
    try:
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    except (AttributeError, ValueError):
        pass
    raise InputError(f"{owner} has {brief(text)} as {field}, and no number.")


def _image_of(
    file: str, file_name: str, options: VocOptions, find: finding_files.ImageFinder
) -> str:
    """By the XML file's own name, since the name inside is stale once both were renamed."""
    here = os.path.dirname(file)
    near = [os.path.normpath(os.path.join(here, x)) for x in _IMAGE_FOLDERS]
    folders = [options.root] if options.root else near
    written = os.path.basename(file_name.replace("\\", "/"))
    for stem in (os.path.basename(file)[:-4], os.path.splitext(written)[0], written):
        for folder in folders:
            fitting = find(folder, stem)
            if len(fitting) > 1 and written not in fitting:
                raise InputError(f"its image could be {' or '.join(fitting)}.")
            if fitting:
                return os.path.join(folder, written if written in fitting else fitting[0])
    raise InputError(f"its image {brief(written)} is not in {folders[0]}. Set root to its folder.")
