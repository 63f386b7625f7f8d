"""How a command reads its arguments, and shows its errors."""

import argparse
import contextlib
import os
import sys
import traceback
from collections.abc import Sequence
from typing import TextIO

from jaxaug._util import stalls
from jaxaug.errors import InputError, users_exception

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
        status = arguments.run(arguments)
    except InputError as error:
        with contextlib.suppress(OSError):
            if cause := users_exception(error):
                traceback.print_exception(cause)
            print(f"jaxaug: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 130
    if argv is None:  # the process ends with this command
        _flush(sys.stdout)
        _flush(sys.stderr)
        if stalls.stuck():  # Python would wait for that thread for ever
            os._exit(status)
    return status


def _flush(stream: TextIO) -> None:
    """Drops what a closed pipe or a full disk does not take, which Python would report at exit."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
