import gzip
import json
import unicodedata

import numpy as np
import pytest
from support import (
    assert_same,
    encoded,
    joined,
    load,
    shared_data,
    tagged,
    tags,
    write_folder,
    write_records,
    write_tfds,
)

import jaxaug
from jaxaug import InputError
from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.sources.tfrecords import record_files

pytestmark = pytest.mark.oldest


def contents(source, **options):
    """(number, label) of every image."""
    batches = load(source, **options)
    numbers = joined(batches, "image")[:, 0, 0, 0].tolist()
    return list(zip(numbers, joined(batches, "label").tolist(), strict=True))


def test_folders_ignore_clutter_and_follow_links(tmp_path):
    root = write_folder(tmp_path / "my [photos] é*", 3, 3)
    for name in (".ipynb_checkpoints/a.png", "__MACOSX/a.png", "class0/._a.jpg", "class0/.x/a.png"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(b"junk")
    for name in (".DS_Store", "class1/Thumbs.db", "class1/notes.txt", "README.md"):
        (root / name).write_bytes(b"junk")
    (root / "class1" / "猫 no suffix").write_bytes(encoded(tagged(7), "BMP"))
    (root / "class2" / "more").symlink_to(write_folder(tmp_path / "elsewhere", 1, 1))
    (root / "class2" / "circle").symlink_to(root)
    assert contents(root) == [(0, 0), (1, 1), (7, 1), (2, 2), (0, 2)]


def test_a_class_missing_from_validation_keeps_the_numbers(tmp_path):
    root = write_folder(tmp_path, 1, 1)
    (root / "class0").rename(root / unicodedata.normalize("NFD", "café"))
    assert contents(root, class_names=["ant", "café", "dog"]) == [(0, 1)]
    with pytest.raises(InputError, match=r"is not one of the classes. Did you mean 'cafe'"):
        load(root, class_names=["ant", "cafe"])


def test_wrong_folders_are_named(tmp_path):
    write_folder(tmp_path / "set" / "train", 2, 2)
    (tmp_path / "empty" / "a").mkdir(parents=True)
    for name, message in [
        ("absent", "no folder or file at .*absent"),
        ("set", "holds splits"),
        ("set/train/class0", "no class folders"),
        ("empty", "holds no images"),
    ]:
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


@pytest.fixture
def flat(tmp_path):
    for number, name in enumerate(["a.png", "b c.png", "sub/é.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encoded(tagged(number)))
    return tmp_path / "list.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "a.png,2\nb c.png,0\nsub/é.png,1",
        "path,label\r\na.png,2\r\nb c.png,0\r\n\r\nsub/é.png,1\r\n,\r\n",
        'File Name;Class\n"a.png";2,0\n"b c.png";0,0\n"sub/é.png";1,0\n',
        "sep=;\nlabel;note;path\n2;x, y;a.png\n0;;b c.png\n1;;sub/é.png\n",
        'path,label,note\na.png,2,"a ""long""\nnote;\nof three lines"\nb c.png,0,\nsub/é.png,1,\n',
        "a.png 2\nb c.png   0\nsub/é.png 1\n",
        "2\ta.png\n0\tb c.png\n1\tsub/é.png\n",
        "photo, animal\na.png, fox\nb c.png, cat\nsub\\é.png, dog\n",
    ],
)
def test_lists_as_people_save_them(flat, text, encoding):
    flat.write_bytes(text.encode(encoding))
    assert contents(flat) == [(0, 2), (1, 0), (2, 1)]


def test_list_labels_meet_the_training_classes(flat):
    flat.write_text("a.png,2\nb c.png,10\n")
    assert contents(flat, class_names=["1", "10", "2"]) == [(0, 2), (1, 1)]
    assert contents(flat, label_offset=1, class_names=list("abcdefghij")) == [(0, 1), (1, 9)]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "lists no images"),
        (b"a.png,1\nb c.png,\n", {}, "line 2: expected"),
        (b"a.png\nb c.png\n", {}, "line 1: expected a path and a label"),
        (b"a.png,0\nb c.png,1\na.png,1.5\n", {}, "line 3: the label '1.5'"),
        (b"a.png,1\nb c.png,3\n", {"num_classes": 3}, "line 2 has label 3.*label_offset to 1"),
        (b"a.png,-1\n", {}, "label -1"),
        (b"a.png,cta\n", {"class_names": ["cat"]}, "mean 'cat'"),
        (b"x,y,z\na.png,0,1\n", {}, "Set path_column and label_column"),
        (b"a.png,1\nTotal,1\n", {}, "line 2: 'Total' is not a file"),
        (b"z.png,0\n", {}, "Set root"),
        (b"a.png,0\nsub/\xe9.png,1\n", {}, "line 2: not UTF-8"),
    ],
)
def test_unclear_lists_are_named(flat, data, options, message):
    flat.write_bytes(data)
    with pytest.raises(InputError, match=message):
        load(flat, **options)


