"""Where a new process's time goes, up to a folder's first batch: python benchmarks/first_batch.py

The peer is a process that does nothing but import TensorFlow.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from timing import arguments, photo_paths, print_setting, print_table

STAGES = {
    "importing JAX": "import jax",
    "importing TensorFlow": "import jaxaug.data.batching.tf_setup",
    "importing Numba and the loader": "import jaxaug.data.loader",
    "`load`, with any compiled code": "loader = jaxaug.data.load('.', training=True, **options)",
    "the batch": "next(iter(loader))",
}
COMMANDS = ["--help", "pack a b --jpeg-quality 101", "train --config flowers --workdir a sed=1"]


def stage_seconds(folder: str, cache: str, batch_size: int) -> list[float]:
    """Each stage's, and then all of them together with Python's start."""
    lines = [f"options = dict(batch_size={batch_size}, size=224, label_type='none')"]
    lines += ["import time; ends = [time.time()]"]
    lines += [f"{code}; ends.append(time.time())" for code in STAGES.values()]
    command = [sys.executable, "-c", "\n".join([*lines, "print(ends)"])]
    start, settings = time.time(), os.environ | {"JAXAUG_CACHE_DIR": cache}
    ends = json.loads(subprocess.check_output(command, cwd=folder, env=settings))
    while not list(Path(cache).glob("*/code-*/[!.]*.whole")):  # its helper is still compiling
        time.sleep(0.5)
    time.sleep(1)
    return [*(b - a for a, b in itertools.pairwise(ends)), ends[-1] - start]


def peer_seconds() -> float:
    start, script = time.time(), "import tensorflow, time; print(time.time())"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return float(done.stdout) - start


def answer_seconds(words: str) -> float:
    start = time.time()
    subprocess.run([Path(sys.executable).with_name("jaxaug"), *words.split()], capture_output=True)
    return time.time() - start


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--processes", type=int, default=7)
    options = parser.parse_args()
    print_setting("jax", "tensorflow", "numba")
    first, later = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "photos").mkdir()
        for number, path in enumerate(photo_paths(options.images)[:256]):
            shutil.copy(path, Path(folder, "photos", f"{number}.jpg"))
        for _ in range(options.processes):
            with tempfile.TemporaryDirectory() as cache:
                runs = [stage_seconds(folder, cache, options.batch_size) for _ in range(2)]
            peer = peer_seconds()
            for results, run in zip((first, later), runs, strict=True):
                results.append([*run, run[-1] / peer])
    titles = [*STAGES, "all", "all, as a multiple of a plain `import tensorflow`"]
    columns = [map(spread, zip(*results, strict=True)) for results in (later, first)]
    print_table(
        ["seconds", "as a rule", "with an empty cache"], list(zip(titles, *columns, strict=True))
    )
    ratios = [cold[-2] / warm[-2] for cold, warm in zip(first, later, strict=True)]
    print(f"A first start takes {spread(ratios)} times as long as a later one.\n")
    answers = [[answer_seconds(words) for _ in range(options.processes)] for words in COMMANDS]
    rows = [[f"`{words}`", spread(each)] for words, each in zip(COMMANDS, answers, strict=True)]
    print_table(["`jaxaug`", "seconds"], rows)


if __name__ == "__main__":
    os.environ["NO_GCE_CHECK"] = "true"
    main()
