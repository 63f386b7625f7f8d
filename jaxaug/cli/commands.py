"""What each subcommand does. A docstring here is its line in `jaxaug --help`."""

import itertools
import json
import os
from argparse import Namespace
from pathlib import Path

import jaxaug
from jaxaug.errors import InputError
from jaxaug.pipeline.config_file import merged, overridden, read_config


def train(arguments: Namespace) -> int:
    """Train a model, or resume the run in the workdir."""
    from jaxaug.train.config import load_config

    config = load_config(arguments.config, arguments.settings)
    if "://" in arguments.workdir:
        raise InputError(f"--workdir must be on a local or mounted disk, got {arguments.workdir}.")
    from jaxaug.train.train import train

    signal = train(config, Path(arguments.workdir).expanduser())
    return 128 + signal if signal else 0


def evaluate(arguments: Namespace) -> int:
    """Print top-1, top-5 and the count, for a run or for timm's ResNet weights."""
    from jaxaug.train.evaluation import summary
    from jaxaug.train.trained import load_run, load_timm

    settings = arguments.settings
    if arguments.data:
        settings = [f"data.val={json.dumps(arguments.data, ensure_ascii=False)}", *settings]
    if arguments.weights:
        base = read_config(arguments.config) if arguments.config else {"train": {"batch_size": 64}}
        run = load_timm(arguments.weights, base, settings)
    elif arguments.config:
        raise InputError("A run has its own config. Change it with key=value, not with --config.")
    else:
        run = load_run(arguments.workdir, arguments.step, settings)
    print(f"{arguments.weights or f'step {run.step}'}: {summary(run.evaluate())}")
    return 0


def preview(arguments: Namespace) -> int:
    """Draw a captioned grid of the images that the model would see."""
    from jaxaug.pipeline.preview import preview
    from jaxaug.train.config import Config

    if not arguments.config and not arguments.images:
        raise InputError("Give --config, --images, or both.")
    names = (f"preview{f'-{n}' if n else ''}.png" for n in itertools.count())
    out = Path(arguments.out or next(name for name in names if not os.path.lexists(name)))
    if out.suffix.lower() != ".png":
        raise InputError(f"--out must end in .png, got {out}.")
    values = {"augment": ["RandomLayers"], "train": {"batch_size": max(arguments.count, 64)}}
    if arguments.config:
        values = read_config(arguments.config)
    if arguments.images:
        data = {"train": arguments.images, "flat": True, "num_classes": None, "read_block": None}
        values = merged(values, {"data": data})
    config = Config.parse(overridden(values, arguments.settings), arguments.config or "preview")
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
    flags = {k: v for k, v in vars(arguments).items() if k not in others and v is not None}
    options = overridden(flags, arguments.settings)
    manifest = jaxaug.data.pack(arguments.source, arguments.out, **options)
    for name, reason in manifest.skipped.items():
        print(f"Skipped {name}: {reason}")
    megabytes = sum(shard.bytes for shard in manifest.shards) / 1e6
    print(f"Packed {manifest.num_examples} images into {arguments.out} ({megabytes:.1f} MB).")
    return 0


def check(arguments: Namespace) -> int:
    """Decode every image, and list the broken ones, the classes and the sizes."""
    report = jaxaug.data.check(arguments.source, **overridden({}, arguments.settings))
    print(report)
    return 1 if report.broken else 0
