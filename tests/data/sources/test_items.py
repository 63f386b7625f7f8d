"""The user's own data: objects with __len__ and __getitem__, arrays, Parquet and tar."""

import io
import json
import tarfile
import traceback

import numpy as np
import own_code
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support import assert_same, encoded, joined, load, noise, said, shared_data, tagged, whole

import jaxaug
from jaxaug import InputError
from jaxaug.data.sources.parquet import rows as parquet

pytestmark = pytest.mark.oldest


@pytest.fixture(scope="module")
def flowers(tmp_path_factory):
    """The validation photos as a folder, their paths in order, their labels, and the classes."""
    root = tmp_path_factory.mktemp("flowers")
    with tarfile.open(shared_data("flowers.tar.gz")) as tar:
        wanted = (member for member in tar if "/val/" in member.name)
        tar.extractall(root, wanted, filter="data")
    paths = sorted((root := root / "flowers/val").glob("*/*.jpg"))
    names = sorted({path.parent.name for path in paths})
    return root, paths, [names.index(path.parent.name) for path in paths], names


def hugging_face(paths, labels, names):
    import datasets

    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=names))
    images = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    return datasets.Dataset.from_dict({"image": images, "label": labels}, features)


def as_parquet(folder, *data):
    for shard in range(3):
        part = hugging_face(*data).shard(3, shard, contiguous=True)
        part.to_parquet(folder / f"train-{shard}.parquet", batch_size=100)
    return f"{folder}/train-*.parquet"


def as_tars(folder, paths, labels, names):
    import webdataset

    with webdataset.ShardWriter(f"{folder}/train-%03d.tar", maxcount=400, verbose=0) as writer:
        for number, (path, label) in enumerate(zip(paths, labels, strict=True)):
            writer.write({"__key__": f"{number:05}", "jpg": path.read_bytes(), "cls": label})
    return f"{folder}/train-{{000..002}}.tar"


def as_grain(folder, paths, labels, names):
    import grain

    pairs = grain.MapDataset.source(list(zip(paths, labels, strict=True)))
    return pairs.map(lambda pair: {"image": Image.open(pair[0]), "label": pair[1]})


