"""What loads what."""

import ast
import subprocess
import sys

import pytest
from support import ROOT

MAY_IMPORT = {
    "ops": set(),
    "transforms": {"ops"},
    "policies": {"ops", "transforms"},
    "data": set(),
    "pipeline": {"ops", "transforms", "policies", "data"},
    "train": {"ops", "transforms", "policies", "data", "pipeline"},
}


def python(script, folder):
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def imported(path):
    tree = ast.parse(path.read_text().partition('if __name__ == "__main__"')[0])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (f"{prefix}{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    paths = list((ROOT / ("" if package == "train" else "jaxaug") / package).rglob("*.py"))
    names = [name for path in paths for name in imported(path)]
    ours = {name[1] for name in names if name[0] == "jaxaug" and len(name) > 1}
    assert (
        ours
        and ours - {package, "errors", "files", "progress", "schema", "versions"}
        <= MAY_IMPORT[package]
    )
    assert any(name[0] == "tensorflow" for name in names) == (package == "data")


def test_without_tensorflow_the_device_stage_works_and_data_says_what_to_install(tmp_path):
    script = """
import sys
sys.modules["tensorflow"] = None
import jax, jaxaug
from jaxaug.cli.main import main
photos = jaxaug.sample_photos((8, 12))
flipped = jaxaug.augment_batch(jax.random.key(0), photos, jaxaug.HorizontalFlip(1))
assert (flipped == photos[:, :, ::-1]).all() and jaxaug.grid(flipped).width > 0
assert main(["check", "."]) == 2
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
