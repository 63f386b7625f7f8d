"""From a list file to its sound rows, each with the file that it names."""

import array
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.sources.common import finding_files, split_names
from jaxaug.data.sources.image_list import box_rows
from jaxaug.data.sources.image_list.cell_values import Table
from jaxaug.data.sources.image_list.csv_rows import Row, looks_like_a_file, read_rows
from jaxaug.data.sources.image_list.header import Columns, columns_of
from jaxaug.data.sources.image_list.options import ListOptions
from jaxaug.data.sources.options import ALL
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, brief

_Entry = tuple[int, str, list[str]]
"""A row's line, its path as written, and its cells."""


class Parsed(NamedTuple):
    columns: Columns
    boxes: box_rows.BoxColumns | None
    wanted: list[int]
    """The columns that are used, apart from the paths'."""
    splits: list[int]
    """The columns that may put each row in a split."""
    entries: Iterator[_Entry]


def parse(path: str, root: str, options: ListOptions, findings: Findings) -> Parsed:
    label_type = options.label_type or "class"
    head = list(itertools.islice(rows := read_rows(path, label_type), 2))
    if not head:
        raise InputError(f"{path} lists no images.")
    (line, first), boxes = head[0], None
    columns = columns_of(path, head[0], head[-1][1], root, options)
    wanted, width = [*columns.labels, *columns.fields.values()], len(first)
    if label_type == "boxes":
        boxes = box_rows.box_columns(f"{path}, line {line}", first, columns, options)
        wanted = [*boxes.box, *boxes.label, *boxes.size]
    rows = itertools.chain(head[bool(columns.header) :], rows)
    if label_type == "multi" and not columns.header:  # each row has as many labels as it needs
        rows = ((line, [cells[0], "|".join(filter(None, cells[1:]))]) for line, cells in rows)
        columns, wanted, width = Columns(0, [1], None, {}), [1], 2
    splits, titles = [], columns.header if columns.header and options.split != ALL else ()
    for column, title in enumerate(titles):
        free, second = column not in (columns.path, *columns.labels), head[-1][1][column:][:1]
        splits += [column] if free and split_names.may_be_split_column(title, second) else []
    entries = _entries(path, rows, columns, width, label_type, findings)
    return Parsed(columns, boxes, wanted, splits, entries)


def _entries(
    path: str, rows: Iterator[Row], columns: Columns, width: int, kind: str, findings: Findings
) -> Iterator[_Entry]:
    """The sound rows, each of `width` cells."""
    for line, cells in rows:
        if len(cells) < width and kind in ("multi", "boxes", "none"):
            cells += [""] * (width - len(cells))
        name = cells[columns.path] if len(cells) >= width else ""
        label = cells[columns.labels[0]] if name and kind == "class" else ""
        if "\n" in name or "\n" in label:
            findings.refuse(f"{path}, line {line}", "a quote is left open. Close or remove it.")
        elif not name or (any(cells[width:]) and kind != "none"):
            wanted = f"expected {width} cells with a path and a label, got {brief(cells)}."
            findings.refuse(f"{path}, line {line}", wanted)
        elif cells != columns.header:  # files that were joined repeat it
            yield line, name, cells


def locate_rows(
    path: str,
    entries: Iterator[_Entry],
    root: str,
    wanted: Iterable[int],
    options: ListOptions,
    findings: Findings,
) -> tuple[Paths, Table, np.ndarray]:
    """Each row's file, its cells in the `wanted` columns, and a hash of its path."""
    head = list(itertools.islice(entries, finding_files.TRIED))
    if not head and not findings.refused:
        raise InputError(f"{path} lists no images.")
    place = f"{path}, line {head[0][0] if head else 1}"
    _refuse_more_columns(place, head[0][1] if head else "", root)
    names = [name for _, name, _ in head]
    root, locate = finding_files.locator(place, names, [root], bool(options.root), findings)
    numbers, kept = array.array("q"), {column: list[str]() for column in wanted}

    def located() -> Iterator[str]:
        texts: dict[str, str] = {}  # so that equal cells share their memory
        for line, name, cells in itertools.chain(head, entries):
            try:
                yield (name := locate(name))
            except InputError as error:
                findings.refuse(f"{path}, line {line}", str(error))
                continue
            numbers.extend((line, hash(os.path.normpath(name))))
            for column, values in kept.items():
                values.append(texts.setdefault(cells[column], cells[column]))

    paths = Paths(root, located())
    lines, hashes = np.array(numbers).reshape(-1, 2).T
    for last in [paths[len(paths) - 1]] if len(paths) else ():  # it may be a spreadsheet's total
        if not os.path.isfile(last) and not looks_like_a_file(os.path.relpath(last, root or ".")):
            reason = f"{os.path.basename(last)!r} is not a file. Remove that row."
            findings.refuse(f"{path}, line {lines[-1]}", reason)
    return paths, Table(path, lines, kept, None, findings), hashes


def _refuse_more_columns(place: str, name: str, root: str) -> None:
    """Where spaces part the columns, all but the last have gone into the path."""
    first, *rest = name.split() or [""]
    if rest and os.path.isfile(os.path.join(root, first)):
        if os.path.exists(os.path.join(root, name)):
            return
        raise InputError(
            f"{place}: {first} has {len(rest) + 1} columns after it, as boxes or several labels "
            "would. Set label_type to say which; or save it as a CSV with a header, and set "
            "label_column."
        )
