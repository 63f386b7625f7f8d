"""Box k's pixels in "instances" stay k + 1."""

import jax
import numpy as np
import pytest

import jaxaug as ja
from jaxaug import Chain, InputError, Targets

KEY, FLIP = jax.random.key(0), ja.HorizontalFlip(1)


def tiled():
    """Four images of 36 boxes. Each box is painted with its label, which no other box has."""
    instances = np.zeros((4, 36, 36), np.int16)
    corners = [(6 * column, 6 * row) for row in range(6) for column in range(6)]
    for k, (x, y) in enumerate(corners):
        instances[:, y : y + 5, x : x + 5] = k + 1
    first = 36 * np.arange(4)
    return {
        "image": np.uint8((instances + first[:, None, None]) * (instances > 0))[..., None],
        "instances": instances,
        "boxes": np.tile(np.float32([(x, y, x + 5, y + 5) for x, y in corners]), (4, 1, 1)),
        "box_labels": first[:, None] + np.arange(1, 37),
    }


BATCH = tiled()


@pytest.mark.parametrize("strategy", [pytest.param("map", marks=pytest.mark.oldest), "vmap", "tpu"])
def test_they_match_their_boxes_through_crops_and_a_mosaic(strategy):
    chain = Chain(ja.RandomCrop(32, padding=4, fill=255), ja.Mosaic(48, fill=255), FLIP)
    moved = ja.augment_batch(
        KEY, BATCH, chain, targets=Targets(min_box_share=0.5), strategy=strategy
    )
    assert moved["instances"].dtype == np.int16 and moved["instances"].max() > 3 * 36
    for i in range(4):
        image, instances, boxes, labels, valid = (
            np.asarray(moved[name][i]) for name in (*BATCH, "box_valid")
        )
        expected = np.where(image[..., 0] == 0, 0, -1)
        for k in np.flatnonzero(valid):
            rows, columns = np.nonzero(image[..., 0] == labels[k])
            edges = [min(columns), min(rows), max(columns) + 1, max(rows) + 1]
            np.testing.assert_allclose(boxes[k], edges, atol=1e-4)
            expected[rows, columns] = k + 1
        assert np.array_equal(instances, expected)
        assert np.any((expected == -1) & (image[..., 0] != 255)), "no box was dropped"


def test_a_reflected_object_has_no_box_and_is_unknown():
    moved = ja.augment_batch(KEY, BATCH, ja.Pad(3, fill="reflect"))
    expected = np.pad(BATCH["instances"], [(0, 0), (3, 3), (3, 3)], constant_values=-1)
    assert np.array_equal(moved["instances"], expected)


def test_inverting_makes_what_was_cut_away_unknown():
    seen = {"instances": BATCH["instances"][:, :12]}
    back = ja.invert_batch(KEY, seen, ja.Crop(0, 0, 12, 36), 36)["instances"]
    assert np.array_equal(back[:, :12], seen["instances"]) and np.all(back[:, 12:] == -1)


def test_each_view_gets_its_own():
    moved = ja.augment_batch(KEY, BATCH, ja.Views(ja.Identity(), FLIP))["instances"]
    assert np.array_equal(moved, [BATCH["instances"], BATCH["instances"][:, :, ::-1]])
    with pytest.raises(InputError, match="'instances' must be a tuple"):
        ja.augment_batch(KEY, {"views": (BATCH["image"],) * 2, "instances": moved[0]}, FLIP)


def test_the_name_can_still_mean_something_else():
    image, ids, count = BATCH["image"], np.uint8(BATCH["instances"]), np.arange(4)
    for batch in ({"image": image}, {"views": (image, image)}):
        assert ja.augment_batch(KEY, batch | {"instances": count}, FLIP)["instances"] is count
    batch, targets = {"image": image, "instances": ids}, Targets(masks=["instances"])
    assert ja.augment_batch(KEY, batch, ja.Pad(1), targets=targets)["instances"][0, 0, 0] == 255
    assert (
        ja.augment_batch(KEY, batch, FLIP, targets=Targets(still="instances"))["instances"] is ids
    )


@pytest.mark.parametrize(
    ("transform", "changes", "message"),
    [
        (ja.DetectionMixUp(), {}, "DetectionMixUp .* cannot carry 'instances'"),
        (ja.CutMix(), {"boxes": None}, "CutMix .* cannot carry 'instances'"),
        (ja.Mosaic(), {"boxes": None}, "the rows of 'boxes'"),
        (ja.Mosaic(), {"instances": np.int8(BATCH["instances"])}, "144 boxes, too many for int8"),
        (FLIP, {"instances": np.uint8(BATCH["instances"])}, "must be signed integers"),
        (FLIP, {"instances": BATCH["instances"] + 1}, "reaches 37, but 'boxes' has 36 rows"),
    ],
)
def test_what_would_break_the_numbering_is_refused(transform, changes, message):
    batch = {name: values for name, values in (BATCH | changes).items() if values is not None}
    with pytest.raises(InputError, match=message):
        ja.augment_batch(KEY, batch, transform)


def test_grid_gives_each_instance_a_colour():
    instances = np.int16([[[0, -1], [1, 2]]])
    sheet = ja.grid({"image": np.zeros((1, 2, 2, 3), np.uint8), "instances": instances})
    none, unknown, first, second = (sheet.getpixel((x, y)) for y in (50, 170) for x in (50, 170))
    assert none == unknown == (0, 0, 0) and len({none, first, second}) == 3
