"""A list's columns that are no class: numbers, several labels, and text."""

import collections
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxaug.data.example import TEXT, Form
from jaxaug.data.findings import Findings
from jaxaug.data.sources.common.class_names import is_missing, numbered_classes
from jaxaug.data.sources.image_list import class_labels
from jaxaug.data.sources.image_list.options import Given, ListOptions
from jaxaug.errors import InputError, brief

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_PADDED = re.compile(r"0\d+|\d{19,}")  # an id, which a number would not keep
_MARK = re.compile(r"(0|-?1)(\.0*)?")  # CelebA writes -1 for no
_MARKS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_LARGEST = float(np.finfo(np.float32).max)


class Table(NamedTuple):
    """The rows of a list that have a path."""

    path: str
    lines: np.ndarray
    cells: Mapping[int, list[str]]
    """By column."""
    header: list[str] | None
    findings: Findings

    def title(self, column: int) -> str:
        return self.header[column] if self.header else f"column {column + 1}"

    def refuse(self, row: int, reason: str) -> None:
        self.findings.refuse(f"{self.path}, line {self.lines[row]}", reason)

    def only(self, rows: np.ndarray) -> "Table":
        cells = {column: [own[row] for row in rows.tolist()] for column, own in self.cells.items()}
        return self._replace(lines=self.lines[rows], cells=cells)

    def labels(self, column: int, one_for_an_image: bool = True) -> class_labels.Column:
        """Of the cells that are not empty."""
        first_lines = dict[str, int]()
        for cell, line in zip(self.cells[column], self.lines.tolist(), strict=True):
            first_lines.setdefault(cell, line)
        first_lines.pop("", None)
        title = self.header[column] if self.header else None
        rows = len(self.lines) * one_for_an_image
        return class_labels.Column(self.path, title, first_lines, rows)

    def numbers(
        self, column: int, cells: Sequence[str] | None = None, blanks: bool = False
    ) -> np.ndarray:
        """NaN for a cell that is refused, and with `blanks` for an empty one."""
        cells = self.cells[column] if cells is None else cells
        with_comma = [row for row, cell in enumerate(cells) if "," in cell]
        if with_comma and all(_THOUSANDS.fullmatch(cells[row]) for row in with_comma):
            cell = cells[with_comma[0]]
            self.refuse(with_comma[0], f"{cell!r} may have a comma for thousands. Write a point.")
        values = [float(x.replace(",", ".")) if _NUMBER.fullmatch(x) else math.nan for x in cells]
        for row, value in enumerate(values):
            if not abs(value) <= _LARGEST and (cells[row] or not blanks):
                values[row] = math.nan
                self.refuse(row, f"{self.title(column)} is {brief(cells[row])}, and no number.")
        return np.array(values)


class Labels(NamedTuple):
    form: Form
    names: list[str] | None
    at: Callable[[int], Any]
    """By the row."""
    sound: np.ndarray
    """Which rows are not refused."""


def labels_of(table: Table, columns: list[int], options: ListOptions, given: Given) -> Labels:
    if options.label_type == "text":
        cells = table.cells[columns[0]]
        return Labels(TEXT, None, cells.__getitem__, np.ones(len(cells), bool))
    if options.label_type == "multi" and len(columns) == 1:
        return _named_in_one_cell(table, columns[0], options, given)
    names = [table.title(column) for column in columns] if table.header else None
    if given and len(given) != len(columns):
        raise InputError(
            f"{table.path} has {len(columns)} label columns, but got {len(given)} names."
        )
    if given and names and set(given) == set(names):
        columns = [columns[names.index(name)] for name in given]
    if options.label_type == "float":
        values = np.stack([table.numbers(column) for column in columns], 1)
    else:
        marks = ([_MARKS.get(x.lower(), x) for x in table.cells[column]] for column in columns)
        values = np.stack([table.numbers(*pair) for pair in zip(columns, marks, strict=True)], 1)
        for row, column in np.argwhere((values < 0) | (values > 1)).tolist():
            title = table.title(columns[column])
            table.refuse(row, f"{title} is {values[row, column]:g}, not 0 or 1.")
            values[row] = math.nan
    sound, values = np.isfinite(values).all(axis=1), values.astype(np.float32)
    values = values[:, 0] if len(columns) == 1 else values
    names = list(given or names or numbered_classes(len(columns)))
    return Labels((values.shape[1:], np.float32), names, values.__getitem__, sound)