def examples(labels, image="image/encoded", label="image/class/label"):
    return [{image: [encoded(tagged(n))], label: [value]} for n, value in enumerate(labels)]


def test_records_counted_from_one_suggest_the_offset(tmp_path):
    path = write_records(tmp_path / "train-0", examples([1, 2, 3]))
    with pytest.raises(InputError, match=r"train-0, record 2 has label 3.*label_offset to 1"):
        load(path, num_classes=3, on_error="skip")
    assert contents(path, num_classes=3, label_offset=1) == [(0, 0), (1, 1), (2, 2)]


def test_records_with_other_feature_names(tmp_path):
    (tmp_path / "set [1]").mkdir()
    write_records(tmp_path / "set [1]" / "r-0", examples([4, 5], "jpeg", "y"))
    glob = tmp_path / "set [1]" / "r-*"
    with pytest.raises(InputError, match=r"Set image_feature. Valid: jpeg"):
        load(glob)
    assert contents(glob, image_feature="jpeg", label_feature="y") == [(0, 4), (1, 5)]


def test_an_index_is_built_once_outside_the_data_or_taken_from_dali(tmp_path, monkeypatch):
    data = tmp_path / "data"
    data.mkdir()
    path = write_records(data / "r-0", examples([0, 1, 2]))
    expected = load(path)
    assert list(data.iterdir()) == [path]
    with monkeypatch.context() as patch:
        patch.setattr(record_files, "_scan", None)
        assert_same(load(path), expected)
        patch.setenv("JAXAUG_CACHE_DIR", str(tmp_path / "another"))
        sizes = [len(record.numpy()) + 16 for record in tf.data.TFRecordDataset(str(path))]
        lines = [f"{sum(sizes[:i])} {size}\n" for i, size in enumerate(sizes)]
        (data / "r-0.idx").write_text("".join(lines))
        assert_same(load(data / "r-*"), expected)
    write_records(path, examples([3, 2, 1, 0]))  # both indices are now stale
    assert contents(path) == [(0, 3), (1, 2), (2, 1), (3, 0)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "r-0 is cut short"),
        (gzip.compress, "r-0 is compressed"),
        (lambda data: b"path,label\n" * 9, "r-0 is not a TFRecord"),
        (lambda data: data[:-20] + b"?" + data[-19:], "r-0, record 2: the shard is damaged"),
    ],
)
def test_damaged_records_are_named(tmp_path, damage, message):
    path = write_records(tmp_path / "r-0", examples([0, 1, 2]))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load(path)


@pytest.mark.parametrize("kind", ["tfrecord", "array_record"])
def test_tfds_splits_and_slices(tmp_path, kind):
    prepared = write_tfds(tmp_path, "imagenet2012", {"train": 11, "validation": 4}, 3, kind)
    options = {"data_dir": tmp_path}
    assert contents("tfds:imagenet2012/validation", **options) == [(n, n % 3) for n in range(4)]
    assert contents("tfds:imagenet2012:5.1.0/train[3:9]", **options) == [
        (n, n % 3) for n in range(3, 9)
    ]
    assert sorted(tags(load(f"tfds:{prepared}/train", 1, batch_size=11))) == list(range(11))
    with pytest.raises(InputError, match=r"no split 'val'. Valid: train, validation"):
        load("tfds:imagenet2012/val", **options)
    with pytest.raises(InputError, match=r"'cifar10' is not prepared.*download"):
        load("tfds:cifar10/train", **options)


