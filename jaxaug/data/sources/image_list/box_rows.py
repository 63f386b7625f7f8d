"""A list with a row for each box."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxaug._util import limits
from jaxaug._util.box_formats import as_corners
from jaxaug.data.sources.common.box_table import BoxTable
from jaxaug.data.sources.image_list import class_labels
from jaxaug.data.sources.image_list.cell_values import Table
from jaxaug.data.sources.image_list.header import Columns, index_of
from jaxaug.data.sources.image_list.options import Given, ListOptions
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, brief

# Each box format by its columns' titles, in lower case and without spaces, dashes or "bbox".
_TITLES = {
    "xyxy": ("xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom"),
    "cxcywh": (
        *("cx cy w h", "cx cy width height", "xc yc w h", "xcenter ycenter w h"),
        *("xcenter ycenter width height", "centerx centery width height"),
    ),
    "xywh": (
        *("x y w h", "x y width height", "xmin ymin w h", "xmin ymin width height"),
        *("left top w h", "left top width height"),
    ),
}
_SIZES = ("height width", "imageheight imagewidth", "imgheight imgwidth")


class BoxColumns(NamedTuple):
    box: list[int]
    """Four, or one that has four numbers in each cell."""
    box_format: str
    label: list[int]
    size: list[int]
    """The image's height and width, if the list has them."""


def box_columns(place: str, first: list[str], columns: Columns, options: ListOptions) -> BoxColumns:
    header = columns.header
    if header is None:  # as RetinaNet's lists: a path, four numbers, and perhaps a class
        rest = [i for i in range(len(first)) if i != columns.path]
        if len(rest) not in (4, 5):
            raise InputError(
                f"{place}: expected a path, a box and a class, got {brief(first)}. Add a header."
            )
        return BoxColumns(rest[:4], options.box_format or "xyxy", rest[4:], [])
    bare = [re.sub(r"[\s_-]", "", cell.lower()) for cell in header]
    titles = [re.sub(r"^b?box(?=.)", "", title) for title in bare]

    def find(known: Sequence[str]) -> list[int]:
        present = (names.split() for names in known if set(names.split()) <= set(titles))
        return [titles.index(title) for title in next(present, [])]

    found = [(box, name) for name, known in _TITLES.items() if (box := find(known))]
    in_one_cell = [i for i, title in enumerate(bare) if title in ("bbox", "box")]
    box, box_format = found[0] if found else (in_one_cell, None)
    if options.box_columns:
        box = [index_of(x, header, f"box_columns for {place}:") for x in options.box_columns]
        box_format = next((name for own, name in found if own == box), None)
    if len(box) not in (1, 4):
        raise InputError(
            f"{place}: cannot tell the box among {brief(header)}. Set box_columns to its four."
        )
    if not (box_format := options.box_format or box_format):
        raise InputError(
            f"{place}: set box_format to say what {brief([header[i] for i in box])} hold."
        )
    size = find(_SIZES)
    return BoxColumns(box, box_format, columns.labels, [] if set(size) & set(box) else size)


def box_table(
    table: Table, paths: Paths, columns: BoxColumns, options: ListOptions, given: Given
) -> tuple[BoxTable, list[str]]:
    """`paths` has an entry for each row. A row with no box is an image of the background."""
    numbers = _numbers(table, columns.box)
    has_box = np.isfinite(numbers).all(axis=1)
    for row in np.flatnonzero(~has_box & np.isfinite(numbers).any(axis=1)).tolist():
        table.refuse(row, "its box lacks one of its four numbers.")
    names, labels = _classes(table, columns.label, has_box, options, given)
    boxes, shares = as_corners(numbers, columns.box_format), options.box_units == "fractions"
    reach = np.abs(boxes[has_box]).max(initial=0)
    if (reach > 2) if shares else (0 < reach <= 1.5 and np.any(boxes[has_box] % 1)):
        other = "pixels" if shares else "fractions"
        table.findings.refuse(table.path, f"its boxes reach {reach:g}: set box_units to {other!r}.")
    boxes[:, :2] -= 0 if shares else options.box_origin or 0
    index_of_path: dict[str, int] = {}
    owners = np.array([index_of_path.setdefault(path, len(index_of_path)) for path in paths])
    sizes = np.zeros((len(index_of_path), 2), int)
    if columns.size:
        stated = np.nan_to_num(np.stack([table.numbers(i, blanks=True) for i in columns.size], 1))
        sound = np.all((stated >= 1) & (stated <= limits.OUTPUT_PIXELS), 1, keepdims=True)
        sizes[owners] = stated * sound
    objects = np.column_stack([owners, labels, boxes])[has_box & (labels >= 0)]
    files = Paths("", index_of_path)
    return BoxTable(files, sizes, objects, options, table.findings, shares=shares), names


def _numbers(table: Table, box: list[int]) -> np.ndarray:
    if len(box) == 4:
        return np.stack([table.numbers(column, blanks=True) for column in box], 1)
    parts = [re.findall(r"[^\s,;\[\]()]+", cell) for cell in table.cells[box[0]]]
    for row, own in enumerate(parts):
        if len(own) not in (0, 4):
            table.refuse(row, f"its box has {len(own)} numbers, and not four.")
    cells = zip(*(own if len(own) == 4 else [""] * 4 for own in parts), strict=True)
    return np.stack([table.numbers(box[0], column, blanks=True) for column in cells], 1)


def _classes(
    table: Table, label: list[int], has_box: np.ndarray, options: ListOptions, given: Given
) -> tuple[list[str], np.ndarray]:
    """The names, and each row's label, or -1."""
    if not label:
        return list(given or ["object"]), np.zeros(len(has_box), int)
    cells = table.cells[label[0]]
    for row in np.flatnonzero(has_box).tolist():
        if not cells[row]:
            table.refuse(row, "its box has no class.")
        elif "\n" in cells[row]:
            table.refuse(row, "its class has a line break. Is a quote left open?")
    column = table.only(np.flatnonzero(has_box)).labels(label[0], one_for_an_image=False)
    if not column.first_lines:
        return list(given or ["object"]), np.full(len(cells), -1)
    names, numbers = class_labels.classes(column, options, given, table.findings)
    return names, np.array([numbers.get(cell, -1) for cell in cells])
