"""All of a source's labels as one number each, to tell later whether any has changed."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxaug.data.sources.base import Source
from jaxaug.data.sources.items import Items
from jaxaug.data.sources.list_values import ListedValues
from jaxaug.data.sources.masks import WithMasks
from jaxaug.errors import InputError

UNKNOWN = -1


def label_codes(source: Source) -> np.ndarray:
    """An int32 for each example: its class, or a checksum of any other kind of label.

    It is `UNKNOWN` for a label that is broken, or cannot be had without reading the image.
    """
    if isinstance(source, WithMasks):
        return label_codes(source._source)
    if isinstance(source, ListedValues) and source._labels:
        return _codes(source._rows, source._labels.at)
    if isinstance(source, Items):
        column = source._rows.column(source._label) if source._label else None
        known = None if column is None else _codes(column, source._labels)
    else:
        known = source.known_labels()
    return np.full(len(source), UNKNOWN, np.int32) if known is None else known


def _codes(values: Iterable[Any], label_of: Callable[[Any], Any]) -> np.ndarray:
    def code(value: Any) -> int:
        try:
            label = label_of(value)
        except InputError:  # the loader names it in its turn
            return UNKNOWN
        return label if isinstance(label, int) else zlib.crc32(np.asarray(label).tobytes()) >> 1

    return np.fromiter(map(code, values), np.int32)
