"""`Coco(masks="instances")`."""

import json

import numpy as np
import pytest
from support import load, small_coco, touch_images, whole

import jaxaug
from jaxaug import InputError

BOXES = [(0, 0, 6, 6), (26, 0, 6, 8), (10, 10, 12, 12), (14, 14, 4, 4), (0, 24, 8, 8)]


def outlined(x, y, w, h, **changes):
    polygon = [x, y, x + w, y, x + w, y + h, x, y + h]
    own = {"image_id": 51, "category_id": 2, "bbox": [x, y, w, h], "segmentation": [polygon]}
    return own | changes


@pytest.fixture
def write(tmp_path):
    touch_images(tmp_path, "a.png", "sub/b.png")

    def source(annotations, **options):
        (tmp_path / "set.json").write_text(json.dumps(small_coco() | {"annotations": annotations}))
        return jaxaug.data.Coco(tmp_path / "set.json", masks="instances", **options)

    return source


def test_each_box_has_its_number_and_what_is_unknown_has_none(write):
    annotations = [
        outlined(0, 0, 8, 8, iscrowd=1),
        outlined(14, 14, 4, 4),
        outlined(1, 1, 2, 2, image_id=52),
        outlined(0, 28, 4, 4, bbox=[0, 28, 0, 4]),  # its box has no area
        outlined(28, 0, 4, 4, segmentation=[]),
        outlined(10, 10, 12, 12),
    ]
    [batch] = load(write(annotations), size=(32, 40))
    expected = np.zeros((32, 32))
    expected[:8, :8] = expected[28:, :4] = expected[:4, 28:] = -1
    expected[10:22, 10:22], expected[14:18, 14:18] = 3, 1
    expected = np.pad(expected, ((0, 0), (4, 4)), constant_values=-1)
    assert np.array_equal(batch["instances"][0], expected) and batch["instances"].dtype == np.int32
    assert batch["boxes"][0, 2].tolist() == [14, 10, 26, 22] and "mask" not in batch
    assert batch["instances"][1].max() == 1 and np.all(batch["instances"][2:] == -1)


def test_the_numbers_follow_the_boxes_that_each_crop_keeps(write):
    source, counts = write([outlined(*box) for box in BOXES]), set()
    [batch] = load(source, 1, batch_size=32, size=14, crop="fixed", views=[{"count": 2}])
    for view in range(2):
        fields = (batch[name][view] for name in ("instances", "boxes", "box_valid"))
        for instances, boxes, valid in zip(*fields, strict=True):
            expected = np.zeros((14, 14))
            for k, (x0, y0, x1, y1) in enumerate(boxes[valid].round().astype(int)):
                expected[y0:y1, x0:x1] = k + 1
            assert np.array_equal(instances, expected)
            counts.add(valid.sum())
    assert counts >= {0, 1, 2} and len(BOXES) not in counts


def test_there_may_be_more_than_a_byte_holds(write):
    annotations = [outlined(n % 32, n // 32, 1, 1) for n in range(300)]
    instances = whole(write(annotations, max_boxes=300))[1]["instances"]
    assert instances[0].ravel()[:301].tolist() == [*range(1, 301), 0]
    with pytest.raises(InputError, match="raise max_boxes"):
        write(annotations)


def test_a_mixture_carries_them_and_a_pack_refuses_them(write, tmp_path):
    source = write([outlined(*box) for box in BOXES])
    instances = whole(jaxaug.data.Mixture([source, source]))[1]["instances"]
    assert instances.max(axis=(1, 2)).tolist() == [5, 0, 5, 0]
    with pytest.raises(InputError, match="differ in their instances"):
        jaxaug.data.Mixture([source, source.given])
    with pytest.raises(InputError, match="cannot hold 'instances'"):
        jaxaug.data.pack(source, tmp_path / "packed")
    jaxaug.data.pack(source.given, tmp_path / "packed", masks=True)
    with pytest.raises(InputError, match="masks='instances' cannot be followed"):
        load(tmp_path / "packed", masks="instances")
