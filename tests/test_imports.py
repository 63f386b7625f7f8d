"""What loads what."""

import ast
import graphlib
import pkgutil
import re
import subprocess
import sys

import pytest
from support import ROOT

DEVICE = ["ops", "core", "transforms", "policies"]
ORDER = [*DEVICE, "porting", "data", "pipeline", "viz", "train", "cli"]
"""Each may import only those before it, and `data` none of them."""
SOURCES = {
    ".".join(["jaxaug", *path.relative_to(base).with_suffix("").parts]): path
    for base, folder in ((ROOT / "jaxaug", "."), (ROOT, "train"))
    for path in (base / folder).rglob("*.py")
}


def python(script, folder):
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def imported(module):
    """The modules that one imports anywhere in its text, or reaches as `jaxaug.Name`."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)
        elif isinstance(node, ast.Attribute) and re.fullmatch(r"jaxaug[\w.]+", ast.unparse(node)):
            is_the_default = (module, node.attr) == ("jaxaug.core.run", "RandomLayers")
            value = None if is_the_default else pkgutil.resolve_name(ast.unparse(node))
            yield getattr(value, "__module__", "")


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imported(module)) & SOURCES.keys() for module in SOURCES}
    assert "jaxaug.core.run" in graph["jaxaug.train.step"]
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("package", ORDER)
def test_imports_run_one_way(package):
    names = [n.split(".") for m in SOURCES if m.split(".")[1] == package for n in imported(m)]
    ours = {name[1] for name in names if name[0] == "jaxaug" and len(name) > 1}
    earlier = [] if package == "data" else ORDER[: ORDER.index(package)]
    assert ours and ours & set(ORDER) <= {package, *earlier}
    assert any(name[0] == "tensorflow" for name in names) == (package == "data")


def test_importing_the_module_prefetch_does_not_hide_the_function(tmp_path):
    python("import jaxaug.prefetch; assert next(jaxaug.prefetch([[]])) == []", tmp_path)


def test_without_tensorflow_the_device_stage_works_and_data_says_what_to_install(tmp_path):
    script = """
import sys
sys.modules["tensorflow"] = None
import jax, jaxaug
from jaxaug.cli.main import main
photos = jaxaug.sample_photos((8, 12))
flipped = jaxaug.augment_batch(jax.random.key(0), photos, jaxaug.HorizontalFlip(1))
assert (flipped == photos[:, :, ::-1]).all() and jaxaug.grid(flipped).width > 0
assert main(["preview", "--config", "quickstart"]) == 2
try:
    jaxaug.data.load(".", batch_size=1, size=8, training=True)
except ImportError as error:
    print(error)
"""
    result = python(script, tmp_path)
    assert "pip install tensorflow" in result.stdout
    assert "pip install tensorflow" in result.stderr and "Traceback" not in result.stderr


def test_both_stages_start_in_silence_without_flax_and_leave_keras_for_its_first_use(folder):
    script = """
import gc, sys, jax, jaxaug
batch = next(jaxaug.prefetch(jaxaug.data.load(".", batch_size=4, size=8, training=True)))
jaxaug.augment_batch(jax.random.key(0), batch["image"][0], jaxaug.HorizontalFlip())
[getattr(jaxaug, name) for name in jaxaug.__all__], jaxaug.pipeline.load
assert gc.isenabled() and not {"flax", "keras"} & set(sys.modules)
import tensorflow as tf
from tensorflow.keras.layers import Dense
assert tf.keras.layers.Dense is Dense and tf.keras.optimizers.SGD(0.5).learning_rate == 0.5
"""
    result = python(script, folder)
    assert result.stdout + result.stderr == ""


def test_on_windows_the_transforms_load_and_the_rest_says_where_it_runs(tmp_path):
    script = """
import importlib, os, sys, types, jax, jaxaug, jaxaug._util.packages
jaxaug._util.packages.os, sys.modules["fcntl"] = types.SimpleNamespace(name="nt"), None
del os.register_at_fork
jaxaug.RandAugment, jaxaug.prefetch, jaxaug.explain, jaxaug.grid, jaxaug.sample_photos(8)
for name in ("jaxaug.data", "jaxaug.train", "jaxaug.cli.main"):
    try:
        importlib.import_module(name)
    except ImportError as error:
        print(error)
"""
    lines = python(script, tmp_path).stdout.splitlines()
    assert len(lines) == 3 and all("needs Linux, macOS or WSL" in line for line in lines)
