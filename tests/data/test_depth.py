"""Pixels that are not 8-bit, and files that Pillow does not open. OpenCV writes the files."""

import cv2
import numpy as np
import pytest
from support import said, touch_images, whole

from jaxaug import InputError

RAMP = np.tile(np.linspace(0, 1, 32), (32, 1))
COLOURS = np.stack([RAMP, RAMP.T, 1 - RAMP], axis=-1)


@pytest.fixture
def saved(tmp_path):
    def save(name, values, *options):
        (tmp_path / "cells").mkdir()
        values = values[..., ::-1] if values.ndim == 3 else values
        assert cv2.imwrite(str(tmp_path / "cells" / name), values, options)
        return tmp_path

    return save


@pytest.mark.parametrize("picture", [RAMP, COLOURS], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "how", [["a.png"], ["a.tif"], ["a.tif", cv2.IMWRITE_TIFF_COMPRESSION, 1]], ids=str
)
def test_12_bits_in_16(saved, caplog, picture, how):
    root = saved(how[0], values := np.uint16(picture * 4095), *how[1:])
    assert np.all(whole(root)[1]["image"][0] == np.atleast_3d(values >> 8))
    [warning] = said(caplog)
    assert how[0] in warning and "Set pixel_range to [0, 4095]" in warning
    image = whole(root, pixel_range=(0, 4095))[1]["image"][0]
    assert np.abs(image - np.atleast_3d(picture) * 255).max() < 0.6 and not said(caplog)


def test_all_16_bits_give_the_top_8_without_a_word(saved, caplog):
    image = whole(saved("a.png", values := np.uint16(COLOURS * 65535)))[1]["image"][0]
    assert np.array_equal(image, values >> 8) and not said(caplog)


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        (np.float32, 0, 1),
        (np.float32, -1, 1),
        (np.float32, 0, 900),
        (np.int32, 0, 10**6),
        (np.int16, -999, 999),
    ],
)
def test_other_ranges_are_named_until_they_are_given(saved, caplog, kind, low, high):
    root = saved("scan.tif", kind(low + RAMP * (high - low)))
    with pytest.raises(InputError, match=r"scan\.tif: it has \d+-bit \w+ pixels .*pixel_range"):
        whole(root)
    image = whole(root, pixel_range=(low, high))[1]["image"][0]
    assert np.abs(image[..., 1] - RAMP * 255).max() < 0.7 and not said(caplog)
    whole(root, pixel_range=(low, high / 2))
    assert "clipped" in said(caplog)[0]


def test_floats_of_0_to_255_stay_levels(saved, caplog):
    image = whole(saved("a.tif", np.float32(RAMP * 255)))[1]["image"][0]
    assert np.array_equal(image[..., 0], np.uint8(np.float32(RAMP * 255)))
    assert "float pixels" in said(caplog)[0]


@pytest.mark.parametrize(
    ("values", "message"),
    [(RAMP * np.nan, "NaN"), (COLOURS, "a TIFF with 3 channels of 32-bit floats")],
)
def test_floats_that_make_no_picture_are_named(saved, values, message):
    root = saved("a.tif", np.float32(values), cv2.IMWRITE_TIFF_COMPRESSION, 1)
    with pytest.raises(InputError, match=rf"a\.tif: .*{message}"):
        whole(root, pixel_range=(0, 1))


def test_a_large_colour_profile_is_passed_over(tmp_path):
    pixels = np.full((32, 32, 4), 200, np.uint8)
    touch_images(tmp_path, "cells/a.png", pixels=pixels, icc_profile=bytes(2 << 20))
    assert np.all(whole(tmp_path)[1]["image"] == 200)


def test_heic_is_named_whatever_its_suffix(tmp_path, caplog):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(200)
    (touch_images(tmp_path, "cells/a.png") / "cells/b.heif").write_bytes(heic)
    whole(tmp_path)
    assert "b.heif" in said(caplog)[0]
    (tmp_path / "cells/c.jpg").write_bytes(heic)
    with pytest.raises(InputError, match=r"c\.jpg: .*a HEIC"):
        whole(tmp_path)
