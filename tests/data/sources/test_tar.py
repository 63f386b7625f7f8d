"""Tar files as tools write them, and globs over shards of several splits."""

import io
import json
import subprocess
import tarfile
import threading

import numpy as np
import pytest
from shard_files import as_parquet, as_records, as_tar
from support import encoded, joined, load, tagged

import jaxaug
from jaxaug import InputError
from jaxaug.data.sources.webdataset.tar_members import members

PNG = encoded(tagged(0))


def write(path, *files, **options):
    with tarfile.open(path, "w", **options) as tar:
        for name, data in files:
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            (member := tarfile.TarInfo(name)).size, member.mtime = len(data), 0.5
            tar.addfile(member, io.BytesIO(data))
    return path


def labelled(*keys):
    return [x for n, key in enumerate(keys) for x in ((f"{key}.png", PNG), (f"{key}.cls", n))]


def labels(source, **options):
    return joined(load(source, **options), "label").tolist()


@pytest.mark.parametrize("kind", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_members_are_listed_as_tarfile_lists_them(tmp_path, kind):
    names = ["a.png", f"{'long/' * 25}b.cls", "été/ü 1.txt", "x" * 96 + ".png", "empty.txt"]
    sizes = [700, 512, 1, 40_000, 0]
    path = write(tmp_path / "a.tar", *zip(names, map(bytes, sizes), strict=True), format=kind)
    with tarfile.open(path) as tar:
        theirs = [(member.name, member.offset_data, member.size) for member in tar]
    assert list(members(str(path), path.stat().st_size, threading.Event())) == theirs


def test_a_scan_ends_when_it_is_asked_to(tmp_path):
    path, stop = write(tmp_path / "a.tar", *labelled(*range(200))), threading.Event()
    next(scan := members(str(path), path.stat().st_size, stop))
    stop.set()
    with pytest.raises(InputError, match="stopped"):
        list(scan)


def test_members_that_lie_apart_are_paired(tmp_path):
    (folder := tmp_path / "set").mkdir()
    for n in range(20):
        (folder / f"{n:02}.png").write_bytes(encoded(tagged(n)))
        (folder / f"{n:02}.cls").write_text(f"{n}\n")
    names = sorted((x.name for x in folder.iterdir()), key=lambda name: name[::-1])
    subprocess.run(["tar", "cf", tmp_path / "a.tar", "-C", folder, *names], check=True)
    batches = load(tmp_path / "a.tar", num_classes=20)
    assert sorted(found := joined(batches, "label").tolist()) == list(range(20))
    assert joined(batches, "image")[:, 0, 0, 0].tolist() == found


def test_a_key_may_come_again_in_shards_that_were_joined(tmp_path):
    assert labels(write(tmp_path / "a.tar", *labelled("a", "b", "a"))) == [0, 1, 2]


def test_only_metadata_is_left_out_for_its_underscores(tmp_path):
    path = write(tmp_path / "a.tar", *labelled("a", "__9Kq", "-Z"), ("__meta__/x.json", {}))
    assert labels(path) == [0, 1, 2]
    assert [*jaxaug.data.check(path).harmless.values()] == [[f"{path}, __meta__/x.json"]]


def test_a_name_with_a_dot_is_named_as_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"'take 2\.0\.png'.* ends at its first dot"):
        load(write(tmp_path / "a.tar", *labelled("a", "b", "take 2.0")))


def test_a_tar_of_class_folders_says_where_labels_are(tmp_path):
    with pytest.raises(InputError, match=r"its \.cls file. For a tar of class folders, unpack"):
        load(write(tmp_path / "a.tar", ("cat/0.png", PNG), ("dog/0.png", PNG)), label_type="class")


def test_cls_is_the_label_unless_the_jsons_is_asked_for(tmp_path):
    files = [x for n in (0, 1) for x in (*labelled(0, 1)[2 * n :][:2], (f"{n}.json", {"label": 5}))]
    path = write(tmp_path / "a.tar", *files)
    assert (labels(path), labels(path, label_feature="label")) == ([0, 1], [5, 5])


@pytest.mark.parametrize(("usual", "count"), [(0.5, 40), (3, 39)])
def test_a_late_null_is_nan_among_floats_and_broken_among_whole_numbers(tmp_path, usual, count):
    scores = ({"score": None if n == 30 else usual} for n in range(40))
    files = [x for n, y in enumerate(scores) for x in ((f"{n}.png", PNG), (f"{n}.json", y))]
    found = joined(load(write(tmp_path / "a.tar", *files), on_error="skip"), "score")
    assert len(found) == count and np.isnan(found).sum() == count - 39


@pytest.mark.parametrize(
    ("make", "ending"), [(as_tar, "tar"), (as_parquet, "parquet"), (as_records, "tfrecord")]
)
def test_a_glob_over_the_shards_of_several_splits_gives_one(tmp_path, make, ending):
    for name, label in (("train-0", 3), ("train-1", 3), ("validation-0", 1), ("test-0", 2)):
        make(tmp_path / f"{name}.{ending}", [label] * 2)
    every = tmp_path / f"*.{ending}"
    assert load(every, 1)[0]["label"].tolist() == [3] * 8
    assert (labels(every), labels(every, split="test")) == ([1, 1], [2, 2])
    assert len(labels(every, split="all")) == 8
    assert labels(tmp_path / f"{{test,validation}}-0.{ending}") == [2, 2, 1, 1]
    with pytest.raises(InputError, match=r"several splits \(test, train\). Set split"):
        load(tmp_path / f"t*.{ending}")
    with pytest.raises(InputError, match="split='test' cannot be followed"):
        load(tmp_path / f"train-*.{ending}", split="test")


def test_every_range_and_list_in_braces_is_expanded(tmp_path):
    for part, shard in np.ndindex(2, 2):
        (tmp_path / f"p{part}").mkdir(exist_ok=True)
        as_tar(tmp_path / f"p{part}/{shard}.tar", [2 * part + shard])
    for pattern in ("p{0..1}/{0..1}.tar", "p{0,1}/*.tar"):
        assert labels(tmp_path / pattern) == [0, 1, 2, 3]


def test_a_split_of_a_glob_has_trainings_classes(tmp_path):
    as_parquet(tmp_path / "train-0.parquet", ["ant", "bee", "cat"])
    as_parquet(tmp_path / "val-0.parquet", ["ant", "cat"])
    assert labels(tmp_path / "*.parquet") == [0, 2]
