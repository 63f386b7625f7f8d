"""One config as a whole loader, on COCO's own files."""

import itertools
import json

import jax
import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO
from support import joined, load, shared_data, tiny_config, touch_images

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main


@pytest.fixture(scope="module")
def coco():
    return shared_data("coco_sample")


@pytest.mark.slow
def test_the_shipped_detection_config_gives_named_outputs_and_resumes(coco):
    changes = [f"data.train={coco / 'instances.json'}", "data.size=64", "train.batch_size=8"]
    changes += ["augment.0.height=128", "augment.2.height=64", "targets.box_format=cxcywh"]
    pipeline = jaxaug.pipeline.load("coco_detection", [*changes, "targets.box_units=fractions"])
    first, second = jax.device_get(list(itertools.islice(pipeline, 2)))
    assert {name: values.shape for name, values in first.items()} == {
        "images": (4, 2, 64, 64, 3),
        "boxes": (4, 2, 800, 4),
        "labels": (4, 2, 800),
        "box_valid": (4, 2, 800),
    }
    assert first["images"].dtype == np.float32 and 0.5 < first["images"].max() <= 1
    centres, sides = np.split(first["boxes"][first["box_valid"]], 2, axis=1)
    assert len(sides) > 8 and sides.min() >= 1.99 / 64 and (centres + sides / 2).max() <= 1.0001
    pipeline.loader.start_step = 1
    assert jax.tree.all(jax.tree.map(np.array_equal, second, next(iter(pipeline))))


def test_a_trainers_config_evaluates_and_a_wrong_output_is_named(folder):
    pipeline = jaxaug.pipeline.load(tiny_config(folder), ["outputs={x: image}"], training=False)
    batches = list(pipeline)
    assert set(batches[0]) == {"x", "valid"} and sum(b["valid"].sum() for b in batches) == 37
    with pytest.raises(InputError, match=r"outputs\.y: 'labels'. Did you mean 'label'"):
        next(iter(jaxaug.pipeline.load(tiny_config(folder), ["outputs={y: labels}"])))
    with pytest.raises(InputError, match="Did you mean 'box_format'"):
        jaxaug.pipeline.load("coco_detection", ["targets.format=xywh"])


def test_masks_and_keypoints_are_those_of_pycocotools(coco):
    source = coco / "person_keypoints.json"
    reference = COCO(source)
    batches = load(source, size=640, crop="fixed", masks=True, keypoints=True)
    fields = [joined(batches, name) for name in ("mask", "keypoints", "keypoint_visible")]
    for image, mask, points, seen in zip(reference.dataset["images"], *fields, strict=True):
        top, left = (640 - image["height"]) // 2, (640 - image["width"]) // 2
        inner = mask[top : top + image["height"], left : left + image["width"]]
        people = [a for a in reference.imgToAnns[image["id"]] if not a["iscrowd"]]
        expected = sum((reference.annToMask(a) for a in people), np.zeros_like(inner))
        assert np.array_equal(inner == 1, expected > 0)
        assert np.sum(mask != 255) == np.sum(inner != 255)
        theirs = np.reshape([a["keypoints"] for a in people], (-1, 17, 3))
        assert np.array_equal(seen[: len(people)], theirs[..., 2] > 0)
        wanted = theirs[theirs[..., 2] > 0][:, :2] + [left + 0.5, top + 0.5]
        np.testing.assert_allclose(points[seen], wanted, atol=1e-3)


def test_a_resized_crops_mask_stays_in_its_boxes(coco):
    [batch] = load(coco / "instances.json", 1, batch_size=15, size=(90, 120), masks=True)
    for mask, boxes, valid in zip(batch["mask"], batch["boxes"], batch["box_valid"], strict=True):
        points = np.argwhere((mask > 0) & (mask < 255))[:, None, ::-1] + 0.5
        inside = (points >= boxes[valid, :2] - 1) & (points <= boxes[valid, 2:] + 1)
        assert inside.all(axis=2).any(axis=1).all()
    assert np.mean((batch["mask"] > 0) & (batch["mask"] < 255)) > 0.1


def test_a_source_that_cannot_give_masks_says_so(coco, folder):
    with pytest.raises(InputError, match="masks=True cannot be followed"):
        load(folder, masks=True)
    with pytest.raises(InputError, match="gives no keypoints"):
        load(coco / "instances.json", keypoints=True)


