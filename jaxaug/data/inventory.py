"""What a data set held at one time: to know it again elsewhere, or with a few files gone."""

import hashlib
import os
from typing import NamedTuple

import numpy as np

from jaxaug.data.decode import decode_any
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import BrokenImage, Example, Files, Gone, Source
from jaxaug.errors import InputError

_SAMPLES = 16


class Inventory(NamedTuple):
    """Arrays only, so that NumPy can store it. A source of records has no names or labels here."""

    size: np.ndarray
    names: np.ndarray
    """The bytes of the files' relative paths, each ended by a zero."""
    labels: np.ndarray
    samples: np.ndarray
    """Digests of a few evenly spread examples; empty text for a broken one."""

    def name_list(self) -> list[str]:
        return self.names.tobytes().decode(errors="surrogateescape").split("\0")[:-1]


class Match(NamedTuple):
    source: Source
    """The examples that there are now, numbered as in the inventory."""
    gone: list[str]
    replaced: list[str]


def take(source: Source, options: SourceOptions) -> Inventory:
    return Inventory(np.array(len(source)), *_listing(source), _samples(source, options))


def match(source: Source, options: SourceOptions, before: Inventory, broken: set[str]) -> Match:
    """Raises an `InputError` with the difference, if `source` is another data set.

    `broken` names the files that were found broken before. Those are gone once they are deleted,
    even if a list still has them.
    """
    found = Match(source, [], [])
    if isinstance(source, Files) and len(before.names):
        deleted = {name for name in broken if not os.path.lexists(name)}
        if deleted or not all(map(np.array_equal, _listing(source), (before.names, before.labels))):
            found = _by_name(source, before, deleted) or found
    if len(found.source) != before.size:
        raise InputError(f"it has {len(source)} images, not {before.size}")
    pairs = zip(
        _sampled(found.source), before.samples, _samples(found.source, options), strict=True
    )
    other = [found.source.name(index) for index, old, new in pairs if old and new and old != new]
    if len(other) > 1:  # one may have broken since, and been replaced
        raise InputError(f"{other[0]} and {len(other) - 1} more have other content or labels")
    return found._replace(replaced=[*found.replaced, *other])


def _by_name(source: Files, before: Inventory, deleted: set[str]) -> Match | None:
    """None if all the names have changed, as absolute paths do when the data is moved."""
    old_names = before.name_list()
    new_names = Inventory(before.size, *_listing(source), before.samples).name_list()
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
        if twin is None:
            raise InputError(f"{source.name(index)} is new")
        now[twin] = index
        replaced.append(source.name(index))
    for place in np.flatnonzero((now >= 0) & (source.labels[now] != before.labels))[:1]:
        raise InputError(f"{source.name(now[place])} has another label")

    def path(place: int) -> str:
        return os.path.join(source.paths.root, old_names[place])

    if deleted:
        now[[place for place in range(len(now)) if path(place) in deleted]] = -1
    gone = {place: path(place) for place in np.flatnonzero(now < 0).tolist()}
    return Match(_Renumbered(source, now, gone, before.labels), list(gone.values()), replaced)


class _Renumbered(Source):
    def __init__(
        self, source: Source, now: np.ndarray, gone: dict[int, str], labels: np.ndarray
    ) -> None:
        self._source, self._now, self._gone, self._labels = source, now, gone, labels
        self.look_like(source)

    def known_labels(self) -> np.ndarray:
        return self._labels

    def __len__(self) -> int:
        return len(self._now)

    def name(self, index: int) -> str:
        return self._gone.get(index) or self._source.name(self._now[index])

    def read(self, index: int) -> Example:
        if index in self._gone:
            raise Gone("it is gone since the run began")
        return self._source.read(self._now[index])


def _listing(source: Source) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, Files):
        return np.frombuffer(source.paths.text, np.uint8), source.labels
    return np.zeros(0, np.uint8), np.zeros(0, np.int32)


def _sampled(source: Source) -> list[int]:
    return np.unique(np.linspace(0, len(source) - 1, _SAMPLES).astype(int)).tolist()


def _samples(source: Source, options: SourceOptions) -> np.ndarray:
    def digest(index: int) -> str:
        try:
            example = source.read(index)
            if isinstance(example.image, bytes):
                decode_any(example.image, options)
        except (BrokenImage, InputError):  # the run meets it in its turn
            return ""
        return hashlib.sha256(bytes(example.image) + str(example.label).encode()).hexdigest()[:16]

    return np.array([digest(index) for index in _sampled(source)])
