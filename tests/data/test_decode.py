"""The quick JPEG decoder, which stops at the crop's last row, against Pillow's whole picture."""

import io

import numpy as np
import pytest
from PIL import Image
from support import encoded, noise, shared_data

from jaxaug.data.crops import Box
from jaxaug.data.decode import Job, decode_jpeg
from jaxaug.data.headers import plain_header


def top_rows(data, rows):
    header = plain_header(data, False)
    return decode_jpeg(Job(data, header, Box(0, 0, rows, header.width)))


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0", "grey"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("restart_marker_blocks", [0, 2])
def test_a_crop_may_end_on_any_row(subsampling, progressive, restart_marker_blocks, capfd):
    options = {"progressive": progressive, "restart_marker_blocks": restart_marker_blocks}
    if subsampling == "grey":
        data = encoded(noise(121, 41), "JPEG", **options)
    else:
        data = encoded(noise(121, 41, 3), "JPEG", subsampling=subsampling, **options)
    whole = by_pillow(data)
    for rows in range(1, 122):
        assert np.array_equal(top_rows(data, rows), whole[:rows]), rows
    assert capfd.readouterr().err == ""


def test_a_progressive_file_that_lacks_its_last_scans_is_smoothed_as_by_pillow():
    data = encoded(noise(200, 40, 3), "JPEG", progressive=True)
    for scans in (1, 2, 5):
        short = b"\xff\xda".join(data.split(b"\xff\xda")[: scans + 1]) + b"\xff\xd9"
        for rows in range(1, 60):
            assert np.array_equal(top_rows(short, rows), by_pillow(short)[:rows]), (scans, rows)


def test_the_odd_files_of_other_encoders_too():
    compared = 0
    for path in sorted(shared_data("formats").rglob("*.jp*g")):
        data = path.read_bytes()
        header = plain_header(data, False)
        for rows in {1, header.height // 3 + 1, header.height} if header else ():
            assert np.array_equal(top_rows(data, rows), by_pillow(data)[:rows]), (path, rows)
            compared += 1
    assert compared >= 30


def test_a_fatal_error_after_a_forgiven_one_gives_no_pixels():
    data = encoded(noise(164, 64, 3), "JPEG", progressive=True)
    at = data.rindex(b"\xff\xda") + 5  # the last scan names a channel that does not exist
    assert top_rows(data[:at] + b"\x63" + data[at + 1 :], 20) is None


@pytest.mark.parametrize("progressive", [False, True])
def test_a_damaged_file_gives_the_same_result_whatever_was_in_memory(progressive, monkeypatch):
    rng, whole = (
        np.random.default_rng(0),
        encoded(noise(148, 40, 3), "JPEG", progressive=progressive),
    )
    for _ in range(1000):
        at = rng.integers(2, len(whole) - 4)
        data = whole[:at] + rng.choice([b"\xff", b""]) + rng.bytes(1) + whole[at + 2 :]
        if (plain_header(data, False) or ())[:2] == (148, 40):
            results = []
            for level in (0, 255):
                monkeypatch.setattr(np, "empty", lambda n, kind, x=level: np.uint8(x).repeat(n))
                results.append(top_rows(data, 30))
                monkeypatch.undo()
            assert np.array_equal(*results), at
