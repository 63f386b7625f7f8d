"""Photos that EXIF turns: with their own pixels kept, and with boxes or masks."""

import io
import json
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import boxes_of, encoded, noise, small_coco, whole

import jaxaug
from jaxaug import InputError


def turned(pixels, orientation, kind="PNG"):
    (exif := Image.Exif())[0x0112] = orientation
    return encoded(pixels, kind, exif=exif)


def upright(pixels, orientation):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(turned(pixels, orientation)))))


def deep_png(pixels, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    body = b"eXIf" + exif.tobytes().removeprefix(b"Exif\0\0")
    chunk = (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
    data = cv2.imencode(".png", pixels[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    return data[:33] + chunk + data[33:]


@pytest.mark.parametrize("keep_pixels", [False, True])
@pytest.mark.parametrize("kind", ["TIFF", "16-bit PNG"])
def test_every_orientation_is_followed_unless_turned_off(kind, keep_pixels):
    pixels = noise(12, 12, 3)
    files = [turned(pixels, n, kind) if kind == "TIFF" else deep_png(pixels, n) for n in range(9)]
    unit = 257 if keep_pixels and kind != "TIFF" else 1
    images = whole(files, 12, keep_pixels=keep_pixels)[1]["image"] // unit
    assert np.array_equal(images, [upright(pixels, n) for n in range(9)])
    assert np.all(
        whole(files, 12, keep_pixels=keep_pixels, exif=False)[1]["image"] // unit == pixels
    )


PATCH = np.zeros((16, 32), np.uint8)
PATCH[:8, :4] = 1


def corners_of_the_patch(image):
    rows, columns = np.nonzero(image[..., 0] > 127)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize(
    ("size", "box"), [((32, 16), [0, 0, 4, 8]), ((16, 32), [8, 0, 8, 4])], ids=["stored", "upright"]
)
def test_the_annotated_size_says_which_way_up_a_photo_was_seen(tmp_path, size, box):
    coco = small_coco() | {
        "annotations": [{"id": 1, "image_id": 51, "category_id": 2, "bbox": box}]
    }
    for image in coco["images"]:  # the second is background
        image |= {"file_name": "a.jpg", "width": size[0], "height": size[1]}
    coco["images"][1]["file_name"] = "b.jpg"
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).write_bytes(turned(255 * PATCH, 6, "JPEG"))
    (tmp_path / "set.json").write_text(json.dumps(coco))
    fields = whole(tmp_path / "set.json")[1]
    assert boxes_of(fields) == [[corners_of_the_patch(fields["image"][0])], []]


@pytest.mark.parametrize("opened", [lambda x: x, lambda x: Image.open(io.BytesIO(x))])
def test_the_size_of_a_mask_says_which_way_up_a_photo_was_seen(opened):
    photo = turned(255 * PATCH, 6, "JPEG")
    masks = [PATCH, upright(PATCH, 6), turned(PATCH, 6), turned(PATCH, 6, "TIFF")]
    fields = whole([{"image": opened(photo), "mask": mask} for mask in masks])[1]
    assert np.array_equal(fields["image"][..., 0] > 127, fields["mask"] == 1)
    assert fields["mask"][:, 16, 0].tolist() == [0, 255, 255, 255]  # bars beside an upright one


@pytest.mark.parametrize("opened", [lambda x: x, lambda x: Image.open(io.BytesIO(x))])
@pytest.mark.parametrize(
    ("orientation", "target"), [(3, {"mask": PATCH}), (6, {"boxes": [[0, 0, 4, 8]]})]
)
def test_where_no_size_says_which_way_up_exif_must(opened, orientation, target):
    source = [{"image": opened(turned(255 * PATCH, orientation, "JPEG")), **target}]
    with pytest.raises(InputError, match=r"item 0 is turned.*exif=True.*exif=False"):
        whole(source, on_error="skip")
    assert "exif=True" in jaxaug.data.check(source).broken["the list, item 0"]
    assert corners_of_the_patch(whole(source, exif=False)[1]["image"][0]) == [0, 8, 4, 16]
    corners = corners_of_the_patch(whole(source, exif=True)[1]["image"][0])
    assert corners == {3: [28, 16, 32, 24], 6: [16, 0, 24, 4]}[orientation]
