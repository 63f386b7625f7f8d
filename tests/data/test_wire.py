"""The shortcut through a record, against protobuf's own parser."""

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from jaxaug.data.sources.base import BrokenImage
from jaxaug.data.sources.records import serialize
from jaxaug.data.sources.wire import parse
from jaxaug.data.tf_setup import tf

VALUES = [[7, -300], [2**40] * 30, [0.5], [0.25] * 40, [b""], [b"1", b"2"], [b"a" * 200, b"b"]]
others = st.dictionaries(
    st.sampled_from(["a", "é", "image", "image/x", "z" * 200]), st.sampled_from(VALUES)
)
SMALL = serialize({"a": [1], "b": [0.5] * 40, "x": [bytes(300)], "y": [b"raw"]})


def assert_read_as_protobuf_does(record):
    try:
        features = tf.train.Example.FromString(record).features.feature
    except DecodeError:
        with pytest.raises(BrokenImage, match=r"not a tf\.train\.Example"):
            parse(memoryview(record))
        return
    ours = {key: list(values) for key, values in parse(memoryview(record)).items()}
    kinds = {(name, features[name].WhichOneof("kind")) for name in features}
    theirs = {(n, kind): list(getattr(features[n], kind).value) for n, kind in kinds if kind}
    assert ours == theirs


@given(st.sampled_from([0, 1, 100, 127, 128, 16_384, 3_000_000]), others)
def test_the_features_are_what_protobuf_reads(length, features):
    assert_read_as_protobuf_does(serialize({**features, "image/encoded": [b"\x0a" * length]}))


def test_a_long_value_is_not_copied():
    [value] = parse(memoryview(SMALL))["x", "bytes_list"]
    assert np.shares_memory(np.frombuffer(value, np.uint8), np.frombuffer(SMALL, np.uint8))


def test_joined_records_are_merged():
    assert_read_as_protobuf_does(SMALL + serialize({"a": [b"2"], "c": [3]}))


def test_a_record_cut_or_changed_anywhere_is_read_or_refused_as_by_protobuf():
    for place in range(len(SMALL)):
        assert_read_as_protobuf_does(SMALL[:place])
        for byte in (b"\x00", b"\x0a", b"\x12", b"\x1a", b"\x80"):
            assert_read_as_protobuf_does(SMALL[:place] + byte + SMALL[place + 1 :])
