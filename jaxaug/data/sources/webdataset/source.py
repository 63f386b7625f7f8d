"""WebDataset's tar shards."""

import copy
import functools
import io
import json
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxaug.data.example import IMAGE_SUFFIXES, BrokenImage
from jaxaug.data.findings import Findings
from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.items.source import Items
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Reading
from jaxaug.data.sources.webdataset.tar_index import index_of, tar_index
from jaxaug.data.storage.shards import Shards, index_each
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import reason_of

_PICTURES = {suffix[1:] for suffix in IMAGE_SUFFIXES}
_NUMBERS, _TEXTS = {"cls", "cls2", "class", "label", "index", "id"}, {"txt", "text", "caption"}


class WebDataset(Items):
    """WebDataset's tar shards. Pickles in them are never loaded.

    Args:
        source: A file, a glob, or a pattern such as "train-{000..146}.tar". It may be in a bucket.

    Example:
        >>> len(jaxaug.data.WebDataset("shards/train-{0..1}.tar"))
        6
    """

    takes_path = True
    shard_endings = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")

    def rows_in(self, source: Place) -> Rows:
        return TarRows(source.path, self.shards_at(source), self.findings)


class TarRows(Rows):
    """A sample's "jpg" or "png" is its "image", and "mask.png" its "mask".

    The keys of its "json" are fields of their own.
    """

    label_keys = ("cls",)
    no_label_hint = " A sample's label is its .cls file. For a tar of class folders, unpack it."

    def __init__(self, title: str, paths: Sequence[str], findings: Findings) -> None:
        self.title, ended = title, threading.Event()
        try:
            scan = functools.partial(tar_index, stop=ended)
            self._files, self._indices = index_each(paths, scan, findings, index_of([]))
        finally:  # after Ctrl-C, Python would wait for the scans
            ended.set()
        self._shards = Shards(self._files, [index.bounds for index in self._indices])
        self._endings = [index.endings.tolist() for index in self._indices]
        self._key_starts: dict[int, np.ndarray] = {}
        for path, index in zip(paths, self._indices, strict=True):
            others = index.others.tobytes().decode(errors="surrogateescape").split("\0")[:-1]
            findings.pass_over("are hidden, or have no ending", [f"{path}, {x}" for x in others])

    def __len__(self) -> int:
        return len(self._shards)

    def name(self, index: int) -> str:
        file, place = self._shards.locate(index)
        keys = self._indices[file].keys
        if file not in self._key_starts:
            self._key_starts[file] = np.append(0, np.flatnonzero(keys == 0) + 1)
        start, end = self._key_starts[file][place : place + 2]
        key = keys[start : end - 1].tobytes()
        return f"{self._shards.paths[file]}, sample {key.decode(errors='surrogateescape')}"

    def file_ids(self) -> np.ndarray:
        """As `Source.file_ids`."""
        return self._shards.file_ids()

    def extent(self, index: int) -> Extent | None:
        return self._shards.extent(index)

    def reader(self, reading: Reading) -> Rows:
        own = copy.copy(self)
        own._shards = self._shards.in_blocks(reading.block, reading.blocks_kept)
        return own

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        file, place = self._shards.locate(index)
        members = zip(self._endings[file], self._indices[file].members[place].tolist(), strict=True)
        together = self._indices[file].bounds[-1] > 0
        whole, first, _ = self._shards.span(file, place) if together else (b"", 0, 0)
        item: dict[str, Any] = {}
        for ending, (start, size) in members:
            if size < 0:
                continue
            start += first
            data = whole[start : start + size] if together else self._apart(file, start, size)
            if len(data) < size:
                raise BrokenImage("the shard has been cut short")
            try:
                _add(item, ending, data)
            except (ValueError, OSError, EOFError, RecursionError, MemoryError) as error:
                raise BrokenImage(f"its .{ending} is damaged: {reason_of(error)}") from None
        return item

    def _apart(self, file: int, start: int, size: int) -> bytes:
        try:
            return self._files[file].read(start, size)
        except OSError as error:
            raise BrokenImage(f"cannot be read: {error.strerror}") from None


def _add(item: dict[str, Any], ending: str, data: bytes) -> None:
    name, _, kind = ending.rpartition(".")
    if kind in _PICTURES:
        item[name or (kind if "image" in item else "image")] = data
    elif kind in _NUMBERS:
        text = data.decode().strip()
        item[name or kind] = int(text) if text.removeprefix("-").isdecimal() else text
    elif kind in _TEXTS:
        item[name or kind] = data.decode()
    elif kind == "npy":
        item[name or kind] = np.load(io.BytesIO(data), allow_pickle=False)
    elif kind != "json":
        item[ending] = data
    elif isinstance(value := json.loads(data), dict) and not name:
        item |= {key: entry for key, entry in value.items() if key not in (*item, "image")}
    else:
        item[name or kind] = value