FORMS = {
    "list": lambda _, paths, labels, names: [(path, path.parent.name) for path in paths],
    "glob": lambda _, paths, labels, names: f"{paths[0].parents[1]}/**/*.jpg",
    "datasets": lambda _, *data: hugging_face(*data),
    "grain": as_grain,
    "parquet": as_parquet,
    "tar": as_tars,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_flowers_give_the_folders_batches_in_any_form(flowers, form, tmp_path, caplog):
    root, *data = flowers
    source = FORMS[form](tmp_path, *data)
    options = {"batch_size": 64, "size": 32, "seed": 3}
    resumed = {"start_step": 14, "shard_index": 1, "shard_count": 2}  # over an epoch's end
    assert_same(load(source, 2, **options, **resumed), load(root, 2, **options, **resumed))
    held_out = {"val_fraction": 0.1, **options}
    assert_same(load(source, **held_out), load(root, **held_out))
    names = jaxaug.data.load(source, training=False, **options).class_names
    assert names == (None if form in ("grain", "tar") else data[2]) and not said(caplog)


@pytest.mark.parametrize("form", ["datasets", "parquet", "tar"])
def test_they_are_checked_and_packed_as_the_folder_is(flowers, form, tmp_path):
    _, paths, labels, names = flowers
    source = FORMS[form](tmp_path, paths[::9] * 8, labels[::9] * 8, names)
    report = jaxaug.data.check(source, class_names=names)
    assert list(report.class_counts.values()) == (8 * np.bincount(labels[::9])).tolist()
    jaxaug.data.pack(source, tmp_path / "pack", mode="raw")
    assert_same(load(tmp_path / "pack", 2), load(source, 2))


PIXELS = noise(5, 6, 3)
IMAGES = {
    "bytes": encoded(PIXELS),
    "struct": {"bytes": encoded(PIXELS), "path": None},
    "pillow": Image.fromarray(PIXELS),
    "channels first": PIXELS.transpose(2, 0, 1),
    "alpha": np.dstack([PIXELS, np.full((5, 6), 255, np.uint8)]),
    "int64": PIXELS.astype(int),
    "uint16": PIXELS.astype(np.uint16) * 257,
}


@pytest.mark.parametrize("form", IMAGES)
def test_an_image_may_be_given_in_many_ways(form):
    [batch] = load([(IMAGES[form], 1)], size=(5, 6), crop="fixed")
    assert np.array_equal(batch["image"][0], PIXELS) and batch["label"][0] == 1


def test_floats_of_a_totensor_need_their_range():
    items = [(np.float32(PIXELS.transpose(2, 0, 1) / 255), 0)]
    with pytest.raises(InputError, match=r"item 0.*pixel_range"):
        load(items)
    assert np.array_equal(whole(items, (5, 6), pixel_range=(0, 1))[1]["image"][0], PIXELS)


def test_arrays_and_memory_maps(folder, tmp_path):
    images = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (37, 20, 24, 3))
    images[:], labels = [tagged(n) for n in range(37)], np.arange(37) * 3 // 37
    np.savez(tmp_path / "all.npz", image=images, label=labels)
    sources = [{"image": images, "label": labels}, (images, labels[:, None])]
    for source in (*sources, np.load(tmp_path / "all.npz")):
        assert_same(load(source, 6), load(folder, 6))
    grey = load({"image": images[..., 1]}, 1, channels=1, crop="fixed", size=(20, 24))[0]
    assert grey.keys() == {"image"} and np.array_equal(grey["image"][0], images[0, ..., 1:2])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"image": noise(3, 4, 4, 3), "label": [0, 1]}, "differ in length"),
        ({"pixels": noise(3, 4, 4, 3)}, "Set image_feature.*pixels"),
        (iter([]), "only iterates"),
        ([], "holds no images"),
        ([(PIXELS, 0, 1)], "item 0: it has 3 parts"),
        ([(PIXELS, 0, 1)] * 99, "item 0: it has 3 parts.* None of the first 64 can be read"),
        ([(PIXELS, 0), (noise(9, 9, 9), 0)], r"item 1: .*shape \(9, 9, 9\)"),
        ([(PIXELS, [0, 2]), (PIXELS, [1, 2])], r"like \[0, 2\].*'multi'.*'float'"),
        ([(PIXELS, 0), (PIXELS, -1)], "item 1 has label -1"),
        ([(PIXELS, 0), (PIXELS, None)], "item 1 has the label None"),
        ([(PIXELS, 0.5), (PIXELS, np.nan)], "item 1 has the label nan"),
        ([("https://example.invalid/a.png", 0)], "is a URL"),
        (
            [{"image": PIXELS, "age": n // 16 * 0.5 or 1} for n in range(17)],
            "16: it has 0.5 as",
        ),
    ],
)
def test_a_bad_source_or_item_is_named(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_an_exception_of_the_users_comes_back_with_the_index_and_its_traceback():
    with pytest.raises(InputError, match="Failing, item 33: reading it raised KeyError") as caught:
        load(own_code.Failing())
    text = "".join(traceback.format_exception(caught.value))
    assert 'raise KeyError("no such patient")' in text and "own_code.py" in text
    assert joined(load(own_code.Failing(), on_error="skip"), "label").shape == (39,)
    assert list(jaxaug.data.check(own_code.Failing()).broken) == ["the Failing, item 33"]


@pytest.mark.parametrize(
    ("labels", "options", "label_type", "expected"),
    [
        ([0.25, 10.75], {}, "float", [0.25, 10.75]),
        ([[34, 120], [7, 9]], {"label_type": "float"}, "float", [[34, 120], [7, 9]]),
        ([[34, 120], [-7, 9]], {}, "float", [[34, 120], [-7, 9]]),
        ([[0, 2], []], {}, "multi", [[1, 0, 1], [0, 0, 0]]),
        ([[0, 2], [1, 2]], {"label_type": "multi"}, "multi", [[1, 0, 1], [0, 1, 1]]),
        (np.array([[0, 1, 1], [1, 0, 0]]), {}, "multi", [[0, 1, 1], [1, 0, 0]]),
        ([["b", "a"], ["b"]], {}, "multi", [[1, 1], [0, 1]]),
        (["b", "a"], {"class_names": ["c", "b", "a"]}, "class", [1, 2]),
        ([2.0, 1.0], {"label_type": "class", "label_offset": 1}, "class", [1, 0]),
        (["a cat", "ünï"], {"label_type": "text"}, "text", ["a cat", "ünï"]),
    ],
)
def test_labels_of_each_type(labels, options, label_type, expected):
    source = [(PIXELS, label) for label in labels]
    loader = jaxaug.data.load(source, batch_size=3, size=4, training=False, **options)
    assert (loader.label_type, joined(list(loader), "label").tolist()) == (label_type, expected)


def test_other_fields_pass_through_but_none_that_a_crop_would_make_wrong(caplog):
    items = [
        {"image": PIXELS, "id": 2**40 + n, "pose": np.float32([n, 1]), "text": "é" * n}
        | {"depth": np.ones((20, 20)), "tags": [1] * n}
        for n in range(3)
    ]
    with pytest.raises(InputError, match=r"'depth'.*may lie on the image"):
        whole(items)
    with pytest.raises(InputError, match=r"'tags'.*its shape differs.*set fields"):
        whole([item | {"depth": 1} for item in items])
    fields = whole([item | {"depth": 1, "tags": 2} for item in items])[1]
    assert fields.pop("depth").all() and fields.pop("tags").all()
    assert fields.keys() == {"image", "id", "pose", "text", "valid"}
    assert fields["id"][2] == 2**40 + 2 and fields["pose"][:, 0].tolist() == [0, 1, 2]
    assert fields["text"].tolist() == ["", "é", "éé"]
    [placed] = jaxaug.prefetch(load(items, fields=["text"]))
    assert placed["text"][1] == "é" and placed["image"].ndim == 5 and not said(caplog)


def test_an_items_mask_and_boxes_follow_the_crop():
    image = np.zeros((32, 64, 3), np.uint8)
    image[8:16, 16:48] = 255
    target = {"boxes": [[16, 8, 48, 16]], "labels": [2], "mask": image[..., 0] // 255}
    fields = whole([(image, target)], crop="stretch")[1]
    assert fields["boxes"][0, 0].tolist() == [8, 8, 24, 16] and fields["box_labels"][0, 0] == 2
    assert np.array_equal(fields["mask"][0], fields["image"][0, ..., 0] > 127)


def test_a_hugging_face_set_keeps_its_transform_and_its_lists_of_classes(flowers, tmp_path):
    import datasets

    data = hugging_face(flowers[1][:2], [4, 0], flowers[3])
    black = data.with_transform(lambda x: x | {"image": [i.point([0] * 768) for i in x["image"]]})
    names, fields = whole(black, class_names=flowers[3][::-1])
    assert not fields["image"].any() and fields["label"].tolist() == [0, 4]
    with pytest.raises(InputError, match=r"holds splits \(train\)"):
        load(datasets.DatasetDict(train=data))
    tags = datasets.Sequence(datasets.ClassLabel(names=["x", "y"]))
    data = (
        data.remove_columns("label").add_column("tags", [[0, 1], [1, 1]]).cast_column("tags", tags)
    )
    data.to_parquet(tmp_path / "a.parquet")
    for source in (data, tmp_path / "a.parquet"):
        names, fields = whole(source)
        assert names == ["x", "y"] and fields["label"].tolist() == [[1, 1], [0, 1]]


def write_parquet(path, count=60, **options):
    images = [{"bytes": encoded(noise(64, 64, 3, seed=n)), "path": None} for n in range(count)]
    table = pa.table({"image": images, "label": np.arange(count) % 7, "note": ["é"] * count})
    pq.write_table(table, path, row_group_size=10, **options)
    return path


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_a_large_parquet_set_reads_each_row_group_once(compression, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXAUG_CACHE_DIR", str(cache := tmp_path / "cache"))
    path = write_parquet(tmp_path / "a.parquet", compression=compression)
    training, evaluation, blocks = load(path, 20), load(path), load(path, 20, read_block=10)
    reads, read = [], parquet._read
    monkeypatch.setattr(parquet, "_read", lambda group: reads.append(group.number) or read(group))
    monkeypatch.setattr(parquet, "MEMORY_BYTES", 600_000)
    assert_same(load(path, threads=1), evaluation)
    assert_same(load(path, 20, read_block=10), blocks)
    assert max(map(reads.count, range(2, 6))) == 2  # opening has looked at the first two as well
    assert not list(cache.glob("*/rows-*"))
    reads.clear()
    for _ in range(2):  # the second time, from the cache
        assert_same(load(path, 20), training)
        assert sorted(x for x in reads if x > 1) == [2, 3, 4, 5]
    copies = sorted(cache.glob("*/rows-*/*.[0-9]"))
    share = sum(copy.stat().st_size for copy in copies) / path.stat().st_size
    assert share < 0.02 if compression == "none" else share < 1.1
    copies[0].write_bytes(bytes(9) + copies[0].read_bytes()[9:])
    copies[1].write_bytes(b"cut")
    assert_same(load(path, 20), training)


def test_a_damaged_or_foreign_parquet_file_is_named(tmp_path):
    data = write_parquet(tmp_path / "a.parquet", compression="zstd").read_bytes()
    (tmp_path / "b.parquet").write_bytes(data[:-100])
    pq.write_table(pa.table({"x": [1]}), tmp_path / "c.parquet")
    broken = jaxaug.data.check(tmp_path / "[ab].parquet").broken
    assert "cannot be read as Parquet" in broken[str(tmp_path / "b.parquet")]
    with pytest.raises(InputError, match=r"c\.parquet has other columns"):
        load(tmp_path / "[ac].parquet")
    (tmp_path / "a.parquet").write_bytes(data[:4] + bytes(99) + data[103:])
    with pytest.raises(InputError, match=r"a\.parquet, row 0: it cannot be read"):
        load(tmp_path / "a.parquet")
    assert len(joined(load(tmp_path / "a.parquet", on_error="skip"), "label")) == 50


def write_tar(path, members, mode="w"):
    with tarfile.open(path, mode) as tar:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def test_a_tars_members_are_fields_and_no_name_becomes_a_path(tmp_path, monkeypatch, caplog):
    (tmp_path / "in").mkdir()
    monkeypatch.chdir(tmp_path / "in")
    sample = {"JPG": encoded(PIXELS), "json": json.dumps({"label": 3, "age": 1.5}).encode()}
    sample |= {"txt": "é".encode(), "mask.png": encoded(PIXELS[..., 0]), "pyd": b"no pickle"}
    keys = ["../up", f"{tmp_path}/full", "long/" * 40 + "a"]
    path = write_tar("a.tar", [(f"{key}.{x}", sample[x]) for key in keys for x in sample])
    with pytest.raises(InputError, match=r"'pyd'.*set fields"):
        load(path)
    options = {"size": (5, 6), "crop": "fixed", "fields": ["age", "txt"]}
    loader = jaxaug.data.load(path, batch_size=3, training=False, **options)
    [batch] = loader
    assert [batch[name][2] for name in ("label", "age", "txt")] == [3, 1.5, "é"]
    assert np.array_equal(batch["mask"][1], PIXELS[..., 0]) and not said(caplog)
    assert [loader.name(index) for index in range(3)] == [f"a.tar, sample {key}" for key in keys]
    assert sorted(x.name for x in tmp_path.rglob("*")) == ["a.tar", "in"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:1600], "cut short"),
        (lambda data: data[:2048], "cut short at byte 2048"),
        (lambda data: data[:2050] + b"x" + data[2051:], "damaged or cut short at byte 2048"),
        (lambda data: b"\x1f\x8b" + data, "compressed"),
        (lambda data: b"", "no tar file"),
        (lambda data: data[:1024] + data, "'0.png' twice"),
    ],
)
def test_a_damaged_tar_is_named(damage, message, tmp_path):
    members = [
        (f"{n}.{x}", y) for n in range(3) for x, y in (("png", encoded(PIXELS)), ("cls", b"1"))
    ]
    (path := write_tar(tmp_path / "a.tar", members)).write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf"a\.tar .*{message}"):
        load(path)


def test_a_shard_missing_from_a_range_is_named(tmp_path):
    write_tar(tmp_path / "s-00.tar", [("a.png", encoded(PIXELS))])
    with pytest.raises(InputError, match=r"s-01\.tar cannot be read"):
        load(tmp_path / "s-{00..01}.tar")
