"""What the values in a mask mean."""

import numpy as np
import pytest
from PIL import Image, ImageFilter
from support import encoded, load, said, touch_images, whole

import jaxaug
from jaxaug import InputError

IMAGE = np.zeros((32, 32, 3), np.uint8)
BLOB = np.zeros((32, 32), np.uint8)
BLOB[8:28, 4:20] = 1


def masks_of(*masks, **options):
    return whole([{"image": IMAGE, "mask": mask} for mask in masks], **options)[1]["mask"]


def test_white_is_the_object_in_black_and_white_masks(tmp_path, caplog):
    touch_images(tmp_path, "images/a.png", "images/b.png")
    touch_images(tmp_path, "masks/a.png", pixels=0 * BLOB)
    touch_images(tmp_path, "masks/b.png", pixels=np.dstack([255 * BLOB] * 3))
    options = {"mask_root": tmp_path / "masks", "label_type": "none"}
    jaxaug.data.pack(tmp_path / "images", tmp_path / "pack", **options)
    for fields in (whole(tmp_path / "images", **options)[1], whole(tmp_path / "pack")[1]):
        assert np.array_equal(fields["mask"], [0 * BLOB, BLOB])
    assert np.array_equal(masks_of(255 * BLOB)[0], BLOB) and not said(caplog)


def test_255_stays_ignored_among_masks_of_classes_and_in_their_pack(tmp_path):
    masks = [255 * BLOB, 3 * BLOB]
    assert np.array_equal(masks_of(*masks), masks)
    jaxaug.data.pack([(IMAGE, mask) for mask in masks], tmp_path / "pack")
    assert np.array_equal(whole(tmp_path / "pack")[1]["mask"], masks)


def test_one_object_among_many_empty_masks_is_the_object():
    masks = [0 * BLOB] * 10 + [255 * BLOB] + [0 * BLOB] * 300
    assert np.array_equal(masks_of(*masks)[10], BLOB)


def test_a_mask_of_classes_among_black_and_white_ones_is_refused():
    masks = [255 * BLOB] * 10 + [3 * BLOB] + [255 * BLOB] * 300
    with pytest.raises(InputError, match="item 10 has a mask of class numbers"):
        masks_of(*masks, on_error="skip")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (encoded(BLOB, "JPEG"), "JPEG blurs .* PNG"),
        (encoded(BLOB, "WEBP"), "WEBP blurs .* PNG"),
        (np.dstack([BLOB, BLOB.T]), "not one-hot"),
        (encoded(np.dstack([BLOB.T] * 3 + [255 * BLOB])), "alpha"),
        (encoded(np.dstack([9 * BLOB, BLOB, BLOB])), "colours. List .* mask_colours"),
    ],
    ids=["JPEG", "WebP", "overlapping", "alpha", "colours"],
)
def test_a_mask_whose_classes_would_be_lost_is_named(mask, message):
    with pytest.raises(InputError, match=f"item 0: its mask.*{message}"):
        load([{"image": IMAGE, "mask": mask}])


def test_a_mask_may_have_a_transparent_background():
    assert np.array_equal(masks_of(encoded(np.dstack([2 * BLOB, 255 * BLOB])))[0], 2 * BLOB)


def test_a_folder_with_masks_keeps_the_ids_of_its_files(tmp_path):
    touch_images(tmp_path, "images/x/a.png", "images/y/b.png")
    touch_images(tmp_path, "masks/x/a.png", "masks/y/b.png", pixels=BLOB)
    plain = jaxaug.data.ImageFolder(tmp_path / "images")
    masked = jaxaug.data.ImageFolder(tmp_path / "images", mask_root=tmp_path / "masks")
    assert masked.file_ids().tolist() == plain.file_ids().tolist()


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_one_hot_mask_gives_the_numbers_of_its_channels(count, axis):
    classes = BLOB * (count - 1)
    hot = np.moveaxis(np.eye(count, dtype=np.float32)[classes], 2, axis)
    assert np.array_equal(masks_of(hot)[0], classes)


