"""The arguments that `jaxaug train` and `python train/train.py` share. This imports no JAX."""

import argparse
import os
from typing import Any

from jaxaug import command_line
from jaxaug.errors import InputError
from jaxaug.train import store


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help=command_line.CONFIG)
    parser.add_argument("--workdir", required=True, help="a folder or gs://... for the results")


def read(arguments: argparse.Namespace) -> tuple[Any, store.Place]:
    """The config and the workdir."""
    from jaxaug.train.config import load_config  # only here, so that --help is quick

    workdir = store.locate(arguments.workdir)
    if os.path.isfile(workdir):
        raise InputError(f"--workdir must be a folder, and {workdir} is a file.")
    return load_config(arguments.config, arguments.settings), workdir
