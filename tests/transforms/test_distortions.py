"""Perspective, grids, zooms, and crops that follow torchvision's arguments, against Pillow."""

import cv2
import jax
import numpy as np
import pytest
from PIL import Image
from support import assert_matches, assert_share, difference, noise

import jaxaug as ja

KEY = jax.random.key(0)
BILINEAR = Image.Resampling.BILINEAR


def drawn(transform, images):
    return [record.steps[0].strength for record in ja.explain(KEY, images, transform)]


def blank(count, height=40, width=60):
    return np.zeros((count, height, width, 3), np.uint8)


def test_a_perspective_is_pillows(photos):
    transform, (height, width) = ja.RandomPerspective(0.6, p=1), photos.shape[1:3]
    start = np.float32([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]])
    expected = []
    for photo, own in zip(photos, drawn(transform, photos), strict=True):
        matrix = cv2.getPerspectiveTransform(np.float32(own["corners"]), start).ravel()[:8]
        kind = Image.Transform.PERSPECTIVE
        expected.append(Image.fromarray(photo).transform((width, height), kind, matrix, BILINEAR))
    assert_matches("warp", ja.augment_batch(KEY, photos, transform), np.stack(expected))


def test_a_perspectives_corners_move_inward_by_any_whole_number_up_to_the_scale():
    corners = np.array([x["corners"] for x in drawn(ja.RandomPerspective(0.5, p=1), blank(1000))])
    assert [set(corners[:, 0, axis]) for axis in (0, 1)] == [{*range(16)}, {*range(11)}]
    assert [set(corners[:, 2, axis]) for axis in (0, 1)] == [{*range(44, 60)}, {*range(29, 40)}]