@pytest.mark.parametrize("level", [0, 255])
def test_a_shape_that_only_the_alpha_has_is_the_mask(level):
    mask = encoded(np.dstack([np.full_like(BLOB, level)] * 3 + [255 * BLOB]))
    assert np.array_equal(masks_of(mask)[0], BLOB)


RED, GREEN = (Image.fromarray(BLOB[..., None] * np.uint8(x)) for x in ([200, 0, 0], [0, 200, 0]))


def test_masks_with_a_palette_each_need_their_colours():
    masks = [RED.quantize(), GREEN.quantize()]
    with pytest.raises(InputError, match=r"palettes disagree.* mask_colours"):
        masks_of(*masks)
    assert np.array_equal(masks_of(*masks, mask_colours=False), masks)
    colors = [0, (200, 0, 0), "#00c800"]
    assert np.array_equal(masks_of(*masks, mask_colours=colors), [BLOB, 2 * BLOB])


@pytest.mark.parametrize(
    "colors",
    [
        np.uint8([[0, 0, 0], [0, 200, 0], [200, 0, 0]]),
        {(0, 0, 0): 0, (200, 0, 0): 2, (0, 200, 0): 1},
        {"black": 0, "#C80000": 2, "#00c800": 1},
        {2: [200, 0, 0], 1: [0, 200, 0], 0: "black"},
    ],
)
def test_a_table_of_colours_gives_the_classes(colors):
    assert np.array_equal(masks_of(RED, GREEN, mask_colours=colors), [2 * BLOB, BLOB])


def test_a_colour_that_is_not_in_the_table_or_is_there_twice_is_named():
    with pytest.raises(InputError, match="item 1: its mask has the colour #00c800"):
        masks_of(RED, GREEN, mask_colours=[0, (200, 0, 0)])
    with pytest.raises(InputError, match="#000000 is the colour of two classes"):
        masks_of(RED, mask_colours=[0, "black"])


def test_soft_edges_are_not_taken_for_classes():
    disc = np.hypot(*np.indices((400, 400)) - 200) < 90
    soft = Image.fromarray(np.uint8(255 * disc)).filter(ImageFilter.GaussianBlur(1))
    with pytest.raises(InputError, match="soft edges"):
        load([(np.zeros((400, 400), np.uint8), soft)])


@pytest.mark.parametrize(
    ("image", "mask", "options"),
    [
        ("{}.tif", "{}_masks.tif", {"mask_suffix": "_masks"}),
        ("{}.jpg", "{}.png", {}),
        ("{}_sat.png", "{}.png", {"image_suffix": "_sat"}),
        ("{}_left.png", "{}_ids.png", {"image_suffix": "_left", "mask_suffix": "_ids"}),
        ("{}.png", "masks/{}.png", {}),
    ],
)
def test_masks_among_their_images_are_no_examples(tmp_path, image, mask, options):
    for number in (1, 2):
        touch_images(tmp_path, image.format(number))
        touch_images(tmp_path, mask.format(number), pixels=number * BLOB)
    masks = whole(tmp_path, mask_root=(tmp_path / mask).parent, **options)[1]["mask"]
    assert np.array_equal(masks, [BLOB, 2 * BLOB])


def test_the_error_gives_the_suffixes_that_pair_cityscapes(tmp_path):
    touch_images(tmp_path, "left/ulm/ulm_01_leftImg8bit.png", "fine/ulm/ulm_01_gtFine_color.png")
    touch_images(tmp_path, "fine/ulm/ulm_01_gtFine_labelIds.png", pixels=BLOB)
    options = {"mask_root": tmp_path / "fine", "label_type": "none"}
    advice = "image_suffix to '_leftImg8bit', and mask_suffix to .* or '_gtFine_labelIds'"
    with pytest.raises(InputError, match=advice):
        load(tmp_path / "left", **options)
    options |= {"image_suffix": "_leftImg8bit", "mask_suffix": "_gtFine_labelIds"}
    assert np.array_equal(whole(tmp_path / "left", **options)[1]["mask"], [BLOB])
