import json
from pathlib import Path

import numpy as np
import pytest
from support import (
    assert_same,
    difference,
    encoded,
    joined,
    load,
    noise,
    shared_data,
    stored,
    tagged,
)

import jaxaug
from jaxaug import InputError
from jaxaug.data import pack
from jaxaug.data.sources.pack.source import Manifest

pytestmark = pytest.mark.oldest


def test_a_raw_pack_gives_the_batches_of_its_source(folder, tmp_path):
    manifest = pack(folder, tmp_path / "out", mode="raw", shard_bytes=20_000)
    assert (manifest.class_counts, len(manifest.shards)) == ([13, 12, 12], 3)
    assert_same(load(tmp_path / "out", 6), load(folder, 6))
    assert_same(load(tmp_path / "out"), load(folder))


def test_a_jpeg_pack_is_smaller_and_shows_the_same_photos(tmp_path):
    listing, out = shared_data("imagenet_sample") / "labels.csv", tmp_path / "out"
    pack(listing, out, max_resolution=160, jpeg_quality=95)
    sides = np.array([stored(out, "image/height"), stored(out, "image/width")])
    assert sides.max() == 160
    packed, original = load(out, size=32), load(listing, size=32)
    assert np.array_equal(joined(packed, "label"), joined(original, "label"))
    assert difference(joined(packed, "image"), joined(original, "image")).mean() < 3


def test_smart_and_proportion_choose_for_each_image(folder, tmp_path):
    (folder / "class0" / "000.png").write_bytes(encoded(tagged(0, (40, 40))))
    pack(folder, tmp_path / "smart", mode="smart", smart_threshold=20 * 24 * 3)
    assert stored(tmp_path / "smart", "image/format") == [b"jpeg"] + [b"raw"] * 36
    kinds = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        pack(folder, tmp_path / name, mode="proportion", jpeg_share=0.25, seed=seed)
        kinds.append(stored(tmp_path / name, "image/format"))
    assert kinds[0] == kinds[1] != kinds[2] and 3 <= kinds[0].count(b"jpeg") <= 17
    assert len(joined(load(tmp_path / "a"), "label")) == 37


def test_shuffle_keeps_images_with_their_labels(folder, tmp_path):
    pack(folder, tmp_path / "out", mode="raw", shuffle=True)
    batches = load(tmp_path / "out")
    numbers = joined(batches, "image")[:, 0, 0, 0].tolist()
    assert sorted(numbers) == list(range(37)) != numbers
    assert joined(batches, "label").tolist() == [n * 3 // 37 for n in numbers]


def test_a_packed_split_takes_the_training_classes_by_name(folder, tmp_path):
    pack(folder, tmp_path / "out", mode="raw")
    names = ["class2", "other", "class0", "class1"]
    assert_same(load(tmp_path / "out", class_names=names), load(folder, class_names=names))
    with pytest.raises(InputError, match="unknown class 'class2'"):
        load(tmp_path / "out", class_names=names[1:])


def test_boxes_survive_packing(tmp_path):
    path, options = shared_data("coco_sample") / "instances.json", {"size": 64, "crop": "letterbox"}
    pack(path, tmp_path / "out", mode="raw")
    for ours, theirs in zip(load(tmp_path / "out", **options), load(path, **options), strict=True):
        assert ours.keys() == theirs.keys()
        assert all(difference(ours[name], theirs[name]).max() < 1e-3 for name in ours)


@pytest.mark.parametrize("packed", [False, True])
def test_a_box_that_only_touches_the_crop_is_left_out(tmp_path, packed):
    columns = [[x, 0, x + 1, 49] for x in range(49)]
    source = [{"image": noise(49, 49, 3), "boxes": columns, "box_labels": [0] * 49}] * 2
    if packed:
        jaxaug.data.pack(source, tmp_path / "pack", box_format="xyxy", max_boxes=49)
    options = {} if packed else {"box_format": "xyxy", "max_boxes": 49}
    batches = load(tmp_path / "pack" if packed else source, 8, size=49, **options)
    boxes = joined(batches, "boxes")[joined(batches, "box_valid")]
    assert (boxes[:, 2] - boxes[:, 0]).min() > 0.99


def test_broken_files_stop_a_pack_or_are_listed(folder, tmp_path):
    (folder / "class2" / "030.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"030\.png: the file is empty"):
        pack(folder, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [folder]
    manifest = pack(folder, tmp_path / "out", on_error="skip")
    assert (manifest.num_examples, len(manifest.skipped)) == (36, 1)


def test_a_killed_pack_is_never_taken_for_a_whole_one(folder, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.rmtree", lambda *_, **__: None)  # a kill cleans nothing up
        patch.setattr(Manifest, "write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        pack(folder, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="unfinished"):
        load(next(tmp_path.glob(".out.*/new")))
    assert pack(folder, tmp_path / "out").num_examples == 37
    with pytest.raises(InputError, match="already exists"):
        pack(folder, tmp_path / "out")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-99] + b"?" * 99), "is damaged"),
    ],
)
def test_a_damaged_shard_is_named(folder, tmp_path, damage, message):
    pack(folder, tmp_path / "out", mode="raw", shard_bytes=20_000)
    damage(tmp_path / "out" / "shard-00001.tfrecord")
    with pytest.raises(InputError, match=f"shard-00001.tfrecord.*{message}"):
        load(tmp_path / "out")


