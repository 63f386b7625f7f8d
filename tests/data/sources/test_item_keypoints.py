"""An item's "keypoints"."""

import numpy as np
import pytest
from support import assert_same, load, noise

import jaxaug
from jaxaug import InputError

POINTS = np.array([[3.5, 4.5], [25.5, 9.5], [14.5, 17.5]])
BOXES = [[2, 3, 5, 6], [24, 8, 27, 11], [13, 16, 16, 19]]


def dotted(**fields):
    """Point k lies on a pixel of the level k + 1."""
    image = np.zeros((20, 30), np.uint8)
    image[tuple(POINTS.astype(int).T[::-1])] = 1, 2, 3
    return {"image": image, "keypoints": POINTS, **fields}


def test_points_stay_on_their_pixels_or_are_hidden():
    [batch] = load([dotted()], 1, batch_size=32, size=14, crop="fixed")
    assert 0 < batch["keypoint_visible"].mean() < 1 and "boxes" not in batch
    for image, points, visible in zip(
        *map(batch.get, ("image", "keypoints", "keypoint_visible")), strict=True
    ):
        for k in range(3):
            expected = np.argwhere(image[..., 0] == k + 1)[:, ::-1] + 0.5
            assert np.allclose(points[k : k + 1][visible[k : k + 1]], expected)
            assert visible[k] == len(expected)


def test_the_points_of_a_box_stay_with_it(tmp_path):
    items = [
        dotted(boxes=BOXES, box_labels=[0, 1, 2], keypoints=POINTS[:, None]),
        dotted(keypoints=[]),
    ]
    options = {"batch_size": 32, "size": 14, "crop": "fixed"}
    [batch] = load(items, 1, **options)
    seen = batch["keypoint_visible"][..., 0]
    assert batch["keypoints"].shape == (32, 100, 1, 2) and set(batch["box_labels"][seen]) == {
        0,
        1,
        2,
    }
    x, y = batch["keypoints"][seen][:, 0].astype(int).T
    assert np.array_equal(batch["image"][seen.nonzero()[0], y, x, 0], batch["box_labels"][seen] + 1)
    jaxaug.data.pack(items, tmp_path / "packed")
    [packed] = load(tmp_path / "packed", 1, **options)
    assert np.allclose(packed["keypoints"][packed["keypoint_visible"]], batch["keypoints"][seen, 0])


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"keypoints": np.c_[POINTS, [2, 0, 1]]}, {}),
        ({"keypoint_visible": [True, False, True]}, {}),
        ({"keypoints": POINTS * [[1], [np.nan], [1]], "meta": {}}, {"fields": ["keypoints"]}),
        ({"keypoints": np.c_[POINTS / [30, 20], [1, 0, 1]]}, {"box_units": "fractions"}),
    ],
)
def test_each_way_to_hide_a_point_and_each_unit_is_read(fields, options):
    [batch] = load([dotted(**fields), dotted(keypoints=None)], size=(40, 60), **options)
    assert batch["keypoint_visible"][:2].tolist() == [[True, False, True], [False] * 3]
    assert np.allclose(batch["keypoints"][0, ::2], 2 * POINTS[::2])


def test_fields_can_leave_them_out():
    assert load([dotted(keypoints=np.zeros(51))], fields=[])[0].keys() == {"image", "valid"}


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([dotted(keypoints=POINTS.ravel())], r"shape \(6,\).*set fields"),
        ([dotted(keypoints=POINTS[None])], "beside 'boxes'"),
        ([dotted(keypoints=[{"x": 1, "y": 2}])], "item 0: its 'keypoints' is no array"),
        ([dotted(keypoints=POINTS[None], boxes=BOXES)], r"item 0: .*and not \(3, 3, 2\)"),
        ([dotted(), dotted(keypoints=POINTS[:2])], r"item 1: .*and not \(3, 2\)"),
        ([dotted(keypoints=np.c_[POINTS, [0.5, 7, 1]])], "item 0 has .*third column"),
        ([dotted(keypoints=POINTS / 30)], "item 0 has .*set box_units"),
        ([dotted(keypoint_visible=[1, 0])], "item 0: its 'keypoint_visible'"),
        ([dotted(keypoints=None)] * 16 + [dotted()], "item 16 has .*first items lack"),
    ],
)
def test_unclear_points_are_refused(items, message):
    with pytest.raises(InputError, match=message):
        load(items)


def test_a_mixture_carries_points_without_boxes_and_a_pack_refuses_them(tmp_path):
    assert_same(load(jaxaug.data.Mixture([[dotted()]])), load([dotted()]))
    with pytest.raises(InputError, match="differ in their keypoints"):
        jaxaug.data.Mixture([[dotted()], [noise(8, 8, 3)]])
    with pytest.raises(InputError, match="cannot hold 'keypoints'"):
        jaxaug.data.pack([dotted()], tmp_path / "packed")
