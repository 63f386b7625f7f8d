"""The spelling and the order of classes."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any

import natsort

from jaxaug.data.findings import Findings
from jaxaug.data.sources.options import ClassOrder
from jaxaug.errors import InputError, brief, suggest

_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,100}")
_MISSING = re.compile(
    r"|nan|<?na>?|#?n/a|#na|null|\\n|\?+|-+|#(value!|ref!|name\?|null!|num!|div/0!)", re.IGNORECASE
)


def class_name(text: str) -> str:
    """One spelling for accented letters, which macOS stores in two parts."""
    return unicodedata.normalize("NFC", text)


def in_order(
    names: Collection[str],
    source: str,
    options: ClassOrder,
    findings: Findings,
    place: Callable[[str], str] | None = None,
) -> list[str]:
    """Sorts the names that were found in `source`, and refuses those that are no classes.

    `place` says where a name stands, if there is more to say than `source`.
    """
    as_text, spellings = sorted(names), dict[str, str]()
    # In a set of letters and signs, "a" is not "A", and "?" is a class.
    characters = 2 * sum(len(name) == 1 for name in as_text) > len(as_text) > 9
    for name in as_text:
        where = place(name) if place else source
        if characters and len(name) == 1:
            continue
        if is_missing(name):
            findings.refuse(
                where,
                f"{brief(name)} stands for a missing label. Label those images or remove them; "
                "if it is a class, give class_names.",
            )
        elif (twin := spellings.setdefault(_bare(name), name)) != name:
            findings.refuse(
                where,
                f"{brief(twin)} and {brief(name)} look like one class. Spell them alike; if they "
                "are two, give class_names.",
            )
    if options.class_order == "number":
        return natsort.natsorted(as_text)
    if options.class_order is None and all(map(_WHOLE_NUMBER.fullmatch, as_text)):
        return sorted(as_text, key=int)
    return as_text


def is_missing(name: str) -> bool:
    """Whether it is what pandas, R, a database or a spreadsheet writes for no value."""
    return bool(_MISSING.fullmatch(name.strip()))


def _bare(name: str) -> str:
    if _WHOLE_NUMBER.fullmatch(name):
        return str(int(name))
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def renumbering(source: str, own: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """The label in `wanted` of each of a source's own classes: a split may lack some."""
    label_of = {name: label for label, name in enumerate(wanted)}
    if list(own) == list(wanted):
        return None
    if all(name in label_of for name in own):
        return [label_of[name] for name in own]
    if list(own) == numbered_classes(len(own)):  # bare numbers stay as they are
        return None
    name = next(name for name in own if name not in label_of)
    raise InputError(f"{source} has the unknown class {name!r}. {suggest(name, wanted)}")


def numbered_classes(count: int) -> list[str]:
    return [str(label) for label in range(count)]


def check_label(stored: int, count: int | None, offset: int, where: Any = lambda: "it") -> int:
    """The label that a stored number stands for. `where` is called only for an error."""
    label = stored - offset
    if 0 <= label < (count or 2**31):
        return label
    hint = ""
    if stored == count and offset != 1:
        hint = " If the labels count from 1, set label_offset to 1."
    elif stored == -1 and not offset:
        hint = " If that stands for no label, as in a test split, set label_type to 'none'."
    elif offset:
        hint = f" label_offset={offset} is subtracted from each."
    wanted = f"0 to {(count or 2**31) - 1}"
    raise InputError(f"{where()} has label {stored}, but labels must be {wanted}.{hint}")