def _named_in_one_cell(table: Table, column: int, options: ListOptions, given: Given) -> Labels:
    cells = table.cells[column]
    marks = (mark for mark in "|;," if any(mark in cell for cell in cells))
    mark, parts, first_lines = options.label_separator or next(marks, None), {}, dict[str, int]()
    for cell, line in zip(cells, table.lines.tolist(), strict=True):
        if cell not in parts:
            listed = cell[:1] + cell[-1:] == "[]"  # as pandas saves a list
            words = cell[1:-1].split(mark or ",") if listed else cell.split(mark)
            parts[cell] = [x for word in words if (x := word.strip(" '\"" if listed else None))]
            for name in parts[cell]:
                first_lines.setdefault(name, line)
    if not first_lines and not given:
        raise InputError(f"{table.path} has no label in {table.title(column)}.")
    if marked := _as_marks(table, [parts[cell] for cell in cells], given):
        return marked
    found = class_labels.Column(table.path, None, first_lines, 0)
    names, numbers = class_labels.classes(found, options, given, table.findings)

    def at(row: int) -> np.ndarray:
        hot = np.zeros(len(names), np.float32)
        hot[[numbers[name] for name in parts[cells[row]]]] = 1
        return hot

    known = {cell for cell, own in parts.items() if all(name in numbers for name in own)}
    return Labels(((len(names),), np.float32), names, at, np.array([x in known for x in cells]))


def _as_marks(table: Table, rows: list[list[str]], given: Given) -> Labels | None:
    """For cells such as 1,0,0,1, which have a mark for each class. None if they name classes."""
    words = {word for row in rows for word in row}
    if not all(map(_MARK.fullmatch, words)):
        return None
    lengths = collections.Counter(map(len, rows))
    usual = len(given) if given else lengths.most_common(1)[0][0]
    repeats = any(len(set(row)) < len(row) for row in rows)
    if usual < 2 or not (repeats or lengths.keys() == {usual}):
        return None
    values, sound = np.zeros((len(rows), usual), np.float32), np.zeros(len(rows), bool)
    for place, row in enumerate(rows):
        if len(row) == usual:
            values[place], sound[place] = [float(word) > 0 for word in row], True
        else:
            table.refuse(place, f"it has {len(row)} marks of 0 or 1, for {usual} classes.")
    names = list(given or numbered_classes(usual))
    return Labels(((usual,), np.float32), names, values.__getitem__, sound)


def joined_by_file(labels: Labels, files: np.ndarray) -> Labels:
    """Where a file has a row for each of its labels, the first row gets them all.

    Rows that only repeat one another stay, since they ask to see the file more often.
    """
    owners = np.unique(files, return_inverse=True)[1]
    rows_of, sound = dict[int, list[int]](), labels.sound.copy()
    for row in np.flatnonzero(sound & (np.bincount(owners)[owners] > 1)).tolist():
        rows_of.setdefault(owners[row], []).append(row)
    joined = {}
    for rows in rows_of.values():
        if np.ptp([labels.at(row) for row in rows], axis=0).any():
            joined[rows[0]], sound[rows[1:]] = rows, False

    def at(row: int) -> np.ndarray:
        return np.max([*map(labels.at, joined[row])], 0) if row in joined else labels.at(row)

    return labels._replace(at=at, sound=sound)


def field_of(table: Table, column: int) -> np.ndarray:
    """Whole numbers, floats with NaN for a missing one, or else text."""
    cells = table.cells[column]
    if all(map(_WHOLE.fullmatch, cells)):
        return np.array(cells, np.int64)
    known = ["" if is_missing(cell) else cell for cell in cells]
    filled = list(filter(None, known))
    if filled and all(map(_NUMBER.fullmatch, filled)) and not any(map(_PADDED.fullmatch, filled)):
        return table.numbers(column, known, blanks=True)
    return np.array(cells, object)
