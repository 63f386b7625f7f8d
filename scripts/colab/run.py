"""Runs the notebooks and the quickstart in an environment made from one of the lists beside this.

The first notebook installs jaxaug, as on Colab. `make colab` makes the environments and calls this.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from run_notebooks import executed

ROOT = Path(__file__).resolve().parents[2]
LEAST_TOP1 = 0.82


def versions() -> dict[str, str]:
    listed = subprocess.check_output([sys.executable, "-m", "pip", "list", "--format=json"])
    return {package["name"].lower(): package["version"] for package in json.loads(listed)}


def main() -> None:
    before = versions()
    # The one that uses Flax and the loader comes first, to show that the install needs no restart.
    for name in ("train_step", "your_images", "tour", "simclr", "detection"):
        executed(ROOT / "notebooks" / f"{name}.ipynb", Path.cwd(), SOURCE=str(ROOT))
        print(f"{name} ran.", flush=True)
    after = versions()
    changed = {name: after.get(name) for name in before if after.get(name) != before[name]}
    print(f"Changed: {changed}. Added: {', '.join(sorted(after.keys() - before.keys()))}.")
    if changed.keys() - {"flax"}:
        sys.exit("The install changed more than Flax.")

    command = [Path(sys.executable).with_name("jaxaug"), "train", "--config", "quickstart"]
    run = subprocess.run([*command, "--workdir", "run"], stderr=subprocess.PIPE, text=True)
    if run.returncode or run.stderr:
        sys.exit(f"The quickstart failed or warned:\n{run.stderr}")
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    if last["val_top1"] < LEAST_TOP1:
        sys.exit(f"The quickstart reached {last['val_top1']:.1%}, not {LEAST_TOP1:.0%}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
