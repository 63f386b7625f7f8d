"""Random access to the payloads of a set of TFRecord files."""

import threading
from collections.abc import Sequence

import numpy as np

from jaxaug.data.example import BrokenImage
from jaxaug.data.findings import Findings
from jaxaug.data.native.jobs import RECORD, Stored
from jaxaug.data.sources.tfrecords.record_index import (
    HEAD,
    TAIL,
    checksum,
    is_record,
    rebuilt,
    record_bounds,
)
from jaxaug.data.storage.paths import Paths
from jaxaug.data.storage.shards import Shards, index_each
from jaxaug.data.storage.snapshots import Snapshot
from jaxaug.errors import InputError

_PROBES = 256  # records of all files together that are looked for where their index says
_LOOKS = 4  # files that are checked for a change, of those that one chunk reads


class RecordFiles(Shards):
    """`parts` keeps a range of each file's records."""

    def __init__(
        self, paths: Sequence[str], findings: Findings, parts: Sequence[range] | None = None
    ) -> None:
        def bounds_of(file: Snapshot) -> np.ndarray:
            probes = _PROBES // len(paths) // (16 if file.is_remote else 1)
            return record_bounds(file, 1 + probes)

        files, bounds = index_each(paths, bounds_of, findings, np.zeros(1, np.int64))
        self.counts = [len(b) - 1 for b in bounds]
        """How many records each whole file has."""
        parts = parts or [range(count) for count in self.counts]
        self._scanned, self._scanning = dict[int, np.ndarray | None](), threading.Lock()
        bounds = [b[p.start : p.stop + 1] for b, p in zip(bounds, parts, strict=True)]
        self._all_bounds = np.concatenate([*bounds, np.zeros(0, np.int64)])
        ends = np.cumsum([len(each) for each in bounds], dtype=int)
        skipped = [part.start for part in parts]
        super().__init__(files, np.split(self._all_bounds, ends)[:-1], skipped)
        self._first_records, self._paths = np.array(self._firsts), Paths("", paths)
        self._local = not any(file.is_remote for file in files)

    def name(self, index: int) -> str:
        file, record = self.locate(index)
        return f"{self.paths[file]}, record {self._skipped[file] + record}"

    def stored(self, indices: np.ndarray) -> Stored | None:
        """None where records must be read one by one, by `payload`."""
        from jaxaug.data.native.reading import CRC_LIBRARY  # which imports Numba

        if self._block > 1 or self._scanned or not self._local or not CRC_LIBRARY:
            return None
        files = self._first_records.searchsorted(indices, "right") - 1
        # A look at every file would cost one for each record. Compiled code reads the file as it is
        # now, and leaves a record that has moved to `payload`, so a change may show a little later.
        for file in list(dict.fromkeys(files.tolist()))[:_LOOKS]:
            self._files[file].check()
        starts = self._all_bounds[places := indices + files]  # a file has a bound more than records
        lengths = self._all_bounds[places + 1] - starts
        return Stored(RECORD, self._paths.addresses(files), b"", starts, lengths)

    def payload(self, index: int) -> np.ndarray:
        file, record = self.locate(index)
        bounds = self._bounds[file]
        data, start, end = self.span(file, record)
        payload = np.frombuffer(data, np.uint8)[start + HEAD : end - TAIL]
        if checksum(payload) != data[end - TAIL : end]:
            if self._mend(file, bounds, record):
                return self.payload(index)
            self._files[file].check(just_read=True)
            raise BrokenImage("the shard is damaged here: the checksum does not match")
        return payload

    def _mend(self, file: int, used: np.ndarray, record: int) -> bool:
        """After a wrong checksum: whether the index was at fault, and is right now."""
        path, first = self.paths[file], self._skipped[file]
        with self._scanning:
            if file not in self._scanned:
                try:
                    if is_record(path, *used[record : record + 2].tolist()):
                        return False
                    self._scanned[file] = rebuilt(self._files[file])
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