def test_a_grid_distortion_is_opencvs_remap_of_its_cells(photos):
    transform, expected = ja.GridDistortion(4, 0.4, p=1), []
    for photo, own in zip(photos, drawn(transform, photos), strict=True):
        maps = [
            np.interp(np.arange(side) + 0.5, np.linspace(0, side, 5), np.cumsum([0, *own[name]]))
            for name, side in (("widths", photo.shape[1]), ("heights", photo.shape[0]))
        ]
        x, y = np.float32(np.meshgrid(*maps)) - 0.5
        expected.append(cv2.remap(photo, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    assert_matches("warp", ja.augment_batch(KEY, photos, transform), np.stack(expected))


def test_zooming_out_is_a_canvas_and_pillows_resize(photos):
    transform, expected = ja.RandomZoomOut(keep_size=True, p=1, fill=90), []
    for photo, own in zip(photos, drawn(transform, photos), strict=True):
        top, left, height, width = map(int, own.values())
        canvas = Image.new("RGB", (width, height), (90, 90, 90))
        canvas.paste(Image.fromarray(photo), (left, top))
        expected.append(canvas.resize(photo.shape[1::-1], BILINEAR))
    assert_matches("warp", ja.augment_batch(KEY, photos, transform), np.stack(expected))
    heights = np.array([x["height"] for x in drawn(transform, blank(2000))])
    assert_share(heights < 80, 1 / 3)
    assert (heights.min(), heights.max()) == (40, 159)


def test_scale_jitter_is_pillows_resize_and_a_crop_or_a_canvas(photos):
    transform, expected = ja.ScaleJitter(120, 160, scale_range=(0.3, 2), fill=90), []
    images = np.tile(photos, (2, 1, 1, 1))
    for photo, own in zip(images, drawn(transform, images), strict=True):
        top, left, height, width = map(int, own.values())
        canvas = Image.new("RGB", (160, 120), (90, 90, 90))
        canvas.paste(Image.fromarray(photo).resize((width, height), BILINEAR), (-left, -top))
        expected.append(canvas)
    assert_matches("warp", ja.augment_batch(KEY, images, transform), np.stack(expected))
    assert_share([x["width"] < 160 for x in drawn(transform, blank(2000))], 0.7 / 1.7)


MOVERS = {
    "perspective": ja.RandomPerspective(0.6, p=1),
    "grid": ja.GridDistortion(3, 0.6, p=1),
    "zoom": ja.RandomZoomOut(keep_size=True, side_range=(1, 2), p=1),
    "scale": ja.ScaleJitter(70, scale_range=(0.5, 1.2)),
    "zoom and turn": ja.Chain(ja.ScaleJitter(70, scale_range=(0.6, 1)), ja.Rotate(9, fill=0)),
    "transpose": ja.Transpose(1),
    "axes": ja.RandomAffine(
        20, translate_x=0.1, scale_y=0.3, centre=(20, 30), interpolation="bilinear"
    ),
}


@pytest.mark.parametrize("name", MOVERS)
def test_masks_boxes_and_points_stay_on_their_pixels(name):
    image, mask = blank(8, 64, 80), np.zeros((8, 64, 80), np.uint8)
    image[:, 20:44, 26:56], mask[:, 20:44, 26:56] = 255, 1
    boxes, points = np.float32([[[26, 20, 56, 44]]] * 8), np.float32([[[41, 32]]] * 8)
    batch = {"image": image, "mask": mask, "boxes": boxes, "keypoints": points}
    moved = jax.device_get(ja.augment_batch(KEY, batch, MOVERS[name]))
    assert np.mean((moved["image"][..., 0] > 127) == (moved["mask"] == 1)) > 0.995
    for mask, [box], [[x, y]] in zip(
        moved["mask"], moved["boxes"], moved["keypoints"], strict=True
    ):
        rows, columns = np.nonzero(mask == 1)
        around = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert difference(box, around).max() <= 1.5 and mask[int(y), int(x)] == 1


def test_transpose_and_a_centre_of_rotation_are_pillows(photos):
    assert np.array_equal(ja.augment_batch(KEY, photos, ja.Transpose(1)), photos.swapaxes(1, 2))
    expected = np.stack(
        [
            Image.fromarray(x).rotate(25, BILINEAR, center=(30, 90), fillcolor=(128,) * 3)
            for x in photos
        ]
    )
    options = {"centre": (30, 90), "interpolation": "bilinear", "fill": 128}
    for turn in (ja.Rotate((25, 25), **options), ja.RandomAffine((-25, -25), **options)):
        assert_matches("warp", ja.augment_batch(KEY, photos, turn), expected)


def test_each_axis_has_its_own_translation_and_scale(photos):
    transform = ja.RandomAffine(translate_x=0.2, translate_y=(0, 0.1), scale_x=(2, 2))
    x, y = np.array([[own["x"], own["y"]] for own in drawn(transform, blank(2000))]).T
    assert np.allclose([x.min(), x.max(), y.min(), y.max()], [-12, 12, 0, 4], atol=0.1)
    matrix, kind = (0.5, 0, 211 / 4, 0, 1, 0), Image.Transform.AFFINE
    expected = np.stack(
        [Image.fromarray(x).transform((211, 149), kind, matrix, BILINEAR) for x in photos]
    )
    assert_matches(
        "warp",
        ja.augment_batch(KEY, photos, ja.RandomAffine(scale_x=(2, 2), interpolation="bilinear")),
        expected,
    )


@pytest.mark.parametrize(("fill", "mode"), [("edge", "edge"), ("reflect_101", "reflect")])
def test_padding_is_numpys(fill, mode):
    image = noise(6, 7, 3)
    expected = np.pad(image, [(1, 2), (3, 4), (0, 0)], mode)
    assert np.array_equal(ja.Pad(padding=(3, 1, 4, 2), fill=fill)(KEY, image), expected)


def test_a_crop_pads_if_it_must_on_both_sides():
    image = noise(6, 12, 3) | 1
    padded = np.pad(image, [(2, 2), (0, 0), (0, 0)])
    crops = ja.augment_batch(
        KEY, np.stack([image] * 400), ja.RandomCrop((8, 10), pad_if_needed=True)
    )
    possible = {padded[y : y + 8, x : x + 10].tobytes() for y in range(3) for x in range(3)}
    assert {crop.tobytes() for crop in np.asarray(crops)} == possible


def test_a_resize_by_the_short_side_is_pillows(photos):
    expected = np.stack([Image.fromarray(x).resize((90, 64), BILINEAR) for x in photos])
    assert_matches(
        "blend", ja.augment_batch(KEY, photos, ja.Resize(64, mode="short_side")), expected
    )


def test_a_mask_crop_keeps_a_pixel_of_the_mask_anywhere_in_its_window():
    mask = np.zeros((400, 30, 40), np.uint8)
    mask[:, 15, 20], mask[:, :3, :3], mask[300:, 15, 20] = 7, 255, 0
    batch = {"image": np.broadcast_to(noise(30, 40, 3), (400, 30, 40, 3)), "mask": mask}
    cut = jax.device_get(ja.augment_batch(KEY, batch, ja.RandomMaskCrop(3, ignore=[255])))
    places = np.argwhere(cut["mask"] == 7)
    assert places[:, 0].tolist() == list(range(300)) and len(np.unique(places[:, 1:], axis=0)) == 9
    assert np.all(cut["image"][cut["mask"] == 7] == batch["image"][0, 15, 20])
    assert len(np.unique(cut["image"][300:], axis=0)) > 80


def test_cutmix_gives_a_mask_the_box_of_its_image():
    numbers = np.broadcast_to(np.uint8(np.arange(8))[:, None, None], (8, 20, 24))
    mixed = ja.augment_batch(KEY, {"image": numbers[..., None], "mask": numbers}, ja.CutMix())
    assert np.array_equal(mixed["image"][..., 0], mixed["mask"])
    assert not np.array_equal(mixed["mask"], numbers)
