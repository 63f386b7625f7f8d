"""Examples that lie one after the other in a set of files, read singly or in blocks."""

import bisect
import copy
import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

import numpy as np

from jaxaug._util.progress import progress
from jaxaug._util.threads import in_order
from jaxaug.data.example import BrokenImage
from jaxaug.data.findings import Findings
from jaxaug.data.storage.buckets import NotFound
from jaxaug.data.storage.paths import ids_of_records
from jaxaug.data.storage.snapshots import Extent, Snapshot, Version, version_of
from jaxaug.errors import BucketError, InputError

Index = TypeVar("Index")


def index_each(
    paths: Sequence[str], index: Callable[[Snapshot], Index], findings: Findings, empty: Index
) -> tuple[list[Snapshot], list[Index]]:
    """A file that `index` refuses goes to `findings`, and gets `empty`."""

    def indexed(path: str) -> tuple[Snapshot, Index, str]:
        try:
            return (file := Snapshot(path, version_of(path))), index(file), ""
        except NotFound:
            return Snapshot(path, Version()), empty, "it cannot be read: there is no such file."
        except BucketError:
            raise
        except (InputError, OSError) as error:
            unread = isinstance(error, OSError) and f"it cannot be read: {error.strerror}."
            reason = unread or str(error).replace(f"{path} has", "it has")
            return Snapshot(path, Version()), empty, reason

    files, indices = [], []
    with progress("Indexing", len(paths), "files") as advance:
        for file, found, reason in in_order(indexed, paths, 16):  # a scan waits on the disk
            if reason:
                findings.refuse(file.path, reason)
            files.append(file)
            indices.append(found)
            advance()
    return files, indices


class Shards:
    """Examples are numbered on from file to file. `bounds` are where each starts, and the end.

    `skipped` counts the examples at the start of each file that are not among them.
    """

    has_checksums = False

    def __init__(
        self, files: Sequence[Snapshot], bounds: list[np.ndarray], skipped: Sequence[int] = ()
    ) -> None:
        self.paths, self._files, self._bounds = [file.path for file in files], files, bounds
        self._skipped = skipped or [0] * len(files)
        self._firsts = [0, *itertools.accumulate(max(len(b) - 1, 0) for b in bounds)]
        self._block = 1
        self._run_of: Callable[[int, int, int], _Run] = self._new_run

    def __len__(self) -> int:
        return self._firsts[-1]

    def file_ids(self) -> np.ndarray:
        """As `Source.file_ids`."""
        parts = zip(self.paths, self._skipped, np.diff(self._firsts), strict=True)
        ids = (ids_of_records(path, first + np.arange(count)) for path, first, count in parts)
        return np.concatenate([np.zeros(0, np.int64), *ids])

    def in_blocks(self, block: int | None, kept: int) -> Self:
        """A copy that reads `block` neighbours at once, and keeps the last `kept` such blocks."""
        own = copy.copy(self)
        own._block, own._run_of = block or 1, functools.lru_cache(kept)(self._new_run)
        return own

    def locate(self, index: int) -> tuple[int, int]:
        """An example's file, and its place in that."""
        file = bisect.bisect_right(self._firsts, index) - 1
        return file, index - self._firsts[file]

    def extent(self, index: int) -> Extent | None:
        """As `Source.extent`."""
        file, place = self.locate(index)
        start, end = self._bounds[file][place : place + 2].tolist()
        return Extent(self._files[file], start, end - start) if self._block == 1 and end else None

    def span(self, file: int, place: int) -> tuple[bytes, int, int]:
        """Bytes that hold an example, and where in them it starts and ends."""
        bounds = self._bounds[file]
        start, end = bounds[place : place + 2].tolist()
        try:
            if self._block == 1:
                data = self._files[file].read(start, end - start, self.has_checksums)
                return data, 0, end - start
            block_start = place - (self._firsts[file] + place) % self._block
            first, last = max(block_start, 0), min(block_start + self._block, len(bounds) - 1)
            data, offset = self._run_of(file, first, last).data(), int(bounds[first])
        except OSError as error:
            raise BrokenImage(f"cannot be read: {error.strerror}") from None
        return data, start - offset, end - offset

    def _new_run(self, file: int, first: int, last: int) -> "_Run":
        start, end = int(self._bounds[file][first]), int(self._bounds[file][last])
        return _Run(self._files[file], start, end - start)


class _Run:
    """Neighbouring examples, read once however many threads ask for them at the same moment."""

    def __init__(self, file: Snapshot, offset: int, length: int) -> None:
        self._file, self._offset, self._length = file, offset, length
        self._data: bytes | None = None
        self._lock = threading.Lock()

    def data(self) -> bytes:
        with self._lock:
            if self._data is None:
                self._data = self._file.read(self._offset, self._length)
                return self._data
        self._file.check()
        return self._data
