"""What jaxaug-slim does, and says. `.ci/slim` runs these where only that is installed."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest
from support import ROOT

import jaxaug
from jaxaug._util.packages import is_slim

only_slim = pytest.mark.skipif(not is_slim(), reason="needs jaxaug-slim in place of jaxaug")
ADVICE = "needs the whole of jaxaug, and this is jaxaug-slim. Run pip uninstall jaxaug-slim"


def test_it_needs_a_few_of_the_packages_and_limits_none_from_above():
    whole, slim = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]["dependencies"]
        for folder in (".", "slim")
    )
    assert {x.partition(">")[0] for x in slim} < {x.partition(">")[0] for x in whole}
    assert not any("<" in x or "flax" in x or "tensorflow" in x for x in slim)


@only_slim
@pytest.mark.parametrize("name", ["data", "pipeline", "train"])
def test_the_loader_and_the_trainer_say_what_to_install(name):
    with pytest.raises(ImportError, match=f"^jaxaug.{name} {ADVICE}"):
        getattr(jaxaug, name)


@only_slim
def test_so_does_the_command_in_one_line(tmp_path):
    command = [Path(sys.executable).with_name("jaxaug"), "check", "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode and ADVICE in result.stderr and result.stderr.count("\n") == 1


@only_slim
def test_grain_and_a_data_loader_feed_the_step_with_no_tensorflow():
    page = (ROOT / "docs/other-loaders.md").read_text()
    setup, *loaders = re.findall(r"```python\n(.*?)```", page, re.S)
    exec(setup, names := {"jax": jax, "jaxaug": jaxaug, "key": jax.random.key(0)})
    step, seen = names["train_step"], []
    names["train_step"] = lambda key, batch: seen.append((batch, step(key, batch)))
    for code in loaders:
        exec(code, names)
    assert len(seen) == 8 and "tensorflow" not in sys.modules
    for batch, mean in seen:
        assert np.array_equal(batch["image"], names["photos"][batch["label"]]) and np.isfinite(mean)


def test_a_torch_tensor_is_taken_by_prefetch_and_else_the_error_says_what_to_call():
    torch = pytest.importorskip("torch")
    batch = {"image": torch.from_numpy(jaxaug.sample_photos(8)), "name": ["a", "b", "c", "d"]}
    with pytest.raises(jaxaug.InputError, match=r"torch tensor .* call \.numpy\(\)"):
        jaxaug.augment_batch(jax.random.key(0), batch, jaxaug.HorizontalFlip())
    [placed] = jaxaug.prefetch([batch], devices=jax.devices()[:1])
    assert np.array_equal(placed["image"][0], batch["image"]) and placed["name"] == batch["name"]
