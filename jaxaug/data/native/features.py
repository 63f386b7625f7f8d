"""Finds a few features in a serialised `tf.train.Example` that is laid out in the usual way."""

from typing import Any

import numba
import numpy as np

from jaxaug.data.native.compiling import checked, compiled

FIRST, SECOND, THIRD = 0x0A, 0x12, 0x1A  # the tags of a message's fields that have a length


@checked
def find(record: np.ndarray, table: np.ndarray, found: np.ndarray) -> bool:
    """Sets a row of `found` to where a bytes value starts and ends, or to a number and 0.

    The row of a feature that is not there gets -1 twice. A row of `table` is the tag of a kind, a
    name's length and the name. False on any surprise.
    """
    for row in range(len(table)):
        found[row, 0] = found[row, 1] = -1
    place, last = _field(record, 0, FIRST)
    while place < last:
        entry, place = _field(record, place, FIRST)
        name, feature = _field(record, entry, FIRST)
        if feature < 0:
            return False
        for row in range(len(table)):
            same = feature - name == table[row, 1]
            for i in range(feature - name if same else 0):
                same &= record[name + i] == table[row, 2 + i]
            if not same:
                continue
            start = feature
            for tag in (SECOND, table[row, 0], FIRST):  # the feature, its list, the one value
                start, end = _field(record, start, tag)
                if end != place:
                    return False
            if table[row, 0] == THIRD:
                start, end = _number(record, start)
                if end != place:
                    return False
                end = 0
            found[row, 0], found[row, 1] = start, end
    return place == last == len(record)


@compiled(numba.boolean(numba.uint8[::1].copy(readonly=True), *[numba.int64[:, ::1]] * 2))
def find_for_python(record: np.ndarray, table: np.ndarray, found: np.ndarray) -> bool:
    return find(record, table, found)


@checked
def _field(record: np.ndarray, place: Any, tag: Any) -> tuple[int, int]:
    """Where the content of the field at `place` starts and ends, or -1 twice."""
    if 0 <= place < len(record) and record[place] == tag:
        length, start = _number(record, place + 1)
        if start > 0 and 0 <= length <= len(record) - start:
            return start, start + length
    return -1, -1


@checked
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
