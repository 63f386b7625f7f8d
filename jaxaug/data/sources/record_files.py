"""Random access to the payloads of a set of TFRecord files."""

import bisect
import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.sources import storage
from jaxaug.data.sources.base import BrokenImage
from jaxaug.data.sources.record_index import HEAD, TAIL, checksum, is_record, rebuilt, record_bounds
from jaxaug.errors import InputError
from jaxaug.progress import progress

_PROBES = 256  # records of all files together that are looked for where their index says


class RecordFiles:
    """The records of `paths`, numbered on from file to file. `parts` keeps a range of each."""

    def __init__(
        self, paths: Sequence[str], findings: Findings, parts: Sequence[range] | None = None
    ) -> None:
        self._paths = paths
        self._scanned, self._scanning = dict[int, np.ndarray | None](), threading.Lock()
        bounds = _indexed(paths, findings)
        self.counts = [len(b) - 1 for b in bounds]
        """How many records each whole file has."""
        parts = parts or [range(count) for count in self.counts]
        self._skipped = [part.start for part in parts]
        self._bounds = [b[p.start : p.stop + 1] for b, p in zip(bounds, parts, strict=True)]
        self._firsts = [0, *itertools.accumulate(max(len(b) - 1, 0) for b in self._bounds)]
        self._block = 1
        self._run_of: Callable[[int, int, int], _Run] = self._new_run

    def __len__(self) -> int:
        return self._firsts[-1]

    def name(self, index: int) -> str:
        file, record = self._locate(index)
        return f"{self._paths[file]}, record {self._skipped[file] + record}"

    def read_in_blocks(self, block: int, kept: int) -> None:
        self._block, self._run_of = block, functools.lru_cache(kept)(self._new_run)

    def payload(self, index: int) -> np.ndarray:
        file, record = self._locate(index)
        bounds = self._bounds[file]
        start, end = bounds[record : record + 2].tolist()
        try:
            if self._block == 1:
                data, offset = storage.read_part(self._paths[file], start, end - start), start
            else:
                block_start = record - index % self._block
                first, last = max(block_start, 0), min(block_start + self._block, len(bounds) - 1)
                data, offset = self._run_of(file, first, last).data(), int(bounds[first])
        except OSError as error:
            raise BrokenImage(f"cannot be read: {error.strerror}") from None
        start, end = start - offset, end - offset
        payload = np.frombuffer(data, np.uint8)[start + HEAD : end - TAIL]
        if checksum(payload) != data[end - TAIL : end]:
            if self._mend(file, bounds, record):
                return self.payload(index)
            raise BrokenImage("the shard is damaged here: the checksum does not match")
        return payload

    def _mend(self, file: int, used: np.ndarray, record: int) -> bool:
        """After a wrong checksum: whether the index was at fault, and is right now."""
        path, first = self._paths[file], self._skipped[file]
        with self._scanning:
            if file not in self._scanned:
                try:
                    if is_record(path, *used[record : record + 2].tolist()):
                        return False
                    self._scanned[file] = rebuilt(path)
                except (InputError, OSError):
                    self._scanned[file] = None
            if (right := self._scanned[file]) is None:
                return False
            if len(right) - 1 != self.counts[file]:  # every later record would change its number
                raise InputError(
                    f"{path} has {len(right) - 1} records, but its index had {self.counts[file]}. "
                    "The index is built anew: run the command again."
                )
            self._bounds[file] = right[first : first + len(used)]
            getattr(self._run_of, "cache_clear", lambda: None)()
            return not np.array_equal(self._bounds[file], used)

    def _locate(self, index: int) -> tuple[int, int]:
        file = bisect.bisect_right(self._firsts, index) - 1
        return file, index - self._firsts[file]

    def _new_run(self, file: int, first: int, last: int) -> "_Run":
        start, end = int(self._bounds[file][first]), int(self._bounds[file][last])
        return _Run(self._paths[file], start, end - start)


def _indexed(paths: Sequence[str], findings: Findings) -> list[np.ndarray]:
    """A file that is refused has no records."""
    bounds = []
    # So many threads, since a scan waits on the disk and not on the processor.
    with progress("Indexing", len(paths), "files") as advance, ThreadPoolExecutor(16) as pool:
        probes = [1 + _PROBES // len(paths) // (16 if storage.is_remote(x) else 1) for x in paths]
        tasks = [pool.submit(record_bounds, *each) for each in zip(paths, probes, strict=True)]
        for path, task in zip(paths, tasks, strict=True):
            try:
                bounds.append(task.result())
            except InputError as error:
                findings.refuse(path, str(error))
                bounds.append(np.zeros(1, np.int64))
            advance()
    return bounds


class _Run:
    """Neighbouring records, read once however many threads ask for them at the same moment."""

    def __init__(self, path: str, offset: int, length: int) -> None:
        self._path, self._offset, self._length = path, offset, length
        self._data: bytes | None = None
        self._lock = threading.Lock()

    def data(self) -> bytes:
        with self._lock:
            if self._data is None:
                self._data = storage.read_part(self._path, self._offset, self._length)
            return self._data
