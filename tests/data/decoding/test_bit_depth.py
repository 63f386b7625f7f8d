"""Pixels that are not 8-bit, and files that Pillow does not open. OpenCV writes the files."""

import cv2
import numpy as np
import pytest
from PIL import Image
from support import encoded, said, touch_images, whole

import jaxaug
from jaxaug import InputError

RAMP = np.tile(np.linspace(0, 1, 32), (32, 1))
COLORS = np.stack([RAMP, RAMP.T, 1 - RAMP], axis=-1)


@pytest.fixture
def saved(tmp_path):
    def save(name, values, *options):
        (tmp_path / "cells").mkdir()
        values = values[..., ::-1] if values.ndim == 3 else values
        assert cv2.imwrite(str(tmp_path / "cells" / name), values, options)
        return tmp_path

    return save


@pytest.mark.parametrize("picture", [RAMP, COLORS], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "how", [["a.png"], ["a.tif"], ["a.tif", cv2.IMWRITE_TIFF_COMPRESSION, 1]], ids=str
)
def test_12_bits_in_16(saved, caplog, picture, how):
    root = saved(how[0], np.uint16(picture * 4095), *how[1:])
    with pytest.raises(InputError, match=rf"{how[0]} has 16-bit .*pixel_range.*\[0, 4095\]"):
        whole(root, on_error="skip")
    image = whole(root, pixel_range=(0, 4095))[1]["image"][0]
    assert np.abs(image - np.atleast_3d(picture) * 255).max() < 0.6 and not said(caplog)


def test_all_16_bits_give_the_top_8_without_a_word(saved, caplog):
    image = whole(saved("a.png", values := np.uint16(COLORS * 65535)))[1]["image"][0]
    assert np.array_equal(image, values >> 8) and not said(caplog)


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        (np.float32, 0, 1),
        (np.float32, -1, 1),
        (np.float32, 0, 900),
        (np.float32, 0, 3),
        (np.int32, 0, 10**6),
        (np.int16, -999, 999),
    ],
)
def test_other_ranges_are_named_until_they_are_given(saved, caplog, kind, low, high):
    root = saved("scan.tif", kind(low + RAMP * (high - low)))
    with pytest.raises(InputError, match=r"scan\.tif has \d+-bit \w+ pixels .*pixel_range"):
        whole(root, on_error="skip")
    image = whole(root, pixel_range=(low, high))[1]["image"][0]
    assert np.abs(image[..., 1] - RAMP * 255).max() < 0.7 and not said(caplog)
    clipped = whole(root, pixel_range=(low, (low + high) / 2))[1]["image"][0]
    assert np.abs(clipped[..., 1] - np.minimum(RAMP * 510, 255)).max() < 1 and not said(caplog)


def test_floats_of_0_to_255_stay_levels(saved, caplog):
    image = whole(saved("a.tif", np.float32(RAMP * 255)))[1]["image"][0]
    assert np.array_equal(image[..., 0], np.uint8(np.float32(RAMP * 255)))
    assert not said(caplog)


def peaks(images, **options):
    return whole(images, **options)[1]["image"].max(axis=(1, 2, 3)).tolist()


def tiff(values):
    return encoded(values, "TIFF")


def png_in_color(values):
    return cv2.imencode(".png", np.dstack([values] * 3))[1].tobytes()


@pytest.mark.parametrize(
    ("kind", "form", "given", "expected"),
    [
        *((np.uint16, form, [1000, 0, 60000], [3, 0, 234]) for form in (tiff, png_in_color)),
        *((np.uint16, form, [250, 60000], [0, 234]) for form in (np.asarray, Image.fromarray)),
        *((np.int32, form, [250, 60000], [0, 234]) for form in (np.asarray, tiff)),
        (np.int64, np.asarray, [1, 20, 255], [1, 20, 255]),
        (np.float32, np.asarray, [1, 20, 255], [1, 20, 255]),
    ],
)
def test_a_dark_image_has_the_scale_of_its_source(kind, form, given, expected, caplog):
    images = [form(kind(RAMP * peak)) for peak in given]
    assert peaks(images) == expected == peaks(images[::-1], threads=1, batch_size=1)[::-1]
    assert not said(caplog)


