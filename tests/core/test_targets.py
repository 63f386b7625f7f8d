"""Targets stay on what is painted at them, with COCO's own boxes and keypoints."""

import dataclasses

import dm_pix
import jax
import numpy as np
import pytest
from support import joined, load, noise, shared_data

import jaxaug as ja
from jaxaug import Chain, InputError, Targets

KEY, SIZE = jax.random.key(0), (160, 192)
ROWS, COLUMNS = np.indices(SIZE) + 0.5
ANY_REST = Targets(min_box_share=0, min_box_side=0)
WARPS = ["ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", "Brightness", "Sharpness"]
BLACK = {"fill": 0}


@pytest.fixture(scope="module")
def painted():
    """For each of COCO's people: its box painted in red, and a dot at one keypoint in green."""
    source = shared_data("coco_sample") / "person_keypoints.json"
    batches = load(source, size=SIZE, crop="letterbox", keypoints=True)
    boxes, points, seen = (joined(batches, k) for k in ("boxes", "keypoints", "keypoint_visible"))
    people = seen.any(axis=-1)
    boxes = np.tile(np.round(boxes[people]), (3, 1))
    pairs = list(zip(points[people], seen[people], strict=True))
    points = np.array([p[s][i * s.sum() // 3] for i in range(3) for p, s in pairs])
    images = np.zeros((len(boxes), *SIZE, 3), np.uint8)
    for image, (x0, y0, x1, y1), (x, y) in zip(images, boxes.astype(int), points, strict=True):
        image[y0:y1, x0:x1, 0] = 255
        image[..., 1] = np.round(255 * np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / 8))
    return {
        "image": images,
        "boxes": boxes[:, None],
        "keypoints": points[:, None],
        "mask": images[..., 0] // 255 * 7,
        "dense": images[..., 1] * np.float32(-10),
    }


CHAINS = {
    "affine": Chain(
        *(ja.RandomCrop((150, 170), padding=12), ja.HorizontalFlip(), ja.Rotate(40, **BLACK)),
        *(
            ja.RandomBrightness(0.1),
            ja.RandomAffine(10, 0.1, 0.2, 10, shear_y=10, interpolation="bilinear", **BLACK),
        ),
        *(ja.VerticalFlip(), ja.Resize(140, mode="letterbox"), ja.Rotate90()),
    ),
    "choices": Chain(
        ja.OneOf(ja.Translate(30, 30, **BLACK), Chain(ja.Pad(20), ja.RandomCrop(SIZE))),
        ja.RandomResizedCrop(150, area=(0.4, 1)),
        ja.RandomBoxCrop(140, 160, area=(0.6, 1)),
    ),
    "elastic": Chain(ja.Rotate(**BLACK), ja.Warp(p=0.8, **BLACK), ja.CenterCrop(150)),
    "RandAugment": ja.RandAugment(layers=WARPS),
    "RandAugment, bilinear": ja.RandAugment(2, 20, layers=WARPS, interpolation="bilinear"),
}


def bounds(inside):
    rows, columns = np.nonzero(inside)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.mark.slow
@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.whole
def test_targets_stay_on_their_paint(painted, name):
    run = ja.augment_batch(KEY, painted, CHAINS[name], targets=ANY_REST, strategy="map")
    result, dots, boxes = jax.device_get(run), 0, 0
    rows, columns = np.indices(result["image"].shape[1:3]) + 0.5
    for i, image in enumerate(np.float32(result["image"])):
        red, green = image[..., 0], image[..., 1]
        if result["keypoint_visible"][i, 0]:
            x, y = result["keypoints"][i, 0]
            near = np.hypot(columns - x, rows - y) < 7
            if np.all(result["mask"][i][near] != 255) and near.sum() > 145:  # the dot is whole
                centre = np.average(columns, weights=green), np.average(rows, weights=green)
                assert np.abs(np.subtract(centre, (x, y))).max() <= 0.5
                assert -result["dense"][i, int(y), int(x)] > 2000
                dots += 1
        elif np.all(result["mask"][i] != 255):
            assert green[3:-3, 3:-3].max() < 128
        if result["box_valid"][i, 0] and red.max() > 128:
            # A corner's tip covers little of its pixel, and a side's edge may be blurred.
            least, most = bounds(red > 0.75 * red.max()), bounds(red > 0)
            outward = (result["boxes"][i, 0] - [least, most]) * [-1, -1, 1, 1]
            assert outward[0].min() >= -1 and outward[1].max() <= 1
            assert np.mean((result["mask"][i] == 7) != (red > red.max() / 2)) < 0.01
            boxes += 1
        elif not result["box_valid"][i, 0]:
            assert not np.any(result["mask"][i] == 7)
    assert min(dots, boxes) > len(painted["image"]) / 2
    assert set(np.unique(result["mask"])) == {0, 7, 255}


POLICIES = [
    *(ja.RandAugment(preset=name) for name in ("timm", "big_vision", "keras_cv")),
    *(
        ja.TrivialAugmentWide(),
        ja.AutoAugment(),
        ja.RandomLayers(),
        ja.ThreeAugment(layers=[ja.Translate(5, 5)]),
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)
def test_every_policy_moves_each_target_as_it_moves_a_map_of_positions(policy):
    rows, columns = np.float32(np.indices((24, 32)) + 0.5)
    sample = {
        "image": noise(24, 32, 3),
        "dense": np.stack([columns, rows], axis=-1),
        "contours": np.float32([[14.5, 11.5]]),
    }
    # The image is left out of the result, so that its kernels are not compiled.
    moved = jax.jit(jax.vmap(lambda key: {**policy(key, sample), "image": 0}))
    result = jax.device_get(moved(jax.random.split(KEY, 200)))
    seen = np.flatnonzero(result["contour_visible"])
    x, y = np.int32(result["contours"][seen, 0]).T
    assert np.abs(result["dense"][seen, y, x] - sample["contours"]).max() < 1.5
    assert np.abs(result["contours"][seen] - sample["contours"]).max() > 1


def test_a_mask_gets_the_very_pixels_of_a_nearest_policy():
    images = np.minimum(noise(32, 37, 50, 1), 254)
    policy = ja.RandAugment(3, 20, layers=WARPS[:5], fill=255)
    result = ja.augment_batch(KEY, {"image": images, "mask": images}, policy, strategy="map")
    assert np.array_equal(result["mask"], result["image"])


@pytest.mark.parametrize(
    ("options", "given", "expected"),
    [
        ({}, [2, 1, 8, 5], [0, 1, 6, 5]),
        ({"box_format": "xywh"}, [2, 1, 6, 4], [0, 1, 6, 4]),
        (
            {"box_format": "cxcywh", "box_units": "fractions"},
            [0.25, 0.3, 0.3, 0.4],
            [0.3, 0.6, 0.6, 0.8],
        ),
    ],
)
def test_boxes_come_back_in_their_format(options, given, expected):
    sample = {"image": noise(10, 20, 3), "boxes": np.float32([given])}
    result = Chain(ja.Crop(0, 0, 5, 8), ja.layers.flipX, ja.Pad((0, 0, 2, 0)))(
        KEY, sample, targets=Targets(**options)
    )
    np.testing.assert_allclose(result["boxes"], [expected], atol=1e-4)


def test_boxes_with_too_little_left_go_with_their_labels_and_padding_stays():
    sample = {
        "image": noise(20, 20, 3),
        "boxes": np.float32(
            [[0, 0, 20, 4], [9, 0, 19, 4], [12, 0, 15, 4], [1, 1, 5, 5], [2, 9.5, 4, 10.1]]
        ),
        "box_labels": np.arange(1, 6),
        "box_valid": np.array([True, True, True, False, True]),
        "name": "kept",
    }
    result = ja.Crop(0, 0, 10, 10)(KEY, sample, targets=Targets(min_box_share=0.25))
    assert result["box_valid"].tolist() == [True, False, False, False, False]
    assert result["box_labels"].tolist() == [1, 0, 0, 0, 0] and result["name"] == "kept"
    np.testing.assert_allclose(result["boxes"], [[0, 0, 10, 4], *[[0] * 4] * 4], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("slots", [0, 2])
def test_a_sample_with_no_boxes_works(slots):
    batch = {
        "image": noise(2, 12, 12, 3),
        "boxes": np.zeros((2, slots, 4)),
        "box_valid": np.zeros((2, slots), bool),
    }
    result = ja.augment_batch(KEY, batch, Chain(ja.Mosaic(), ja.RandomBoxCrop(12)), strategy="vmap")
    assert result["boxes"].shape == (2, 4 * slots, 4) and not np.any(result["boxes"])
    assert not np.any(result["box_valid"]) and np.any(result["image"])


def test_left_and_right_trade_places_in_a_mirror_only():
    sample = {
        "image": noise(10, 10, 3),
        "keypoints": np.float32([[[5, 1], [1, 2], [7, 3]]]),
        "keypoint_visible": np.int32([[2, 1, 0]]),
        "contours": np.float32([[5, 1], [1, 2], [7, 3]]),
    }
    targets = Targets(flip_pairs=[(1, 2)])
    once = ja.HorizontalFlip(1)(KEY, sample, targets=targets)
    assert once["keypoints"].tolist() == [[[5, 1], [3, 3], [9, 2]]]
    assert once["keypoint_visible"].tolist() == [[2, 0, 1]]
    assert once["contours"].tolist() == [[3, 3], [9, 2], [5, 1]]  # the same way round as before
    twice = Chain(ja.HorizontalFlip(1), ja.VerticalFlip(1))(KEY, sample, targets=targets)
    assert twice["keypoints"].tolist() == [[[5, 9], [9, 8], [3, 7]]]
    assert twice["contours"].tolist() == [[5, 9], [9, 8], [3, 7]]


def test_what_a_crop_cut_away_does_not_come_back():
    sample = {"image": noise(10, 10, 3), "keypoints": np.float32([[1, 1], [5, 5]])}
    result = Chain(ja.CenterCrop(6), ja.Pad(2))(KEY, sample)
    assert result["keypoint_visible"].tolist() == [False, True]


def test_shuffled_tiles_take_their_keypoints_and_masks():
    image, points = noise(12, 12, 1), np.float32(np.argwhere(np.ones((12, 12)))[:, ::-1] + 0.5)
    result = ja.GridShuffle()(KEY, {"image": image, "mask": image > 99, "keypoints": points})
    x, y = np.int32(result["keypoints"]).T
    assert np.array_equal(result["image"][y, x], image.reshape(-1, 1))
    assert np.array_equal(result["mask"], result["image"] > 99)


@pytest.mark.parametrize("every", [False, True])
def test_the_box_crop_keeps_its_overlap_after_earlier_moves(every):
    boxes = np.float32([[0, 0, 12, 12], [14, 8, 26, 20]])
    batch = {"image": np.zeros((300, 64, 64, 1), np.uint8), "boxes": np.stack([boxes] * 300)}
    chain = Chain(ja.HorizontalFlip(), ja.RandomBoxCrop(64, min_overlap=0.9, every=every))
    result = ja.augment_batch(KEY, batch, chain, targets=Targets(min_box_share=0.899))
    assert (np.all if every else np.any)(result["box_valid"], axis=1).all()
    assert np.mean(np.ptp(result["boxes"][..., ::2], axis=-1).max(axis=1) > 12.1) > 0.5  # it crops
    assert np.all(result["box_valid"]) == every


@pytest.mark.whole
def test_inverting_brings_targets_and_pixels_back(painted):
    chain = Chain(
        *(ja.HorizontalFlip(), ja.Resize(200, 220), ja.RandomGamma(), ja.Warp(3)),
        *(ja.Rotate(10), ja.RandAugment(1, layers=WARPS)),
    )
    batch = {name: painted[name][:8] for name in ("image", "keypoints", "mask")}
    seen = ja.augment_batch(KEY, batch, chain, strategy="map")
    back = jax.device_get(ja.invert_batch(KEY, seen, chain, SIZE))
    visible = back["keypoint_visible"]
    assert (
        visible.sum() >= 6 and np.abs(back["keypoints"] - batch["keypoints"])[visible].max() < 0.01
    )
    known = back["mask"] != 255
    assert known.mean() > 0.8 and np.mean(back["mask"][known] == batch["mask"][known]) > 0.99
    assert np.mean((back["image"][..., 0] > 150)[known] == (batch["mask"][known] == 7)) > 0.98


def test_inverting_predictions_needs_no_image():
    chain, logits = Chain(ja.Rotate90(1), ja.Crop(0, 0, 5, 4)), np.float32(noise(4, 6, 2))
    given = {"image": noise(4, 6, 3), "dense": logits, "boxes": np.float32([[2, 1, 5, 3]])}
    seen = chain(KEY, given)
    back = ja.invert(KEY, {"dense": seen["dense"], "boxes": seen["boxes"]}, chain, (4, 6))
    assert np.array_equal(back["dense"][:, 1:], logits[:, 1:]) and not back["dense"][:, 0].any()
    np.testing.assert_allclose(back["boxes"], given["boxes"], atol=1e-4)
    with pytest.raises(InputError, match=r"must have the image's shape \(5, 4\)"):
        ja.invert(KEY, {"dense": logits}, chain, (4, 6))
    with pytest.raises(InputError, match="RandomBoxCrop cannot be inverted"):
        ja.invert(KEY, seen, ja.RandomBoxCrop(5, 4), (4, 6))


def blocks(count=8):
    """Image n is the level 10 + n, with a box of the level 100 + n, which is also its label."""
    images = (
        np.zeros((count, 24, 32, 3), np.uint8)
        + np.arange(10, 10 + count, dtype="u1")[:, None, None, None]
    )
    images[:, 6:18, 8:24] += 90
    boxes = np.tile(np.float32([8, 6, 24, 18]), (count, 1, 1))
    return {"image": images, "boxes": boxes, "box_labels": np.arange(100, 100 + count)[:, None]}


@pytest.mark.slow
@pytest.mark.parametrize("mosaic", [ja.Mosaic(), ja.Mosaic(48, 64, p=0.6)], ids=["same", "larger"])
def test_a_mosaics_boxes_and_mask_lie_on_their_tiles(mosaic):
    batch = blocks()
    batch["mask"] = batch["image"][..., 0]
    mosaic, counts = dataclasses.replace(mosaic, fill=255), []
    result = jax.device_get(ja.augment_batch(KEY, batch, mosaic, targets=ANY_REST))
    assert np.array_equal(result["mask"], result["image"][..., 0])
    for i, mask in enumerate(result["mask"]):
        valid = result["box_valid"][i]
        labels = result["box_labels"][i][valid]
        assert set(labels) == set(np.unique(mask)) & set(range(100, 108))
        for label, box in zip(labels, result["boxes"][i][valid], strict=True):
            np.testing.assert_allclose(box, bounds(mask == label), atol=1e-4)
        counts.append(len(set(np.unique(mask) % 90) - {255 % 90}))
    assert set(counts) == ({4} if mosaic.p == 1 else {1, 4})


def test_detection_mixup_keeps_the_boxes_of_both():
    batch, mix = blocks(), ja.DetectionMixUp(p=0.6)
    batch["image"] = np.float32(batch["image"])
    result = jax.device_get(ja.augment_batch(KEY, batch, mix))
    assert set(result["box_valid"].sum(axis=1)) == {1, 2}
    for i, record in enumerate(ja.explain(KEY, batch, mix)):
        lam = record.steps[0].strength["lam"] if record.steps else 1
        assert result["box_valid"][i].tolist() == [True, lam < 1]
        assert result["image"][i, 9, 9, 0] == pytest.approx(
            result["box_labels"][i] @ [lam, 1 - lam]
        )


@pytest.mark.slow
def test_devices_do_not_change_the_targets():
    batch = blocks()
    chain = Chain(
        ja.RandomCrop(20),
        ja.Rotate(),
        ja.ColorJitter(0.2, 0.2, 0.2, 0.05, random_order=False),
        ja.Blur(3, p=0.5),
    )
    mesh = jax.make_mesh((4,), ("batch",))
    placed = jax.device_put(batch, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("batch")))
    whole, shared = (jax.device_get(ja.augment_batch(KEY, x, chain)) for x in (batch, placed))
    assert np.array_equal(whole["image"], shared["image"])
    np.testing.assert_allclose(whole["boxes"], shared["boxes"], atol=1e-4)


GIVEN = {
    "mask": np.zeros((2, 8, 8), np.uint8),
    "dense": np.zeros((2, 8, 8, 2)),
    "boxes": np.zeros((2, 1, 4)),
    "keypoints": np.zeros((2, 3, 2)),
    "contours": np.zeros((2, 3, 2)),
    "label": np.zeros(2, int),
}
OWN = ja.Layer(lambda image, key, policy: image[::-1])


@pytest.mark.parametrize(
    ("transform", "name"),
    [
        *((ja.GridShuffle(), name) for name in ("boxes", "contours")),
        *((ja.AugMix(), name) for name in ("mask", "keypoints")),
        *((ja.DetectionMixUp(), name) for name in ("mask", "dense", "label")),
        (ja.Mosaic(), "label"),
        (ja.CutMix(), "boxes"),
        (ja.RandomLayers(["rotate", OWN]), "mask"),
        (ja.from_pix(dm_pix.random_flip_up_down), "keypoints"),
    ],
)
def test_a_transform_that_cannot_carry_a_target_says_so(transform, name):
    with pytest.raises(InputError, match=f"cannot carry '{name}'"):
        ja.augment_batch(KEY, {"image": noise(2, 8, 8, 3), name: GIVEN[name]}, transform)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"mask": np.zeros((2, 8, 9))}, {}, r"image's shape \(2, 8, 8\)"),
        ({"mask": np.zeros((2, 8, 8), np.int8)}, {}, "mask_fill for a int8 mask"),
        ({"boxes": np.zeros((2, 4))}, {}, r"shape \(2, boxes, 4\), got \(2, 4\)"),
        ({"boxes": GIVEN["boxes"], "box_labels": np.zeros((2, 2))}, {}, "to match 'boxes'"),
        ({"keypoints": GIVEN["keypoints"]}, {"flip_pairs": [(1, 3)]}, "names keypoint 3"),
        ({}, {"flip_pairs": [(1, 2), (2, 0)]}, "twice"),
        ({}, {"box_format": "yxyx"}, "box_format"),
    ],
)
def test_wrong_targets_are_named(fields, options, message):
    with pytest.raises(InputError, match=message):
        batch = {"image": noise(2, 8, 8, 3), **fields}
        ja.augment_batch(KEY, batch, ja.Rotate(), targets=Targets(**options))
