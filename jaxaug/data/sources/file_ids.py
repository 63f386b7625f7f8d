"""A number for each file or record, which is the same however its path is spelled."""

import functools
import hashlib
import os
from collections.abc import Iterable

import numpy as np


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
