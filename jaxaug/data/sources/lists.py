"""A CSV or text file of paths and labels."""

import array
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import list_boxes, list_labels, list_values, locating, split_names
from jaxaug.data.sources.base import Files, Paths, Source, unlabelled
from jaxaug.data.sources.class_names import is_missing
from jaxaug.data.sources.list_columns import Columns, columns_of
from jaxaug.data.sources.list_values import Table
from jaxaug.data.sources.table import Row, looks_like_a_file, read_rows
from jaxaug.errors import InputError, brief

_BOX_COLUMN = re.compile(r"b?box.*|[xy]_?(min|max|[012]|center|centre|c)?|left|top")

_Entry = tuple[int, str, list[str]]
"""A row's line, its path as written, and its cells."""


class _Parsed(NamedTuple):
    columns: Columns
    boxes: list_boxes.BoxColumns | None
    wanted: list[int]
    """The columns that are used, apart from the paths'."""
    splits: list[int]
    """The columns that may put each row in a split."""
    entries: Iterator[_Entry]


def open_list(
    path: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Source:
    """Paths are relative to `options.root`, or else to the list."""
    root = options.root or os.path.dirname(path)
    parsed = _parsed(path, root, options, findings)
    wanted = dict.fromkeys(parsed.wanted + parsed.splits)
    paths, table, hashes = _located(path, parsed.entries, root, wanted, options, findings)
    if not len(paths):
        return Files(paths, [], [])
    table, chosen = table._replace(header=parsed.columns.header), np.arange(len(paths))
    splits = [
        x for x in parsed.splits if split_names.is_split_column(table.title(x), table.cells[x])
    ]
    if len(splits) > 1:
        titles = " and ".join(repr(table.title(column)) for column in splits)
        raise InputError(f"{path} gives splits in {titles}. Keep one, or set split to 'all'.")
    for column in splits:
        chosen = split_names.rows_in_split(path, table.title(column), table.cells[column], options)
    if len(chosen) < len(paths):
        _check_splits_apart(table, splits[0], paths, hashes)
        class_names = class_names or _classes_of_all_splits(table, parsed, options)
        table, paths, hashes = table.only(chosen), list_values.only(paths, chosen), hashes[chosen]
    if parsed.boxes:
        source: Source = list_boxes.detections(table, paths, parsed.boxes, options, class_names)
    else:
        source = _files(table, paths, hashes, parsed.columns, options, class_names)
    source.takes_split = bool(splits)
    return source


def classes_in_list(path: str, options: SourceOptions) -> list[str] | None:
    """Those that `open_list` would find. It looks for no image."""
    findings = Findings()
    parsed = _parsed(path, options.root or os.path.dirname(path), options, findings)
    entries = list(parsed.entries)
    lines = np.array([line for line, _, _ in entries])
    cells = {column: [row[column] for _, _, row in entries] for column in parsed.wanted}
    table = Table(path, lines, cells, parsed.columns.header, findings)
    return _classes_of_all_splits(table, parsed, options)


def _classes_of_all_splits(
    table: Table, parsed: _Parsed, options: SourceOptions
) -> list[str] | None:
    """A test split's labels are often blank. Any other fault is named in the split that has it."""
    labels = parsed.boxes.label if parsed.boxes else parsed.columns.labels
    if len(labels) != 1 or options.label_type in ("float", "text"):
        return None
    known = [bool(x) and not is_missing(x) and x != "-1" for x in table.cells[labels[0]]]
    if not any(known):
        return None
    table = table.only(np.flatnonzero(known))
    if options.label_type == "multi":
        return list_values.labels_of(table, labels, options, None).names
    return list_labels.classes(
        table.labels(labels[0], not parsed.boxes), options, None, table.findings
    )[0]


def _parsed(path: str, root: str, options: SourceOptions, findings: Findings) -> _Parsed:
    label_type = options.label_type or "class"
    head = list(itertools.islice(rows := read_rows(path, label_type), 2))
    if not head:
        raise InputError(f"{path} lists no images.")
    (line, first), boxes = head[0], None
    columns = columns_of(path, head[0], head[-1][1], root, options)
    wanted, width = [*columns.labels, *columns.fields.values()], len(first)
    if label_type == "boxes":
        boxes = list_boxes.box_columns(f"{path}, line {line}", first, columns, options)
        wanted = [*boxes.box, *boxes.label, *boxes.size]
    rows = itertools.chain(head[bool(columns.header) :], rows)
    if label_type == "multi" and not columns.header:  # each row has as many labels as it needs
        rows = ((line, [cells[0], "|".join(filter(None, cells[1:]))]) for line, cells in rows)
        columns, wanted, width = Columns(0, [1], None, {}), [1], 2
    splits = [
        column
        for column, title in enumerate(columns.header or ())
        if column not in (columns.path, *columns.labels)
        and options.split != split_names.ALL
        and split_names.may_be_split_column(title, head[-1][1][column : column + 1])
    ]
    entries = _entries(path, rows, columns, width, label_type, findings)
    return _Parsed(columns, boxes, wanted, splits, entries)


def _files(
    table: Table,
    paths: Paths,
    hashes: np.ndarray,
    columns: Columns,
    options: SourceOptions,
    class_names: Sequence[str] | None,
) -> Files:
    label_type = options.label_type or "class"
    values, kept = None, np.arange(len(paths))  # only `check` goes on without a refused row
    if label_type == "class":
        classes, labels = _classes(table, columns.labels[0], options, class_names)
        _check_repeats(table, paths, labels, hashes, options)
        kept = np.flatnonzero(labels >= 0)
        files = Files(list_values.only(paths, kept), labels[kept], classes)
    else:
        if label_type != "none":
            values = list_values.labels_of(table, columns.labels, options, class_names)
            if label_type == "multi":
                values = list_values.joined_by_file(values, hashes)
            kept = np.flatnonzero(values.sound)
        files = unlabelled(list_values.only(paths, kept))
    fields = {name: list_values.field_of(table, column) for name, column in columns.fields.items()}
    if values or fields:
        return list_values.ListedValues(files, kept, label_type, values, fields)
    return files


def _entries(
    path: str,
    rows: Iterator[Row],
    columns: Columns,
    width: int,
    label_type: str,
    findings: Findings,
) -> Iterator[_Entry]:
    """The sound rows, each of `width` cells."""
    for line, cells in rows:
        if len(cells) < width and label_type in ("multi", "boxes", "none"):
            cells += [""] * (width - len(cells))
        name = cells[columns.path] if len(cells) >= width else ""
        label = cells[columns.labels[0]] if name and label_type == "class" else ""
        if "\n" in name or "\n" in label:
            findings.refuse(f"{path}, line {line}", "a quote is left open. Close or remove it.")
        elif not name or (any(cells[width:]) and label_type != "none"):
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
            numbers.extend((line, hash(os.path.normpath(name))))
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
    cells = table.cells[column]
    for row in [row for row, cell in enumerate(cells) if not cell] if "" in cells else ():
        table.refuse(row, "expected a path and a label, but the label is empty.")
    classes, numbers = list_labels.classes(table.labels(column), options, given, table.findings)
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
    earlier, later = _repeats(hashes)
    boxes = [x for x in header or () if _BOX_COLUMN.fullmatch(list_labels.plain(x))]
    differing = labels[earlier] != labels[later]
    if len(later) and boxes and not options.label_column:
        findings.refuse(
            f"{path}, line {lines[later.min()]}",
            f"{paths[int(later.min())]} comes again, and {brief(boxes)} look like a row for each "
            "box. Set label_type to 'boxes', or label_column to take each row as one image.",
        )
    elif differing.any() and options.label_type != "class":
        again = later[differing].min()
        findings.refuse(
            f"{path}, line {lines[again]}",
            f"{paths[again]} comes again with another label. Set label_type to 'multi' to give "
            "it both, or to 'class' to take each row as an example of its own.",
        )


def _check_splits_apart(table: Table, column: int, paths: Paths, hashes: np.ndarray) -> None:
    cells = table.cells[column]
    for earlier, later in zip(*_repeats(hashes), strict=True):
        pair = {split_names.split_of(table.title(column), cells[row]) for row in (earlier, later)}
        if len(pair) > 1 and "train" in pair:
            reason = f"{paths[later]} is in the splits {cells[earlier]!r} and {cells[later]!r}."
            table.refuse(later, f"{reason} Keep it in one.")


def _repeats(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that name one file."""
    order = np.argsort(hashes, kind="stable")
    repeated = np.flatnonzero(np.diff(hashes[order]) == 0)
    return order[repeated], order[repeated + 1]
