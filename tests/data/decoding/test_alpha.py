"""Transparent pixels are laid over the background, as Pillow's alpha_composite does."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support import difference, encoded, noise, whole

import jaxaug
from jaxaug import InputError

RGBA = noise(32, 32, 4)
RGBA[:8, :, 3], RGBA[-8:, :, 3] = 0, 255
LA = RGBA[..., 2:]
STRIPE = np.tile(np.arange(32) < 8, (32, 1))
KEYED = np.where(STRIPE[..., None], np.uint8([9, 8, 7]), RGBA[..., :3])


def over(image, color=(255, 255, 255)):
    front = image.convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", front.size, color), front))[..., :3]


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(rows, bits, color_type, key=b""):
    """A PNG of 32x32 in a form that Pillow does not write."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 32, 32, bits, color_type, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    key = key and chunk(b"tRNS", key)
    return b"\x89PNG\r\n\x1a\n" + header + key + pixels + chunk(b"IEND", b"")


def deep(pixels):
    return (pixels.astype(np.uint16) * 257).astype(">u2")


def first(image, **options):
    return whole([(image, 0)], **options)[1]["image"][0]


PALETTE = Image.fromarray(RGBA[..., :3]).quantize(4)
FILES = {
    "RGBA": encoded(RGBA),
    "LA": encoded(LA),
    "palette with one clear entry": saved(PALETTE, "PNG", transparency=1),
    "palette with alphas": saved(PALETTE, "PNG", transparency=bytes([0, 90, 255, 200])),
    "RGB with a clear colour": encoded(KEYED, transparency=(9, 8, 7)),
    "grey with a clear level": encoded(KEYED[..., 0], transparency=9),
    "WebP": encoded(RGBA, "WEBP", lossless=True),
    "GIF": saved(PALETTE, "GIF", transparency=1),
    "TIFF": encoded(RGBA, "TIFF"),
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_or_a_pillow_image_is_laid_over_the_background(form):
    data = FILES[form]
    image = Image.open(io.BytesIO(data))
    assert not np.array_equal(over(image), over(image, (0, 90, 0)))
    for given in (data, Image.open(io.BytesIO(data))):
        assert np.array_equal(first(given), over(image))
        assert np.array_equal(first(given, background=(0, 90, 0)), over(image, (0, 90, 0)))
        under = np.asarray(image.convert("RGBA"))[..., :3]
        assert np.array_equal(first(given, background=None), under)


GREY = KEYED[..., 0]
OTHER_DEPTHS = {
    "RGBA": (png(deep(RGBA), 16, 6), FILES["RGBA"]),
    "LA": (png(deep(LA), 16, 4), FILES["LA"]),
    "RGB": (png(deep(KEYED), 16, 2, b"\t\t\b\b\a\a"), FILES["RGB with a clear colour"]),
    "grey": (png(deep(GREY), 16, 0, b"\t\t"), FILES["grey with a clear level"]),
    "4-bit grey": (
        png(GREY[:, ::2] // 16 * 17, 4, 0, b"\0\3"),
        encoded((GREY[:, ::2] // 16 * 17).repeat(2, 1), transparency=51),
    ),
}


@pytest.mark.parametrize("options", [{}, {"pixel_range": (0, 65535)}], ids=str)
@pytest.mark.parametrize("form", OTHER_DEPTHS)
def test_a_png_of_another_depth_gives_what_its_8_bit_twin_does(form, options):
    data, twin = OTHER_DEPTHS[form]
    assert np.array_equal(first(data, **options), over(Image.open(io.BytesIO(twin))))


@pytest.mark.parametrize("pixels", [RGBA, LA, np.full_like(RGBA, 128)], ids=["RGBA", "LA", "even"])
def test_an_array_is_laid_over_the_background(pixels):
    expected = over(Image.fromarray(pixels))
    for given in (pixels, pixels.transpose(2, 0, 1), pixels.astype(int), deep(pixels)):
        assert np.array_equal(first(given), expected)
    assert difference(first(pixels / 127.5 - 1, pixel_range=(-1, 1)), expected).max() <= 1


@pytest.mark.parametrize("bands", [RGBA // 2 + 20, deep(RGBA) // 2], ids=["uint8", "uint16"])
def test_a_fourth_band_is_not_taken_for_alpha(bands):
    with pytest.raises(InputError, match=r"item 0 has a last channel .*keep_pixels.*background"):
        first(bands, on_error="skip")
    assert np.array_equal(first(bands, keep_pixels=True), bands)
    assert np.array_equal(first(bands, background=None), first(bands[..., :3]))


def test_a_black_drawing_can_be_seen_in_load_pack_and_read_image(tmp_path):
    drawing = np.uint8(STRIPE[..., None] * [0, 0, 0, 255])
    (path := tmp_path / "set/sketch/a.png").parent.mkdir(parents=True)
    path.write_bytes(encoded(drawing))
    for level, options in ((255, {}), (90, {"background": 90})):
        jaxaug.data.pack(tmp_path / "set", pack := tmp_path / str(level), mode="raw", **options)
        images = [whole(tmp_path / "set", **options)[1]["image"][0], whole(pack)[1]["image"][0]]
        for given in (path, drawing, Image.fromarray(drawing)):
            images.append(jaxaug.data.read_image(given, size=32, crop="fixed", **options))
        assert np.all(np.stack(images) == level * ~STRIPE[..., None])


def test_kept_pixels_and_masks_are_not_laid_over_anything():
    assert np.array_equal(first(FILES["RGBA"], keep_pixels=True), RGBA)
    gif = np.asarray(Image.open(io.BytesIO(FILES["GIF"])).convert("RGBA"))
    assert np.array_equal(first(FILES["GIF"], keep_pixels=True), gif)
    item = {"image": KEYED, "mask": FILES["palette with one clear entry"]}
    assert np.array_equal(whole([item])[1]["mask"][0], PALETTE)
