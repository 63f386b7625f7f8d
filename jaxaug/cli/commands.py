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
from collections.abc import Iterable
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
    folders, settings = _paths_and_settings([arguments.folder, *arguments.settings])
    folders += filter(None, [arguments.workdir])
    if len(models := [*folders, *filter(None, [arguments.weights])]) != 1:
        found = f", got {' and '.join(map(repr, models))}. An override is written dotted.key=value"
        raise InputError(f"Give one run's folder, or --weights{found * bool(models)}.")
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
        run = _run(folders[0], arguments, settings)
    from jaxaug.train.metrics import details, summary

    metrics = run.evaluate(worst_classes=True)
    print(f"{arguments.weights or f'step {run.step}'}: {summary(metrics)}")
    for line in details(metrics):
        print(line)
    return 0


def predict(arguments: Namespace) -> int:
    """Write a CSV of each image's likeliest classes and their probabilities."""
    check_count("--top", arguments.top, 1)
    more, settings = _paths_and_settings(arguments.settings)
    for source in (sources := [arguments.source, *more]):
        _check_present(source)
    out = arguments.out and Path(arguments.out).expanduser()
    if out and os.path.lexists(out):
        raise InputError(f"{out} already exists. Give --out a new file.")
    run = _run(arguments.workdir, arguments, settings)
    from jaxaug.train.inference.predict import loaders_for, write_predictions

    loaders = loaders_for(run, sources, list(overridden({}, settings).get("data", ())))
    try:
        if not out:
            write_predictions(run, loaders, sys.stdout, arguments.top)
            return 0
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(out) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            write_predictions(run, loaders, text, arguments.top)
            text.detach()
    except BrokenPipeError:
        return exit_status(signal.SIGPIPE)
    except OSError as error:
        raise InputError(f"Cannot write {out or 'the CSV'}: {error.strerror}.") from None
    count, broken = sum(x.num_examples for x in loaders), sum(len(x.skipped) for x in loaders)
    print(printable(f"Wrote {out}: {count} images, {broken} broken."))
    return 0


def export(arguments: Namespace) -> int:
    """Write a run's weights as safetensors, and a jax.export function from pixels to logits."""
    check_unused(arguments.out)
    run = _run(arguments.workdir, arguments, arguments.settings)
    from jaxaug.train.inference import export

    export.export(run, arguments.out)
    print(printable(f"Wrote step {run.step} to {arguments.out}."))
    return 0


def _run(workdir: str, arguments: Namespace, settings: list[str]) -> "jaxaug.train.Run":
    if arguments.step not in ("best", "last") and not arguments.step.isdigit():
        raise InputError(f"--step must be best, last or a number, got {arguments.step!r}.")
    from jaxaug.train.run.run_info import read_run

    read_run(store.locate(workdir))
    return jaxaug.train.load_run(workdir, arguments.step, settings, allow_code=arguments.allow_code)


def _paths_and_settings(words: Iterable[str | None]) -> tuple[list[str], list[str]]:
    """argparse cannot tell a path from key=value, where any number of either may be given."""
    paths, settings = list[str](), list[str]()
    for word in filter(None, words):
        is_setting = re.match(r"[\w.]*=", word) and not os.path.exists(word)
        (settings if is_setting else paths).append(word)
    return paths, settings


def preview(arguments: Namespace) -> int:
    """Draw a captioned grid of the images that the model would see."""
    from jaxaug.train.config import Config

    sources, settings = _paths_and_settings([arguments.dir, *arguments.settings])
    sources = [arguments.images, *sources] if arguments.images else sources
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
