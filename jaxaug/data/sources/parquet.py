"""Parquet files as rows, with the class names that Hugging Face writes into them."""

import bisect
import contextlib
import functools
import itertools
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from jaxaug.data.findings import Findings
from jaxaug.data.sources import storage
from jaxaug.data.sources.base import BrokenImage
from jaxaug.data.sources.row_copies import RowCopy
from jaxaug.data.sources.rows import Rows
from jaxaug.data.sources.shards import index_each
from jaxaug.errors import InputError, reason_of

MEMORY_BYTES = 256 << 20
"""Of row groups that are kept decoded."""
_ROWS_AT_ONCE = 64
_READ_BYTES = 4 << 20


class _File(NamedTuple):
    path: str
    size: int
    cache: Path
    metadata: Any


class _Group(NamedTuple):
    file: _File
    number: int
    first_row: int
    rows: int
    bytes: int


class Parquet(Rows):
    """A row group can only be read whole. It stays in memory while its rows are wanted in turn.

    For a shuffled order, each group of a large set is instead read once into a `RowCopy`.
    """

    def __init__(self, title: str, paths: Sequence[str], findings: Findings) -> None:
        self.title = title
        self._files = [file for file in index_each(paths, _footer, findings, None) if file]
        for file in self._files[:1]:
            self.features = _features(file)
        for file in self._files[1:]:
            if _features(file) != self.features or _names(file) != _names(self._files[0]):
                reason = f"it has other columns or classes than {self._files[0].path}."
                findings.refuse(file.path, reason)
                self._files.remove(file)
        self._groups = [group for file in self._files for group in _groups(file)]
        self._firsts = [0, *itertools.accumulate(group.rows for group in self._groups)]
        self._fits = sum(group.bytes for group in self._groups) <= MEMORY_BYTES
        self._copies: dict[int, RowCopy] = {}
        self._locks = [threading.Lock() for _ in self._groups]
        self._shuffled, self._largest = False, max((g.bytes for g in self._groups), default=1)
        self._keep(len(self._groups) if self._fits else max(4, MEMORY_BYTES // self._largest))

    def __len__(self) -> int:
        return self._firsts[-1]

    def name(self, index: int) -> str:
        group = self._groups[place := bisect.bisect_right(self._firsts, index) - 1]
        return f"{group.file.path}, row {group.first_row + index - self._firsts[place]}"

    def expect_any_order(self) -> None:
        if not self._fits:
            self._shuffled = True
            self._keep(0)

    def read_in_blocks(self, block: int, kept: int) -> bool:
        groups_in_a_block = -(-block * len(self._groups) // len(self))
        self._keep(kept * groups_in_a_block)
        return True

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        place = bisect.bisect_right(self._firsts, index) - 1
        group, row = self._groups[place], index - self._firsts[place]
        with self._locks[place]:  # so that threads that want one group read it once
            if self._fits or not (self._shuffled or group.bytes > MEMORY_BYTES // 4):
                return self._decoded(place)[row]
            if place not in self._copies:
                self._copies[place] = RowCopy(
                    group.file.cache / str(group.number),
                    group.rows,
                    functools.partial(_read, group),
                    group.file.path,
                    _plain_span(group),
                )
        return self._copies[place][row]

    def column(self, key: str) -> list[Any]:
        values = []
        for file in self._files:
            try:
                with _reading():
                    values += _opened(file).read([key], use_threads=False)[key].to_pylist()
            except BrokenImage as error:
                raise InputError(f"{file.path}: {error}.") from None
        return values

    def _keep(self, count: int) -> None:
        groups = self._groups  # not `self`, or its rows would last until a garbage collection
        self._decoded = functools.lru_cache(count)(lambda place: list(_read(groups[place])))


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise BrokenImage(f"it cannot be read as Parquet: {reason_of(error)}") from None


def _opened(file: _File) -> Any:
    stream = storage.Seekable(file.path, file.size)
    options = {"buffer_size": _READ_BYTES, "pre_buffer": False, "page_checksum_verification": True}
    return pq.ParquetFile(stream, metadata=file.metadata, **options)


def _footer(path: str) -> _File | None:
    size, cache = storage.size_and_cache(path, ".rows")
    try:
        with _reading():
            file = _File(path, size, cache, _opened(_File(path, size, cache, None)).metadata)
            _names(file)
            return file
    except BrokenImage as error:
        raise InputError(f"{error}.") from None


def _names(file: _File) -> set[str]:
    return set(file.metadata.schema.to_arrow_schema().names)


def _features(file: _File) -> dict[str, Any]:
    notes = file.metadata.schema.to_arrow_schema().metadata or file.metadata.metadata or {}
    try:
        return dict(json.loads(notes.get(b"huggingface", "{}")).get("info", {}).get("features", {}))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{file.path}: Hugging Face's metadata in it is damaged.") from None


def _groups(file: _File) -> Iterator[_Group]:
    first = 0
    for number in range(file.metadata.num_row_groups):
        group = file.metadata.row_group(number)
        if group.num_rows > 0:
            yield _Group(file, number, first, group.num_rows, max(group.total_byte_size, 1))
            first += group.num_rows


def _read(group: _Group) -> Iterator[dict[str, Any]]:
    count = 0
    with _reading():
        batches = _opened(group.file).iter_batches(_ROWS_AT_ONCE, [group.number], use_threads=False)
        for batch in batches:
            count += len(batch)
            yield from batch.to_pylist()
    if count != group.rows:
        raise BrokenImage(f"its row group has {count} rows, and not {group.rows}")


def _plain_span(group: _Group) -> tuple[int, int] | None:
    """The offset and length of the largest column, if that lies uncompressed on a local disk."""
    stored = group.file.metadata.row_group(group.number)
    chunk = max(
        map(stored.column, range(stored.num_columns)), key=lambda x: x.total_compressed_size
    )
    if chunk.compression != "UNCOMPRESSED" or storage.is_remote(group.file.path):
        return None
    return chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size
