"""The compiled resize against Pillow. Run as a script, this prints a digest of its results."""

import hashlib
import os
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
from PIL import Image
from support import ROOT, difference, encoded, noise, windows_of

from jaxaug.data.native.convolve import Span, convolve

SIDES = [1, 2, 5, 6, 10, 11, 16, 31, 32, 33, 64, 65, 100, 224, 700]  # around each vector's size


def cases(count=600):
    """Noise, the size to give it, whether by bicubic, and the slices of the result to make."""
    rng, pixels = np.random.default_rng(0), noise(700, 700, 3)
    for _ in range(count):
        height, width, *size = rng.choice(SIDES, 4).tolist()
        ends = [sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in size]
        part = [slice(*pair) for pair in (ends if rng.random() < 0.5 else [(0, s) for s in size])]
        yield pixels[:height, :width], size, bool(rng.integers(2)), tuple(part)


@numba.njit((numba.uint8[:, :], numba.uint8[:, :], *[numba.intp] * 5))
def part_of_resized(pixels, out, height, top, width, left, kind):
    down = Span(0.0, float(len(pixels)), height, top)
    convolve(pixels, out, down, Span(0.0, pixels.shape[1] / 3, width, left), kind, 1)


def as_matrix(image):
    return np.lib.stride_tricks.as_strided(image, (len(image), image[0].size), image.strides[::2])


def resized(pixels, size, cubic, part=None):
    down, across = part or (slice(0, side) for side in size)
    canvas = np.full((size[0] + 2, size[1] + 24, 3), 77, np.uint8)
    out, places = canvas[1:, 12:][down, across], (size[0], down.start, size[1], across.start)
    part_of_resized(as_matrix(pixels), as_matrix(out), *places, int(cubic))
    result, out[...] = out.copy(), 77
    assert np.all(canvas == 77), "it wrote outside its part"
    return result


def by_pillow(pixels, size, cubic):
    """In two calls, since Pillow makes the pass down first where that is less work."""
    kind = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    halfway = Image.fromarray(pixels).resize((size[1], len(pixels)), kind)
    return np.asarray(halfway.resize(size[::-1], kind))


def digest():
    return hashlib.sha256(b"".join(resized(*case).tobytes() for case in cases())).hexdigest()


def test_any_part_at_any_size_is_pillows():
    means = []
    for pixels, size, cubic, part in cases():
        levels = difference(
            resized(pixels, size, cubic, part), by_pillow(pixels, size, cubic)[part]
        )
        assert levels.max() <= 1 + cubic, (pixels.shape, size, cubic, part)
        means.append(levels.mean())
    assert np.mean(means) < 0.02


@pytest.mark.parametrize("cubic", [False, True])
@pytest.mark.parametrize("shape", [(3, 60_000), (60_000, 3), (2, 2)])
def test_a_flat_color_stays_exact_however_far_it_is_resized(shape, cubic):
    color = np.uint8([255, 1, 130])
    assert np.all(resized(np.tile(color, (*shape, 1)), (7, 9), cubic) == color)


def test_bicubic_clips_where_it_overshoots():
    squares = np.uint8(255) * (noise(40, 40, 3) > 127)
    assert (
        difference(resized(squares, (90, 97), True), by_pillow(squares, (90, 97), True)).max() <= 2
    )


@pytest.mark.parametrize(
    "view", [np.s_[::-1], np.s_[:, ::-1], np.s_[:, ::-1, ::-1], np.s_[::2, ::2], np.s_[..., ::-1]]
)
def test_the_layout_in_memory_changes_nothing(view):
    pixels = noise(80, 90, 3)[view]
    ours, copy = (windows_of(x, [(1, 2, 30, 40)], (50, 60)) for x in (pixels, pixels.copy()))
    assert np.array_equal(ours, copy)


@pytest.mark.parametrize("window", [(0, 0, 0, 4), (-1, 0, 4, 4), (6, 0, 4, 4), (0, 6, 4, 4)])
def test_a_window_that_would_leave_the_image_is_not_cut(window):
    assert windows_of(noise(9, 9, 3), [window], (4, 4)) == [None]


def test_no_access_is_out_of_bounds_and_the_plainest_processor_gives_the_same_bytes():
    settings = {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CPU_NAME": "generic",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    done = subprocess.run(
        [sys.executable, __file__], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.stdout.strip() == digest(), done.stderr


def lets_others_run(work):
    """With switching all but off, a waiting thread runs only if `work` lets go of the lock."""
    gate, ran, interval = threading.Lock(), [], sys.getswitchinterval()
    gate.acquire()
    sys.setswitchinterval(1000)
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    try:
        other.start()
        gate.release()
        for _ in range(300):
            if not ran:
                work()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_resizing_and_decoding_let_other_threads_run():
    file = encoded(noise(600, 600, 3), "JPEG")
    assert lets_others_run(lambda: windows_of(file, [(0, 0, 600, 600)], (8, 8)))
    assert not lets_others_run(lambda: sum(range(10_000)))


if __name__ == "__main__":
    print(digest())
