"""TFRecords whose boxes, labels or index are not as they should be."""

import numpy as np
import pytest
from PIL import Image
from support import boxes_of, encoded, said, tagged, whole, write_records

import jaxaug
from jaxaug import InputError
from jaxaug.data.sources.tfrecords import record_files


def with_box(path, corners, image=None, **more):
    names = (f"image/object/bbox/{name}" for name in ("xmin", "ymin", "xmax", "ymax"))
    example = {name: [float(value)] for name, value in zip(names, corners, strict=True)}
    example["image/encoded"] = [image or encoded(tagged(0, (32, 32)))]
    return write_records(path / "r", [example | {"image/object/class/label": [0]} | more])


def test_boxes_are_put_in_order_or_named(tmp_path, caplog):
    path = with_box(tmp_path, [0.5, 1, 0.25, 0], **{"image/height": [9], "image/width": [7]})
    assert boxes_of(whole(path, max_boxes=1)[1]) == [[[8, 0, 16, 32]]] and not said(caplog)
    assert boxes_of(whole(with_box(tmp_path, [0.5, 0, 0.5, 1]), max_boxes=1)[1]) == [[]]
    assert jaxaug.data.check(path, max_boxes=1).dropped_boxes == 1
    with pytest.raises(InputError, match=r"record 0: .* not a number"):
        whole(with_box(tmp_path, [0, np.nan, 1, 1]), max_boxes=1)


def test_boxes_on_a_photo_that_exif_turns(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    photo, corners = encoded(tagged(0, (16, 32)), "JPEG", exif=exif), [0, 0, 0.25, 0.5]
    with pytest.raises(InputError, match=r"record 0 is turned.*exif=True"):
        whole(with_box(tmp_path, corners, photo), max_boxes=1)
    path = with_box(tmp_path, corners, photo, **{"image/height": [16], "image/width": [32]})
    assert boxes_of(whole(path, max_boxes=1)[1]) == [[[0, 8, 8, 16]]]


@pytest.mark.parametrize(("label", "message"), [([1, 2], "2 values"), ([2**31], "has label")])
def test_what_is_not_one_label_is_named(tmp_path, label, message):
    example = {"image/encoded": [encoded(tagged(0))], "image/class/label": label}
    with pytest.raises(InputError, match=f"record 0.*{message}"):
        whole(write_records(tmp_path / "r", [example]))


@pytest.fixture
def shard(tmp_path):
    """Takes a change to the offsets, writes those as the index, and gives the shard."""
    examples = [{"image/encoded": [encoded(tagged(n))], "image/class/label": [n]} for n in range(6)]
    path = write_records(tmp_path / "r", examples)
    bounds = record_files._scan(str(path), path.stat().st_size)

    def with_index(change):
        (tmp_path / "r.idx").write_bytes(record_files.index_text(change(bounds)))
        return path

    return with_index


def shifted(bounds):
    return bounds + np.eye(len(bounds), dtype=int)[2] * 5


def merged(bounds):
    return np.delete(bounds, 2)


@pytest.mark.parametrize("change", [shifted, merged, lambda x: x[[0, 2, 1, 3, 4, 5, 6]]])
def test_a_wrong_index_is_built_anew(shard, change):
    assert whole(shard(change))[1]["label"].tolist() == list(range(6))


@pytest.mark.parametrize("read_block", [None, 3])
def test_so_is_one_whose_fault_shows_only_later(shard, monkeypatch, read_block):
    monkeypatch.setattr(record_files, "_PROBES", 0)
    assert whole(shard(shifted), read_block=read_block)[1]["label"].tolist() == list(range(6))


def test_a_wrong_count_that_shows_later_is_mended_for_the_next_run(shard, monkeypatch):
    monkeypatch.setattr(record_files, "_PROBES", 0)
    with pytest.raises(InputError, match=r"6 records, but its index had 5.*built anew"):
        whole(path := shard(merged), on_error="skip")
    assert len(whole(path)[1]["label"]) == 6


def test_check_lists_every_bad_shard(shard, tmp_path):
    data = shard(lambda bounds: bounds).read_bytes()
    (tmp_path / "r-cut").write_bytes(data[:-3])
    (tmp_path / "r-text").write_bytes(b"path,label\n" * 3)
    report = jaxaug.data.check(tmp_path / "r*")
    assert len(report.sizes) == 6
    assert list(report.broken) == [str(tmp_path / "r-cut"), str(tmp_path / "r-text")]
