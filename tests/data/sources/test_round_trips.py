"""Random data sets, written by each format's own writer, come back whole."""

import json

import datasets
import numpy as np
import pytest
import webdataset
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from support import encoded, whole

pytestmark = pytest.mark.oldest

SIDE = 24
SEEDS = range(8)
NAMES = ["zebra", "10", "2", "été", "a b", "Yak"]
KEYS = ["{}", "__{}", "folder/x{}", "-{}", "é {}", "long/" * 30 + "{}"]


class Examples:
    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        count, self.names = random.integers(1, 40), random.permutation(NAMES).tolist()
        self.images = random.integers(0, 256, (count, SIDE, SIDE, 3), np.uint8)
        self.labels = random.integers(0, len(NAMES), count)
        self.masks = random.choice(np.uint8([0, 1, 2, 7, 255]), (count, SIDE, SIDE))
        counts = random.integers(0, 4, count)
        counts[0] = 1
        self.xywh = [random.integers(1, SIDE // 2, (n, 4)) for n in counts]
        self.box_labels = [random.integers(0, len(NAMES), n) for n in counts]

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def assert_has_images_and_boxes(self, fields):
        assert np.array_equal(fields["image"], self.images)
        for row, (xywh, labels) in enumerate(zip(self.xywh, self.box_labels, strict=True)):
            valid, corners = (
                fields["box_valid"][row],
                np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]),
            )
            np.testing.assert_allclose(fields["boxes"][row][valid], corners, atol=1e-4)
            assert fields["box_labels"][row][valid].tolist() == labels.tolist()

    def assert_are(self, fields):
        self.assert_has_images_and_boxes(fields)
        assert np.array_equal(fields["label"], self.labels)
        assert np.array_equal(fields["mask"], self.masks)


@pytest.mark.parametrize("seed", SEEDS)
def test_webdataset(tmp_path, seed):
    data = Examples(seed)
    most, mask = int(data.random.integers(1, 20)), data.pick(["mask.png", "mask.npy"])
    with webdataset.ShardWriter(f"{tmp_path}/%03d.tar", maxcount=most, verbose=0) as writer:
        for n, image in enumerate(data.images):
            notes = {"boxes": data.xywh[n].tolist(), "labels": data.box_labels[n].tolist()}
            sample = {"__key__": data.pick(KEYS).format(n), "cls": int(data.labels[n])}
            writer.write(sample | {"png": image, "json": notes, mask: data.masks[n]})
    options = {"box_format": "xywh", "num_classes": len(NAMES)}
    data.assert_are(whole(tmp_path / "*.tar", SIDE, **options)[1])


@pytest.mark.parametrize("seed", SEEDS)
def test_hugging_faces_datasets(tmp_path, seed):
    data = Examples(seed)
    classes, four = datasets.ClassLabel(names=data.names), [datasets.Value("int32")]
    objects = [
        [{"bbox": box, "category": x} for box, x in zip(xywh.tolist(), own.tolist(), strict=True)]
        for xywh, own in zip(data.xywh, data.box_labels, strict=True)
    ]
    feature = [{"bbox": four, "category": classes}]
    if seed % 2:
        objects = [{key: [x[key] for x in own] for key in ("bbox", "category")} for own in objects]
        feature = {"bbox": [four], "category": [classes]}
    rows = {"label": data.labels.tolist(), "objects": objects}
    rows |= {
        k: [*map(Image.fromarray, x)] for k, x in (("image", data.images), ("mask", data.masks))
    }
    features = {"label": classes, "objects": feature}
    features |= {"image": datasets.Image(), "mask": datasets.Image()}
    table = datasets.Dataset.from_dict(rows, datasets.Features(features))
    shards = min(len(table), 3)
    for n in range(shards):
        part = table.shard(shards, n, contiguous=True)
        part.to_parquet(tmp_path / f"{n}.parquet", batch_size=int(data.random.integers(1, 9)))
    for source in (table, tmp_path / "*.parquet"):
        names, fields = whole(source, SIDE, box_format="xywh")
        data.assert_are(fields)
        assert names == data.names


@pytest.mark.parametrize("seed", SEEDS)
def test_pycocotools(tmp_path, seed):
    data = Examples(seed)
    ids = np.sort(data.random.choice(1000, len(NAMES), replace=False)).tolist()
    content = {"images": [], "annotations": []}
    content["categories"] = [{"id": i, "name": x} for i, x in zip(ids, data.names, strict=True)][
        ::-1
    ]
    for n, image in enumerate(data.images):
        (tmp_path / f"{n}.png").write_bytes(encoded(image))
        content["images"].append(
            {"id": 99 - n, "file_name": f"{n}.png", "width": SIDE, "height": SIDE}
        )
        for (x, y, w, h), label in zip(data.xywh[n].tolist(), data.box_labels[n], strict=True):
            shape = [[x, y, x + w, y, x + w / 2, y + h]]
            runs = rle.merge(rle.frPyObjects(shape, SIDE, SIDE))
            shape = data.pick([shape, runs | {"counts": runs["counts"].decode()}])
            entry = {"id": len(content["annotations"]), "image_id": 99 - n, "bbox": [x, y, w, h]}
            entry |= {"category_id": ids[label], "segmentation": shape, "area": w * h, "iscrowd": 0}
            content["annotations"].append(entry)
    (path := tmp_path / "a.json").write_text(json.dumps(content))
    names, fields = whole(path, SIDE, masks=True)
    data.assert_has_images_and_boxes(fields)
    assert names == data.names
    theirs, masks = COCO(path), np.zeros_like(data.masks)
    for entry in sorted(theirs.anns.values(), key=lambda entry: -entry["area"]):
        shown = theirs.annToMask(entry) > 0
        masks[99 - entry["image_id"]][shown] = ids.index(entry["category_id"]) + 1
    assert np.array_equal(fields["mask"], masks)
