"""The JPEG decoder, which decodes only what a crop needs, against Pillow's whole picture."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import difference, encoded, joined, load, noise, shared_data, windows_of

import jaxaug
from jaxaug.data.native import libjpeg

pytestmark = pytest.mark.oldest


def by_pillow(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def some_windows(height, width, count=150):
    """Slivers at each edge, the whole image, and random ones."""
    rng = np.random.default_rng(0)
    yield from [(0, 0, 1, 1), (height - 1, width - 1, 1, 1), (0, 0, height, width)]
    for _ in range(count):
        (top, bottom), (left, right) = (
            sorted(rng.choice(side + 1, 2, replace=False)) for side in (height, width)
        )
        yield top, left, bottom - top, right - left


def assert_pillows(data, count=150):
    whole = by_pillow(data)
    windows = list(some_windows(*whole.shape[:2], count))
    for (top, left, rows, columns), ours in zip(windows, windows_of(data, windows), strict=True):
        assert np.array_equal(ours, whole[top:, left:][:rows, :columns]), (top, left, rows, columns)


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0", "grey"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("restart_marker_blocks", [0, 1, 2, 5])
@pytest.mark.parametrize("shape", [(121, 90), (33, 49), (3, 4)])
def test_any_window_is_pillows(subsampling, progressive, restart_marker_blocks, shape, capfd):
    options = {"progressive": progressive, "restart_marker_blocks": restart_marker_blocks}
    if subsampling == "grey":
        assert_pillows(encoded(noise(*shape), "JPEG", **options))
    else:
        assert_pillows(encoded(noise(*shape, 3), "JPEG", subsampling=subsampling, **options))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("orientation", "endian"), [*itertools.product(range(10), "<>")])
def test_any_window_of_a_turned_photo_is_pillows(orientation, endian):
    exif = Image.Exif()
    exif.endian, exif[0x0112], exif[0x010F] = endian, orientation, "a camera"
    assert_pillows(encoded(noise(50, 70, 3), "JPEG", exif=exif, restart_marker_blocks=1), 30)


def test_a_photo_that_only_its_xmp_turns_is_left_to_pillow():
    data = encoded(noise(20, 30, 3), "JPEG", xmp=b'<x tiff:Orientation="6"/>')
    assert windows_of(data, [(0, 0, 9, 9)]) == [None]
    [ours] = joined(load([data], size=by_pillow(data).shape[:2], crop="fixed"), "image")
    assert np.array_equal(ours, by_pillow(data))


def test_a_progressive_file_that_lacks_its_last_scans_is_smoothed_as_by_pillow():
    data = encoded(noise(200, 300, 3), "JPEG", progressive=True)
    for scans in (1, 2, 5):
        assert_pillows(b"\xff\xda".join(data.split(b"\xff\xda")[: scans + 1]) + b"\xff\xd9")


def test_the_odd_files_of_other_encoders_and_real_photos_too():
    paths = [*shared_data("formats").rglob("*.jp*g"), *shared_data("imagenet_sample").glob("*G")]
    taken = [
        x for path in paths if windows_of(x := path.read_bytes(), [(0, 0, 1, 1)])[0] is not None
    ]
    for data in taken:
        assert_pillows(data, 4)
    assert len(taken) >= len(paths) - 20


def test_a_fatal_error_after_a_forgiven_one_gives_no_pixels():
    data = encoded(noise(164, 64, 3), "JPEG", progressive=True)
    at = data.rindex(b"\xff\xda") + 5  # the last scan names a channel that does not exist
    assert windows_of(data[:at] + b"\x63" + data[at + 1 :], [(0, 0, 20, 20)]) == [None]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_damaged_file_gives_the_same_result_whatever_was_decoded_before(options):
    rng, whole = np.random.default_rng(0), encoded(noise(148, 60, 3), "JPEG", **options)
    others = [encoded(np.full((148, 60, 3), level, np.uint8), "JPEG") for level in (0, 255)]
    for _ in range(500):
        at = rng.integers(2, len(whole) - 4)
        data = whole[:at] + rng.choice([b"\xff", b""]) + rng.bytes(1) + whole[at + 2 :]
        results = [
            [windows_of(x, [(20, 18, 30, 20)]) for x in (other, data)][1] for other in others
        ]
        assert np.array_equal(*results), at


def damaged_copies(whole, rng):
    """Each kind of damage, at a place in the coded data."""
    at = rng.integers(whole.index(b"\xff\xda") + 14, len(whole) - 2)
    head, rest, marker = whole[:at], whole[at:], bytes([0xFF, rng.integers(1, 256)])
    yield from (head + whole, head, head + b"\xff\xd9", head + rest[99:], head + marker + rest)
    for filling in (bytes(200), b"\xff" * 200, rng.bytes(200), rng.bytes(1), marker):
        yield head + filling + rest[len(filling) :]
    yield head + b"\xff\xfe\xff\xf0" + rest  # a comment that reaches past the end
    yield whole + rng.bytes(200)


@pytest.mark.parametrize("restart_marker_blocks", [0, 1, 3])
@pytest.mark.parametrize("progressive", [False, True])
def test_damage_anywhere_is_broken_exactly_where_pillow_says_so(progressive, restart_marker_blocks):
    options = {"progressive": progressive, "restart_marker_blocks": restart_marker_blocks}
    whole, rng = encoded(noise(200, 96, 3), "JPEG", **options), np.random.default_rng(0)
    files = [whole, *(data for _ in range(15) for data in damaged_copies(whole, rng))]
    refused = set()
    for index, data in enumerate(files):
        try:
            by_pillow(data)
        except OSError:
            refused.add(f"the list, item {index}")
    assert 30 < len(refused) < len(files) - 30
    assert set(jaxaug.data.check(files).broken) == refused
    for crop in ({"training": True, "area": (0.02, 0.1)}, {"training": False}):
        loader = jaxaug.data.load(files, batch_size=len(files), size=8, on_error="skip", **crop)
        next(iter(loader))
        assert set(loader.skipped) == refused


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_padding_before_the_end_and_a_second_picture_after_it_are_no_damage(options):
    data = encoded(noise(64, 48, 3), "JPEG", **options)
    assert_pillows(data[:-2] + b"\xff\xff\xff\xd9" + data, 5)


def test_a_height_that_libjpeg_refuses_is_not_hidden_by_decoding_only_the_top():
    data = encoded(noise(64, 48, 3), "JPEG", restart_marker_blocks=1)
    at = data.index(b"\xff\xc0") + 5
    assert windows_of(data[:at] + b"\xff\xff" + data[at + 2 :], [(0, 0, 9, 9)]) == [None]


def test_only_the_tiles_under_a_crop_are_decoded():
    data = encoded(noise(96, 96, 3), "JPEG", restart_marker_blocks=1)
    start, end = data.index(b"\xff\xd0") + 2, data.index(b"\xff\xd1")
    # Codes that no table has, in the second tile, would make libjpeg lose its way.
    damaged = data[:start] + b"\xff\0" * 9 + data[end:]
    [ours] = windows_of(damaged, [(40, 40, 30, 30)])
    assert np.array_equal(ours, by_pillow(data)[40:70, 40:70])


def test_a_pack_has_a_restart_marker_for_each_tile_and_is_still_format_1(tmp_path):
    manifest = jaxaug.data.pack([(noise(48, 64, 3), 0)], tmp_path / "pack", mode="jpg")
    shard = (tmp_path / "pack" / manifest.shards[0].file).read_bytes()
    assert manifest.format_version == 1 and b"\xff\xdd\x00\x04\x00\x01" in shard


def large_photo(orientation=1):
    path = sorted(shared_data("imagenet_sample").glob("*.JPEG"))[3]
    (exif := Image.Exif())[0x0112] = orientation
    return encoded(np.asarray(Image.open(path).resize((1203, 901))), "JPEG", exif=exif, quality=95)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("side", [40, 100, 200])
def test_a_draft_shows_the_same_window(orientation, side):
    data, window = large_photo(orientation), (37, 53, 801, 817)
    [draft], [full] = (windows_of(data, [window], (side, side), draft=x) for x in (True, False))
    [shifted] = windows_of(data, [(40, 56, 801, 817)], (side, side))
    assert 0 < difference(draft, full).mean() < min(1.5, difference(shifted, full).mean())


def test_a_draft_changes_nothing_where_the_crop_is_under_four_times_the_output():
    data, window = large_photo(), (0, 0, 799, 1100)
    assert np.array_equal(*(windows_of(data, [window], (200, 200), draft=x) for x in (True, False)))


def test_pack_can_use_a_draft(tmp_path):
    for name, draft in (("draft", True), ("full", False)):
        options = {"mode": "raw", "max_resolution": 120, "draft": draft}
        jaxaug.data.pack([(large_photo(6), 0)], tmp_path / name, **options)
    draft, full = (load(tmp_path / x, size=(120, 90), crop="fixed")[0] for x in ("draft", "full"))
    assert 0 < difference(draft["image"][0], full["image"][0]).mean() < 1.5


def test_without_libjpeg_turbo_pillow_gives_the_same_batches(monkeypatch, caplog):
    listing = shared_data("imagenet_sample") / "labels.csv"
    usual = load(listing, 2, size=64)
    assert not caplog.text
    monkeypatch.setattr(libjpeg, "LIBRARY", None)
    assert np.array_equal(joined(load(listing, 2, size=64), "image"), joined(usual, "image"))
    assert "decoded whole by Pillow" in caplog.text
