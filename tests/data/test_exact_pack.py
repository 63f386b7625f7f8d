"""A pack with no option gives its source's batches, byte for byte."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from support import assert_same, encoded, load, noise, shared_data, stored, whole

import jaxaug
from jaxaug import InputError
from jaxaug.data import pack

RESTART_AFTER_EACH_TILE = b"\xff\xdd\0\4\0\1"


def turned(pixels, orientation, kind="JPEG"):
    (exif := Image.Exif())[0x0112] = orientation
    return encoded(pixels, kind, exif=exif)


def packed(root, files, **options):
    """The folder of those files, its pack, and the stored files."""
    (folder := root / "files").mkdir()
    for number, data in enumerate(files):
        (folder / f"{number:02}.jpg").write_bytes(data)
    pack(folder, root / "pack", label_type="none", **options)
    return folder, root / "pack", stored(root / "pack", "image/encoded")


def assert_same_batches(source, out, **options):
    for count in (None, 4):
        usual = {"size": 48, "label_type": "none"}
        assert_same(load(out, count, **usual), load(source, count, **usual, **options))


@pytest.mark.oldest
def test_jpegs_get_tiles_and_keep_their_pixels(photos, tmp_path):
    kinds = [{"subsampling": n} for n in range(3)] + [{"progressive": True}, {"keep_rgb": True}]
    files = [encoded(photos[0], "JPEG", **options) for options in kinds]
    files += [encoded(photos[1][..., 0], "JPEG"), *(turned(photos[2], n) for n in range(1, 9))]
    folder, out, records = packed(tmp_path, files)
    for before, after in zip(files, records, strict=True):
        assert RESTART_AFTER_EACH_TILE in after and len(after) < 1.3 * len(before)
        assert np.array_equal(*(Image.open(io.BytesIO(x)) for x in (before, after)))
    assert_same_batches(folder, out)


def test_other_files_are_kept_as_they_are(photos, tmp_path):
    Image.fromarray(photos[0]).convert("CMYK").save(cmyk := io.BytesIO(), "JPEG")
    files = [encoded(photos[0], kind) for kind in ("PNG", "WEBP", "GIF", "BMP")]
    files += [cmyk.getvalue(), encoded(noise(9, 9, 4)), turned(photos[0], 6, "PNG")]
    files += [encoded(np.zeros((2000, 2000), np.uint8), "JPEG", optimize=True)]  # markers double it
    folder, out, records = packed(tmp_path, files)
    assert records == files
    assert_same_batches(folder, out)


@pytest.mark.parametrize("side", [20, 300])
@pytest.mark.parametrize(
    "options", [{"exif": False}, {"background": 0}, {"pixel_range": (0, 4095)}], ids=str
)
def test_what_an_option_changes_is_stored_as_it_came_out(tmp_path, side, options):
    pixels = noise(side, side + 9, 4)
    files = [turned(pixels[..., :3], 6), turned(pixels[..., :3], 3, "PNG"), encoded(pixels)]
    deep = [encoded(pixels[..., 0] * np.uint16(16))] * ("pixel_range" in options)
    folder, out, _ = packed(tmp_path, deep or files, **options)
    assert_same_batches(folder, out, **options)


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize("orientation", [3, 6])
def test_a_turned_photo_stays_under_its_boxes(tmp_path, orientation, exif):
    (tmp_path / "a.jpg").write_bytes(turned(noise(24, 32, 3), orientation))
    width, height = (24, 32) if exif and orientation == 6 else (32, 24)
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "duck"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 4, 8, 16]}],
    }
    (source := tmp_path / "a.json").write_text(json.dumps(coco))
    pack(source, tmp_path / "pack", exif=exif)
    (_, ours), (_, theirs) = whole(tmp_path / "pack"), whole(source, exif=exif)
    assert np.array_equal(ours["image"], theirs["image"])
    assert np.allclose(ours["boxes"], theirs["boxes"], atol=1e-4)


def test_arrays_are_exact_too(tmp_path):
    items = [(noise(side, side, 3), n) for n, side in enumerate((32, 300))]
    pack(items, tmp_path / "pack")
    assert stored(tmp_path / "pack", "image/format") == [b"raw", b"png"]
    assert_same(load(tmp_path / "pack", 2, size=48), load(items, 2, size=48))


@pytest.mark.parametrize("name", ["imagenet_sample", "formats"])
def test_real_files(tmp_path, name):
    paths = [p for p in sorted(shared_data(name).rglob("*")) if p.is_file()]
    (listing := tmp_path / "list.txt").write_text("".join(f"{path}\t0\n" for path in paths))
    skipped = pack(listing, tmp_path / "pack", on_error="skip").skipped
    loader = jaxaug.data.load(listing, batch_size=64, size=8, training=False, on_error="skip")
    assert list(loader) and skipped.keys() == loader.skipped.keys()
    sound = [path for path in paths if str(path) not in skipped]
    listing.write_text("".join(f"{path}\t0\n" for path in sound))
    assert len(sound) > len(paths) / 2
    for count in (None, 2):
        options = {"size": 224, "batch_size": 128}
        assert_same(load(tmp_path / "pack", count, **options), load(listing, count, **options))


def test_only_an_option_that_asks_for_it_loses_detail(folder, tmp_path):
    for n, options in enumerate([{"jpeg_quality": 90}, {"max_resolution": 99}, {"mode": "jpg"}]):
        settings = pack(folder, tmp_path / str(n), **options).settings
        assert (settings["mode"], settings["jpeg_quality"]) == ("jpg", 90)
    with pytest.raises(InputError, match="takes no max_resolution"):
        pack(folder, tmp_path / "out", mode="exact", max_resolution=99)
