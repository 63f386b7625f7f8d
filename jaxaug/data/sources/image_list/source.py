"""A CSV or text file of paths and labels."""

import os
import re

import numpy as np

from jaxaug.data.example import TEXT, Example
from jaxaug.data.findings import OTHER_SPLITS, UNREAD_COLUMNS, Findings, Numbered
from jaxaug.data.sources.common import split_names
from jaxaug.data.sources.common.class_names import is_missing
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.image_list import box_rows, cell_values, class_labels
from jaxaug.data.sources.image_list.cell_values import Table
from jaxaug.data.sources.image_list.header import Columns
from jaxaug.data.sources.image_list.options import Given, ListOptions
from jaxaug.data.sources.image_list.parsing import Parsed, locate_rows, parse
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import codes_of
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, brief

_BOX_COLUMN = re.compile(r"b?box.*|[xy]_?(min|max|[012]|center|centre|c)?|left|top")


class ImageList(Files):
    """A CSV or text file with a row for each image, or for each box.

    Args:
        source: The file. Its paths start from its own folder, unless `root` is set.

    Example:
        >>> jaxaug.data.ImageList("labels.csv", root="photos", label_column="species").class_names
        ['cat', 'dog']
    """

    options: ListOptions
    file_endings = (".csv", ".tsv", ".txt", ".lst", ".list")
    _values: cell_values.Labels | None = None
    """Labels other than one class, by the row."""

    @classmethod
    def classes_at(cls, path: str, options: ListOptions) -> list[str] | None:
        parsed = parse(path, options.root or os.path.dirname(path), options, findings := Findings())
        entries = list(parsed.entries)
        lines = np.array([line for line, _, _ in entries])
        cells = {column: [row[column] for _, _, row in entries] for column in parsed.wanted}
        table = Table(path, lines, cells, parsed.columns.header, findings)
        return _classes_of_all_splits(table, parsed, options)

    def find_files(self, place: Place) -> None:
        path, options, findings = place.path, self.options, self.findings
        root, names = options.root or os.path.dirname(path), options.class_names
        parsed = parse(path, root, options, findings)
        wanted = dict.fromkeys(parsed.wanted + parsed.splits)
        paths, table, hashes = locate_rows(path, parsed.entries, root, wanted, options, findings)
        skipped = np.bincount(table.lines)[1:] == 0
        if not findings.refused:
            lines = Numbered(f"{path}, line", np.flatnonzero(skipped) + 1)
            findings.pass_over("are titles, comments or empty", lines)
        if not len(paths):
            return self.take_files(paths, [], [])
        table, chosen = table._replace(header=parsed.columns.header), np.arange(len(paths))
        titled = {x: (table.title(x), table.cells[x]) for x in parsed.splits}
        splits = [x for x, column in titled.items() if split_names.is_split_column(*column)]
        if len(splits) > 1:
            titles = " and ".join(repr(table.title(column)) for column in splits)
            raise InputError(f"{path} gives splits in {titles}. Keep one, or set split to 'all'.")
        for column in splits:
            chosen = split_names.rows_in_split(path, *titled[column], options)
        if len(chosen) < len(paths):
            _check_splits_apart(table, splits[0], paths, hashes)
            others = Numbered(f"{path}, line", np.delete(table.lines, chosen))
            findings.pass_over(OTHER_SPLITS, others)
            names = names or _classes_of_all_splits(table, parsed, options)
            table, paths, hashes = table.only(chosen), paths.only(chosen), hashes[chosen]
        self.takes_split, used = bool(splits), {parsed.columns.path, *parsed.wanted, *splits}
        unread = [x for i, x in enumerate(table.header or ()) if x and i not in used]
        findings.pass_over(UNREAD_COLUMNS, [f"{path}, {title!r}" for title in unread])
        if parsed.boxes:
            self.take_boxes(*box_rows.box_table(table, paths, parsed.boxes, options, names))
        else:
            self._take_rows(table, paths, hashes, parsed.columns, names)

    def _take_rows(
        self, table: Table, paths: Paths, hashes: np.ndarray, columns: Columns, names: Given
    ) -> None:
        """Only `check` goes on without a refused row."""
        options, label_type = self.options, self.options.label_type or "class"
        if label_type == "class":
            names, labels = _classes(table, columns.labels[0], options, names)
            _check_repeats(table, paths, labels, hashes, options)
            self._rows = np.flatnonzero(labels >= 0)
            self.take_files(paths.only(self._rows), labels[self._rows], names)
        elif label_type == "none":
            self._rows = np.arange(len(paths))
            self.take_files(paths)
        else:
            values = cell_values.labels_of(table, columns.labels, options, names)
            values = cell_values.joined_by_file(values, hashes) if label_type == "multi" else values
            self._values, self._rows = values, np.flatnonzero(values.sound)
            self.take_files(paths.only(self._rows), None, values.names)
            self.has_labels, self.label_type, self.label_form = True, label_type, values.form
        self._fields = {key: cell_values.field_of(table, x) for key, x in columns.fields.items()}
        kinds = {key: values.dtype.type for key, values in self._fields.items()}
        self.fields = {key: TEXT if x is np.object_ else ((), x) for key, x in kinds.items()}

    def read(self, index: int) -> Example:
        example = super().read(index)
        if not (self._values or self.fields):
            return example
        row = self._rows[index]
        label = self._values.at(row) if self._values else example.label
        return example._replace(label=label, fields={k: x[row] for k, x in self._fields.items()})

    def label_codes(self) -> np.ndarray:
        return codes_of(self._rows, self._values.at) if self._values else super().label_codes()


def _classes_of_all_splits(table: Table, parsed: Parsed, options: ListOptions) -> list[str] | None:
    """A test split's labels are often blank. Any other fault is named in the split that has it."""
    labels = parsed.boxes.label if parsed.boxes else parsed.columns.labels
    if len(labels) != 1 or options.label_type in ("float", "text"):
        return None
    known = [bool(x) and not is_missing(x) and x != "-1" for x in table.cells[labels[0]]]
    if not any(known):
        return None
    table = table.only(np.flatnonzero(known))
    if options.label_type == "multi":
        return cell_values.labels_of(table, labels, options, None).names
    column = table.labels(labels[0], not parsed.boxes)
    return class_labels.classes(column, options, None, table.findings)[0]


def _classes(
    table: Table, column: int, options: ListOptions, given: Given
) -> tuple[list[str], np.ndarray]:
    """The class names, and each row's label, or -1 where that is refused."""
    cells = table.cells[column]
    for row in [row for row, cell in enumerate(cells) if not cell] if "" in cells else ():
        table.refuse(row, "expected a path and a label, but the label is empty.")
    classes, numbers = class_labels.classes(table.labels(column), options, given, table.findings)
    return classes, np.fromiter((numbers.get(cell, -1) for cell in cells), np.int32, len(cells))


def _check_repeats(
    table: Table, paths: Paths, labels: np.ndarray, hashes: np.ndarray, options: ListOptions
) -> None:
    """A file may be listed twice to see it more often. With boxes or two labels, it is no class."""
    path, lines, _, header, findings = table
    earlier, later = _repeats(hashes)
    boxes = [x for x in header or () if _BOX_COLUMN.fullmatch(class_labels.plain(x))]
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
