"""The spelling and the order of classes."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import numbered_classes
from jaxaug.errors import InputError, suggest


def class_name(text: str) -> str:
    """One spelling for accented letters, which macOS stores in two parts."""
    return unicodedata.normalize("NFC", text)


def in_order(
    names: Collection[str], source: str, options: SourceOptions, findings: Findings
) -> list[str]:
    as_text = sorted(names)
    spellings: dict[str, str] = {}
    for name in as_text:
        if (twin := spellings.setdefault(" ".join(name.casefold().split()), name)) != name:
            message = f"{source}: {twin!r} and {name!r} are two classes. If not, spell them alike."
            findings.doubt("spelling", message)
    if options.class_order == "number":
        return sorted(as_text, key=_by_numbers)
    if options.class_order is None and all(map(str.isdecimal, as_text)):
        pairs = enumerate(zip(as_text, sorted(as_text, key=_by_numbers), strict=True))
        for label, name in ((label, one) for label, (one, other) in pairs if one != other):
            findings.doubt(
                "order",
                f"{source}: the classes are sorted as text, so {name!r} has the label {label}. "
                "Set class_order to 'number' or give class_names; 'text' keeps this order.",
            )
    return as_text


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


def _by_numbers(name: str) -> list[str | int]:
    parts = re.split(r"(\d{1,100})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
