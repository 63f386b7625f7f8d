"""Where each sample of a WebDataset tar file lies, and each of its members.

A sample is the members whose paths agree up to the first dot of the file's name. Nothing is
unpacked, so no member's name ever becomes a path.
"""

import array
import io
import re
import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxaug._util import limits
from jaxaug.data.sources.webdataset.tar_members import members
from jaxaug.data.storage.snapshots import Snapshot
from jaxaug.errors import InputError, brief

_METADATA = re.compile(r"__[^/]*__($|/)")  # as the webdataset library has it
_DOTS = "A sample's name ends at its first dot, so rename the files that have more dots."


class TarIndex(NamedTuple):
    bounds: np.ndarray
    """Where each sample's bytes start, and the last one's end. All 0 where members lie apart."""
    endings: np.ndarray
    """Each kind of member's, such as "jpg" and "cls"."""
    members: np.ndarray
    """(samples, endings, 2): the start from the sample's, and the size or else -1."""
    keys: np.ndarray
    """The bytes of the samples' shared paths, each ended by a zero."""
    others: np.ndarray
    """Likewise, the names of the members that belong to no sample."""


def tar_index(file: Snapshot, stop: threading.Event) -> TarIndex:
    """From the cache, or by a scan. An `InputError` does not repeat the path."""
    entry = file.cached("tar")
    if stored := entry.load():
        with np.load(io.BytesIO(stored)) as arrays:
            return TarIndex(*(arrays[name] for name in TarIndex._fields))
    try:
        index = index_of(members(file.path, file.size, stop))
    finally:
        file.check(just_read=True)
    np.savez(buffer := io.BytesIO(), **index._asdict())
    entry.store(buffer.getvalue())
    return index


def index_of(files: Iterable[tuple[str, int, int]]) -> TarIndex:
    """Takes each file's name, offset and length."""
    keys, others, endings = list[str](), list[str](), dict[str, int]()
    sample_of, table = dict[str, int](), array.array("q")
    kinds_in: list[int] = []  # for each sample, a bit for each kind of member that it has
    for path, offset, length in files:
        folder, slash, name = path.rpartition("/")
        stem, dot, ending = name.partition(".")
        if not (stem and dot) or _METADATA.match(path):
            others += [path] * bool(name)
            continue
        if (kind := endings.setdefault(ending.lower(), len(endings))) == limits.TAR_KINDS:
            many = f"its members have over {limits.TAR_KINDS} endings, such as {brief(ending)}."
            raise InputError(f"{many} {_DOTS}")
        sample = sample_of.get(key := folder + slash + stem)
        if sample is None or kinds_in[sample] >> kind & 1:  # shards that were joined repeat keys
            if sample == len(keys) - 1:
                raise InputError(f"it has the member {brief(path)} twice.")
            sample = sample_of[key] = len(keys)
            keys.append(key)
            kinds_in.append(0)
        kinds_in[sample] |= 1 << kind
        table.extend((sample, kind, offset, length))
    samples, kinds, offsets, lengths = np.array(table).reshape(-1, 4).T
    bounds = np.zeros(len(keys) + 1, np.int64)
    if len(keys) and np.all(np.diff(samples) >= 0):
        bounds[:-1] = offsets[samples.searchsorted(np.arange(len(keys)))]
        bounds[-1] = offsets[-1] + lengths[-1]
    places = np.full((len(keys), len(endings), 2), -1, np.int64)
    places[samples, kinds] = np.stack([offsets - bounds[samples], lengths], 1)
    _check_dots(keys, list(endings), places[..., 1] >= 0)
    small = places.astype(np.int32) if places.max(initial=0) < 2**31 else places
    return TarIndex(bounds, np.array(list(endings), str), small, _joined(keys), _joined(others))


def _check_dots(keys: list[str], endings: list[str], present: np.ndarray) -> None:
    """An ending such as "mask.png" names a field, unless only one sample has it."""
    dotted = np.array(["." in ending for ending in endings], bool)
    for kind in np.flatnonzero(dotted & (present.sum(axis=0) == 1) & (len(keys) > 1)):
        sample = present[:, kind].argmax()
        if not np.any(present[sample] & ~dotted):
            name = f"{keys[sample]}.{endings[kind]}"
            raise InputError(f"it has the member {brief(name)}. {_DOTS}")


def _joined(names: list[str]) -> np.ndarray:
    text = "".join(f"{name.replace(chr(0), '')}\0" for name in names)
    return np.frombuffer(text.encode(errors="surrogateescape"), np.uint8)
