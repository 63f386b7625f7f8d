"""How a command reads its arguments, and shows its errors."""

import argparse
import sys
from collections.abc import Sequence

from jaxaug.errors import InputError

CONFIG = "a YAML file, or a shipped config's name, such as quickstart"
OVERRIDES = "config keys to override, such as train.epochs=5"


def add_settings(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("settings", nargs="*", default=[], metavar="key=value", help=text)


def exit_status(signal: int) -> int:
    """As a shell reports a process that this signal, or none, has stopped."""
    return 128 + signal if signal else 0


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> int:
    """Calls the parser's default `run` with the arguments, and returns the exit status."""
    arguments, rest = parser.parse_known_args(argv)  # key=value may stand between the flags
    if unknown := [word for word in rest if word.startswith("-")]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.settings += rest
    try:
        return arguments.run(arguments)
    except InputError as error:
        print(f"jaxaug: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