def test_tfds_downloads_only_when_allowed(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    builder = tfds.builder_from_directory(write_tfds(tmp_path, "toy", {"train": 2}, 2))
    prepared = []
    monkeypatch.setattr(builder, "download_and_prepare", lambda: prepared.append(True))
    monkeypatch.setattr(tfds, "builder", lambda name, data_dir: builder)
    load("tfds:toy/train", data_dir=tmp_path)
    assert not prepared
    assert contents("tfds:toy/train", download=True) == [(0, 0), (1, 1)] and prepared


@pytest.mark.parametrize(
    "crop", ["random_resized", "distorted_box", "resize_center", "fixed", "letterbox"]
)
def test_boxes_follow_the_crop(tmp_path, crop):
    pixels = np.zeros((80, 120, 3), np.uint8)
    pixels[16:40, 30:90] = 255
    corners = {"xmin": [0.25], "ymin": [0.2], "xmax": [0.75], "ymax": [0.5]}
    example = {f"image/object/bbox/{name}": value for name, value in corners.items()}
    example |= {"image/encoded": [encoded(pixels)], "image/object/class/label": [2]}
    path = write_records(tmp_path / "r", [example])
    [batch] = load(path, 1, batch_size=32, size=(48, 64), max_boxes=3, crop=crop, label_offset=1)
    assert "label" not in batch and not batch["box_valid"][:, 1:].any()
    checked = 0
    for image, (box, *_), valid in zip(
        batch["image"], batch["boxes"], batch["box_valid"], strict=True
    ):
        rows, columns = np.nonzero(image[..., 0] > 127)
        if len(rows):
            painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert valid[0] and np.abs(box - painted).max() <= 1
            checked += 1
    assert checked > 20 and set(batch["box_labels"][batch["box_valid"]]) == {1}


def test_coco_boxes_match_the_file():
    path = shared_data("coco_sample") / "instances.json"
    coco = json.loads(path.read_text())
    loader = jaxaug.data.load(path, batch_size=15, size=640, training=False, crop="fixed")
    [batch] = loader
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert batch["boxes"].shape == (15, 100, 4)
    for i, image in enumerate(coco["images"]):
        own = [a for a in coco["annotations"] if a["image_id"] == image["id"] and not a["iscrowd"]]
        corner = np.array([(640 - image["width"]) // 2, (640 - image["height"]) // 2])
        boxes = np.reshape([a["bbox"] for a in own], (-1, 2, 2)).cumsum(axis=1) + corner
        valid = batch["box_valid"][i]
        np.testing.assert_allclose(batch["boxes"][i][valid], boxes.reshape(-1, 4), atol=0.02)
        found = [loader.class_names[label] for label in batch["box_labels"][i][valid]]
        assert found == [names[a["category_id"]] for a in own]
    with pytest.raises(InputError, match=r"\.jpg has \d+ boxes: raise max_boxes"):
        load(path, max_boxes=2)


@pytest.mark.parametrize("size", [(0, 0), (2, 3), (-2, -2), (2,), ()])
def test_raw_pixels_that_do_not_fit_their_size_are_broken(tmp_path, size):
    sides = {
        name: [side] for name, side in zip(["image/height", "image/width"], size, strict=False)
    }
    pixels = bytes(12 * (size != (0, 0)))
    record = {"image/encoded": [pixels], "image/format": [b"raw"], "image/class/label": [0]}
    with pytest.raises(InputError, match=r"record 0: .*size"):
        load(write_records(tmp_path / "train-0", [record | sides]))


def test_a_tfds_slice_of_a_set_in_parquet_has_only_its_rows(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    class Numbered(tfds.core.GeneratorBasedBuilder):
        VERSION = "1.0.0"

        def _info(self):
            features = {
                "image": tfds.features.Image(),
                "label": tfds.features.ClassLabel(num_classes=10),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, downloads):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return ((n, {"image": tagged(n), "label": n}) for n in range(10))

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    builder = Numbered(data_dir=tmp_path, file_format="parquet")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    most, rest = (contents(f"tfds:{builder.data_dir}/train[{x}]") for x in (":80%", "80%:"))
    assert len(most) == 8 and sorted(most + rest) == [(n, n) for n in range(10)]
