"""What a data set held at one time: to know it again elsewhere, or with a few files gone."""

import contextlib
import hashlib
import os
from typing import NamedTuple

import numpy as np

from jaxaug.data.decoding.decode import decode_any
from jaxaug.data.example import BrokenImage, Example, Gone
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.source import UNKNOWN, Reading, Source
from jaxaug.data.storage.paths import ids_of_files
from jaxaug.errors import BucketError, InputError

_SAMPLES = 16


class Inventory(NamedTuple):
    """Arrays only, so that NumPy can store it."""

    size: np.ndarray
    names: np.ndarray
    """The bytes of the files' relative paths, each ended by a zero. Empty for records."""
    labels: np.ndarray
    """As `Source.label_codes` gives them."""
    samples: np.ndarray
    """Digests of a few evenly spread examples; empty text for a broken one."""
    held_out: np.ndarray = np.zeros(0, np.int32)
    """The examples that `val_fraction` kept from training."""
    stamps: np.ndarray = np.zeros(0, np.int64)
    """Where some files are held out: what `stamps_of` gave for all of them."""


class Match(NamedTuple):
    source: Source
    """The examples that there are now, numbered as in the inventory."""
    gone: list[str]
    replaced: list[str]
    labels: np.ndarray
    """The inventory's, with those filled in that it did not know."""


def take(source: Source, options: ReadOptions) -> Inventory:
    samples = samples_of(source, options)
    return Inventory(np.array(len(source)), _names(source), source.label_codes(), samples)


def samples_of(source: Source, options: ReadOptions) -> np.ndarray:
    return np.array([_digest(source, index, options) for index in _sampled(len(source))])


def stamps_of(source: Source) -> np.ndarray:
    """A number for each file that it keeps when it is renamed. A copy or an edit gets another."""
    paths = source.paths if isinstance(source, Files) else ()
    return np.array([_stamp(path) for path in paths], np.int64)


def match(
    source: Source, options: ReadOptions, before: Inventory, broken: set[str], lenient: bool = False
) -> Match:
    """Raises an `InputError` with the difference, if `source` is another data set.

    `broken` names the files that were found broken before. Those are gone once they are deleted,
    even if a list still has them. With `lenient`, files that are known by their names may have new
    labels, and new files are left out.
    """
    found, by_name = Match(source, [], [], source.label_codes()), None
    if isinstance(source, Files) and len(before.names):
        deleted = {name for name in broken if not os.path.lexists(name)}
        same = not deleted and np.array_equal(_names(source), before.names)
        by_name = found if same else _by_name(source, found.labels, before, deleted, lenient)
        found = by_name or found
    if len(found.source) != before.size:
        raise InputError(f"it has {len(source)} images, not {before.size}")
    _check_none_renamed_into_held_out(found.source, before)
    known = before.labels != UNKNOWN
    changed = np.flatnonzero(known & (found.labels != UNKNOWN) & (found.labels != before.labels))
    if len(changed) and not (lenient and by_name):
        more = f", as have {len(changed) - 1} more" * (len(changed) > 1)
        raise InputError(f"{found.source.name(int(changed[0]))} has another label{more}")
    other = [
        found.source.name(index)
        for index, old in zip(_sampled(before.size), before.samples, strict=True)
        if old and _digest(found.source, index, options) not in ("", old)
    ]
    if len(other) > 1:  # one may have broken since, and been replaced
        raise InputError(f"{other[0]} and {len(other) - 1} more have other content or labels")
    labels = np.where(known, before.labels, found.labels)
    return found._replace(replaced=[*found.replaced, *other], labels=labels)


def trained_on(source: Source, options: ReadOptions, before: Inventory) -> list[int]:
    """Those of the inventory's few samples that were not held out, by their index in `source`.

    This knows a data set that was moved or copied, by the same content at the same name or place.
    """
    old_names = _as_list(before.names)
    index_of = {name: index for index, name in enumerate(_as_list(_names(source)))}
    found = []
    for place, old in zip(_sampled(before.size), before.samples, strict=True):
        index = index_of.get(old_names[place]) if old_names else None
        if index is None and len(source) == before.size:
            index = place
        if index is None or not old or place in before.held_out:
            continue
        if _digest(source, index, options) == old:
            found.append(index)
    return found


