"""WebDataset's tar shards."""

import copy
import functools
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxaug.data.example import IMAGE_SUFFIXES, BrokenImage
from jaxaug.data.findings import Findings
from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.items.source import Items
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Reading
from jaxaug.data.sources.webdataset import tar_index
from jaxaug.data.storage.shards import Shards, index_each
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
        return TarRows(source.path, source.shards(*self.shard_endings), self.findings)


class TarRows(Rows):
    """A sample's "jpg" or "png" is its "image", and "mask.png" its "mask".

    The keys of its "json" are fields of their own.
    """

    def __init__(self, title: str, paths: Sequence[str], findings: Findings) -> None:
        self.title = title
        files, self._indices = index_each(paths, tar_index.tar_index, findings, tar_index.EMPTY)
        self._shards = Shards(files, [index.bounds for index in self._indices])
        self._endings = [index.endings.tolist() for index in self._indices]

    def __len__(self) -> int:
        return len(self._shards)

    def name(self, index: int) -> str:
        file, place = self._shards.locate(index)
        keys = self._indices[file].keys
        ends = _key_ends(keys.tobytes())
        key = keys[ends[place - 1] + 1 if place else 0 : ends[place]].tobytes()
        return f"{self._shards.paths[file]}, sample {key.decode(errors='surrogateescape')}"

    def file_ids(self) -> np.ndarray:
        """As `Source.file_ids`."""
        return self._shards.file_ids()

    def reader(self, reading: Reading) -> Rows:
        own = copy.copy(self)
        own._shards = self._shards.in_blocks(reading.block, reading.blocks_kept)
        return own

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        file, place = self._shards.locate(index)
        data, first, end = self._shards.span(file, place)
        if len(data) < end:
            raise BrokenImage("the shard has been cut short")
        members = self._indices[file].members[place].tolist()
        item: dict[str, Any] = {}
        for ending, (start, size) in zip(self._endings[file], members, strict=True):
            if size >= 0:
                try:
                    _add(item, ending, data[first + start : first + start + size])
                except (ValueError, OSError, EOFError, RecursionError, MemoryError) as error:
                    raise BrokenImage(f"its .{ending} is damaged: {reason_of(error)}") from None
        return item


@functools.lru_cache(4)
def _key_ends(keys: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(keys, np.uint8) == 0)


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
