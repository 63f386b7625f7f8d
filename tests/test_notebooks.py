import importlib.metadata
import subprocess
from types import SimpleNamespace

import nbformat
import pytest
from run_notebooks import executed
from support import ROOT

# How many pictures each shows, and what must hold at its end.
NOTEBOOKS = {
    "tour": (10, "assert mosaic['box_valid'].sum() >= 4"),
    "train_step": (2, "assert len(scores) == 4 and min(scores.values()) > 0.7, scores"),
    "simclr": (2, "assert scores['SimCLR'] > scores['untrained'] + 0.02, scores"),
    "your_images": (3, "assert trained.evaluate()['val_top1'] > 0.6"),
    "detection": (
        3,
        "best = scores['the true targets']; assert best['AP'] > 0.99 and best['IoU'] > 0.9, best\n"
        "assert losses[-10:].mean() < 0.6 * losses[0], losses",
    ),
}
SETTINGS = {"detection": {"STEPS": 20}}


def first_cell(name):
    cells = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4).cells
    return next(cell.source for cell in cells if cell.cell_type == "code")


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_shows_its_pictures(name, tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    if name in ("simclr", "train_step"):  # which run for longer than they compile
        monkeypatch.setenv("XLA_FLAGS", "")
    pictures, checks = NOTEBOOKS[name]
    path = ROOT / "notebooks" / f"{name}.ipynb"
    notebook = executed(path, tmp_path, checks, **SETTINGS.get(name, {}))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == pictures
    assert any(output.get("text", "").startswith("Running on 2 x cpu") for output in outputs)


def test_all_notebooks_are_run_ask_for_an_accelerator_and_install_alike():
    assert {path.stem for path in ROOT.glob("notebooks/*.ipynb")} == set(NOTEBOOKS)
    assert len(set(map(first_cell, NOTEBOOKS))) == 1
    for path in ROOT.glob("notebooks/*.ipynb"):
        assert nbformat.read(path, as_version=4).metadata.accelerator == "GPU"


def test_the_first_cell_installs_only_what_is_missing_or_broken_and_keeps_jax(monkeypatch):
    def installs(source, *present, flax_imports=True):
        calls, packages = [], [SimpleNamespace(name=name, version="1") for name in present]

        def run(command, **_):
            calls.append(command)
            return SimpleNamespace(returncode=int("-c" in command and not flax_imports))

        monkeypatch.setattr(importlib.metadata, "distributions", lambda: packages)
        monkeypatch.setattr(subprocess, "run", run)
        exec(first_cell("tour").replace('SOURCE = ""', f"SOURCE = {source!r}"), {})
        return [command[5:] for command in calls if "pip" in command]

    assert installs("/clone", "jaxaug", "dm-haiku") == []
    assert installs("/clone") == [["/clone"], ["dm-haiku"]]
    assert installs("file:///clone", "jax", "jaxlib", "numpy", "dm-haiku") == [
        ["git+file:///clone", "jax==1", "jaxlib==1", "numpy==1"]
    ]
    assert installs("", "jaxaug", "jax", "dm-haiku", flax_imports=False) == [
        ["--upgrade", "flax", "jax==1"]
    ]
    with pytest.raises(RuntimeError, match="Set SOURCE"):
        installs("", "jax")
