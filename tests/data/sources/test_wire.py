"""The shortcut through a record, against protobuf's own parser."""

import contextlib
import sys

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.example import BrokenImage
from jaxaug.data.sources.tfrecords.protobuf import Finder, serialize

KEYS = [("x", "bytes_list"), ("é", "bytes_list"), ("a", "int64_list"), ("z" * 200, "int64_list")]
VALUES = [[0], [300], [-1], [2**63 - 1], [7, -3], [0.5], [b""], [b"raw"], [b"a" * 200, b"b"]]
others = st.dictionaries(
    st.sampled_from(["a", "aa", "é", "xx", "z" * 200]), st.sampled_from(VALUES)
)
SMALL = serialize({"a": [1], "b": [0.5] * 40, "x": [bytes(300)], "é": [b"raw"]})
find = Finder(*KEYS)


def ours(record):
    values = find(np.frombuffer(record, np.uint8))
    return [value.tobytes() if isinstance(value, np.ndarray) else value for value in values]


def theirs(record):
    features = tf.train.Example.FromString(record).features.feature
    return [[*getattr(features[name], kind).value, None][0] for name, kind in KEYS]


@settings(deadline=None)
@given(st.sampled_from([0, 1, 127, 128, 16_384, 3_000_000]), others)
def test_the_values_are_what_protobuf_reads(length, features):
    record = serialize({**features, "x": [b"\x0a" * length]})
    assert ours(record) == theirs(record)


def test_a_value_is_not_copied():
    record = np.frombuffer(SMALL, np.uint8)
    assert np.shares_memory(find(record)[0], record)


@pytest.mark.parametrize(
    "data", [SMALL, serialize({"a": [0.5]}), b"", b"\x0a", b"\x0a\x02\x0a\x80"]
)
def test_no_record_is_held_on_to(data):
    record = np.frombuffer(data, np.uint8)
    for _ in range(100):
        with contextlib.suppress(BrokenImage):
            find(record)
    assert sys.getrefcount(record) < 10


def test_joined_records_are_merged():
    assert ours(SMALL + serialize({"a": [9], "é": [3]})) == [bytes(300), None, 9, None]


def test_a_record_cut_anywhere_is_refused():
    for end in range(1, len(SMALL)):
        with pytest.raises(BrokenImage, match=r"not a tf\.train\.Example"):
            ours(SMALL[:end])


def test_a_record_changed_anywhere_is_read_as_protobuf_reads_it_if_that_can():
    for place in range(len(SMALL)):
        for byte in (b"\x00", b"\x0a", b"\x12", b"\x1a", b"\x80", b"\xff" * 9 + b"\x01"):
            record = SMALL[:place] + byte + SMALL[place + 1 :]
            try:
                expected = theirs(record)
            except DecodeError:  # the fault may lie in a feature that nobody asked for
                with contextlib.suppress(BrokenImage):
                    ours(record)
            else:
                assert ours(record) == expected
