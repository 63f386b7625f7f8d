"""Random access to the payloads of a set of TFRecord files, through an index of each.

A record is its length (8 bytes), that length's checksum (4), the payload, and its checksum (4).
"""

import os
import struct
import threading
from collections.abc import Sequence

import google_crc32c
import numpy as np

from jaxaug.data.example import BrokenImage
from jaxaug.data.findings import Findings
from jaxaug.data.native.jobs import RECORD, Stored
from jaxaug.data.storage import filesystem
from jaxaug.data.storage.paths import Paths
from jaxaug.data.storage.shards import Shards, index_each
from jaxaug.data.storage.snapshots import Snapshot
from jaxaug.errors import BucketError, InputError

_PROBES = 256  # records of all files together that are looked for where their index says
_LOOKS = 4  # files that are checked for a change, of those that one chunk reads
HEAD, TAIL = 12, 4
_KIND = "records"  # of entry in the cache
_SMALL, _WINDOW = 16 << 10, 4 << 20  # bytes


class RecordFiles(Shards):
    """`parts` keeps a range of each file's records."""

    has_checksums, is_remote = True, False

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
        self.is_remote = any(file.is_remote for file in files)

    def name(self, index: int) -> str:
        file, record = self.locate(index)
        return f"{self.paths[file]}, record {self._skipped[file] + record}"

    def stored(self, indices: np.ndarray) -> Stored | None:
        """None where records must be read one by one, by `payload`."""
        from jaxaug.data.native.reading import CRC_LIBRARY  # which imports Numba

        if self._block > 1 or self._scanned or self.is_remote or not CRC_LIBRARY:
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
            self._files[file].check(just_read=True)
            if self._mend(file, bounds, record):
                return self.payload(index)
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
                except BucketError:
                    raise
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


def checksum(data: bytes | np.ndarray) -> bytes:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record_bounds(file: Snapshot, probes: int = 0) -> np.ndarray:
    """Each record's offset, then the file's size: from the cache, a DALI index or a scan.

    An index is believed if `probes` records, spread over the file, are where it says. An
    `InputError` does not repeat the path.
    """
    if (bounds := _known_bounds(file)) is None:
        return rebuilt(file)
    tried = np.linspace(len(bounds) - 2, 0, min(probes, len(bounds) - 1)).astype(int)
    if not all(is_record(file.path, *bounds[i : i + 2].tolist()) for i in tried):
        try:
            return rebuilt(file)
        except BucketError:
            raise
        except InputError:  # then it is the shard that is damaged
            pass
    return bounds


def _known_bounds(file: Snapshot) -> np.ndarray | None:
    if stored := file.cached(_KIND).load():
        return np.frombuffer(stored, "<i8")
    path = file.path
    stem, (folder, name) = os.path.splitext(path)[0], os.path.split(path)
    for index in (f"{path}.idx", f"{stem}.idx", os.path.join(folder, "idx_files", f"{name}.idx")):
        if filesystem.exists(index) and (bounds := _parse(index, file.size)) is not None:
            return bounds
    return None


def is_record(path: str, start: int, end: int) -> bool:
    length = struct.pack("<Q", end - start - HEAD - TAIL)
    return filesystem.read_part(path, start, HEAD) == length + checksum(length)


def rebuilt(file: Snapshot) -> np.ndarray:
    """The bounds by a scan, which are kept in the cache."""
    try:
        bounds = _scan(file.path, file.size)
    finally:
        file.check(just_read=True)
    file.cached(_KIND).store(bounds.astype("<i8").tobytes())
    return bounds


def index_text(bounds: np.ndarray) -> bytes:
    """DALI's format: a line with the offset and the size of each record."""
    pairs = zip(bounds[:-1].tolist(), np.diff(bounds).tolist(), strict=True)
    return "".join(f"{offset} {size}\n" for offset, size in pairs).encode()


def _parse(index: str, size: int) -> np.ndarray | None:
    """None unless the index covers a file of that size exactly."""
    try:
        pairs = np.array(filesystem.read_all(index).split(), np.int64).reshape(-1, 2)
    except (ValueError, OverflowError):
        return None
    if np.any((pairs[:, 1] < HEAD + TAIL) | (pairs[:, 1] > size)):
        return None
    bounds = np.concatenate([[0], np.cumsum(pairs[:, 1])])
    return bounds if bounds[-1] == size and np.array_equal(bounds[:-1], pairs[:, 0]) else None


def _scan(path: str, size: int) -> np.ndarray:
    bounds, window, start, ahead = [0], b"", 0, HEAD
    while (place := bounds[-1]) < size:
        if place + HEAD > start + len(window):
            window, start = filesystem.read_part(path, place, ahead), place
        head = window[place - start : place - start + HEAD]
        if checksum(head[:8]) != head[8:]:
            if place:
                raise InputError(f"it is damaged or cut short at byte {place}.")
            if head.startswith((b"\x1f\x8b", b"\x78")):
                raise InputError("it is compressed. Unpack it, to allow random access.")
            raise InputError("it is not a TFRecord file. A list must end in .csv, .tsv or .txt.")
        length = HEAD + int.from_bytes(head[:8], "little") + TAIL
        bounds.append(place + length)
        # Large local records are jumped over. For the rest, a read costs more than its bytes.
        ahead = _WINDOW if length < _SMALL or filesystem.is_remote(path) else HEAD
    if bounds[-1] > size:
        raise InputError(f"it is cut short: it has {size} bytes, and needs {bounds[-1]}.")
    return np.array(bounds, np.int64)
