"""COCO files as labelling tools write them."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from support import boxes_of, noise, said, shared_data, small_coco, touch_images, whole

import jaxaug
from jaxaug import InputError
from jaxaug._util import limits
from jaxaug.data.sources.coco import segmentations

ALL = {"masks": True, "keypoints": True}
GONE = object()


@pytest.fixture
def write(tmp_path):
    touch_images(tmp_path, "a.png", "sub/b.png")

    def changed(changes=()):
        """Takes values by their path, such as "annotations.0.bbox"."""
        content = small_coco()
        for path, value in dict(changes).items():
            *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
            node = content
            for part in parents:
                node = node[part]
            if value is GONE:
                del node[last]
            else:
                node[last] = value
        (tmp_path / "set.json").write_text(json.dumps(content))
        return tmp_path / "set.json"

    return changed


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"annotations.0.iscrowd": "0", "annotations.1.iscrowd": None},
        {"annotations.0.iscrowd": False, "annotations.1.iscrowd": "false"},
        {"annotations.0.bbox": ["4", "8.0", "16", 20.0], "images.0.width": "32"},
        {"annotations.0.image_id": "51", "categories.0.id": "2", "images.0.height": 32.0},
        {"annotations.0.category_id": 2.0, "annotations.1.area": "4"},
        {"annotations.0.id": GONE, "annotations.1.area": float("nan")},
        {"annotations.1.id": 71, "images.1.file_name": "sub\\b.png"},
        {"images.0.file_name": "a", "images.1.file_name": "sub/b"},
        {"annotations.0.segmentation": [4, 8, 20, 8, 20, 28, 4, 28]},
        {"annotations.1.segmentation.counts": "P14ln0"},
        {"annotations.1.keypoints": []},
        {"annotations.1.keypoints": GONE},
        {"annotations.1.keypoints": [None, None, 0] * 2},
    ],
)
def test_what_has_one_meaning_gets_it(write, changes, caplog):
    names, fields = whole(write(changes), **ALL)
    assert names == ["duck", "swan"] and fields["box_labels"][0, :2].tolist() == [0, 1]
    assert boxes_of(fields) == [[[4, 8, 20, 28], [1, 0, 2, 4]], []]
    mask = np.zeros((32, 32))
    mask[8:28, 4:20], mask[:4, 1] = 1, 2
    assert np.array_equal(fields["mask"][0], mask)
    assert fields["keypoints"][0, 0].tolist() == [[6.5, 10.5], [9.5, 9.5]]
    assert fields["keypoint_visible"][0, :2].tolist() == [[True, True], [False, False]]
    assert not said(caplog)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotations.0.iscrowd": "maybe"}, r"id 71\): iscrowd"),
        ({"annotations.0.bbox": [4, None, 1, 1]}, r"id 71\): bbox\[1\]"),
        ({"annotations.0.bbox": [4, float("nan"), 1, 1]}, r"id 71\): bbox\[1\]"),
        ({"annotations.0.bbox": []}, r"id 71\): bbox"),
        ({"annotations.0.bbox": GONE}, r"id 71\): bbox"),
        ({"annotations.0.category_id": 64}, r"id 71\): category_id 64 is the id of none"),
        ({"annotations.1.image_id": 5}, r"id 72\): image_id 5 is the id of none"),
        ({"images.0.width": None}, r"images\[0\] \(id 51\): width[^`]*$"),
        ({"images.0.height": 0}, r"id 51\): height"),
        ({"images.1.file_name": GONE}, r"id 52\).*file_name"),
        ({"images.1.id": 51}, r"id 51\): 'sub/b.png' has the id of 'a.png'"),
        ({"images.1.file_name": "a.png"}, r"id 52\): file_name .* also that of id 51"),
        ({"categories.1.id": 2}, r"id 2\): 'swan' has the id of 'duck'"),
        ({"categories.0.name": None}, r"id 2\): name"),
        ({"categories": GONE}, "not a COCO.*categories"),
        ({f"annotations.{i}.bbox": [0.1, 0.2, 0.5, 0.5] for i in (0, 1)}, "shares of 0..1"),
        ({f"annotations.{i}.segmentation": [] for i in (0, 1)}, "no annotation has a segm"),
        ({"annotations.0.segmentation.0.3": None}, r"id 71\): segmentation\[0\]\[3\]"),
        ({"annotations.0.segmentation.0.3": float("nan")}, r"id 71\): segmentation"),
        ({"annotations.0.segmentation.0.3": 1e9}, r"id 71\): segmentation: 1e\+09 is far"),
        ({"annotations.0.segmentation.0.3": GONE}, "7 numbers, not pairs"),
        ({"annotations.1.segmentation.counts": [1030, -6]}, r"id 72\): segmentation.counts"),
        ({"annotations.1.segmentation.counts": [32, 4]}, "add up to 36"),
        ({"annotations.1.segmentation.counts": "P14"}, "add up to 36"),
        ({"annotations.1.segmentation.counts": "P14l"}, "compressed form"),
        ({"annotations.1.segmentation.size": [64, 16]}, r"segmentation.size is \[64, 16\]"),
        ({"annotations.1.keypoints": [1, 2, 2]}, r"id 72\): keypoints has 1 points"),
        ({"annotations.1.keypoints": [1, 2, 30, 4, 5, 6]}, "visibility of 0 to 2"),
        ({"annotations.1.keypoints": [None, 2, 2] * 2}, "null for a visible point"),
    ],
)
def test_the_rest_is_refused_with_the_entry_and_the_field(write, changes, message):
    path = write({"annotations.1.category_id": 2} | changes)
    with pytest.raises(InputError, match=rf"set\.json.*{message}"):
        whole(path, **ALL)


def test_categories_are_told_apart_by_their_ids(write, caplog):
    path = write({"categories.0.name": 30, "categories.1.name": 30})
    names, fields = whole(path)
    assert names == ["30", "30"] and fields["box_labels"][0, :2].tolist() == [0, 1]
    assert whole(path, class_names=names)[1]["box_labels"][0, :2].tolist() == [0, 1]
    assert whole(path, class_names=["x", "30"])[1]["box_labels"][0, :2].tolist() == [1, 1]
    assert whole(write({"categories.0.id": "2", "categories.1.id": "10"}))[0] == ["duck", "swan"]
    assert not said(caplog)


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([20, 28, -16, -20], [[4, 8, 20, 28]]),
        ([4, 8, 0, 20], []),
        ([40, 8, 5, 5], []),
        ([20, 20, 30, 30], [[20, 20, 32, 32]]),
    ],
)
def test_an_odd_box_is_put_right_or_counted_as_dropped(write, box, expected):
    path = write({"annotations.0.bbox": box})
    assert boxes_of(whole(path)[1])[0] == [*expected, [1, 0, 2, 4]]
    assert jaxaug.data.check(path).dropped_boxes == 1 - len(expected)


def test_boxes_of_another_format_are_refused_until_it_is_stated(write):
    corners = [[20, 20, 30, 30], [16, 4, 28, 12]]
    path = write({f"annotations.{i}.bbox": box for i, box in enumerate(corners)})
    with pytest.raises(InputError, match=r"a\.png has a box .* 2 of the 2 .* Set box_format"):
        whole(path)
    assert boxes_of(whole(path, box_format="xyxy")[1])[0] == corners
    assert boxes_of(whole(path, box_format="xywh")[1])[0] == [[20, 20, 32, 32], [16, 4, 32, 16]]


def test_an_object_without_a_segmentation_is_not_background(write):
    expected = np.zeros((32, 32))
    expected[8:28, 4:20], expected[:4, 1] = 255, 2
    mask = whole(write({"annotations.0.segmentation": None}), masks=True)[1]["mask"][0]
    assert np.array_equal(mask, expected)


def test_evaluation_keeps_every_box_of_the_coco_sample():
    path = shared_data("coco_sample") / "instances.json"
    objects = json.loads(path.read_text())["annotations"]
    [batch] = jaxaug.data.load(path, batch_size=15, size=224, training=False)
    assert batch["box_valid"].sum() == sum(not x["iscrowd"] for x in objects)


def test_keypoints_named_left_and_right_are_pairs():
    path = shared_data("coco_sample") / "person_keypoints.json"
    loader = jaxaug.data.load(path, batch_size=1, size=8, training=True, keypoints=True)
    assert loader.flip_pairs == [(n, n + 1) for n in range(1, 17, 2)]


def test_a_pack_keeps_the_pairs_of_keypoints(tmp_path):
    path = shared_data("coco_sample") / "person_keypoints.json"
    jaxaug.data.pack(path, tmp_path / "pack", keypoints=True, max_resolution=32)
    loader = jaxaug.data.load(tmp_path / "pack", batch_size=1, size=8, training=True)
    assert loader.flip_pairs == [(n, n + 1) for n in range(1, 17, 2)]


def test_a_pack_refuses_classes_in_an_order_that_its_masks_would_not_follow(tmp_path):
    path = shared_data("coco_sample") / "instances.json"
    names = jaxaug.data.pack(path, tmp_path / "pack", masks=True, max_resolution=32).class_names
    with pytest.raises(InputError, match="masks that are numbered by its own classes"):
        jaxaug.data.load(
            tmp_path / "pack", batch_size=1, size=8, training=True, class_names=names[::-1]
        )


def test_a_photo_upside_down_is_refused_until_exif_says_how_it_was_seen(write, tmp_path):
    (exif := Image.Exif())[0x0112] = 3
    touch_images(tmp_path, "a.png", "sub/b.png", pixels=(pixels := noise(32, 32, 3)), exif=exif)
    with pytest.raises(InputError, match=r"a\.png is turned.*exif=True.*exif=False"):
        whole(write(), on_error="skip")
    assert np.array_equal(whole(write(), exif=True)[1]["image"][0], pixels[::-1, ::-1])
    assert np.array_equal(whole(write(), exif=False)[1]["image"][0], pixels)


def test_check_lists_every_fault_once(write, tmp_path):
    changes = {"annotations.0.segmentation.0.0": 1e9, "annotations.1.category_id": 3}
    path = write(changes | {"images.1.width": "wide"})
    (tmp_path / "a.png").write_bytes(b"")
    broken = jaxaug.data.check(path, masks=True).broken
    assert [name.rpartition("/")[2] for name in broken] == [
        "set.json, images[1] (id 52)",
        "set.json, annotations[0] (id 71)",
        "set.json, annotations[1] (id 72)",
        "a.png",
    ]
    with pytest.raises(InputError, match="There are 2 more problems"):
        whole(path, masks=True)


def test_the_limits_of_one_object(write):
    there_and_back = [-18, 0, 32, 1]
    for pairs, points in ((100_000, limits.KEYPOINTS), (100_001, limits.KEYPOINTS + 1)):
        assert (pairs * 100 > limits.OUTLINE_PIXELS) == (points > limits.KEYPOINTS)
        changes = {"annotations.0.segmentation": [there_and_back * pairs]}
        path = write(changes | {"annotations.0.keypoints": [1, 1, 2] * points})
        for option, message in (("masks", "outline is over"), ("keypoints", "up to 10000")):
            reasons = list(jaxaug.data.check(path, **{option: True}).broken.values())
            assert [message in reason for reason in reasons] == [True] * (pairs > 100_000)


def test_masks_are_those_of_pycocotools():
    coco = json.loads((shared_data("coco_sample") / "instances.json").read_text())
    sizes = {image["id"]: (image["height"], image["width"]) for image in coco["images"]}
    cases = []
    for annotation in coco["annotations"]:
        shape, size = annotation["segmentation"], sizes[annotation["image_id"]]
        parts = rle.frPyObjects(shape, *size)
        cases.append((shape, rle.decode(rle.merge(parts) if isinstance(shape, list) else parts)))
    for seed, share in enumerate([0, 3, 128, 250, 256]):
        mask = np.asfortranarray(noise(300, 70, seed=seed).astype(int) < share, np.uint8)
        cases.append(({"size": [300, 70], "counts": rle.encode(mask)["counts"].decode()}, mask))
    for shape, mask in cases:
        ours = segmentations.class_map([(1, json.dumps(shape).encode())], *mask.shape)
        assert np.array_equal(ours, mask)
