"""The features of a serialised `tf.train.Example`, given as an array of bytes."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from google.protobuf.message import DecodeError

from jaxaug.data.sources.base import BrokenImage
from jaxaug.data.tf_setup import tf

BYTES, INTEGERS, FLOATS = "bytes_list", "int64_list", "float_list"

Key = tuple[str, str]
"""A feature's name and kind."""
Features = dict[Key, Sequence[Any]]

_FIRST, _SECOND, _THIRD = 0x0A, 0x12, 0x1A  # the tags of a message's fields that have a length


def parse(record: np.ndarray) -> Features:
    try:
        features = tf.train.Example.FromString(record.data).features.feature
    except DecodeError:
        raise BrokenImage("the record is not a tf.train.Example") from None
    kinds = ((name, one, one.WhichOneof("kind")) for name, one in features.items())
    return {(name, kind): getattr(one, kind).value for name, one, kind in kinds if kind}


class Finder:
    """Gives the first value of each of a few bytes or int64 features, or None if it has none.

    A bytes value is an array, and lies in the record if that is laid out in the usual way. protobuf
    would copy it twice under Python's lock, which for raw pixels costs as much as the resize.
    """

    def __init__(self, *keys: Key, single: Sequence[Key] = ()) -> None:
        """A record with several values for a key in `single` is broken."""
        self._keys, self._single = keys, single
        names = [name.encode() for name, _ in keys]
        self._table = np.zeros((len(keys), 2 + max(map(len, names))), np.int64)
        for row, name, (_, kind) in zip(self._table, names, keys, strict=True):
            row[: 2 + len(name)] = _FIRST if kind == BYTES else _THIRD, len(name), *name
        self._nothing = np.full((len(keys), 2), -1)

    def __call__(self, record: np.ndarray) -> list[Any]:
        found = self._nothing.copy()
        if not _find(record, self._table, found):
            features = parse(record)
            for key in self._single:
                if len(values := features.get(key, ())) > 1:
                    raise BrokenImage(f"its {key[0]!r} has {len(values)} values, and not one")
            firsts = (next(iter(features.get(key, ())), None) for key in self._keys)
            return [np.frombuffer(x, np.uint8) if isinstance(x, bytes) else x for x in firsts]
        return [record[x:end] if end > 0 else x if end == 0 else None for x, end in found.tolist()]


# None of these raises: Numba would then never let go of the record.


@numba.njit(boundscheck=True)
def _find(record: np.ndarray, table: np.ndarray, found: np.ndarray) -> bool:
    """Sets a row of `found` to where a bytes value starts and ends, or to a number and 0.

    A row of `table` is the tag of a kind, a name's length and the name. False on any surprise.
    """
    place, last = _field(record, np.intp(0), np.intp(_FIRST))
    while place < last:
        entry, place = _field(record, place, np.intp(_FIRST))
        name, feature = _field(record, entry, np.intp(_FIRST))
        if feature < 0:
            return False
        for row in range(len(table)):
            same = feature - name == table[row, 1]
            for i in range(feature - name if same else 0):
                same &= record[name + i] == table[row, 2 + i]
            if not same:
                continue
            start = feature
            for tag in (_SECOND, table[row, 0], _FIRST):  # the feature, its list, the one value
                start, end = _field(record, start, tag)
                if end != place:
                    return False
            if table[row, 0] == _THIRD:
                start, end = _number(record, start)
                if end != place:
                    return False
                end = 0
            found[row, 0], found[row, 1] = start, end
    return place == last == len(record)


@numba.njit(boundscheck=True)
def _field(record: np.ndarray, place: Any, tag: Any) -> tuple[int, int]:
    """Where the content of the field at `place` starts and ends, or -1 twice."""
    if 0 <= place < len(record) and record[place] == tag:
        length, start = _number(record, place + 1)
        if start > 0 and 0 <= length <= len(record) - start:
            return start, start + length
    return -1, -1


@numba.njit(boundscheck=True)
def _number(record: np.ndarray, place: int) -> tuple[int, int]:
    """The varint at `place` and where it ends, or -1 twice."""
    number = 0
    for i in range(10):
        if place + i >= len(record):
            break
        number |= (record[place + i] & 127) << 7 * i
        if record[place + i] < 128:
            return number, place + i + 1
    return -1, -1
