"""An item's label: a class, several classes, numbers or text."""

import contextlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from jaxaug._util import limits
from jaxaug.data.example import TEXT, Form
from jaxaug.data.findings import Findings
from jaxaug.data.sources.common import class_names
from jaxaug.data.sources.common.class_names import class_name, numbered_classes
from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.options import ItemOptions
from jaxaug.errors import InputError, brief, suggest

_FEW_LABELS = 20  # among fewer, each class may well have one example
_SENTENCE = 4  # words


def _plain(value: Any) -> Any:
    """Python's own numbers, text and lists, for NumPy's and PyTorch's."""
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _entries(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Labels:
    """Reads one column, whose kind is told from a few of its values. An error starts with "it"."""

    def __init__(
        self,
        rows: Rows,
        key: str,
        tried: Sequence[Any],
        options: ItemOptions,
        findings: Findings,
        label_type: str | None = None,
    ) -> None:
        self._options, tried = options, [_plain(value) for value in tried if value is not None]
        given, own = options.class_names, rows.feature(key).get("names")
        own = [str(name) for name in own] if isinstance(own, list) else None
        self.type = label_type or options.label_type or _type_of(rows.title, tried, bool(own))
        self.form: Form = TEXT if self.type == "text" else ((), np.int32)
        self.class_names: list[str] | None = None
        self._renumbered: list[int] | None = None
        if self.type == "float":
            self.form = (_shape_of(rows, tried), np.float32)
            self.class_names = _target_names(rows, key, self.form[0], given)
        if self.type in ("float", "text"):
            return
        names, count = given or own or rows.class_names, options.num_classes
        known = len(names) if names else count
        self._hot = self.type == "multi" and not own and _is_hot(tried, known)
        if self._hot:
            names = names or numbered_classes(len(tried[0]))
        elif given and (own := own or (rows.class_names and list(rows.class_names)) or None):
            self._renumbered = class_names.renumbering(rows.title, own, given)
        named = any(isinstance(x, str) for value in tried for x in _entries(value))
        if not names and (named or not count):
            stated = bool(label_type or options.label_type)
            names = _found_classes(rows, key, options, findings, stated)
        if not names and count and not named:
            names = numbered_classes(count)
        if not names and (named or self.type == "multi"):
            wanted = "class_names, or set label_type to 'text'" if named else "num_classes"
            raise InputError(f"{rows.title} has labels like {brief(tried[0])}: give {wanted}.")
        self.class_names = list(names) if names else None
        self._count = len(self._renumbered or names or ()) or None
        self._label_of = {class_name(name): label for label, name in enumerate(names or ())}
        if self.type == "multi":
            self.form = ((len(names or ()),), np.float32)

    def __call__(self, value: Any) -> Any:
        if type(value) is int and self.type == "class":
            return self.number(value)
        value = _plain(value)
        if self.type == "class":
            return self.number(value[0] if isinstance(value, list) and len(value) == 1 else value)
        if self.type == "text" and isinstance(value, str):
            return value
        if self.type == "multi" and not self._hot and value is not None:
            hot = np.zeros(*self.form)
            hot[[self.number(entry) for entry in _entries(value)]] = 1
            return hot
        with contextlib.suppress(ValueError, TypeError, OverflowError), np.errstate(over="ignore"):
            values = np.array(value, np.float32)
            sound = np.isfinite(values) if self.type == "float" else (values >= 0) & (values <= 1)
            if self.type != "text" and values.shape == self.form[0] and sound.all():
                return values
        numbers = "finite numbers" if self.type == "float" else "numbers of 0 to 1"
        wanted = "text" if self.type == "text" else f"{numbers} of shape {self.form[0]}"
        cure = "" if self._options.label_type else " If they are not, set label_type."
        raise InputError(f"it has the label {brief(value)}, but the labels are {wanted}.{cure}")

    def number(self, value: Any) -> int:
        """Of one class, given by its name or its stored number."""
        if isinstance(value, str):
            if (label := self._label_of.get(class_name(value))) is None:
                hint = suggest(value, self._label_of)
                raise InputError(f"it has the unknown class {brief(value)}. {hint}")
            return label
        if not isinstance(value, int) and not (isinstance(value, float) and value.is_integer()):
            raise InputError(f"it has the label {brief(value)}, which is no class. Set label_type.")
        label = class_names.check_label(int(value), self._count, self._options.label_offset)
        return self._renumbered[label] if self._renumbered else label


def _type_of(title: str, tried: Sequence[Any], declared_classes: bool) -> str:
    lengths = {len(value) for value in tried if isinstance(value, list)}
    entries = [entry for value in tried for entry in _entries(value)]
    if declared_classes or any(isinstance(entry, str) for entry in entries):
        return "multi" if lengths else "class"
    if _is_hot(tried, None) and set(entries) == {0, 1}:  # stored as floats or as whole numbers
        return "multi"
    if any(isinstance(entry, float | list) for entry in entries):
        return "float"
    if lengths <= {1}:  # Keras gives classes as (N, 1)
        return "class"
    if len(lengths) > 1 or _is_hot(tried, None):
        return "multi"
    if entries and all(isinstance(entry, int) and entry >= 0 for entry in entries):
        raise InputError(
            f"{title} has labels like {brief(tried[0])}. Set label_type to 'multi' if they are "
            "lists of classes, or to 'float' if they are numbers to predict."
        )
    return "float"


def _is_hot(tried: Sequence[Any], count: int | None) -> bool:
    """Whether each label has a value for every class, and is no list of classes."""
    if not tried or not all(isinstance(value, list) for value in tried):
        return False
    length = count or len(tried[0])
    shares = (isinstance(x, int | float) and 0 <= x <= 1 for value in tried for x in value)
    return length > 1 and all(len(value) == length for value in tried) and all(shares)


def _shape_of(rows: Rows, tried: Sequence[Any]) -> tuple[int, ...]:
    with contextlib.suppress(ValueError):
        if 0 < np.size(tried[0] if tried else 0) <= limits.FIELD_VALUES:
            return np.shape(tried[0] if tried else 0)
    raise InputError(f"{rows.title} has the label {brief(tried[0])}, which is no array to batch.")


def _target_names(
    rows: Rows, key: str, shape: tuple[int, ...], given: Sequence[str] | None
) -> list[str]:
    count = int(np.prod(shape))
    if given and len(given) != count:
        raise InputError(f"{rows.title} has {count} numbers in a label, and {len(given)} names.")
    return list(given or ([key] if count == 1 else numbered_classes(count)))


def _found_classes(
    rows: Rows, key: str, options: ItemOptions, findings: Findings, stated: bool
) -> list[str] | None:
    """From the whole column. A value that is no class is named when its example is read."""
    if (column := rows.column(key)) is None:
        return None
    entries = [entry for value in column for entry in _entries(_plain(value))]
    found = {entry for entry in entries if isinstance(entry, str | int | float)}
    if names := {class_name(entry) for entry in found if isinstance(entry, str)}:
        if not stated and _are_captions(names, len(entries)):
            raise InputError(
                f"{rows.title} has {len(names)} different labels among {len(entries)}, such as "
                f"{brief(min(names))}. Set label_type to 'text' if they are captions or ids, or "
                "to 'class' or 'multi' if they are classes."
            )
        return class_names.in_order(names, rows.title, options, findings)
    numbers = (x - options.label_offset for x in found if not isinstance(x, str))
    highest = max((x for x in numbers if 0 <= x < limits.CLASSES), default=0)
    return numbered_classes(int(highest) + 1)


def _are_captions(names: Collection[str], count: int) -> bool:
    """Classes repeat. Sentences must do so more often than short names, to count as classes."""
    if np.median([len(name.split()) for name in names]) >= _SENTENCE:
        return 5 * len(names) >= count
    return count >= _FEW_LABELS and len(names) > 0.8 * count
