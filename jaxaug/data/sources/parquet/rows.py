"""Parquet files as rows, with the class names that Hugging Face writes into them."""

import bisect
import collections
import contextlib
import copy
import functools
import itertools
import json
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jaxaug.data.example import BrokenImage
from jaxaug.data.findings import Findings
from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.parquet.partitions import partitions
from jaxaug.data.sources.parquet.row_copies import SMALLEST_NOTED, RowCopy, cannot_keep
from jaxaug.data.sources.source import Reading
from jaxaug.data.storage import cache, filesystem
from jaxaug.data.storage.paths import ids_of_records
from jaxaug.data.storage.shards import index_each
from jaxaug.data.storage.snapshots import Snapshot
from jaxaug.errors import BucketError, InputError, reason_of

MEMORY_BYTES = 256 << 20
"""Of row groups that are kept decoded."""
_BLOCKS_IN_A_GROUP = 2  # a group is read for each of its blocks, so one with more is copied
_ROWS_AT_ONCE = 64
_READ_BYTES = 4 << 20


class _File(NamedTuple):
    snapshot: Snapshot
    entry: cache.Entry
    metadata: Any

    @property
    def path(self) -> str:
        return self.snapshot.path


class _Group(NamedTuple):
    file: _File
    number: int
    first_row: int
    rows: int
    bytes: int


