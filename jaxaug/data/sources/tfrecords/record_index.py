"""Where each record of a TFRecord file starts.

A record is its length (8 bytes), that length's checksum (4), the payload, and its checksum (4).
"""

import contextlib
import os
import struct

import google_crc32c
import numpy as np

from jaxaug.data.storage import filesystem
from jaxaug.data.storage.snapshots import Snapshot
from jaxaug.errors import InputError

HEAD, TAIL = 12, 4
_KIND = "records"  # of entry in the cache
_SMALL, _WINDOW = 16 << 10, 4 << 20  # bytes


def checksum(data: bytes | np.ndarray) -> bytes:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record_bounds(file: Snapshot, probes: int = 0) -> np.ndarray:
    """Each record's offset, then the file's size: from the cache, a DALI index or a scan.

    An index is believed if `probes` records, spread over the file, are where it says. An
    `InputError` does not repeat the path.
    """
    try:
        if (bounds := _known_bounds(file)) is None:
            return rebuilt(file)
        count = len(bounds) - 1
        tried = np.linspace(count - 1, 0, min(probes, count)).astype(int)
        if not all(is_record(file.path, *bounds[i : i + 2].tolist()) for i in tried):
            with contextlib.suppress(InputError):  # then it is the shard that is damaged
                return rebuilt(file)
        return bounds
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None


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
