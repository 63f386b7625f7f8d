"""A group of rows in a file of the cache, from which any one row can be read alone.

The file has each row as MessagePack behind its CRC-32C, and then where each starts and the last
ends. An image that lies unchanged in the original is not copied: its place there is noted.
"""

import os
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

import google_crc32c
import msgspec
import numpy as np

from jaxaug._util.files import cache_folder
from jaxaug.data.example import BrokenImage
from jaxaug.data.storage import cache, filesystem
from jaxaug.errors import InputError, reason_of

SMALLEST_NOTED = 8 << 10
"""In bytes. A second read costs more than a copy of fewer."""
_SEARCHED = 16 << 10  # bytes after one image, in which the next one's start is looked for
_PLACE, _CHECKSUM = struct.Struct("<QQI"), struct.Struct("<I")
_ENCODER = msgspec.msgpack.Encoder(enc_hook=str)


class _Mismatch(Exception):
    """An image is not where the copy says."""


def cannot_keep(title: str, error: OSError, group_rows: int | None) -> InputError:
    """`group_rows` is the `read_block` that would need no copy, if there is one."""
    no_room = isinstance(error, cache.NoRoom)
    cure = "Raise JAXAUG_CACHE_GB" if no_room else "Set JAXAUG_CACHE_DIR to another disk"
    other = f"set read_block to {group_rows}" if group_rows else "write smaller row groups"
    return InputError(
        f"Cannot keep the rows of {title} in the cache at {cache_folder()}: {reason_of(error)}. "
        f"{cure}, or {other}."
    )


class RowCopy:
    """Writes the copy when it is missing or damaged, which may raise an `OSError`."""

    def __init__(
        self,
        entry: cache.Entry,
        number: int,
        count: int,
        rows: Callable[[], Iterator[dict[str, Any]]],
        original: str,
        span: tuple[int, int] | None,
    ) -> None:
        """`span` is the offset and length in `original` where the images may lie, in order."""
        self._entry, self._number, self._count, self._rows = entry, number, count, rows
        self._original, self._span = original, span
        self._decoder = msgspec.msgpack.Decoder(ext_hook=_Fetcher(original))
        self._writing = threading.Lock()
        self._written = self._stored() or self._write()

    def __getitem__(self, row: int) -> dict[str, Any]:
        if (found := self._row(row, written := self._written)) is None:
            with self._writing:
                if written is self._written:  # else another thread has met the same damage
                    self._written = self._write()
            found = self._row(row, self._written)
        if found is None:
            raise OSError(0, "what is written there cannot be read back")
        return found

    def _row(self, row: int, written: tuple[str, np.ndarray]) -> dict[str, Any] | None:
        path, bounds = written
        start, end = bounds[row : row + 2].tolist()
        try:
            data = filesystem.read_part(path, start, end - start)
            body = data[_CHECKSUM.size :]
            sound = data[: _CHECKSUM.size] == self._checksum(row, body)
            return self._decoder.decode(body) if sound else None
        except (OSError, _Mismatch):
            return None

    def _checksum(self, row: int, data: bytes) -> bytes:
        """It covers the row's place too, so that a sound row in another's place does not pass."""
        place = google_crc32c.value(f"{self._entry.name} {self._number} {row}".encode())
        return _CHECKSUM.pack(google_crc32c.extend(place, data))

    def _stored(self) -> tuple[str, np.ndarray] | None:
        """The copy's path, and where its rows start."""
        length = 8 * (self._count + 1)
        try:
            path = str(self._entry.path(str(self._number)))
            end = os.path.getsize(path) - length
            bounds = np.frombuffer(filesystem.read_part(path, end, length), "<i8")
        except (OSError, ValueError):
            return None
        sound = bounds[0] == 0 and bounds[-1] == end and np.all(bounds[1:] > bounds[:-1])
        return (path, bounds) if sound else None

    def _write(self) -> tuple[str, np.ndarray]:
        bounds, finder = [0], self._span and _Finder(self._original, *self._span)
        with self._entry.writing(str(self._number)) as file:
            for place, row in enumerate(self._rows()):
                data = _ENCODER.encode(finder.noted(row) if finder else row)
                file.write(self._checksum(place, data) + data)
                bounds.append(bounds[-1] + _CHECKSUM.size + len(data))
            file.write(np.array(bounds, "<i8").tobytes())
        return str(self._entry.path(str(self._number))), np.array(bounds)


class _Finder:
    """Looks for values in a stretch of a file, each after the one before."""

    def __init__(self, path: str, offset: int, length: int) -> None:
        self._path, self._place, self._end = path, offset, offset + length

    def noted(self, value: Any) -> Any:
        """A row with its large values replaced by their places, where they have one."""
        if isinstance(value, dict):
            return {key: self.noted(entry) for key, entry in value.items()}
        if not isinstance(value, bytes) or self._place >= self._end:
            return value
        found = filesystem.read_part(self._path, self._place, len(value) + _SEARCHED).find(value)
        if found < 0:
            return value
        start, self._place = self._place + found, self._place + found + len(value)
        if len(value) < SMALLEST_NOTED:
            return value
        return msgspec.msgpack.Ext(0, _PLACE.pack(start, len(value), google_crc32c.value(value)))


class _Fetcher:
    def __init__(self, path: str) -> None:
        self._path = path

    def __call__(self, code: int, place: memoryview) -> bytes:
        offset, length, checksum = _PLACE.unpack(place)
        try:
            data = filesystem.read_part(self._path, offset, length)
        except OSError as error:
            raise BrokenImage(f"cannot be read: {error.strerror}") from None
        if google_crc32c.value(data) != checksum:
            raise _Mismatch
        return data
