"""The arguments that `jaxaug train` and `python train/train.py` share. This imports no JAX."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

from jaxaug._util import command_line
from jaxaug.config.config_file import overridden
from jaxaug.errors import InputError
from jaxaug.train.run import store
from jaxaug.train.run.workdir import RUN


def add_to(parser: argparse.ArgumentParser) -> None:
    own = "Without it, the run in the workdir goes on with its own"
    parser.add_argument("--config", help=f"{command_line.CONFIG}. {own}")
    parser.add_argument("--workdir", required=True, help="a folder, or a URL such as gs://...")
    allowing = "without --config: import the code that the run names, which runs it"
    parser.add_argument("--allow-code", action="store_true", help=allowing)


def read(arguments: argparse.Namespace) -> tuple[Any, store.Place]:
    """The config and the workdir."""
    from jaxaug.train.config import load_config  # only here, so that --help is quick

    workdir = store.locate(arguments.workdir)
    if os.path.isfile(workdir):
        raise InputError(f"--workdir must be a folder, and {workdir} is a file.")
    # A stored run may restate `augment`, so its transforms are built only once that is settled.
    is_new = not store.read(workdir / RUN)
    if arguments.config:
        return load_config(arguments.config, arguments.settings, trusted=is_new), workdir
    if is_new:
        raise InputError(f"{workdir} holds no run to go on with. To start one, give --config.")
    return _own_config(workdir, arguments.settings, arguments.allow_code), workdir


def _own_config(workdir: store.Place, settings: Sequence[str], allow_code: bool) -> Any:
    from jaxaug.train.config import Config
    from jaxaug.train.run.run_info import code_in, not_allowed, read_run

    stored = read_run(workdir).config
    # `distributed` has the addresses and the process number of the hosts that ran it before.
    values = overridden(stored.model_dump(exclude={"distributed"}), settings)
    config = Config.parse(values, str(workdir), trusted=False)
    if not allow_code:
        for name in sorted(code_in(config) & code_in(stored)):
            raise not_allowed(name)
        if (cache := config.train.compilation_cache) and cache == stored.train.compilation_cache:
            raise InputError(
                "The run has a cache of compiled code, and going on runs that. If you trust it, "
                "pass --allow-code; or set train.compilation_cache=false."
            )
    return config