def part_of(source: Source, indices: np.ndarray) -> Source:
    return _Renumbered(source, indices, {}, None)


def _stamp(path: str) -> int:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return 0
    digest = hashlib.blake2b(f"{status.st_ino} {status.st_mtime_ns}".encode(), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True)


def _check_none_renamed_into_held_out(source: Source, before: Inventory) -> None:
    """Numbering the files anew, for one, gives a training image the name of a held-out one."""
    if len(before.stamps):
        now = np.array([_stamp(source.name(index)) for index in before.held_out.tolist()], np.int64)
        trained = np.isin(now, np.delete(before.stamps, before.held_out)) & (now != 0)
        for index in before.held_out[trained & (now != before.stamps[before.held_out])].tolist():
            raise InputError(f"a training image now has the held-out name {source.name(index)}")


def _by_name(
    source: Files, labels: np.ndarray, before: Inventory, deleted: set[str], lenient: bool
) -> Match | None:
    """None if all the names have changed, as absolute paths do when the data is moved."""
    old_names, new_names = _as_list(before.names), _as_list(_names(source))
    if set(old_names).isdisjoint(new_names):
        return None
    unused: dict[str, list[int]] = {}  # a list may have a file twice
    for index in reversed(range(len(new_names))):
        unused.setdefault(new_names[index], []).append(index)
    now = np.array([unused[name].pop() if unused.get(name) else -1 for name in old_names])

    lost = {os.path.splitext(old_names[i])[0]: i for i in np.flatnonzero(now < 0)}
    replaced = []
    for index in sorted(index for indices in unused.values() for index in indices):
        twin = lost.pop(os.path.splitext(new_names[index])[0], None)  # saved in another format
        if twin is not None:
            now[twin] = index
            replaced.append(source.name(index))
        elif not lenient:
            raise InputError(f"{source.name(index)} is new")

    def path(place: int) -> str:
        return os.path.join(source.paths.root, old_names[place])

    if deleted:
        now[[place for place in range(len(now)) if path(place) in deleted]] = -1
    gone = {place: path(place) for place in np.flatnonzero(now < 0).tolist()}
    labels = np.where(now >= 0, labels[now], before.labels)
    return Match(_Renumbered(source, now, gone, labels), list(gone.values()), replaced, labels)


class _Renumbered(Source):
    def __init__(
        self, source: Source, now: np.ndarray, gone: dict[int, str], labels: np.ndarray | None
    ) -> None:
        self._source, self._now, self._gone, self._labels = source, now, gone, labels
        vars(self).update({name: getattr(source, name) for name in Source.__annotations__})
        self.title = source.title

    def prepare(self, reading: Reading) -> None:
        self._source = self._source.reader(reading)

    def label_codes(self) -> np.ndarray:
        return super().label_codes() if self._labels is None else self._labels

    def file_ids(self) -> np.ndarray | None:
        if (ids := self._source.file_ids()) is None:
            return None
        ids = ids[self._now]
        ids[list(self._gone)] = ids_of_files(self._gone.values())
        return ids

    def __len__(self) -> int:
        return len(self._now)

    def name(self, index: int) -> str:
        return self._gone.get(index) or self._source.name(int(self._now[index]))

    def read(self, index: int) -> Example:
        if index in self._gone:
            raise Gone("it is gone since the run began")
        return self._source.read(int(self._now[index]))


def _names(source: Source) -> np.ndarray:
    return np.frombuffer(source.paths.text if isinstance(source, Files) else b"", np.uint8)


def _as_list(names: np.ndarray) -> list[str]:
    return names.tobytes().decode(errors="surrogateescape").split("\0")[:-1]


def _sampled(size: int | np.ndarray) -> list[int]:
    return np.unique(np.linspace(0, size - 1, _SAMPLES).astype(int)).tolist()


def _digest(source: Source, index: int, options: ReadOptions) -> str:
    try:
        example = source.read(index)
        if isinstance(example.image, bytes):
            with contextlib.suppress(InputError):  # a sound file, which needs an option
                decode_any(example.image, options)
    except BucketError:
        raise
    except (BrokenImage, InputError):  # the run meets it in its turn
        return ""
    return hashlib.sha256(bytes(example.image) + str(example.label).encode()).hexdigest()[:16]
