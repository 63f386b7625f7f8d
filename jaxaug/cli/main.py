"""The command line's arguments."""

import argparse
from collections.abc import Callable, Sequence

from jaxaug import __version__
from jaxaug._util.command_line import CONFIG, OVERRIDES, add_settings, run
from jaxaug.cli import commands
from jaxaug.train.run import flags

_SOURCE = (
    "a folder, a quoted glob of images or shards, a list, a COCO or YOLO file, tfds:NAME/SPLIT, "
    "or package.module:function"
)
_RUN = "a run's folder"
_IMAGES = "a folder of images, or another source, to use in place of data.train"
_OPTIONS = "options for reading the source, such as label_offset=1 or on_error=skip"


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a subcommand and returns its exit status."""
    return run(_parser(), argv)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("jaxaug", description="Image input and augmentation for JAX.")
    parser.add_argument("--version", action="version", version=f"jaxaug {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str,
        run: Callable[[argparse.Namespace], int],
        settings: str,
        nargs: str | None = None,
        **positional: str,
    ) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        for argument, text in positional.items():
            sub.add_argument(argument, metavar=argument.upper(), nargs=nargs, help=text)
        add_settings(sub, settings)
        return sub

    flags.add_to(command("train", commands.train, OVERRIDES))

    sub = command("eval", commands.evaluate, OVERRIDES, "?", folder=_RUN)
    sub.add_argument("--workdir", help="the same as FOLDER")
    sub.add_argument("--weights", help="timm/resnet18.a1_in1k (downloads), or a safetensors file")
    _add_run_flags(sub)
    sub.add_argument("--data", help="the source to evaluate on; short for data.val=")
    sub.add_argument("--config", help=f"with --weights, for its data section: {CONFIG}")

    sources = f"image files, such as a.jpg b.jpg; or one or more of: {_SOURCE}"
    sub = command("predict", commands.predict, OVERRIDES, workdir=_RUN, source=sources)
    sub.add_argument("--out", help="a new CSV file (default: stdout)")
    sub.add_argument("--top", type=int, default=5, help="how many classes (default 5)")
    _add_run_flags(sub)

    _add_run_flags(command("export", commands.export, OVERRIDES, workdir=_RUN, out="a new folder"))

    sub = command("preview", commands.preview, OVERRIDES, "?", dir=_IMAGES)
    sub.add_argument("--config", help=CONFIG)
    sub.add_argument("--images", help="the same as DIR")
    sub.add_argument("--out", help="the PNG to write (default: the first free preview*.png)")
    sub.add_argument("--count", type=int, default=16, help="how many images (default 16)")
    sub.add_argument("--step", type=int, default=0, help="which batch (default 0)")

    sub = command("pack", commands.pack, _OPTIONS, source=_SOURCE, out="a new folder")
    modes = ["exact", "raw", "jpg", "smart", "proportion"]
    sub.add_argument("--mode", choices=modes, help="default: exact, or jpg with either flag below")
    sub.add_argument("--max-resolution", type=int, help="shrink until the longer side is this")
    sub.add_argument("--jpeg-quality", type=int, help="encode again, at 1 to 100 (default 90)")
    sub.add_argument("--smart-threshold", type=int, help="smart: JPEG above this many raw bytes")
    sub.add_argument("--jpeg-share", type=float, help="proportion: the share stored as JPEG")
    sub.add_argument("--shuffle", action="store_true", help="store in random order, for read_block")
    sub.add_argument("--seed", type=int, help="for --shuffle and --jpeg-share")

    sub = command("check", commands.check, _OPTIONS, source=_SOURCE)
    sub.add_argument("--val", help="a second split, to check too and to compare the classes with")
    sub.add_argument("--val-root", help="the root of that split's paths, if it has another")
    sub.add_argument("--val-mask-root", help="likewise, of its masks")
    return parser


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--step", default="best", help="best (the default), last, or a number")
    allowing = "import the model, loss and data set that the run names, which runs their code"
    parser.add_argument("--allow-code", action="store_true", help=allowing)
