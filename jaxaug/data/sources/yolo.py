"""A data set in YOLO's layout, by its data.yaml. Its `download` script is never run."""

import array
import math
import os
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from jaxaug._util import limits
from jaxaug._util.files import read_text
from jaxaug._util.progress import progress
from jaxaug.config.schema import Schema
from jaxaug.config.yaml_text import parse_yaml
from jaxaug.data.findings import Findings
from jaxaug.data.sources import options as opts
from jaxaug.data.sources.common import finding_files, listing
from jaxaug.data.sources.common.box_table import BoxTable, read_label_file
from jaxaug.data.sources.common.class_names import check_label, numbered_classes, renumbering
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.common.split_names import SPELLINGS, usual_spelling
from jaxaug.data.sources.place import Place
from jaxaug.data.storage import filesystem
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, brief

_TEXT_KEYS = re.compile(r"(path|train|val|test|names)(\..*)?")
_PointCount = Annotated[int, pydantic.Field(ge=1, le=limits.KEYPOINTS)]


class _Description(Schema):
    model_config = pydantic.ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    path: str | None = None
    names: list[str] | dict[int, str] | None = None
    nc: Annotated[int, pydantic.Field(ge=1, le=limits.CLASSES)] | None = None
    kpt_shape: tuple[_PointCount, Literal[2, 3]] | None = None
    flip_idx: list[int] | None = None

    def flip_pairs(self, path: str) -> list[tuple[int, int]]:
        order, count = self.flip_idx or [], self.kpt_shape[0] if self.kpt_shape else 0
        if order and not (sorted(order) == [*range(count)] == [order[i] for i in order]):
            raise InputError(
                f"{path}: flip_idx must give the mirrored twin of each of the {count} keypoints, "
                f"got {brief(order)}."
            )
        return [(point, twin) for point, twin in enumerate(order) if point < twin]

    def class_names(self, path: str) -> list[str]:
        names = self.names or numbered_classes(self.nc or 0)
        if isinstance(names, dict):
            if sorted(names) != list(range(len(names))):
                raise InputError(f"{path}: names must count from 0, got {brief(sorted(names))}.")
            names = [names[label] for label in sorted(names)]
        if not names:
            raise InputError(
                f"{path} is read as a YOLO data.yaml, but it has no `names` of classes. "
                "If it is a jaxaug config, give the path of its data."
            )
        if self.nc not in (None, len(names)):
            raise InputError(f"{path} has {len(names)} names and nc={self.nc}: give the classes.")
        return names


class YoloOptions(opts.LabelOffset, opts.Splits, opts.Root, opts.BoxFormat, opts.MaskRoot):
    keypoints: Annotated[bool, opts.KEYPOINTS] = False
    """Adds "keypoints" and "keypoint_visible" to each batch."""


class Yolo(Files):
    """Boxes and keypoints in YOLO's layout.

    Args:
        source: The data set's data.yaml. `root` takes the place of the `path` in it.

    Example:
        >>> jaxaug.data.Yolo("yolo/data.yaml", split="val").class_names
        ['cat', 'dog']
    """

    options: YoloOptions
    file_endings = (".yaml", ".yml")
    knows_all_classes = takes_split = True

    def find_files(self, place: Place) -> None:
        path, options, findings = place.path, self.options, self.findings
        content = parse_yaml(read_text(path), path, _TEXT_KEYS)
        description = _Description.parse(content, path)
        own, given = description.class_names(path), options.class_names
        shape = description.kpt_shape
        labels = (given and renumbering(path, own, given)) or range(len(own))
        if options.keypoints and not shape:
            raise InputError(f"{path} has no kpt_shape, which keypoints=True needs. Add it.")
        entries = _split(path, content, options)
        base = (description.path or "").replace("\\", "/")
        images = [image for x in entries for image in _images(path, x, base, options, findings)]
        rows, points, background = array.array("d"), array.array("f"), []

        def add(index: int, text: str) -> None:
            stored, corners, keypoints = _object(text, shape, options.box_format or "cxcywh")
            label = labels[check_label(stored, len(own), options.label_offset)]
            rows.extend((index, label, *corners))
            points.extend(keypoints)

        with progress("Reading labels", len(images), "files") as advance:
            for index, image in enumerate(images):
                advance()
                if not os.path.lexists(file := _label_file(image)):
                    background.append(image)
                    continue
                seen = set[tuple[str, ...]]()
                for line, text in enumerate(read_label_file(file, findings).splitlines(), 1):
                    try:
                        if (words := tuple(text.split())) in seen:  # Ultralytics drops it too
                            findings.pass_over("repeat an earlier line", [f"{file}, line {line}"])
                        elif words:
                            add(index, text)
                            seen.add(words)
                    except InputError as error:
                        findings.refuse(f"{file}, line {line}", str(error))
        _check_background(background, description, findings)
        if images and len(background) == len(images):
            findings.refuse(path, f"no image has a label file, such as {_label_file(images[0])}.")
        table, sizes = np.array(rows).reshape(-1, 6), np.zeros((len(images), 2), int)
        wanted = np.array(points).reshape(-1, shape[0], 3) if shape and options.keypoints else None
        boxes = BoxTable(Paths("", images), sizes, table, options, findings, wanted, shares=True)
        self.take_boxes(boxes, list(given or own))
        self.flip_pairs = description.flip_pairs(path) if options.keypoints else ()


