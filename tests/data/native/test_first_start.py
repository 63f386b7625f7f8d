"""With an empty cache, NumPy gives the batches while a helper process compiles."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from support import assert_same, encoded, load, noise, placements, windows_of, write_records

from jaxaug.data import pack
from jaxaug.data.native.features import find_for_python
from jaxaug.data.native.run import run_jobs

SIDES = [1, 2, 5, 16, 31, 33, 64, 100, 224, 333]
GATED = """
import os, time
from jaxaug.data.native.compiling import compiled

@compiled("int64(int64)")
def successor(x):
    return x + 1

if os.environ.get("PARENT") == str(os.getppid()):  # in the helper
    while not os.path.exists("gate"):
        time.sleep(0.05)
    assert not os.path.exists("fail")
"""
START = """
import os, time
os.environ["PARENT"] = str(os.getpid())
from gated import successor
successor.start()
print(bool(successor.if_ready()))
"""
GO_ON = """
open("gate", "w").close()
while not (code := successor.if_ready()):
    time.sleep(0.05)
print(code(41), bool(code.stats.cache_hits))
"""


@pytest.fixture
def both_ways(monkeypatch):
    """Gives what a function returns before the compiled code takes over, and after."""

    def both(function):
        with monkeypatch.context() as patch:
            for code in (run_jobs, find_for_python):
                patch.setattr(code, "if_ready", lambda: None)
            before = function()
        return before, function()

    return both


@pytest.fixture
def script(tmp_path):
    (tmp_path / "gated.py").write_text(GATED)

    def run(code):
        settings = os.environ | {"JAXAUG_CACHE_DIR": str(tmp_path / "cache")}
        options = {"cwd": tmp_path, "env": settings, "capture_output": True, "timeout": 120}
        done = subprocess.run([sys.executable, "-c", code], text=True, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    yield run
    (tmp_path / "gate").touch()


@pytest.fixture
def mixed(tmp_path, photos):
    """Files of several sizes and kinds."""
    (root := tmp_path / "mixed/only").mkdir(parents=True)
    for n in range(12):
        pixels = photos[n % 4][: 149 - 11 * n, : 30 + 15 * n]
        kind, options = [("PNG", {}), ("JPEG", {}), ("JPEG", {"progressive": True})][n % 3]
        (root / f"{n}.{kind}").write_bytes(encoded(pixels, kind, **options))
    return root


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (3, {}),
        (3, {"crop": "random_clamped", "interpolation": "bicubic", "channels": 1}),
        (3, {"crop": "distorted_box", "antialias": False}),
        (3, {"crop": "fixed", "padding": 9, "fill": 7}),
        (3, {"views": [{"count": 2}, {"size": 16, "interpolation": "area"}]}),
        (3, {"keep_pixels": True}),
        (None, {}),
        (None, {"crop_first": True, "interpolation": "bicubic"}),
        (None, {"crop": "letterbox", "fill": 114}),
    ],
)
def test_the_batches_are_the_same_before_and_after(both_ways, mixed, count, options):
    def batches():
        found = load(mixed, count, size=(40, 56), label_type="none", **options)
        return [batch | dict(enumerate(batch.pop("views", ()))) for batch in found]

    assert_same(*both_ways(batches))


def test_so_are_those_of_records(both_ways, folder, tmp_path):
    pack(folder, tmp_path / "pack", mode="proportion")
    examples = [{"image/encoded": [encoded(noise(9, 9, 3), "JPEG")], "image/class/label": [2]}]
    for source in (tmp_path / "pack", write_records(tmp_path / "shard", examples)):
        assert_same(*both_ways(lambda source=source: load(source, 3)))


@pytest.mark.oldest
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "area"])
def test_any_size_is_resized_to_the_same_bytes(both_ways, interpolation):
    rng, pixels = np.random.default_rng(0), noise(333, 333, 3)
    for n in range(80):
        height, width, *size = rng.choice(SIDES, 4).tolist()
        given = pixels, [(0, 0, height, width)], tuple(size)
        options = {"interpolation": interpolation, "antialias": n % 4 > 0}
        assert np.array_equal(*both_ways(lambda x=given, y=options: windows_of(*x, **y)))


@pytest.mark.oldest
def test_the_same_crops_are_chosen(both_ways):
    sizes = np.random.default_rng(0).integers(1, 3000, (20_000, 2))
    assert np.array_equal(*both_ways(lambda: placements(sizes)))


def wait_for_the_cache(folder):
    deadline = time.monotonic() + 120
    while not list(folder.glob("cache/*/*/[!.]*.whole")) and time.monotonic() < deadline:
        time.sleep(0.05)


def test_a_short_script_does_not_wait_and_leaves_the_code_for_the_next(script, tmp_path):
    assert script(START) == ["False"]  # while its helper is held at the gate
    (tmp_path / "gate").touch()
    wait_for_the_cache(tmp_path)
    assert script(START + GO_ON) == ["True", "42", "True"]


def test_a_paused_helper_goes_on_when_it_is_waited_for(script):
    code = """
open("gate", "w").close()
with successor.paused():
    print(successor.wait()(41))
"""
    assert script(START + code) == ["False", "42"]


def test_a_paused_helper_rests_and_goes_on_when_its_parent_dies(script, tmp_path):
    code = """
import psutil
helper, = psutil.Process().children()
with successor.paused():
    open("gate", "w").close()
    used = None
    while used != (used := helper.cpu_times()):
        time.sleep(1)
    print(bool(successor.if_ready()), flush=True)
    os._exit(0)
"""
    assert script(START + code) == ["False", "False"]
    wait_for_the_cache(tmp_path)
    assert script(START) == ["True"]


@pytest.mark.oldest
def test_the_helpers_code_takes_over_even_with_no_cache(script, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert script(START + GO_ON) == ["False", "42", "True"]


def test_after_a_helper_has_failed_the_process_compiles_for_itself(script, tmp_path):
    (tmp_path / "fail").touch()
    assert script(START + GO_ON) == ["False", "42", "False"]


@pytest.mark.slow
def test_a_new_machine_gives_a_batch_before_the_code_is_compiled(script, folder):
    code = f"""
import jaxaug, numpy as np
from jaxaug.data.native.run import run_jobs
loader = jaxaug.data.load({str(folder)!r}, batch_size=8, size=16, training=True)
before, early = next(iter(loader)), not run_jobs.if_ready()
jaxaug.data.wait_until_compiled()
print(early, np.array_equal(before["image"], next(iter(loader))["image"]))
print(bool(run_jobs.if_ready().stats.cache_hits))
"""
    assert script(code) == ["True", "True", "True"]
