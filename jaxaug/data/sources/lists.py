"""A CSV or text file of paths and labels."""

import array
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import list_labels, locating
from jaxaug.data.sources.base import IMAGE_SUFFIXES, Files, Paths
from jaxaug.data.sources.table import Row, looks_like_a_file, read_rows
from jaxaug.errors import InputError, brief, check_choice

_PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "img")
_NAME_COLUMNS = ("image_path", "img_path", "image_name", "fname", "image_id", "imageid", "id")
_BOX_COLUMN = re.compile(r"b?box.*|[xy]_?(min|max|[012]|center|centre|c)?|left|top")


class _Columns(NamedTuple):
    path: int
    label: int
    header: list[str] | None


def open_list(
    path: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Files:
    """Paths are relative to `options.root`, or else to the list. Labels are numbers or names."""
    root, rows = options.root or os.path.dirname(path), read_rows(path)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path} lists no images.")
    columns = _columns(path, first, root, options)
    rows = rows if columns.header else itertools.chain([first], rows)
    entries = _entries(path, rows, columns, len(first[1]), findings)
    head = list(itertools.islice(entries, locating.TRIED))
    if not head and not findings.refused:
        raise InputError(f"{path} lists no images.")
    place = f"{path}, line {head[0][0] if head else 1}"
    _refuse_more_columns(place, head[0][1] if head else "", root)
    names = [name for _, name, _ in head]
    root, locate = locating.locator(place, names, [root], bool(options.root), findings)

    texts: dict[str, int] = {}  # each label as written, numbered as it comes
    table = array.array("q")  # for each row: its line, its label's number, and a hash of its path

    def located() -> Iterator[str]:
        for line, name, label in itertools.chain(head, entries):
            try:
                yield (name := locate(name))
                table.extend((line, texts.setdefault(label, len(texts)), hash(name)))
            except InputError as error:
                findings.refuse(f"{path}, line {line}", str(error))

    paths = Paths(root, located())
    lines, written, hashes = np.array(table).reshape(-1, 3).T
    if not len(paths):
        return Files(paths, [], [])
    last = paths[len(paths) - 1]
    if not os.path.isfile(last) and not looks_like_a_file(os.path.relpath(last, root or ".")):
        # A spreadsheet's total would become a class.
        name = os.path.basename(last)
        findings.refuse(f"{path}, line {lines[-1]}", f"{name!r} is not a file. Remove that row.")
    _check_repeats(path, paths, lines, written, hashes, columns, options, findings)
    first_lines = lines[np.unique(written, return_index=True)[1]].tolist()
    title = columns.header[columns.label] if columns.header else None
    column = list_labels.Column(path, title, dict(zip(texts, first_lines, strict=True)), len(lines))
    classes, numbers = list_labels.classes(column, options, class_names, findings)
    labels = np.array([numbers.get(text, -1) for text in texts], np.int32)[written]
    if np.any(labels < 0):  # refused, and only `check` goes on
        kept = np.flatnonzero(labels >= 0)
        paths, labels = Paths("", (paths[index] for index in kept)), labels[kept]
    return Files(paths, labels, classes)


def _entries(
    path: str, rows: Iterator[Row], columns: _Columns, width: int, findings: Findings
) -> Iterator[tuple[int, str, str]]:
    """The line, the path and the label of each sound row."""
    for line, cells in rows:
        name, label = (
            (cells[columns.path], cells[columns.label]) if len(cells) >= width else ("", "")
        )
        if "\n" in name or "\n" in label:
            findings.refuse(f"{path}, line {line}", "a quote is left open. Close or remove it.")
        elif not (name and label) or any(cells[width:]):
            wanted = f"expected {width} cells with a path and a label, got {brief(cells)}."
            findings.refuse(f"{path}, line {line}", wanted)
        elif cells != columns.header:  # files that were joined repeat it
            yield line, name, label


def _columns(path: str, first: Row, root: str, options: SourceOptions) -> _Columns:
    line, cells = first
    filled = [i for i, cell in enumerate(cells) if cell]
    if len(filled) < 2:
        raise InputError(f"{path}, line {line}: expected a path and a label, got {brief(cells)}.")
    files = [i for i in filled if _is_file(cells[i], root)]
    if files:
        if len(filled) > 2 or options.path_column or options.label_column:
            boxes = " These look like boxes, one in each row." * (len(filled) > 5)
            raise InputError(
                f"{path}, line {line}: without a header a list has two columns, a path and a "
                f"label; got {brief(cells)}.{boxes} Add a header, and set path_column and "
                "label_column."
            )
        return _Columns(files[0], filled[filled[0] == files[0]], None)

    titles = [list_labels.plain(cell) for cell in cells]

    def find(option: str, usual: Sequence[str]) -> int | None:
        if given := getattr(options, option):
            if given not in cells and list_labels.plain(given) in titles:
                return titles.index(list_labels.plain(given))
            return cells.index(check_choice(f"{option} for {path}:", given, cells))
        return next((titles.index(title) for title in usual if title in titles), None)

    path_at, label_at = find("path_column", _PATH_COLUMNS), find("label_column", list_labels.TITLES)
    if len(filled) == 2:
        path_at = filled[label_at == filled[0]] if path_at is None else path_at
        label_at = filled[path_at == filled[0]] if label_at is None else label_at
    path_at = find("path_column", _NAME_COLUMNS) if path_at is None else path_at
    if path_at is None or label_at is None or path_at == label_at:
        raise InputError(
            f"{path}, line {line}: cannot tell the path and the label among the columns "
            f"{brief(cells)}. Set path_column and label_column."
        )
    return _Columns(path_at, label_at, cells)


def _is_file(cell: str, root: str) -> bool:
    endings = ("", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES))
    return looks_like_a_file(cell) or any(
        os.path.isfile(os.path.join(root, cell + ending)) for ending in endings
    )


def _refuse_more_columns(place: str, name: str, root: str) -> None:
    """Where spaces part the columns, all but the last have gone into the path."""
    first, *rest = name.split() or [""]
    if rest and os.path.isfile(os.path.join(root, first)):
        if os.path.exists(os.path.join(root, name)):
            return
        raise InputError(
            f"{place}: {first} has {len(rest) + 1} columns after it, as boxes or several labels "
            "would. A list has one label. For more columns, save it as a CSV with a header, and "
            "set label_column."
        )


def _check_repeats(
    path: str,
    paths: Paths,
    lines: np.ndarray,
    labels: np.ndarray,
    hashes: np.ndarray,
    columns: _Columns,
    options: SourceOptions,
    findings: Findings,
) -> None:
    """A file may be listed twice to see it more often. With boxes or two labels, it is no class."""
    order = np.argsort(hashes, kind="stable")
    repeated = np.flatnonzero(np.diff(hashes[order]) == 0)
    earlier, later = order[repeated], order[repeated + 1]
    boxes = [x for x in columns.header or () if _BOX_COLUMN.fullmatch(list_labels.plain(x))]
    differing = labels[earlier] != labels[later]
    if len(later) and boxes and not options.label_column:
        findings.refuse(
            f"{path}, line {lines[later.min()]}",
            f"{paths[later.min()]} comes again, and {brief(boxes)} look like a row for each box. "
            "Set label_column to take each row as an image with that one label.",
        )
    elif differing.any():
        again = later[differing].min()
        findings.doubt(
            "repeats",
            f"{path}, line {lines[again]}: {paths[again]} comes again with another label, as do "
            f"{differing.sum() - 1} more rows. Each row is an image with one label.",
        )
