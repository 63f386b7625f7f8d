"""Does the augmentation help? Top-1 on flowers with four recipes, over several seeds.

python benchmarks/flowers.py FLOWERS_FOLDER WORKDIR

The folder has train/ and val/. The full set takes hours on two cores; a second call resumes it.
"""

import argparse
import statistics
from pathlib import Path

from timing import print_table

from jaxaug.train.config import load_config
from jaxaug.train.inference.trained_model import load_run
from jaxaug.train.train import train

RECIPES = {
    "none": ["data.crop=resize_center", "augment=[]"],
    "crop and flip": ["augment=[HorizontalFlip]"],
    "with randomAugmentJax": ["augment=[HorizontalFlip, RandomLayers]"],
    "with RandAugment": ["augment=[HorizontalFlip, RandAugment]"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flowers", type=Path)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--epochs", type=float, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    options = parser.parse_args()
    common = [f"data.{split}={options.flowers / split}" for split in ("train", "val")]
    rows = []
    for name in options.recipes:
        scores = []
        for seed in range(options.seeds):
            changes = [*common, *RECIPES[name], f"seed={seed}", f"train.epochs={options.epochs}"]
            workdir = options.workdir / f"{name.replace(' ', '-')}-{seed}"
            if stopped := train(load_config("flowers", changes), workdir):
                raise SystemExit(128 + stopped)
            scores.append(load_run(workdir, "last").evaluate()["val_top1"])
        rows.append([name, f"{statistics.mean(scores):.1%}", ", ".join(f"{s:.1%}" for s in scores)])
    print_table(["augmentation", "mean top-1", "each seed"], rows)


if __name__ == "__main__":
    main()