class ParquetRows(Rows):
    """A row group can only be read whole. It stays in memory while its rows are wanted in turn.

    For a shuffled order, each group of a large set is instead read once into a `RowCopy`. With
    blocks, only their own rows stay in memory, and a group of many blocks is copied too.
    """

    def __init__(self, title: str, paths: Sequence[str], findings: Findings) -> None:
        self.title = title
        self._files = [file for file in index_each(paths, _footer, findings, None)[1] if file]
        for file in self._files[:1]:
            self.features = _features(file)
        for file in self._files[1:]:
            if _features(file) != self.features or _names(file) != _names(self._files[0]):
                reason = f"it has other columns or classes than {self._files[0].path}."
                findings.refuse(file.path, reason)
                self._files.remove(file)
        self._partitions = partitions(paths, {name for x in self._files[:1] for name in _names(x)})
        folders = {os.path.dirname(path) for path in paths if not filesystem.is_remote(path)}
        self.folder = folders.pop() if len(folders) == 1 else None
        self._groups = [group for file in self._files for group in _groups(file)]
        self._firsts = [0, *itertools.accumulate(group.rows for group in self._groups)]
        self._fits = sum(group.bytes for group in self._groups) <= MEMORY_BYTES
        self._copies: dict[int, RowCopy] = {}
        self._locks = [threading.Lock() for _ in self._groups]
        self._block: int | None = None
        self._blocks: Callable[[int], dict[int, list[dict[str, Any]]]]
        """By a block's number: its rows from each group that has been read for it."""
        self._lease: cache.Lease | None = None
        largest = max((group.bytes for group in self._groups), default=1)
        self._keep(len(self._groups) if self._fits else max(4, MEMORY_BYTES // largest))
        self._copy_groups_over(math.inf)

    def __len__(self) -> int:
        return self._firsts[-1]

    def name(self, index: int) -> str:
        group = self._groups[place := bisect.bisect_right(self._firsts, index) - 1]
        return f"{group.file.path}, row {group.first_row + index - self._firsts[place]}"

    def file_ids(self) -> np.ndarray:
        """As `Source.file_ids`."""
        counts = ((file.path, sum(group.rows for group in _groups(file))) for file in self._files)
        ids = (ids_of_records(path, np.arange(count)) for path, count in counts)
        return np.concatenate([np.zeros(0, np.int64), *ids])

    def reader(self, reading: Reading) -> Rows:
        if self._fits or not (reading.block or reading.any_order):
            return self
        own = copy.copy(self)
        own._block = reading.block
        own._blocks = functools.lru_cache(reading.blocks_kept)(lambda _: {})
        own._keep(0)
        own._copy_groups_over(_BLOCKS_IN_A_GROUP * (reading.block or 0))
        return own

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        place = bisect.bisect_right(self._firsts, index) - 1
        stored = self._stored_row(place, index)
        own = self._partitions[self._groups[place].file.path]
        return {**stored, **own} if own else stored

    def _stored_row(self, place: int, index: int) -> Mapping[str, Any]:
        group, row = self._groups[place], index - self._firsts[place]
        try:
            if place in self._copied:
                return self._from_copy(place, row)
            with self._locks[place]:  # so that threads that want one group read it once
                if self._block:
                    return self._from_block(place, row, *divmod(index, self._block), self._block)
                return self._decoded(place)[row]
        finally:  # after an error too, since a rewritten file looks like a damaged one
            group.file.snapshot.check()

    def column(self, key: str) -> list[Any]:
        values = []
        for file in self._files:
            if key in (own := self._partitions[file.path]):
                values += [own[key]] * file.metadata.num_rows
                continue
            try:
                with _reading(file.snapshot):
                    table = _opened(file.snapshot, file.metadata).read([key], use_threads=False)
                    values += table[key].to_pylist()
            except BrokenImage as error:
                raise InputError(f"{file.path}: {error}.") from None
        return values

    def _from_block(self, place: int, row: int, number: int, offset: int, size: int) -> Any:
        """The row is at `offset` in block `number`, which may start in another group."""
        parts, first = self._blocks(number), max(row - offset, 0)
        if place not in parts:
            parts[place] = list(_read(self._groups[place]))[first : row - offset + size]
        return parts[place][row - first]

    def _from_copy(self, place: int, row: int) -> dict[str, Any]:
        file = (group := self._groups[place]).file
        try:
            with self._locks[place]:
                if place not in self._copies:
                    rows, span = functools.partial(_read, group), _plain_span(group)
                    self._copies[place] = RowCopy(
                        file.entry, group.number, group.rows, rows, file.path, span
                    )
            return self._copies[place][row]
        except OSError as error:
            raise self._cannot_keep(group.file.path, error) from None

    def _copy_groups_over(self, rows: float) -> None:
        """From now on, those groups and any that is too large for memory are read from a copy."""
        large = (x.rows > rows or _is_huge(x) for x in self._groups)
        self._copied = {place for place, x in enumerate(large) if x and not self._fits}
        sizes = collections.Counter[str]()
        for group in map(self._groups.__getitem__, self._copied):
            sizes[group.file.entry.name] += _copy_bytes(group)
        try:
            self._lease = cache.Lease(sizes) if sizes else None
        except cache.NoRoom as error:
            raise self._cannot_keep(self.title, error) from None

    def _cannot_keep(self, title: str, error: OSError) -> InputError:
        rows = max(group.rows for group in self._groups)
        return cannot_keep(title, error, None if any(map(_is_huge, self._groups)) else rows)

    def _keep(self, count: int) -> None:
        groups = self._groups  # not `self`, or its rows would last until a garbage collection
        self._decoded = functools.lru_cache(count)(lambda place: list(_read(groups[place])))


@contextlib.contextmanager
def _reading(file: Snapshot) -> Iterator[None]:
    try:
        yield
    except BucketError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise BrokenImage(f"it cannot be read as Parquet: {reason_of(error)}") from None
    finally:
        file.check(just_read=True)


def _opened(file: Snapshot, metadata: Any = None) -> Any:
    stream = filesystem.Seekable(file.path, file.size)
    options = {"buffer_size": _READ_BYTES, "pre_buffer": False, "page_checksum_verification": True}
    return pq.ParquetFile(stream, metadata=metadata, **options)


def _footer(snapshot: Snapshot) -> _File | None:
    entry = snapshot.cached("rows")
    try:
        with _reading(snapshot):
            file = _File(snapshot, entry, _opened(snapshot).metadata)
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
    with _reading(group.file.snapshot):
        opened = _opened(group.file.snapshot, group.file.metadata)
        for batch in opened.iter_batches(_ROWS_AT_ONCE, [group.number], use_threads=False):
            count += len(batch)
            yield from batch.to_pylist()
    if count != group.rows:
        raise BrokenImage(f"its row group has {count} rows, and not {group.rows}")


def _is_huge(group: _Group) -> bool:
    return group.bytes > MEMORY_BYTES // 4


def _copy_bytes(group: _Group) -> int:
    """About the size of a group's copy."""
    span = _plain_span(group)
    noted = span[1] if span and span[1] >= SMALLEST_NOTED * group.rows else 0
    return max(group.bytes - noted, 0)


def _plain_span(group: _Group) -> tuple[int, int] | None:
    """The offset and length of the largest column, if that lies uncompressed on a local disk."""
    stored = group.file.metadata.row_group(group.number)
    chunks = map(stored.column, range(stored.num_columns))
    chunk = max(chunks, key=lambda x: x.total_compressed_size)
    if chunk.compression != "UNCOMPRESSED" or group.file.snapshot.is_remote:
        return None
    return chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size
