"""A group of rows in a file of the cache, from which any one row can be read alone.

The file has each row as MessagePack behind its CRC-32C, and then where each starts and the last
ends. An image that lies unchanged in the original is not copied: its place there is noted.
"""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import msgspec
import numpy as np

from jaxaug.data.sources import storage
from jaxaug.data.sources.base import BrokenImage
from jaxaug.errors import InputError
from jaxaug.files import atomic_file

_SMALLEST_NOTED = 8 << 10  # bytes; a second read costs more than a copy of fewer
_SEARCHED = 16 << 10  # bytes after one image, in which the next one's start is looked for
_PLACE, _CHECKSUM = struct.Struct("<QQI"), struct.Struct("<I")
_ENCODER = msgspec.msgpack.Encoder(enc_hook=str)


class RowCopy:
    def __init__(
        self,
        path: Path,
        count: int,
        rows: Callable[[], Iterator[dict[str, Any]]],
        original: str,
        span: tuple[int, int] | None,
    ) -> None:
        """`span` is the offset and length in `original` where the images may lie, in order."""
        self._path, self._count, self._rows = str(path), count, rows
        self._original, self._span = original, span
        self._decoder = msgspec.msgpack.Decoder(ext_hook=_Fetcher(original))
        stored = self._stored_bounds()
        self._bounds = self._write() if stored is None else stored

    def __getitem__(self, row: int) -> dict[str, Any]:
        if (data := self._record(row)) is None:  # the cache was emptied or damaged
            self._bounds = self._write()
            data = self._record(row)
        if data is None:
            raise BrokenImage(f"its copy in {self._path} cannot be read")
        return self._decoder.decode(data)

    def _record(self, row: int) -> bytes | None:
        start, end = self._bounds[row : row + 2].tolist()
        try:
            data = storage.read_part(self._path, start, end - start)
        except OSError:
            return None
        body = data[_CHECKSUM.size :]
        return body if data[: _CHECKSUM.size] == _CHECKSUM.pack(google_crc32c.value(body)) else None

    def _stored_bounds(self) -> np.ndarray | None:
        length = 8 * (self._count + 1)
        try:
            end = storage.size_and_time(self._path)[0] - length
            bounds = np.frombuffer(storage.read_part(self._path, end, length), "<i8")
        except (OSError, ValueError):
            return None
        return (
            bounds if bounds[0] == 0 and bounds[-1] == end and np.all(np.diff(bounds) > 0) else None
        )

    def _write(self) -> np.ndarray:
        bounds, finder = [0], self._span and _Finder(self._original, *self._span)
        try:
            Path(self._path).parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(Path(self._path), durable=False) as file:
                for row in self._rows():
                    data = _ENCODER.encode(finder.noted(row) if finder else row)
                    file.write(_CHECKSUM.pack(google_crc32c.value(data)) + data)
                    bounds.append(bounds[-1] + _CHECKSUM.size + len(data))
                file.write(np.array(bounds, "<i8").tobytes())
        except OSError as error:
            raise InputError(
                f"Cannot keep the rows of {self._original} in {self._path}: {error.strerror}. "
                "Set JAXAUG_CACHE_DIR to a larger disk, or set read_block."
            ) from None
        return np.array(bounds)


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
        found = storage.read_part(self._path, self._place, len(value) + _SEARCHED).find(value)
        if found < 0:
            return value
        start, self._place = self._place + found, self._place + found + len(value)
        if len(value) < _SMALLEST_NOTED:
            return value
        return msgspec.msgpack.Ext(0, _PLACE.pack(start, len(value), google_crc32c.value(value)))


class _Fetcher:
    def __init__(self, path: str) -> None:
        self._path = path

    def __call__(self, code: int, place: memoryview) -> bytes:
        offset, length, checksum = _PLACE.unpack(place)
        try:
            data = storage.read_part(self._path, offset, length)
        except OSError as error:
            raise BrokenImage(f"cannot be read: {error.strerror}") from None
        if google_crc32c.value(data) != checksum:
            raise BrokenImage("the file has changed here since it was opened")
        return data
