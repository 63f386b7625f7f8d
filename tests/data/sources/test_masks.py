"""What the values in a mask mean."""

import numpy as np
import pytest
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
        (np.dstack([1 - BLOB, BLOB]), "last channel"),
        (encoded(np.dstack([0 * BLOB] * 3 + [255 * BLOB])), "alpha"),
    ],
    ids=["JPEG", "WebP", "one-hot", "alpha"],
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