def test_the_preview_draws_boxes_masks_and_keypoints(coco, tmp_path):
    data = {"train": str(coco / "person_keypoints.json"), "size": 224, "crop": "letterbox"}
    config, pictures = tmp_path / "people.yaml", []
    config.write_text(json.dumps({"data": data, "train": {"batch_size": 32}}))
    for changes in ([], ["data.masks=true"], ["data.keypoints=true"]):
        out = tmp_path / f"{len(pictures)}.png"
        assert main(["preview", "--config", str(config), "--out", str(out), *changes]) == 0
        pictures.append(np.asarray(Image.open(out)))
    plain, masked, dotted = pictures
    assert np.all(plain == (255, 38, 38), axis=-1).sum() > 500  # the first class's boxes
    assert np.mean(masked != plain) > 0.005
    assert (
        np.all(dotted == (0, 255, 255), axis=-1).sum()
        > 50
        > np.all(plain == (0, 255, 255), axis=-1).sum()
    )


def test_a_config_gives_views_and_a_size_that_grows(folder, tmp_path):
    config = {
        "data": {"train": str(folder), "views": [{"count": 2}, {"size": 6}]},
        "augment": [
            {"type": "Views", "transforms": [{"type": "Solarize", "count": 2}, "Identity"]}
        ],
        "train": {"batch_size": 4},
    }
    (path := tmp_path / "views.yaml").write_text(json.dumps(config))
    pipeline = jaxaug.pipeline.load(path, ["data.size=[{size: 8}, {step: 1, size: 10}]"])
    sides = [[view.shape[2] for view in batch["views"]] for batch in itertools.islice(pipeline, 2)]
    assert sides == [[8, 8, 6], [10, 10, 6]]


def test_a_config_normalises_deep_pixels_by_its_range(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, (8, 8, 5), np.uint16)
    (tmp_path / "a").mkdir()
    tifffile.imwrite(tmp_path / "a/x.tif", pixels, photometric="minisblack", planarconfig="contig")
    config = {
        "data": {"val": str(tmp_path), "keep_pixels": True, "size": 8, "crop": "fixed"},
        "normalize": {"mean": [0, 0.1, 0.2, 0.3, 0.4], "std": 0.5},
        "value_range": [0, 4095],
        "train": {"batch_size": 4},
    }
    (path := tmp_path / "deep.yaml").write_text(json.dumps(config))
    [batch] = jaxaug.pipeline.load(path, training=False)
    assert np.allclose(batch["image"][0, 0], (pixels / 4095 - np.arange(5) / 10) * 2, atol=1e-5)


def test_a_flip_swaps_the_keypoints_that_yolos_flip_idx_pairs(tmp_path):
    (touch_images(tmp_path, "images/a.png") / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 0.9 0.9 0.75 0.5 2 0.125 0.5 2")
    description = {"train": "images", "names": ["face"], "kpt_shape": [2, 3], "flip_idx": [1, 0]}
    (tmp_path / "data.yaml").write_text(json.dumps(description))
    config = {
        "data": {"train": str(tmp_path / "data.yaml"), "size": 32, "crop": "stretch"},
        "augment": [{"type": "HorizontalFlip", "p": 1}],
        "train": {"batch_size": 4},
    }
    (path := tmp_path / "pose.yaml").write_text(json.dumps(config))
    batch = next(iter(jaxaug.pipeline.load(path, ["data.keypoints=true"])))
    assert batch["keypoints"][0, 0, 0, :, 0].round().tolist() == [28, 8]


@pytest.mark.parametrize("crop", [None, "fixed", "distorted_box"])
def test_a_config_evaluates_boxes_whole(coco, crop):
    changes = [f"data.val={coco / 'instances.json'}", "data.size=64", f"data.crop={crop or 'null'}"]
    [batch] = jaxaug.pipeline.load("coco_detection", changes, training=False).loader
    objects = json.loads((coco / "instances.json").read_text())["annotations"]
    assert batch["box_valid"].sum() == sum(not x["iscrowd"] for x in objects)


@pytest.mark.parametrize("name", ["2024.10", "007", "1e3", "0x10", "true"])
def test_a_folder_named_like_a_number_is_that_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(touch_images(tmp_path, f"{name}/cat/a.png"))
    (tmp_path / "empty.yaml").write_text("seed: 1")
    (tmp_path / "named.yaml").write_text(f"data:\n  train: {name}\n  class_names: [1.10, cat]")
    assert jaxaug.pipeline.load("empty.yaml", [f"data.train={name}"]).loader.class_names == ["cat"]
    assert jaxaug.pipeline.load("named.yaml").loader.class_names == ["1.10", "cat"]
