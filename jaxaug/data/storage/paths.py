"""Many paths in little memory, and a number for each file that any spelling of its path has."""

import functools
import hashlib
import os
from collections.abc import Iterable, Iterator

import numpy as np


class Paths:
    """Many paths under one folder, in one buffer: a third of the memory of a list of strings."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self.text = bytearray()
        for path in paths:
            self.text += path.encode(errors="surrogateescape") + b"\0"
        self._bytes = np.frombuffer(self.text, np.uint8)  # which also keeps the buffer in place
        self._starts = np.append(0, np.flatnonzero(self._bytes == 0) + 1)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> str:
        path = self.text[self._starts[index] : self._starts[index + 1] - 1]
        return os.path.join(self.root, path.decode(errors="surrogateescape"))

    def __iter__(self) -> Iterator[str]:
        folder = os.path.join(self.root, "")
        for path in self.text.decode(errors="surrogateescape").split("\0")[:-1]:
            yield path if path.startswith(os.sep) else folder + path

    def only(self, indices: np.ndarray) -> "Paths":
        if len(indices) == len(self):
            return self
        names = self.text.decode(errors="surrogateescape").split("\0")
        return Paths(self.root, (names[index] for index in indices.tolist()))

    def addresses(self, indices: np.ndarray) -> np.ndarray:
        """Where in memory each path starts, without the root."""
        return self._bytes.ctypes.data + self._starts[indices]


def ids_of_files(paths: Iterable[str]) -> np.ndarray:
    """An int64 for each path. Links are followed. A copy of a file is another file."""

    @functools.cache
    def listed(folder: str) -> tuple[str, frozenset[str]]:
        """Its real path and its links. One listing costs far less than a look at each file."""
        try:
            with os.scandir(folder or os.curdir) as entries:
                links = frozenset(entry.name for entry in entries if entry.is_symlink())
        except (OSError, ValueError):
            return os.path.join(folder, ""), frozenset()
        return os.path.join(os.path.realpath(folder), ""), links

    digests = bytearray()
    for path in paths:
        folder, slash, name = path.rpartition(os.sep)
        real_folder, links = listed(folder + slash)
        real = os.path.realpath(path) if name in links else real_folder + name
        digests += hashlib.blake2b(os.fsencode(real), digest_size=8).digest()
    return np.frombuffer(digests, np.int64)


def ids_of_records(path: str, places: np.ndarray) -> np.ndarray:
    """An int64 for each record or row of one file, by its place in the whole file."""
    return ids_of_files([path]) + np.asarray(places, np.int64)
