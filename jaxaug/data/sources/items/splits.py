"""A field that puts each item in a split, such as "train" or "val"."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from jaxaug.data.sources.common import split_names
from jaxaug.data.sources.common.split_names import is_split_column, is_split_name, usual_spelling
from jaxaug.data.sources.items.rows import Item, Rows
from jaxaug.data.sources.options import ALL, ItemOptions
from jaxaug.data.sources.source import Reading
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import InputError, brief


class Split:
    """`rows` are those of the wanted split. Without a field for it, they are all the rows."""

    def __init__(
        self, rows: Rows, tried: Sequence[Item], keys: Collection[str], options: ItemOptions
    ) -> None:
        """`keys` are the fields that have no other meaning."""
        self.rows, self._all = rows, rows
        self.key: str | None = None
        self._only: str | None = None
        self.left_out = np.zeros(0, int)
        for key in keys:
            first = [self._value(key, item.get(key)) for item in tried]
            if not all(isinstance(value, str | int | float | None) for value in first):
                continue
            titled = is_split_column(key, ())
            if not (titled or any(map(is_split_name, first))):
                continue
            column = rows.column(key)
            values = first if column is None else [self._value(key, value) for value in column]
            # Where only the first items are known, they may all be of one split.
            if is_split_column(key, values) or (column is None and all(map(is_split_name, first))):
                self.key = key
                if usual_spelling(options.wanted_split) != ALL:
                    self._choose(key, values, column is not None, options)
                return

    def check(self, item: Item) -> None:
        """Where the split was inferred from the first items. An error starts with "it"."""
        if self.key and self._only is not None:
            value = self._value(self.key, item.get(self.key))
            if usual_spelling(value) != self._only:
                found = f"it has {brief(value)} as {self.key!r}, unlike the first items"
                raise InputError(f"{found}. {_UNLISTED}")

    def _choose(self, key: str, values: list[Any], whole: bool, options: ItemOptions) -> None:
        if not whole:
            if len(present := set(map(usual_spelling, values))) > 1:
                raise InputError(f"{self.rows.title} has several splits in {key!r}. {_UNLISTED}")
            self._only = present.pop()
        members = split_names.rows_in_split(self.rows.title, key, values, options)
        if whole and len(members) < len(self.rows):
            self.left_out = np.delete(np.arange(len(self.rows)), members)
            self.rows = _Chosen(self.rows, members)

    def _value(self, key: str, value: Any) -> Any:
        """Python's own text or number, and None for a missing one."""
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        names = self._all.feature(key).get("names")
        if isinstance(value, int) and isinstance(names, list) and 0 <= value < len(names):
            return names[value]
        return None if isinstance(value, float) and np.isnan(value) else value


_UNLISTED = (
    "One split cannot be picked without reading every image: give each as a source of its own, "
    f"or set split to {ALL!r}."
)


class _Chosen(Rows):
    def __init__(self, rows: Rows, members: np.ndarray) -> None:
        self._rows, self._members = rows, members
        self.title, self.features, self.class_names = rows.title, rows.features, rows.class_names

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: int) -> Item:
        return self._rows[int(self._members[index])]

    def name(self, index: int) -> str:
        return self._rows.name(int(self._members[index]))

    def column(self, key: str) -> Sequence[Any] | None:
        values = self._rows.column(key)
        return None if values is None else [values[row] for row in self._members.tolist()]

    def file_ids(self) -> np.ndarray | None:
        ids = self._rows.file_ids()
        return None if ids is None else ids[self._members]

    def extent(self, index: int) -> Extent | None:
        return self._rows.extent(int(self._members[index]))

    def reader(self, reading: Reading) -> Rows:
        return _Chosen(self._rows.reader(reading), self._members)
