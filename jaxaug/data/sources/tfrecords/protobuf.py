"""The features of a serialised `tf.train.Example`, given as an array of bytes.

TensorFlow and Numba take seconds to import, so that waits until a record is met.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from jaxaug.data.example import BrokenImage

BYTES, INTEGERS, FLOATS = "bytes_list", "int64_list", "float_list"

Key = tuple[str, str]
"""A feature's name and kind."""
Features = dict[Key, Sequence[Any]]


def parse(record: np.ndarray) -> Features:
    from jaxaug.data.batching.tf_setup import tf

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
        from jaxaug.data.native.features import FIRST, THIRD, find_for_python

        self._keys, self._single = keys, single
        names = [name.encode() for name, _ in keys]
        self.table = np.zeros((len(keys), 2 + max(map(len, names))), np.int64)
        for row, name, (_, kind) in zip(self.table, names, keys, strict=True):
            row[: 2 + len(name)] = FIRST if kind == BYTES else THIRD, len(name), *name
        self._find = find_for_python
        self._find.start()

    def __call__(self, record: np.ndarray) -> list[Any]:
        find, found = self._find.if_ready(), np.empty((len(self._keys), 2), np.int64)
        if not (find and find(record, self.table, found)):
            features = parse(record)
            for key in self._single:
                if len(values := features.get(key, ())) > 1:
                    raise BrokenImage(f"its {key[0]!r} has {len(values)} values, and not one")
            firsts = (next(iter(features.get(key, ())), None) for key in self._keys)
            return [np.frombuffer(x, np.uint8) if isinstance(x, bytes) else x for x in firsts]
        return [record[x:end] if end > 0 else x if end == 0 else None for x, end in found.tolist()]


def serialize(features: dict[str, list[Any]]) -> bytes:
    """A `tf.train.Example` of lists of bytes, whole numbers or floats."""
    from jaxaug.data.batching.tf_setup import tf

    example = tf.train.Example()
    kinds = {bytes: BYTES, int: INTEGERS, float: FLOATS}
    for name, values in features.items():
        getattr(example.features.feature[name], kinds[type(values[0])]).value.extend(values)
    return example.SerializeToString(deterministic=True)
