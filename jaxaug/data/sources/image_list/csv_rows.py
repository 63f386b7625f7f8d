"""The rows of a CSV or text file, as people save them."""

import csv
import itertools
import re
from collections.abc import Iterator

from jaxaug._util.files import read_text
from jaxaug.errors import InputError

Row = tuple[int, list[str]]
"""The number of the line that it starts on, and its cells."""

_QUOTED = re.compile(r'(?:^|(?<=[\t;,])) *"(?:[^"]|"")*" *(?=[\t;,]|$)', re.MULTILINE)
_FILE_END = re.compile(r"\.[A-Za-z]\w{1,4}$")
_IMAGE_CELL = re.compile(r"\.(?:jpe?g|png|bmp|gif|webp|tiff?)\b", re.IGNORECASE)
_IMAGE_END = re.compile(rf"{_IMAGE_CELL.pattern}(?=\s|$)", re.IGNORECASE)
_ONE_WORD_AFTER = re.compile(
    rf"{_IMAGE_CELL.pattern}[ \t]+\S+[ \t]*$", re.IGNORECASE | re.MULTILINE
)
_NUMBER = re.compile(r"[-+\d.,]+")
_MOST_TITLES = 5


def looks_like_a_file(cell: str) -> bool:
    return bool("/" in cell or "\\" in cell or _FILE_END.search(cell) or _IMAGE_CELL.search(cell))


def read_rows(path: str, label_type: str = "class") -> Iterator[Row]:
    """Leaves out empty rows, comments, and titles above the table."""
    text = read_text(path)
    declared = re.match(r"sep=(.)\n", text)  # Excel's own way to name the separator
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    if mark := declared[1] if declared else _separator(text):
        rows = _parsed(path, lines, mark)
    else:
        # Where some line has one word after its image, more words are a name and not columns.
        names = label_type == "class" and bool(_ONE_WORD_AFTER.search(text))
        rows = enumerate((_at_spaces(line, label_type, names) for line in lines), 1)
    above = True
    for line, cells in itertools.islice(rows, bool(declared), None):
        cells = [cell.strip() for cell in cells]
        if any(cells) and not cells[0].startswith("# "):
            alone = above and mark and sum(map(bool, cells)) == 1
            above = bool(alone) and line <= 2 * _MOST_TITLES and not _IMAGE_CELL.search(cells[0])
            if not above:
                yield line, cells


def _at_spaces(line: str, label_type: str, spaced_names: bool) -> list[str]:
    """A path may have spaces, so the labels are what follows its extension."""
    if label_type == "class":
        end = max((ending.end() for ending in _IMAGE_END.finditer(line)), default=len(line))
        if not spaced_names or len(words := line[end:].split()) < 2:
            return line.rsplit(None, 1)
        numbers = all(map(_NUMBER.fullmatch, words[:2]))
        return [line[:end], *(words if numbers else [" ".join(words)])]
    ending = _IMAGE_END.search(line)
    cells = [line[: ending.end()], line[ending.end() :]] if ending else line.split(None, 1)
    return cells if label_type == "text" else [*cells[:1], *"".join(cells[1:]).split()]


def _separator(text: str) -> str | None:
    """The mark that each of the first lines has, but for any titles."""
    start = _QUOTED.sub('""', text[:65536])  # a cell in quotes may hold any mark, or a line break
    sample = [line for line in start.split("\n")[:20] if line.strip() and line[0] != "#"]
    for titles in range(min(_MOST_TITLES + 1, len(sample))):
        rest = sample[titles : max(titles + 1, len(sample) - 1)]
        for mark in "\t;,":
            if all(mark in line for line in rest):
                return mark
        if _IMAGE_CELL.search(sample[titles]):
            break
    for mark in "\t;,":  # a row may lack its label
        if 2 * sum(mark in line for line in sample) > len(sample):
            cells = (cell.strip() for line in sample for cell in line.split(mark))
            return mark if any(map(_FILE_END.search, cells)) else None
    return None


def _parsed(path: str, lines: Iterator[str], mark: str) -> Iterator[Row]:
    taken: list[str] = []  # the lines of the row that is being read
    start = 1

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    try:
        for cells in csv.reader(noted(), delimiter=mark, skipinitialspace=True):
            if len(taken) > 1 and _holds_rows(taken, cells, mark):
                break
            yield start, cells
            start += len(taken)
            taken.clear()
    except (csv.Error, ValueError) as error:
        if len(taken) < 2:
            raise InputError(f"{path}, line {start}: not a readable CSV row: {error}.") from None
    if taken:
        raise InputError(
            f"{path}, line {start}: a quote is left open, and takes in the rows after it. "
            "Close or remove it."
        )


def _holds_rows(lines: list[str], cells: list[str], mark: str) -> bool:
    """Whether a row of several lines is no long note, but rows after an open quote."""
    inner = [line for cell in cells for line in cell.strip().split("\n")[1:]]
    unclosed = sum(line.count('"') for line in lines) % 2 == 1
    return bool(inner) and (unclosed or any(mark in x and _IMAGE_CELL.search(x) for x in inner))
