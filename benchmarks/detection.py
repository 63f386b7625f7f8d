"""Do the moved boxes and masks help? The detection notebook's three recipes, over several seeds.

python benchmarks/detection.py

It runs the notebook's own cells that are tagged "benchmark". All runs take about 10 CPU-minutes.
"""

import argparse
import contextlib
import functools
import statistics
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from timing import print_table

NOTEBOOK = Path(__file__).resolve().parents[1] / "notebooks" / "detection.ipynb"
RECIPES = {
    "none": "unaugmented",
    "jaxaug": "augmented",
    "control: the targets are not moved": "targets_not_moved",
}


def definitions() -> dict[str, Any]:
    """The notebook's names. Its scenes are written into the current folder."""
    names: dict[str, Any] = {}
    for cell in nbformat.read(NOTEBOOK, as_version=4).cells:
        if "benchmark" in cell.metadata.get("tags", ()):
            exec(cell.source, names)
    return names


def scores(names: dict[str, Any], recipe: str, seed: int) -> dict[str, float]:
    model, losses = names["train"](names[recipe], seed)
    result = names["scores_of"](names["results_of"](functools.partial(names["predict"], model)))
    last = losses[-50:].mean()
    print(f"{recipe}, seed {seed}: AP {result['AP']:.3f}, IoU {result['IoU']:.3f}, loss {last:.2f}")
    return result


def summary(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f} ({', '.join(f'{value:.3f}' for value in values)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        names = definitions()
        for title, recipe in RECIPES.items():
            runs = [scores(names, recipe, seed) for seed in range(options.seeds)]
            rows.append([title, *(summary([run[name] for run in runs]) for name in ("AP", "IoU"))])
    print_table(["augmentation", "box AP (each seed)", "mask IoU (each seed)"], rows)


if __name__ == "__main__":
    main()