def test_a_newer_format_is_refused(folder, tmp_path):
    pack(folder, tmp_path / "out")
    (tmp_path / "out" / "jaxaug-pack.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match="Upgrade jaxaug"):
        load(tmp_path / "out")


def test_a_pack_of_format_1_opens():
    """Never regenerate it. It is write_folder(6, 3), packed with mode="proportion" into shards."""
    folder = Path(__file__).parent / "pack_v1"
    loader = jaxaug.data.load(folder, batch_size=6, size=(20, 24), training=False, crop="fixed")
    [batch] = loader
    assert set(stored(folder, "image/format")) == {b"raw", b"jpeg"}
    assert loader.class_names == ["class0", "class1", "class2"]
    assert batch["label"].tolist() == [0, 0, 1, 1, 2, 2]
    for number, kind in enumerate(stored(folder, "image/format")):
        tolerance = 0 if kind == b"raw" else 4
        assert difference(batch["image"][number], tagged(number)).mean() <= tolerance


def items_with_everything():
    return [
        {"image": tagged(n), "label": [n % 2, 2][: n + 1], "mask": tagged(n)[..., 2] // 64}
        | {"boxes": [[2, 4, 12 + n, 10]], "pose": np.float16([n, 0.5]), "text": "é" * n}
        for n in range(3)
    ]


def test_a_pack_of_format_2_opens():
    """Never regenerate it. It is items_with_everything(), packed with mode="raw"."""
    options = {"size": (20, 24), "crop": "fixed"}
    [batch] = load(Path(__file__).parent / "pack_v2", **options)
    assert_same([batch], load(items_with_everything(), **options))
    assert batch["label"][:2].tolist() == [[1, 0, 0], [0, 1, 1]] and batch["text"][2] == "éé"
    assert batch["boxes"][1, 0].round(3).tolist() == [2, 4, 13, 10] and batch["mask"].max() == 3


def test_a_pack_holds_other_labels_and_fields_and_is_of_format_1_without_them(folder, tmp_path):
    assert jaxaug.data.pack(folder, tmp_path / "plain").format_version == 1
    assert "extras" not in (tmp_path / "plain/jaxaug-pack.json").read_text()
    sources = [items_with_everything(), [(tagged(0), 0.5)], [tagged(0)]]
    for number, source in enumerate(sources):
        out = tmp_path / str(number)
        assert jaxaug.data.pack(source, out, mode="raw").format_version == 2
        packed, direct = (load(each, 1)[0] for each in (out, source))
        np.testing.assert_allclose(packed.pop("boxes", 0), direct.pop("boxes", 0), atol=1e-4)
        assert_same([packed], [direct])
    turned = load(tmp_path / "0", class_names=["2", "x", "1", "0"], fields=["text"])[0]
    assert turned["label"][1].tolist() == [1, 0, 1, 0] and "pose" not in turned


def test_a_pack_holds_cocos_masks_and_keypoints(tmp_path):
    source = shared_data("coco_sample") / "person_keypoints.json"
    options, crop = {"masks": True, "keypoints": True}, {"size": 64, "crop": "stretch"}
    jaxaug.data.pack(source, tmp_path / "out", max_resolution=320, **options)
    packed, direct = load(tmp_path / "out", **crop), load(source, **options, **crop)
    assert np.mean(joined(packed, "mask") == joined(direct, "mask")) > 0.99
    assert joined(direct, "keypoint_visible").sum() > 50 and joined(direct, "mask").any()
    for name in ("keypoints", "keypoint_visible", "boxes"):
        np.testing.assert_allclose(joined(packed, name), joined(direct, name), atol=1e-3)
