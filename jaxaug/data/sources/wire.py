"""The features of a serialised `tf.train.Example`, with less work under Python's lock.

protobuf would copy an image twice, and make several objects for each label and size. Here a long
value stays where it lies, and protobuf's reading of a short feature is remembered.
"""

import functools
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError

from jaxaug.data.sources.base import BrokenImage
from jaxaug.data.tf_setup import tf

BYTES, INTEGERS, FLOATS = "bytes_list", "int64_list", "float_list"

Features = dict[tuple[str, str], Sequence[Any]]
"""Values, by their feature's name and kind. A long bytes value may be a view of the record."""

_FIRST, _SECOND = 0x0A, 0x12  # the tags of a message's first two fields, where they have a length


def parse(example: memoryview) -> Features:
    try:
        return _usual(example)
    except (IndexError, ValueError, DecodeError):
        pass
    try:
        return _listed(tf.train.Example.FromString(example).features)
    except DecodeError:
        raise BrokenImage("the record is not a tf.train.Example") from None


def _usual(view: memoryview) -> Features:
    """Raises if the record is laid out in any but the usual way."""
    features: Features = {}
    place, last = _field(view, 0, _FIRST)
    while place < last:
        if (length := view[place + 1]) < 128:
            end = place + 2 + length
            features |= _short(view[place:end].tobytes())
        else:
            start, end = _field(view, place, _FIRST)
            features |= _lone_bytes(view, start, end) or _entry(view[place:end])
        place = end
    if place != last or last != len(view):
        raise ValueError
    return features


def _lone_bytes(view: memoryview, start: int, end: int) -> Features | None:
    """The entry from `start` to `end`, if it is a name and one bytes value."""
    first, start = _field(view, start, _FIRST)
    name = str(view[first:start], "utf-8")
    for tag in (_SECOND, _FIRST, _FIRST):  # the feature, its list, the value
        if view[start] != tag:
            return None
        start, last = _field(view, start, tag)
        if last != end:
            return None
    return {(name, BYTES): (view[start:end],)}


def _entry(data: bytes | memoryview) -> Features:
    return _listed(tf.train.Features.FromString(data))


@functools.lru_cache(8192)
def _short(data: bytes) -> Features:
    if data[0] != _FIRST:
        raise ValueError
    return {key: tuple(values) for key, values in _entry(data).items()}


def _listed(message: Any) -> Features:
    kinds = ((name, one, one.WhichOneof("kind")) for name, one in message.feature.items())
    return {(name, kind): getattr(one, kind).value for name, one, kind in kinds if kind}


def _field(view: memoryview, place: int, tag: int) -> tuple[int, int]:
    """Where the content of the field at `place` starts and ends."""
    if view[place] != tag:
        raise ValueError
    byte = view[place + 1]
    length, shift, start = byte & 127, 7, place + 2
    while byte > 127:
        byte = view[start]
        length, shift, start = length | (byte & 127) << shift, shift + 7, start + 1
    if start + length > len(view):
        raise ValueError
    return start, start + length
