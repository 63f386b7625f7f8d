"""Tells which columns of a list have the path, the label, a box and the other fields."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from jaxaug.data.example import IMAGE_SUFFIXES, check_field_name
from jaxaug.data.sources.common.split_names import is_split_name
from jaxaug.data.sources.image_list.class_labels import TITLES, plain
from jaxaug.data.sources.image_list.csv_rows import Row, looks_like_a_file
from jaxaug.data.sources.image_list.options import ListOptions
from jaxaug.errors import InputError, brief, check_choice

_PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "img")
_NAME_COLUMNS = ("image_path", "img_path", "image_name", "fname", "image_id", "imageid", "id")
_OTHER_TITLES = {
    "multi": ("labels", "tags", "classes"),
    "text": ("caption", "text"),
    "boxes": ("labelname", "label_name", "name"),
}


class Columns(NamedTuple):
    path: int
    labels: list[int]
    header: list[str] | None
    fields: dict[str, int]


def index_of(title: str, header: Sequence[str], option: str) -> int:
    """By the title as it is written, or else in another letter case."""
    titles = [plain(cell) for cell in header]
    if title not in header and plain(title) in titles:
        return titles.index(plain(title))
    return header.index(check_choice(option, title, header))


def columns_of(
    path: str, first: Row, second: Sequence[str], root: str, options: ListOptions
) -> Columns:
    """Takes the first row, which may be a header, and the cells of the second."""
    (line, cells), label_type = first, options.label_type or "class"
    place, filled = f"{path}, line {line}", [i for i, cell in enumerate(cells) if cell]
    if len(filled) < 2 and label_type in ("class", "float", "text"):
        raise InputError(f"{place}: expected a path and a label, got {brief(cells)}.")
    if files := [i for i in filled if _is_file(cells[i], root)]:
        return _without_header(place, cells, files[0], options)

    def named(option: str) -> list[int]:
        given = getattr(options, option) or []
        titles = [given] if isinstance(given, str) else given
        return [index_of(title, cells, f"{option} for {path}:") for title in titles]

    def usual(known: Sequence[str]) -> list[int]:
        titles = [plain(cell) for cell in cells]
        return [titles.index(title) for title in known if title in titles][:1]

    paths = named("path_column") or usual(_PATH_COLUMNS)
    labels = named("label_column") or usual((*_OTHER_TITLES.get(label_type, ()), *TITLES))
    if label_type == "boxes":
        labels = named("label_column") or usual((*TITLES, *_OTHER_TITLES["boxes"]))
    if not options.label_column and _is_the_rows_number(labels, cells, second):
        labels = usual([title for title in TITLES if title != "index"])
        filled = [i for i in filled if plain(cells[i]) != "index"]
    if len(filled) <= 2:
        paths = paths or [i for i in filled if i not in labels][:1]
        labels = labels or [i for i in filled if i not in paths and label_type != "boxes"][:1]
    paths, labels = paths or usual(_NAME_COLUMNS), [] if label_type == "none" else labels
    if not paths or paths[0] in labels or not (labels or label_type in ("none", "boxes")):
        raise InputError(
            f"{place}: cannot tell the path and the label among the columns {brief(cells)}. "
            "Set path_column and label_column."
        )
    if len(labels) > 1 and label_type not in ("multi", "float"):
        raise InputError("With several label_column names, set label_type to 'multi' or 'float'.")
    fields = dict(zip(map(check_field_name, options.fields or ()), named("fields"), strict=True))
    return Columns(paths[0], labels, cells, fields)


def _is_the_rows_number(labels: list[int], header: list[str], cells: Sequence[str]) -> bool:
    """Whether "index" is as pandas writes it, and no class: first, or beside a column of names."""
    if not labels or plain(header[labels[0]]) != "index":
        return False
    words = [x for x in cells if x[:1].isalpha() and not looks_like_a_file(x)]
    return labels[0] == 0 or any(not is_split_name(word) for word in words)


def _without_header(place: str, cells: list[str], path: int, options: ListOptions) -> Columns:
    label_type = options.label_type or "class"
    others = [i for i, cell in enumerate(cells) if cell and i != path]
    named = options.path_column or options.label_column or options.fields or options.box_columns
    if named or (len(others) > 1 and label_type in ("class", "text")):
        boxes = " These look like boxes: set label_type to 'boxes'." * (len(others) > 4)
        raise InputError(
            f"{place}: without a header a list has two columns, a path and a label; got "
            f"{brief(cells)}.{boxes} Add a header, and set path_column and label_column."
        )
    return Columns(path, [] if label_type in ("none", "boxes") else others, None, {})


def _is_file(cell: str, root: str) -> bool:
    endings = ("", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES))
    paths = (os.path.join(root, cell + ending) for ending in endings)
    return looks_like_a_file(cell) or any(map(os.path.isfile, paths))
