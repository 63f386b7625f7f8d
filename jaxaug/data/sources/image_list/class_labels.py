"""A list's label column as classes, if that is what it holds."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxaug._util import limits
from jaxaug.data.example import IMAGE_SUFFIXES
from jaxaug.data.findings import Findings
from jaxaug.data.sources.common import class_names
from jaxaug.data.sources.common.class_names import class_name, is_missing, numbered_classes
from jaxaug.data.sources.common.split_names import is_split_name
from jaxaug.data.sources.image_list.options import Given, ListOptions
from jaxaug.errors import InputError, brief, suggest

TITLES = ("label", "class", "class_name", "target", "category", "index", "class_id")
"""What the column is usually called, in the order of preference."""

_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:[.,]0*)?")  # a spreadsheet may write 3 as 3.0
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?|\d+e-\d+", re.IGNORECASE)
_SEVERAL = re.compile(r"[\[{(].*[\]})]|\d+([\s,;|]+\d+(\.\d+)?){2,}|\d+[\s;|]+\d+", re.DOTALL)
_PARTS = re.compile(r"\s*[,;|+/]\s*|\s+")
_FILE_ENDINGS = (*IMAGE_SUFFIXES, ".xml", ".txt", ".json", ".npy", ".mat", ".gz", ".nii")
_NO_LABEL_TITLE = re.compile(
    r"split|set|subset|k?fold|width|height|size|url|date|time(stamp)?|idx?|row(_\w+)?|#"
    r"|unnamed:_\d+|level_0|(image|img|file|photo|sample)_?id"
    r"|encoded_?pixels|rle|mask(_\w+)?|b?box(es)?|prediction_?string"
)
_CAPTION_TITLES = ("caption", "text", "description", "sentence", "prompt", "comment")
_FEWEST_ROWS = 10  # from which on a new label in every row is no accident
_SUGGESTIONS = 20


class Column(NamedTuple):
    path: str
    title: str | None
    first_lines: dict[str, int]
    """By each label as it is written, the first line that has it."""
    rows: int
    """How many there are, where each is an image with one label. Otherwise 0."""

    def place(self, label: str) -> str:
        return f"{self.path}, line {self.first_lines[label]}"


def plain(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.lower())


def classes(
    column: Column, options: ListOptions, given: Given, findings: Findings
) -> tuple[list[str], dict[str, int]]:
    """The class names, and the number of each label as written that is not refused."""
    if not (texts := column.first_lines):
        return list(given or ()), {}
    matches = {text: _WHOLE_NUMBER.fullmatch(text) for text in texts}
    stored = {text: int(match[1]) for text, match in matches.items() if match}
    label_of = {class_name(name): label for label, name in enumerate(given or ())}
    if given is None and not options.num_classes and options.label_type != "class":
        _question(column, stored, options, findings)
    # Folders may be named 1, 2, 10: then such a label is that class, not a position.
    named = not options.label_offset and all(class_name(text) in label_of for text in texts)
    mostly_numbers = len(stored) > len(texts) - len(stored)
    if (len(stored) == len(texts) and not named) or (given is None and mostly_numbers):
        return _numbered(column, stored, options, given, findings)
    if given is None:
        written = {class_name(text): text for text in reversed(texts)}
        given = class_names.in_order(
            written, column.path, options, findings, lambda x: column.place(written[x])
        )
        label_of = {name: label for label, name in enumerate(given)}
    unknown = [text for text in texts if class_name(text) not in label_of]
    for count, text in enumerate(unknown):
        hint = suggest(text, given) if count < _SUGGESTIONS else ""
        findings.refuse(column.place(text), f"unknown class {brief(text)}. {hint}")
    return list(given), {x: label_of[class_name(x)] for x in texts if class_name(x) in label_of}


def _numbered(
    column: Column, stored: dict[str, int], options: ListOptions, given: Given, findings: Findings
) -> tuple[list[str], dict[str, int]]:
    count, numbers = len(given) if given else options.num_classes, {}
    for text in column.first_lines:
        if text not in stored:
            findings.refuse(
                column.place(text),
                f"the label {brief(text)} is not a whole number, as the others are. "
                "If all are names, give class_names.",
            )
            continue
        try:
            most = count or limits.CLASSES
            numbers[text] = class_names.check_label(stored[text], most, options.label_offset)
        except InputError as error:
            findings.refuse(column.place(text), str(error))
    highest = max(numbers, key=numbers.__getitem__, default=None)
    sparse = highest and numbers[highest] >= max(1000, 20 * len(numbers))
    if highest and sparse and not count and options.label_type != "class":
        findings.refuse(
            column.place(highest),
            f"the label {highest} would make {numbers[highest] + 1} classes, of which "
            f"{len(numbers)} are used. If the labels are ids, give them as class_names; if not, "
            "set num_classes.",
        )
    return list(given or numbered_classes(count or max(numbers.values(), default=0) + 1)), numbers


def _question(
    column: Column, stored: dict[str, int], options: ListOptions, findings: Findings
) -> None:
    """Refuses a column that holds something else than classes, or may well."""
    doubts = _not_classes(column, stored)
    if not options.label_column:
        doubts = itertools.chain(doubts, _not_the_label_column(column, stored))
    for label, what in itertools.islice(doubts, 1):
        findings.refuse(
            column.place(label),
            f"{brief(label)} in the label column looks like {what}. Set label_column to the "
            "column of labels; or, if each of these is a class, set label_type to 'class'.",
        )


def _not_classes(column: Column, stored: dict[str, int]) -> Iterator[tuple[str, str]]:
    """A label, and what it is instead."""
    texts = list(column.first_lines)
    files = [text for text in texts if text.lower().endswith(_FILE_ENDINGS)]
    if 2 * len(files) > len(texts):
        yield files[0], "the path of a mask or another file"
    for text in filter(_SEVERAL.fullmatch, texts):
        yield text, "several labels, or a box, which label_type='multi' or 'boxes' reads"
    fractions = [text for text in texts if text not in stored and _FRACTION.fullmatch(text)]
    if len(fractions) >= len(stored) and len(fractions) + len(stored) == len(texts):
        yield fractions[0], "a measurement, which label_type='float' reads, and not like a class"
    if not column.rows:  # of boxes, or of cells that have been parted already
        return
    joined = {x: parts for x in texts if not is_missing(x) and len(parts := _PARTS.split(x)) > 1}
    wordy = [text for text, parts in joined.items() if len(parts) > 2]
    titled = plain(column.title or "") in _CAPTION_TITLES
    mostly_new = len(texts) >= max(_FEWEST_ROWS, 0.9 * column.rows)
    if titled or (mostly_new and 2 * len(wordy) > len(texts)):
        yield texts[0], "a caption, which label_type='text' reads"
    few_words = len({part for parts in joined.values() for part in parts}) < len(joined)
    for text, parts in joined.items():
        if few_words or "|" in text or ";" in text or all(x in column.first_lines for x in parts):
            yield text, "several labels, which label_type='multi' reads"


def _not_the_label_column(column: Column, stored: dict[str, int]) -> Iterator[tuple[str, str]]:
    """As `_not_classes`, for what naming the column settles."""
    texts, title = list(column.first_lines), plain(column.title or "")
    if _NO_LABEL_TITLE.fullmatch(title):
        yield texts[0], f"no class, under the title {column.title!r}"
    if len(texts) > 1 and all(map(is_split_name, texts)) and title not in TITLES:
        yield texts[0], "the name of a split"
    if len(texts) != column.rows or title in set(TITLES) - {"index"}:
        return
    if len(stored) < len(texts):
        if len(texts) >= _FEWEST_ROWS:
            yield texts[0], "an id, since no two rows have the same"
    elif len(texts) >= (3 if title else _FEWEST_ROWS) and max(stored.values()) < 2 * len(texts):
        yield texts[0], "a row's number, since no two rows have the same"
    elif len(texts) >= _FEWEST_ROWS and title not in ("", "index"):
        yield texts[0], "an id, since no two rows have the same"
