"""What a workdir's run began with, and whether the data on each host is still that."""

import io
import math
import os
import zipfile
import zlib
from typing import NamedTuple

import jax
import numpy as np

from jaxaug.data import inventory
from jaxaug.data.decoding.decode import decode_any
from jaxaug.data.example import BrokenImage
from jaxaug.data.inventory import Inventory, Match
from jaxaug.data.loader import Loader
from jaxaug.data.storage.filesystem import read_file
from jaxaug.errors import BucketError, InputError
from jaxaug.train.config import Config
from jaxaug.train.run import data_loaders, hosts, migration, run_info, store
from jaxaug.train.run.run_info import RunInfo
from jaxaug.train.run.workdir import INVENTORY

_MOST_FILES_TO_TRY = 100  # of those that were broken, to see whether they are mended


class Begun(NamedTuple):
    run: RunInfo | None
    """None for a new run."""
    inventories: dict[str, Inventory]

    def has_other_scale(self, loader: Loader) -> bool:
        """An array's digest is of its 8-bit levels, so it holds only for one `pixel_range`."""
        ends = loader.options.pixel_range
        return self.run is not None and ends != self.run.config.data.pixel_range

    def realigned(
        self, split: str, loader: Loader, broken: set[str], lenient: bool = False
    ) -> tuple[Loader, Match | None]:
        """The loader with the order and the held-out examples that the run began with.

        Raises an `InputError` with the difference, if it has other data. Where there is no
        inventory, there is no `Match`, and the data must be unchanged.
        """
        source = loader.source
        if before := self.inventories.get(split):
            if self.has_other_scale(loader) and not len(before.names):
                before = before._replace(samples=np.full_like(before.samples, ""))
            found = inventory.match(source, loader.options, before, broken, lenient)
            return loader.with_split(found.source, before.held_out), found
        if run := self.run:
            data = run.config.data
            if run.began_in_an_old_format:
                loader = loader.with_split(source, migration.held_out(data, len(source)))
            if run.fingerprints.get(split) not in (None, loader.fingerprint()):
                raise InputError(f"it was {getattr(data, split) or data.train}, with other images")
        return loader, None


def read(workdir: store.Place) -> Begun:
    """The same on every host, though only the first reads the workdir."""
    run, data = None, b""
    with hosts.together():
        if hosts.is_leader() and (run := run_info.read_begun_run(workdir)):
            data = store.read(workdir / INVENTORY)
    values = hosts.gather(run and run.model_dump())[0]
    run = values and RunInfo.parse(values, str(workdir))
    return Begun(run, _unpacked(hosts.leaders_bytes(data), run))


def read_inventories(workdir: store.Place, run: RunInfo) -> dict[str, Inventory]:
    return _unpacked(store.read(workdir / INVENTORY), run)


def write_inventories(workdir: store.Place, inventories: dict[str, Inventory]) -> None:
    store.write(workdir / INVENTORY, _packed(inventories))


def as_it_began(
    begun: Begun, loaders: dict[str, Loader], config: Config, workdir: store.Place, broken: set[str]
) -> tuple[dict[str, Loader], dict[str, Inventory], list[str]]:
    """The loaders as the run began, the inventories that need renewing, and notes."""
    loaders, renewed, notes = dict(loaders), {}, []
    for split, loader in loaders.items():
        try:
            loaders[split], found = begun.realigned(split, loader, broken)
            changes = _changes(found, config.train.max_skipped_share)
        except BucketError:
            raise
        except InputError as error:
            reason = f"data.{split} is not the data set it was ({error})"
            raise run_info.another_run(workdir, [reason]) from None
        notes += [f"data.{split} {change}; the order stays" for change in changes]
        before = begun.inventories.get(split)
        if found and before and not np.array_equal(found.labels, before.labels):
            renewed[split] = before = before._replace(labels=found.labels)
        if found and before and begun.has_other_scale(loader):
            samples = inventory.samples_of(found.source, loader.options)
            renewed[split] = before._replace(samples=samples)
    return loaders, renewed, notes


def as_on_host_0(
    begun: Begun, loaders: dict[str, Loader]
) -> tuple[dict[str, Loader], dict[str, Inventory]]:
    """The loaders with host 0's split, and its inventories of the splits that have none yet.

    Every other host must have the same data.
    """
    leader, loaders = hosts.is_leader(), dict(loaders)
    own = {split: loader for split, loader in loaders.items() if split not in begun.inventories}
    with hosts.together():
        taken = {split: data_loaders.inventory_of(x) for split, x in own.items() if leader}
    shapes = hosts.gather({split: loader.class_names for split, loader in loaders.items()})
    for host, shape in enumerate(shapes):
        if shape != shapes[0]:
            what = "classes in data.train" if shape.keys() == shapes[0].keys() else "data.val"
            raise InputError(f"Host {host} differs from host 0 in its {what}.")
    if len(shapes) == 1:
        return loaders, taken
    taken = _unpacked(hosts.leaders_bytes(_packed(taken) if leader else b""), None)
    with hosts.together():
        for split in () if leader else taken:
            try:
                loaders[split], found = Begun(None, taken).realigned(split, own[split], set())
                for change in _changes(found, 1.0):
                    raise InputError(f"it {change}")
            except BucketError:
                raise
            except InputError as error:
                raise InputError(
                    f"Host {jax.process_index()} has another data.{split} than host 0: {error}."
                ) from None
    return loaders, taken


def mended(broken: list[str], config: Config) -> list[str]:
    """Which of the files that were broken are sound now."""

    def is_sound(path: str) -> bool:
        try:
            decode_any(read_file(path), config.data)
        except BrokenImage:
            return False
        except InputError:  # it can be read, and needs an option when it is taken alone
            pass
        return True

    return [x for x in broken[-_MOST_FILES_TO_TRY:] if os.path.isfile(x) and is_sound(x)]


def _changes(found: Match | None, max_gone_share: float) -> list[str]:
    """A few words on each kind of change."""
    changes = []
    if found and found.gone:
        changes.append(f"lacks {data_loaders.some(found.gone)}")
        if len(found.gone) > math.ceil(max_gone_share * len(found.source)):
            raise InputError(f"it {changes[0]}, over train.max_skipped_share={max_gone_share:g}")
    if found and found.replaced:
        changes.append(f"has another {data_loaders.some(found.replaced)}")
    return changes


def _packed(inventories: dict[str, Inventory]) -> bytes:
    arrays = {f"{s}.{k}": x for s, each in inventories.items() for k, x in each._asdict().items()}
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _unpacked(data: bytes, run: RunInfo | None) -> dict[str, Inventory]:
    by_split: dict[str, dict[str, np.ndarray]] = {}
    try:
        for name, array in np.load(io.BytesIO(data)).items() if data else ():
            split, _, field = name.partition(".")
            by_split.setdefault(split, {})[field] = array
        for split, arrays in by_split.items():
            if run and "held_out" not in arrays:  # as format 2 wrote it
                by_split[split] = migration.inventory(arrays, run.config.data, run.label_type)
        return {split: Inventory(**arrays) for split, arrays in by_split.items()}
    except (ValueError, KeyError, TypeError, OSError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"The run's {INVENTORY} is damaged. Remove it.") from None
