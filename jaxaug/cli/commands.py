"""What each subcommand does. A docstring here is its line in `jaxaug --help`.

JAX and TensorFlow take seconds to import, so each first makes the checks that need neither.
"""

import io
import itertools
import json
import os
import re
import signal
import sys
from argparse import Namespace
from pathlib import Path

import jaxaug
from jaxaug._util.command_line import exit_status
from jaxaug._util.files import atomic_file, check_unused
from jaxaug.config.config_file import merged, overridden, read_config
from jaxaug.config.imports import data_set
from jaxaug.errors import InputError, check_count, printable
from jaxaug.train.run import flags, store


def train(arguments: Namespace) -> int:
    """Train a model, or go on with the run in the workdir."""
    config, workdir = flags.read(arguments)
    from jaxaug.train.train import train

    return exit_status(train(config, workdir))


def evaluate(arguments: Namespace) -> int:
    """Print the validation metrics of a run, or of timm's weights."""
    settings = arguments.settings
    if arguments.data:
        settings = [f"data.val={json.dumps(arguments.data, ensure_ascii=False)}", *settings]
    if arguments.weights and arguments.step != "best":
        raise InputError("--step chooses a run's checkpoint, so it does not go with --weights.")
    if arguments.config and not arguments.weights:
        raise InputError("A run has its own config. Change it with key=value, not with --config.")
    base = read_config(arguments.config) if arguments.config else {"train": {"batch_size": 64}}
    if arguments.weights:
        from jaxaug.train.inference.trained_model import load_timm

        run = load_timm(arguments.weights, base, settings)
    else:
        run = _run(arguments, settings)
    from jaxaug.train.metrics import summary

    print(f"{arguments.weights or f'step {run.step}'}: {summary(run.evaluate())}")
    return 0


def predict(arguments: Namespace) -> int:
    """Write a CSV of each image's likeliest classes and their probabilities."""
    check_count("--top", arguments.top, 1)
    _check_present(arguments.source)
    out = arguments.out and Path(arguments.out).expanduser()
    if out and os.path.lexists(out):
        raise InputError(f"{out} already exists. Give --out a new file.")
    run = _run(arguments, arguments.settings)
    from jaxaug.train.inference.predict import loader_for, write_predictions

    changed = list(overridden({}, arguments.settings).get("data", ()))
    loader = loader_for(run, data_set(arguments.source), changed)
    try:
        if not out:
            write_predictions(run, loader, sys.stdout, arguments.top)
            return 0
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(out) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            write_predictions(run, loader, text, arguments.top)
            text.detach()
    except BrokenPipeError:
        return exit_status(signal.SIGPIPE)
    except OSError as error:
        raise InputError(f"Cannot write {out or 'the CSV'}: {error.strerror}.") from None
    print(printable(f"Wrote {out}: {loader.num_examples} images, {len(loader.skipped)} broken."))
    return 0


def export(arguments: Namespace) -> int:
    """Write a run's weights as safetensors, and a jax.export function from pixels to logits."""
    check_unused(arguments.out)
    run = _run(arguments, arguments.settings)
    from jaxaug.train.inference import export

    export.export(run, arguments.out)
    print(printable(f"Wrote step {run.step} to {arguments.out}."))
    return 0


def _run(arguments: Namespace, settings: list[str]) -> "jaxaug.train.Run":
    if arguments.step not in ("best", "last") and not arguments.step.isdigit():
        raise InputError(f"--step must be best, last or a number, got {arguments.step!r}.")
    from jaxaug.train.run.run_info import read_run

    read_run(store.locate(arguments.workdir))
    allowed = arguments.allow_code
    return jaxaug.train.load_run(arguments.workdir, arguments.step, settings, allow_code=allowed)


def preview(arguments: Namespace) -> int:
    """Draw a captioned grid of the images that the model would see."""
    from jaxaug.train.config import Config

    # argparse cannot tell DIR from key=value, since either may be left out.
    words = [arguments.dir, *arguments.settings] if arguments.dir else arguments.settings
    settings = [word for word in words if re.match(r"[\w.]*=", word) and not os.path.exists(word)]
    sources = [word for word in (arguments.images, *words) if word and word not in settings]
    if len(sources) > 1:
        raise InputError(
            f"Give one folder, got {sources[0]!r} and {sources[1]!r}. "
            "An override is written dotted.key=value."
        )
    if not arguments.config and not sources:
        raise InputError("Give a folder of images, --config, or both.")
    check_count("--count", arguments.count, 1)
    check_count("--step", arguments.step)
    for source in sources:
        _check_present(source)
    names = (f"preview{f'-{n}' if n else ''}.png" for n in itertools.count())
    out = Path(arguments.out or next(name for name in names if not os.path.lexists(name)))
    if out.suffix.lower() != ".png":
        raise InputError(f"--out must end in .png, got {out}.")
    values = {"augment": ["RandomLayers"], "train": {"batch_size": max(arguments.count, 64)}}
    if arguments.config:
        values = read_config(arguments.config)
    if sources:
        data = {"train": sources[0], "flat": True, "num_classes": None, "read_block": None}
        values = merged(values, {"data": data})
    config = Config.parse(overridden(values, settings), arguments.config or "preview")
    from jaxaug.viz.preview import preview

    picture = preview(config, arguments.step, arguments.count)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        picture.save(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    print(f"Wrote {out}")
    return 0


def pack(arguments: Namespace) -> int:
    """Rewrite a data set as TFRecord shards that are quick to read."""
    others = ("run", "settings", "source", "out")
    given = {k: v for k, v in vars(arguments).items() if k not in others and v is not None}
    options = overridden(given, arguments.settings)
    manifest = jaxaug.data.pack(data_set(arguments.source), arguments.out, **options)
    for name, reason in manifest.skipped.items():
        print(printable(f"Skipped {name}: {reason}"))
    megabytes = sum(shard.bytes for shard in manifest.shards) / 1e6
    print(f"Packed {manifest.num_examples} images into {arguments.out} ({megabytes:.1f} MB).")
    return 0


def check(arguments: Namespace) -> int:
    """Decode every image, and list every problem, the classes and the sizes."""
    options = overridden({}, arguments.settings)
    val = {name: getattr(arguments, name) for name in ("val_root", "val_mask_root")}
    val["val"] = arguments.val and data_set(arguments.val)
    report = jaxaug.data.check(data_set(arguments.source), **val, **options)
    print(report)
    return int(report.would_stop_a_run)


def _check_present(source: str) -> None:
    """Looks only at plain paths: a colon may start a URL or the name of a data set."""
    from jaxaug.data.storage import filesystem  # too slow to import for --help

    path = os.path.expanduser(source)
    if not (":" in path or os.path.exists(path) or filesystem.matching(path, recursive=True)):
        raise filesystem.nothing_at(source)