def test_a_dark_16_bit_file_is_checked_and_packed_as_it_is_loaded(tmp_path):
    for name, peak in (("a", 1000), ("b", 60000)):
        touch_images(tmp_path, f"set/cells/{name}.png", pixels=np.uint16(RAMP * peak))
    assert not jaxaug.data.check(tmp_path / "set").broken
    jaxaug.data.pack(tmp_path / "set", tmp_path / "pack", mode="raw")
    assert peaks(tmp_path / "pack") == peaks(tmp_path / "set") == [3, 234]
    with pytest.raises(InputError, match=r"a\.png has 16-bit .*pixel_range"):
        jaxaug.data.read_image(tmp_path / "set/cells/a.png", size=8)
    (tmp_path / "set/cells/b.png").unlink()
    assert "pixel_range" in jaxaug.data.check(tmp_path / "set").broken.popitem()[1]
    with pytest.raises(InputError, match="pixel_range"):
        jaxaug.data.pack(tmp_path / "set", tmp_path / "other", on_error="skip")


def test_whole_numbers_of_several_types_share_one_scale():
    assert peaks([np.int32(RAMP * 250), np.uint16(RAMP * 60000)]) == [0, 234]


def test_a_clip_that_starts_dark_has_one_scale():
    clip = np.int32([RAMP * 250, RAMP * 60000])
    assert whole([{"video": clip}])[1]["video"].max(axis=(2, 3, 4)).tolist() == [[0, 234]]


def test_an_image_that_contradicts_the_scale_of_the_others_is_named():
    images = np.int32([RAMP * 250] * 300)
    images[10] = RAMP * 60000  # which is not among those that settle the scale
    with pytest.raises(InputError, match=r"item 10 has .*other images are of 0 to 255"):
        whole({"image": images}, on_error="skip")
    assert peaks({"image": images}, pixel_range=(0, 65535))[9:11] == [1, 233]


@pytest.mark.parametrize(
    "values", [np.int64(RAMP > 0.5), np.int16(RAMP * 32767), np.int32(RAMP * 4095)]
)
def test_whole_numbers_of_no_usual_range_need_it_stated(values):
    with pytest.raises(InputError, match=r"item 0 has .*pixel_range"):
        whole([values])
    assert peaks([values], pixel_range=(0, int(values.max()))) == [255]


@pytest.mark.parametrize(
    ("values", "message"),
    [(RAMP * np.nan, "NaN"), (COLORS, "a TIFF with 3 channels of 32-bit floats")],
)
def test_floats_that_make_no_picture_are_named(saved, values, message):
    root = saved("a.tif", np.float32(values), cv2.IMWRITE_TIFF_COMPRESSION, 1)
    with pytest.raises(InputError, match=rf"a\.tif: .*{message}"):
        whole(root, pixel_range=(0, 1))


def test_a_large_color_profile_is_passed_over(tmp_path):
    pixels = np.full((32, 32, 4), 200, np.uint8)
    touch_images(tmp_path, "cells/a.png", pixels=pixels, icc_profile=bytes(2 << 20))
    assert np.all(whole(tmp_path, background=None)[1]["image"] == 200)
    assert np.all(whole(tmp_path)[1]["image"] == 212)


def test_heic_is_named_whatever_its_suffix(tmp_path):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(200)
    (touch_images(tmp_path, "cells/a.png") / "cells/b.heif").write_bytes(heic)
    with pytest.raises(InputError, match=r"b\.heif"):
        whole(tmp_path)
    (tmp_path / "cells/b.heif").rename(tmp_path / "cells/c.jpg")
    with pytest.raises(InputError, match=r"c\.jpg: .*a HEIC"):
        whole(tmp_path)