def _check_background(images: Sequence[str], description: _Description, findings: Findings) -> None:
    """Takes images with no label file. Boxes that belong to no image may well be theirs."""
    find = finding_files.ImageFinder()
    by_folder = {os.path.dirname(_label_file(image)): image for image in reversed(images)}
    for folder, image in by_folder.items():
        for file in filesystem.matching(os.path.join(folder, "*")):
            stem, ending = os.path.splitext(os.path.basename(file))
            usual = ending == ".txt" and find(os.path.dirname(image), stem)
            if ending.lower() == ".txt" and not usual and _holds_boxes(file, description):
                findings.refuse(
                    file,
                    f"it has the boxes of no image, and {image} has no label file. Rename it as "
                    "its image is named, or give each background image an empty label file.",
                )


def _holds_boxes(file: str, description: _Description) -> bool:
    first_line = read_label_file(file, Findings()).strip().partition("\n")[0]
    try:
        _object(first_line, description.kpt_shape, "cxcywh")
    except InputError:  # such as the classes.txt of a labelling tool
        return False
    return True


def _split(path: str, content: dict[str, Any], options: YoloOptions) -> list[str]:
    split = options.wanted_split
    spellings = (split, *SPELLINGS.get(usual_spelling(split), ()))
    key = next(filter(content.get, spellings), "")
    try:
        return pydantic.TypeAdapter(opts.Names).validate_python(content.get(key))
    except pydantic.ValidationError:
        present = ", ".join(key for key in ("train", "val", "test") if content.get(key)) or "none"
        raise InputError(
            f"{path} has no path for {split!r}. Set split. Valid: {present}."
        ) from None


def _images(
    path: str, entry: str, base: str, options: YoloOptions, findings: Findings
) -> list[str]:
    """Of a folder or a list of paths. `base` is the file's `path`, often another machine's."""
    here = os.path.dirname(path)
    roots = [options.root] if options.root else [os.path.join(here, base), base or here, here]
    root, start = _where([entry := entry.replace("\\", "/")], roots, path)
    if os.path.isdir(place := _from(root, entry, start)):
        return list(listing.images_under(place, findings))
    lines = list(filter(None, map(str.strip, read_text(place).replace("\\", "/").splitlines())))
    if not lines:
        return []
    roots = (
        [os.path.dirname(place)] if lines[0].startswith("./") else [root, os.path.dirname(place)]
    )
    root, start = _where(lines[: finding_files.TRIED], roots, place)
    beside = os.path.dirname(place)
    return [_from(beside, x, 0) if x.startswith("./") else _from(root, x, start) for x in lines]


def _where(names: Sequence[str], roots: Sequence[str], origin: str) -> tuple[str, int]:
    """The root that has one of `names`, and how many folders at their start to leave out.

    Exports start their paths with "..", "data" or a folder of the machine that made them. The last
    two parts always stay, or a missing val/images would be taken for the images of every split.
    """
    for start in range(max(names[0].count("/"), 1 + names[0].startswith(("../", "data/")))):
        for root in roots:
            if any(os.path.exists(_from(root, name, start)) for name in names):
                return root, start
    missing = os.path.join(roots[0], names[0])
    raise InputError(f"{origin}: there is no {missing}. Set root to the data set's folder.")


def _from(root: str, name: str, start: int) -> str:
    return os.path.normpath(os.path.join(root, name.split("/", start)[-1]))


def _label_file(image: str) -> str:
    """With "labels" for the last "images" in the path, or else beside the image."""
    stem, images = os.path.splitext(os.path.abspath(image))[0], f"{os.sep}images{os.sep}"
    usual = f"{os.sep}labels{os.sep}".join(stem.rsplit(images, 1)) + ".txt"
    return f"{stem}.txt" if not os.path.lexists(usual) and os.path.isfile(f"{stem}.txt") else usual


def _object(
    text: str, shape: tuple[int, int] | None, box_format: str
) -> tuple[int, list[float], list[float]]:
    """A line's class, its box's corners, and x, y and the visibility of each keypoint."""
    try:
        label, *values = (float(word.replace(",", ".")) for word in text.split())
    except ValueError:
        label, values = math.nan, []
    extra = len(values) - 4
    fits = extra == shape[0] * shape[1] if shape else extra >= 0 and extra % 2 == 0
    seen = values[6::3]  # where a keypoint has its visibility
    posed = extra > 0 and extra % 3 == 0 and set(seen) <= {0, 1, 2}
    if posed and not shape and (2 in seen or not fits):
        raise InputError(f"it has {extra // 3} keypoints, so the YAML file needs a kpt_shape.")
    if not (fits and label.is_integer() and all(map(math.isfinite, values))):
        rest = f"and {shape[0]} keypoints" if shape else "or the class and a polygon's points"
        raise InputError(f"expected a class, x, y, width and height, {rest}; got {brief(text)}.")
    if max(values[:4] if shape else values) > 2:
        raise InputError(f"{brief(text)} is in pixels, but YOLO's boxes are shares of 0..1.")
    if extra and not shape:
        xs, ys = values[::2], values[1::2]
        return int(label), [min(xs), min(ys), max(xs), max(ys)], []
    x, y, width, height = values[:4]  # without NumPy, which is slow for one box
    if box_format == "cxcywh":
        x, y = x - width / 2, y - height / 2
    corners = values[:4] if box_format == "xyxy" else [x, y, x + width, y + height]
    points = []
    for start in range(4, len(values), shape[1]) if shape else ():
        point = values[start : start + (shape[1] if shape else 0)]
        points += [*point[:2], point[2] if len(point) > 2 else float(min(point) >= 0 < max(point))]
    return int(label), corners, points
