"""A table of examples whose columns have no meaning yet: what `Items` makes a source of."""

from collections.abc import Mapping, Sequence, Set
from types import MappingProxyType
from typing import Any

import numpy as np

from jaxaug.data.sources.source import Reading
from jaxaug.data.storage.snapshots import Extent

Item = Mapping[str, Any]


class Rows:
    """Many threads may read rows at once."""

    title: str
    features: Mapping[str, Any] = MappingProxyType({})
    """What is known of each column, as Hugging Face's `Features.to_dict()` writes it."""
    class_names: Sequence[str] | None = None
    category_ids: Sequence[Any] = ()
    """For COCO's objects: the id of each of those classes."""
    box_format: str | None = None
    """Where the data's own format says what a box's numbers are."""
    folder: str | None = None
    """Where relative paths start, if not from the current folder."""
    label_keys: Sequence[str] = ()
    """The format's own names for the label, which come before the usual ones."""
    no_label_hint: str = ""

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Item:
        """May raise `BrokenImage`."""
        raise NotImplementedError

    def name(self, index: int) -> str:
        return f"{self.title}, item {index}"

    def column(self, key: str) -> Sequence[Any] | None:
        """All of a column's values, if they can be had without reading the images."""
        return None

    def with_new_keys(self, known: Set[Any]) -> list[Mapping[str, Any]]:
        """The first row with each key that is not `known`, if finding them reads no image."""
        return []

    def file_ids(self) -> np.ndarray | None:
        """As `Source.file_ids`, for rows that are files or lie in files."""
        return None

    def extent(self, index: int) -> Extent | None:
        """As `Source.extent`."""
        return None

    def reader(self, reading: Reading) -> "Rows":
        """As `Source.reader`."""
        reading.refuse_blocks()
        return self

    def keys_of_type(self, name: str) -> list[str]:
        """The columns that `features` calls an "Image", or a "ClassLabel"."""
        return [key for key in self.features if self.feature(key).get("_type") == name]

    def feature(self, key: str) -> Item:
        """Of a column or, where that holds lists, of their entries."""
        found = self.features.get(key)
        if isinstance(found, list) and found:
            found = found[0]
        if isinstance(found, Mapping):
            found = found.get("feature", found)
        return found if isinstance(found, Mapping) else {}
