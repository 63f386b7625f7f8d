"""A CSV or text file of paths and labels."""

import array
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import list_boxes, list_labels, list_values, locating
from jaxaug.data.sources.base import Files, Paths, Source, unlabelled
from jaxaug.data.sources.list_columns import Columns, columns_of
from jaxaug.data.sources.list_values import Table
from jaxaug.data.sources.table import Row, looks_like_a_file, read_rows
from jaxaug.errors import InputError, brief

_BOX_COLUMN = re.compile(r"b?box.*|[xy]_?(min|max|[012]|center|centre|c)?|left|top")

_Entry = tuple[int, str, list[str]]
"""A row's line, its path as written, and its cells."""


def open_list(
    path: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Source:
    """Paths are relative to `options.root`, or else to the list."""
    label_type = options.label_type or "class"
    root, rows = options.root or os.path.dirname(path), read_rows(path, label_type)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path} lists no images.")
    columns, boxes = columns_of(path, first, root, options), None
    wanted = [*columns.labels, *columns.fields.values()]
    if label_type == "boxes":
        boxes = list_boxes.box_columns(f"{path}, line {first[0]}", first[1], columns, options)
        wanted = [*boxes.box, *boxes.label, *boxes.size]
    rows = rows if columns.header else itertools.chain([first], rows)
    width = len(first[1])
    if label_type == "multi" and not columns.header:  # each row has as many labels as it needs
        rows = ((line, [cells[0], "|".join(filter(None, cells[1:]))]) for line, cells in rows)
        columns, wanted, width = Columns(0, [1], None, {}), [1], 2
    entries = _entries(path, rows, columns, width, label_type, findings)
    paths, table, hashes = _located(path, entries, root, dict.fromkeys(wanted), options, findings)
    if not len(paths):
        return Files(paths, [], [])
    table = table._replace(header=columns.header)
    if boxes:
        return list_boxes.detections(table, paths, boxes, options, class_names)
    values, kept = None, np.arange(len(paths))  # only `check` goes on without a refused row
    if label_type == "class":
        classes, labels = _classes(table, columns.labels[0], options, class_names)
        _check_repeats(table, paths, labels, hashes, options)
        kept = np.flatnonzero(labels >= 0)
        files = Files(list_values.only(paths, kept), labels[kept], classes)
    else:
        if label_type != "none":
            values = list_values.labels_of(table, columns.labels, options, class_names)
            kept = np.flatnonzero(values.sound)
        files = unlabelled(list_values.only(paths, kept))
    fields = {name: list_values.field_of(table, column) for name, column in columns.fields.items()}
    return (
        list_values.ListedValues(files, kept, label_type, values, fields)
        if values or fields
        else files
    )


def _entries(
    path: str,
    rows: Iterator[Row],
    columns: Columns,
    width: int,
    label_type: str,
    findings: Findings,
) -> Iterator[_Entry]:
    """The sound rows, each of `width` cells."""
    one_class = label_type == "class"
    for line, cells in rows:
        if len(cells) < width and label_type in ("multi", "boxes", "none"):
            cells += [""] * (width - len(cells))
        name = cells[columns.path] if len(cells) >= width else ""
        label = cells[columns.labels[0]] if name and one_class else "any"
        if "\n" in name or "\n" in label:
            findings.refuse(f"{path}, line {line}", "a quote is left open. Close or remove it.")
        elif not (name and label) or (any(cells[width:]) and label_type != "none"):
            wanted = f"expected {width} cells with a path and a label, got {brief(cells)}."
            findings.refuse(f"{path}, line {line}", wanted)
        elif cells != columns.header:  # files that were joined repeat it
            yield line, name, cells


def _located(
    path: str,
    entries: Iterator[_Entry],
    root: str,
    wanted: Iterable[int],
    options: SourceOptions,
    findings: Findings,
) -> tuple[Paths, Table, np.ndarray]:
    """Each row's file, its cells in the `wanted` columns, and a hash of its path."""
    head = list(itertools.islice(entries, locating.TRIED))
    if not head and not findings.refused:
        raise InputError(f"{path} lists no images.")
    place = f"{path}, line {head[0][0] if head else 1}"
    _refuse_more_columns(place, head[0][1] if head else "", root)
    names = [name for _, name, _ in head]
    root, locate = locating.locator(place, names, [root], bool(options.root), findings)
    numbers, kept = array.array("q"), {column: list[str]() for column in wanted}

    def located() -> Iterator[str]:
        texts: dict[str, str] = {}  # so that equal cells share their memory
        for line, name, cells in itertools.chain(head, entries):
            try:
                yield (name := locate(name))
            except InputError as error:
                findings.refuse(f"{path}, line {line}", str(error))
                continue
            numbers.extend((line, hash(name)))
            for column, values in kept.items():
                values.append(texts.setdefault(cells[column], cells[column]))

    paths = Paths(root, located())
    lines, hashes = np.array(numbers).reshape(-1, 2).T
    for last in [paths[len(paths) - 1]] if len(paths) else ():  # it may be a spreadsheet's total
        if not os.path.isfile(last) and not looks_like_a_file(os.path.relpath(last, root or ".")):
            name = os.path.basename(last)
            findings.refuse(
                f"{path}, line {lines[-1]}", f"{name!r} is not a file. Remove that row."
            )
    return paths, Table(path, lines, kept, None, findings), hashes


def _classes(
    table: Table, column: int, options: SourceOptions, given: Sequence[str] | None
) -> tuple[list[str], np.ndarray]:
    """The class names, and each row's label, or -1 where that is refused."""
    cells, first_lines = table.cells[column], dict[str, int]()
    for row, cell in enumerate(cells):
        if cell not in first_lines:
            first_lines[cell] = int(table.lines[row])
    title = table.header[column] if table.header else None
    found = list_labels.Column(table.path, title, first_lines, len(cells))
    classes, numbers = list_labels.classes(found, options, given, table.findings)
    return classes, np.fromiter((numbers.get(cell, -1) for cell in cells), np.int32, len(cells))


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


def _check_repeats(
    table: Table, paths: Paths, labels: np.ndarray, hashes: np.ndarray, options: SourceOptions
) -> None:
    """A file may be listed twice to see it more often. With boxes or two labels, it is no class."""
    path, lines, _, header, findings = table
    order = np.argsort(hashes, kind="stable")
    repeated = np.flatnonzero(np.diff(hashes[order]) == 0)
    earlier, later = order[repeated], order[repeated + 1]
    boxes = [x for x in header or () if _BOX_COLUMN.fullmatch(list_labels.plain(x))]
    differing = labels[earlier] != labels[later]
    if len(later) and boxes and not options.label_column:
        findings.refuse(
            f"{path}, line {lines[later.min()]}",
            f"{paths[int(later.min())]} comes again, and {brief(boxes)} look like a row for each "
            "box. Set label_type to 'boxes', or label_column to take each row as one image.",
        )
    elif differing.any():
        again = later[differing].min()
        findings.doubt(
            "repeats",
            f"{path}, line {lines[again]}: {paths[again]} comes again with another label, as do "
            f"{differing.sum() - 1} more rows. Each row is an image with one label.",
        )
