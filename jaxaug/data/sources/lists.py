"""A CSV or text file of paths and labels."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterator, Sequence

from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import Files, Paths, check_label, numbered_classes
from jaxaug.data.sources.folders import class_name
from jaxaug.errors import InputError, check_choice, suggest
from jaxaug.files import read_text

_PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "img")
_LABEL_COLUMNS = ("label", "class", "class_name", "target", "category", "index", "class_id")
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:[.,]0*)?")  # a spreadsheet may write 3 as 3.0
_QUOTED = re.compile(r'(?:^|(?<=[\t;,])) *"(?:[^"]|"")*" *(?=[\t;,]|$)', re.MULTILINE)
_MOST_CLASSES = 10_000_000

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def open_list(path: str, options: SourceOptions, class_names: Sequence[str] | None) -> Files:
    """Paths are relative to `options.root`, or else to the list. Labels are numbers or names."""
    root = options.root or os.path.dirname(path)
    rows = _rows(path)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path} lists no images.")
    path_at, label_at, has_header = _columns(path, first, root, options)
    paths, labels, lines = [], [], []
    for line, cells in rows if has_header else itertools.chain([first], rows):
        width = len(first[1])
        if len(cells) < width or any(cells[width:]) or not (cells[path_at] and cells[label_at]):
            raise InputError(
                f"{path}, line {line}: expected {width} cells with a path and a label, got {cells}."
            )
        paths.append(cells[path_at])
        labels.append(cells[label_at])
        lines.append(line)
    if not paths:
        raise InputError(f"{path} lists no images.")
    windows = next((name for name in paths if "\\" in name), None)
    if windows and not os.path.exists(os.path.join(root, windows)):
        paths = [name.replace("\\", "/") for name in paths]
    if not any(os.path.exists(os.path.join(root, name)) for name in paths[:100]):
        raise InputError(
            f"{path}, line {lines[0]}: there is no {os.path.join(root, paths[0])}, nor any of the "
            "next files. Set root to the folder that the paths start from."
        )
    if not _looks_like_a_file(paths[-1], root):  # a spreadsheet's total would become a class
        raise InputError(f"{path}, line {lines[-1]}: {paths[-1]!r} is not a file. Remove that row.")
    first_line = dict(zip(reversed(labels), reversed(lines), strict=True))
    names, number_of = _classes(path, first_line, options, class_names)
    return Files(Paths(root, paths), [number_of[label] for label in labels], names)


def _rows(path: str) -> Iterator[Row]:
    text = read_text(path)
    declared = re.match(r"sep=(.)\n", text)  # Excel's own way to name the separator
    start = _QUOTED.sub('""', text[:65536])  # a cell in quotes may hold any mark, or a line break
    sample = [line for line in start.split("\n")[:20] if line.strip() and line[0] != "#"]
    found = [
        mark for mark in "\t;," if all(mark in line for line in sample[: max(1, len(sample) - 1)])
    ]
    rows: Iterator[Row]
    if declared or found:
        mark = declared[1] if declared else found[0]
        reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
        rows = ((reader.line_num, cells) for cells in reader)
    else:  # "path label": the path may have spaces, the label none
        rows = enumerate((line.rsplit(None, 1) for line in io.StringIO(text)), 1)
    try:
        for line, cells in itertools.islice(rows, bool(declared), None):
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                yield line, cells
    except csv.Error as error:
        raise InputError(f"{path} is not a readable CSV file: {error}.") from None


def _columns(path: str, first: Row, root: str, options: SourceOptions) -> tuple[int, int, bool]:
    """Where the paths and the labels stand, and whether the first row is a header."""
    line, cells = first
    filled = [i for i, cell in enumerate(cells) if cell]
    if len(filled) < 2:
        raise InputError(f"{path}, line {line}: expected a path and a label, got {cells}.")
    files = [i for i in filled if _looks_like_a_file(cells[i], root)]
    if files:
        if len(filled) > 2 or options.path_column or options.label_column:
            raise InputError(
                f"{path}, line {line}: without a header a list has two columns, a path and a "
                f"label; got {cells}. Add a header, and set path_column and label_column."
            )
        return files[0], filled[filled[0] == files[0]], False

    titles = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]

    def find(option: str, usual: Sequence[str]) -> int | None:
        if given := getattr(options, option):
            check_choice(f"{option} for {path}:", given, cells)
            return cells.index(given)
        return next((titles.index(title) for title in usual if title in titles), None)

    path_at, label_at = find("path_column", _PATH_COLUMNS), find("label_column", _LABEL_COLUMNS)
    if len(filled) == 2:
        path_at = filled[label_at == filled[0]] if path_at is None else path_at
        label_at = filled[path_at == filled[0]] if label_at is None else label_at
    if path_at is None or label_at is None:
        raise InputError(
            f"{path}, line {line}: cannot tell the path and the label among the columns {cells}. "
            "Set path_column and label_column."
        )
    return path_at, label_at, True


def _looks_like_a_file(cell: str, root: str) -> bool:
    return bool(re.search(r"[/\\]|\.[A-Za-z]\w{1,4}$", cell)) or os.path.isfile(
        os.path.join(root, cell)
    )


def _classes(
    path: str, first_line: dict[str, int], options: SourceOptions, given: Sequence[str] | None
) -> tuple[list[str], dict[str, int]]:
    """The class names, and the number of each label as written."""
    matches = {text: _WHOLE_NUMBER.fullmatch(text) for text in first_line}
    stored = {text: int(match[1]) for text, match in matches.items() if match}
    label_of = {class_name(name): label for label, name in enumerate(given or ())}
    # Folders may be named 1, 2, 10: then such a label is that class, not a position.
    named = not options.label_offset and all(class_name(text) in label_of for text in first_line)
    if len(stored) == len(first_line) and not named:
        count = len(given) if given else options.num_classes

        def checked(text: str) -> int:
            line, most = first_line[text], count or _MOST_CLASSES
            return check_label(stored[text], most, options, lambda: f"{path}, line {line}")

        numbers = {text: checked(text) for text in stored}
        return list(given or numbered_classes(count or max(numbers.values()) + 1)), numbers
    if given is None:
        if len(stored) > len(first_line) - len(stored):
            text = next(text for text in first_line if text not in stored)
            raise InputError(
                f"{path}, line {first_line[text]}: the label {text!r} is not a whole number, as "
                "the others are. If all are names, give class_names."
            )
        given = sorted(set(map(class_name, first_line)))
        label_of = {name: label for label, name in enumerate(given)}
    for text, line in first_line.items():
        if class_name(text) not in label_of:
            raise InputError(f"{path}, line {line}: unknown class {text!r}. {suggest(text, given)}")
    return list(given), {text: label_of[class_name(text)] for text in first_line}
