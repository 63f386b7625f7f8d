"""Ordinary files in every encoding, and broken ones."""

import io
import os
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import difference, encoded, joined, load, noise, shared_data, tagged, tags

import jaxaug
from jaxaug import InputError
from jaxaug.data.decoding import decode

pytestmark = pytest.mark.oldest


def alone(tmp_path, data, name="x.JPEG"):
    (tmp_path / "a").mkdir(exist_ok=True)
    (tmp_path / "a" / name).write_bytes(data)
    return tmp_path


def as_pillow_shows(path):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode == "I;16":
        return np.repeat(np.asarray(image)[..., None] >> 8, 3, axis=-1)
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")))[..., :3]


def test_every_file_that_pillow_opens_loads_as_pillow_shows_it(tmp_path):
    compared = 0
    for path in sorted(shared_data("formats").rglob("*.*")):
        try:
            expected = as_pillow_shows(path)
        except OSError:
            continue
        source = alone(tmp_path, path.read_bytes())
        [ours] = joined(load(source, batch_size=1, size=expected.shape[:2], crop="fixed"), "image")
        assert difference(ours, expected).max() <= 1, path
        compared += 1
    assert compared >= 68
    assert len(load(shared_data("formats"), 18, on_error="skip")) == 18


@pytest.mark.parametrize("shape", [(1, 1), (200, 10), (1, 300)])
@pytest.mark.parametrize(
    ("mode", "kind"), [("RGB", "JPEG"), ("CMYK", "JPEG"), ("L", "JPEG"), ("RGBA", "PNG")]
)
def test_odd_modes_and_shapes_load_as_rgb(tmp_path, shape, mode, kind):
    image, buffer = Image.new("RGB", shape[::-1], (200, 90, 30)).convert(mode), io.BytesIO()
    image.save(buffer, kind, quality=100)
    source = alone(tmp_path, buffer.getvalue())
    for batches in (load(source), load(source, 1)):
        colors = joined(batches, "image").reshape(-1, 3).astype(int)
        assert np.abs(colors - image.convert("RGB").getpixel((0, 0))).max() <= 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("endian", "<>")
def test_exif_orientation_is_applied_unless_turned_off(tmp_path, kind, endian):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian, exif[0x0112] = endian, orientation
        source = alone(tmp_path, encoded(tagged(9, (16, 16)), kind, exif=exif))
        path, options = source / "a" / "x.JPEG", {"batch_size": 1, "size": 16, "crop": "fixed"}
        assert np.array_equal(load(source, **options)[0]["image"][0], as_pillow_shows(path))
    assert np.array_equal(load(source, exif=False, **options)[0]["image"][0], Image.open(path))


def test_plain_jpeg_does_not_go_through_pillow(monkeypatch):
    slow, real = [], decode.decode_any
    monkeypatch.setattr(decode, "decode_any", lambda *a: slow.append(a) or real(*a))
    folder = shared_data("imagenet_sample")
    load(folder / "labels.csv")
    rare = [path for path in folder.glob("*.JPEG") if Image.open(path).mode == "CMYK"]
    assert len(slow) <= len(rare) + 1 < 5  # one is a PNG


JPEG = encoded(noise(64, 64, 3), "JPEG")


def huge_png():
    data = bytearray(encoded(tagged(0)))
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def huge_jpeg():
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">HH", 60_000, 60_000) + JPEG[at + 4 :]


BROKEN = {
    "cut short": (JPEG[:-200], "truncated"),
    "cut short, after a thumbnail's end": (
        JPEG.replace(b"\xff\xda", b"\xff\xe5\x00\x04\xff\xd9\xff\xda")[:-200],
        "truncated",
    ),
    "cut in its header": (JPEG[:30], "decoded|not an image"),
    "empty": (b"", "empty"),
    "a web page": (b"<html>404</html>", "not an image"),
    "damaged PNG": (encoded(noise(9, 9, 3))[:60] + b"\0" * 99 + b"IEND\xaeB`\x82", "decoded"),
    "huge PNG": (huge_png(), "40000x40000 pixels, over max_pixels"),
    "huge JPEG": (huge_jpeg(), "60000x60000 pixels, over max_pixels"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_stops_the_run_with_its_path(folder, case):
    data, reason = BROKEN[case]
    (folder / "class1" / "020.png").write_bytes(data)
    for count in (None, 5):
        with pytest.raises(InputError, match=rf"class1/020.png: .*({reason})"):
            load(folder, count)


def test_bytes_after_the_end_of_a_jpeg_do_no_harm(tmp_path):
    [ours] = joined(load(alone(tmp_path, JPEG + b"trailer"), size=64, crop="fixed"), "image")
    assert np.array_equal(ours, Image.open(io.BytesIO(JPEG)))


def test_a_file_that_comes_a_part_at_a_time_is_read_whole(tmp_path, monkeypatch):
    source, read = alone(tmp_path, JPEG), os.read
    monkeypatch.setattr(os, "read", lambda descriptor, size: read(descriptor, min(size, 100)))
    [ours] = joined(load(source, size=64, crop="fixed", cache=True), "image")
    assert np.array_equal(ours, Image.open(io.BytesIO(JPEG)))


def test_max_pixels_rules_in_place_of_pillows_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert tags(load(alone(tmp_path, encoded(tagged(5), "BMP")), batch_size=1)) == [5]


def test_a_skipped_file_gets_a_substitute_and_nothing_else_moves(folder):
    clean = joined(load(folder, 10), "image")
    broken = folder / "class1" / "020.png"
    broken.write_bytes(JPEG[:-200])
    loader = jaxaug.data.load(folder, batch_size=8, size=8, training=True, on_error="skip")
    batches = [batch for batch, _ in zip(loader, range(10), strict=False)]
    images, moved = joined(batches, "image"), clean[:, 0, 0, 0] == 20
    assert np.array_equal(images[~moved], clean[~moved])
    assert moved.sum() >= 2 and 20 not in tags(batches)
    assert joined(batches, "label").tolist() == [n * 3 // 37 for n in tags(batches)]
    assert list(loader.skipped) == [str(broken)]
    half = load(folder, 10, on_error="skip", shard_index=1, shard_count=2, threads=1)
    assert np.array_equal(joined(half, "image"), np.concatenate([b["image"][4:] for b in batches]))


def test_evaluation_marks_a_skipped_file_not_valid(folder):
    (folder / "class0" / "003.png").write_bytes(b"")
    (folder / "class0" / "gone.jpg").symlink_to("nowhere")
    loader = jaxaug.data.load(folder, batch_size=8, size=8, training=False, on_error="skip")
    assert joined(list(loader), "image")[:, 0, 0, 0].tolist() == [n for n in range(37) if n != 3]
    assert len(loader.skipped) == 2


def test_skipping_gives_up_when_all_is_broken(tmp_path):
    with pytest.raises(InputError, match="in a row are broken"):
        load(alone(tmp_path, b""), 1, on_error="skip")


def test_check_finds_every_broken_file_and_counts_the_rest(folder):
    for i, (data, _) in enumerate(BROKEN.values()):
        (folder / "class2" / f"bad{i}.jpg").write_bytes(data)
    shutil.copy(__file__, folder / "class0" / "notes.txt")
    report = jaxaug.data.check(folder)
    assert sorted(report.broken) == [str(folder / "class2" / f"bad{i}.jpg") for i in range(8)]
    assert report.class_counts == {"class0": 13, "class1": 12, "class2": 12}
    assert "Height: 20 to 20" in str(report) and "notes.txt" in str(report)
