"""What a workdir's run began with, and whether the data on each host is still that."""

import os
from typing import NamedTuple

import jax

from jaxaug.data.decode import decode_any
from jaxaug.data.inventory import Inventory
from jaxaug.data.loader import Loader
from jaxaug.data.sources.base import BrokenImage, read_file
from jaxaug.errors import InputError
from jaxaug.train import hosts, run_info, splits, store
from jaxaug.train.config import Config
from jaxaug.train.run_info import RunInfo

_MOST_FILES_TO_TRY = 100  # of those that were broken, to see whether they are mended


class Begun(NamedTuple):
    run: RunInfo | None
    """None for a new run."""
    inventories: dict[str, Inventory]


def read(workdir: store.Place) -> Begun:
    """The same on every host, though only the first reads the workdir."""
    run, packed = None, b""
    with hosts.together():
        if hosts.is_leader() and (run := run_info.read_begun_run(workdir)):
            packed = store.read(workdir / splits.INVENTORY)
    values = hosts.gather(run and run.model_dump())[0]
    run = values and RunInfo.parse(values, str(workdir))
    return Begun(run, splits.unpacked(hosts.leaders_bytes(packed)))


def as_it_began(
    begun: Begun, loaders: dict[str, Loader], config: Config, workdir: store.Place, broken: set[str]
) -> tuple[dict[str, Loader], list[str]]:
    """The loaders in the order that the run began with, and notes on what has changed."""
    if begun.run is None:
        return loaders, []
    old, new = begun.run.class_names, loaders["train"].class_names or []
    if old != new:
        raise run_info.another_run(workdir, [f"its {len(old)} classes are not these {len(new)}"])
    loaders, notes = dict(loaders), []
    for split, loader in loaders.items():
        try:
            if before := begun.inventories.get(split):
                share = config.train.max_skipped_share
                loaders[split], changes = splits.realigned(loader, before, broken, share)
                notes += [f"data.{split} {change}; the order stays" for change in changes]
            elif begun.run.fingerprints.get(split) not in (None, loader.fingerprint()):
                raise InputError(f"it was {getattr(begun.run.config.data, split)}")
        except InputError as error:
            reason = f"data.{split} is not the data set it was ({error})"
            raise run_info.another_run(workdir, [reason]) from None
    return loaders, notes


def new_inventories(begun: Begun, loaders: dict[str, Loader]) -> dict[str, Inventory]:
    """Host 0's, of the splits that have none yet. Every other host must have the same data."""
    leader = hosts.is_leader()
    own = {split: loader for split, loader in loaders.items() if split not in begun.inventories}
    taken = {split: splits.inventory_of(loader) for split, loader in own.items() if leader}
    shapes = hosts.gather({split: loader.class_names for split, loader in loaders.items()})
    for host, shape in enumerate(shapes):
        if shape != shapes[0]:
            what = "classes in data.train" if shape.keys() == shapes[0].keys() else "data.val"
            raise InputError(f"Host {host} differs from host 0 in its {what}.")
    if len(shapes) == 1:
        return taken
    taken = splits.unpacked(hosts.leaders_bytes(splits.packed(taken) if leader else b""))
    with hosts.together():
        for split in () if leader else taken:
            try:
                for change in splits.realigned(own[split], taken[split], set(), 1.0)[1]:
                    raise InputError(f"it {change}")
            except InputError as error:
                raise InputError(
                    f"Host {jax.process_index()} has another data.{split} than host 0: {error}."
                ) from None
    return taken


def mended(broken: list[str], config: Config) -> list[str]:
    """Which of the files that were broken are sound now."""

    def is_sound(path: str) -> bool:
        try:
            decode_any(read_file(path), config.data)
        except BrokenImage:
            return False
        return True

    return [x for x in broken[-_MOST_FILES_TO_TRY:] if os.path.isfile(x) and is_sound(x)]
