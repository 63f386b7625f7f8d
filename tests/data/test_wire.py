"""The shortcut through a record, against protobuf's own parser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxaug.data.sources.records import serialize
from jaxaug.data.sources.wire import split_off
from jaxaug.data.tf_setup import tf

others = st.dictionaries(st.sampled_from(["a", "image", "image/x", "z" * 200]), st.just([7, 300]))


@given(st.sampled_from([0, 1, 127, 128, 16_384, 3_000_000]), others)
def test_the_value_and_the_rest_are_what_protobuf_reads(length, features):
    record = serialize({**features, "image/encoded": [b"\x0a" * length]})
    value, rest = split_off(record, b"image/encoded")
    expected = tf.train.Example.FromString(record).features
    assert value == expected.feature.pop("image/encoded").bytes_list.value[0]
    assert tf.train.Features.FromString(rest) == expected


@pytest.mark.parametrize("features", [{"x": [b"1", b"2"]}, {"x": [1]}, {"y": [b"1"]}, {}])
def test_any_other_layout_is_left_to_protobuf(features):
    assert split_off(serialize(features), b"x") is None


def test_a_record_cut_anywhere_is_left_to_protobuf():
    record = serialize({"a": [1], "x": [bytes(300)]})
    assert all(split_off(record[:end], b"x") is None for end in range(len(record)))
