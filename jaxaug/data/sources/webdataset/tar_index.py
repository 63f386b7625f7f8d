"""Where each sample of a WebDataset tar file lies, and each of its members.

A sample is the neighbouring members whose paths agree up to the first dot of the file's name.
Nothing is unpacked, so no member's name ever becomes a path.
"""

import array
import io
import tarfile
from typing import NamedTuple

import numpy as np

from jaxaug._util import limits
from jaxaug.data.storage import filesystem
from jaxaug.data.storage.snapshots import Snapshot
from jaxaug.errors import InputError, brief

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_END = bytes(tarfile.BLOCKSIZE)
_READ_BYTES = {False: 16 << 10, True: 4 << 20}  # at once, by whether the file is remote


class TarIndex(NamedTuple):
    bounds: np.ndarray
    """Where each sample's bytes start, and the last one's end."""
    endings: np.ndarray
    """Each kind of member's, such as "jpg" and "cls"."""
    members: np.ndarray
    """(samples, endings, 2): the start from the sample's, and the size or else -1."""
    keys: np.ndarray
    """The bytes of the samples' shared paths, each ended by a zero."""


EMPTY = TarIndex(np.zeros(1, int), np.array([], str), np.zeros((0, 0, 2), int), np.zeros(0, "B"))


def tar_index(file: Snapshot) -> TarIndex:
    """From the cache, or by a scan. An `InputError` does not repeat the path."""
    entry = file.cached("tar")
    if stored := entry.load():
        with np.load(io.BytesIO(stored)) as arrays:
            return TarIndex(*(arrays[name] for name in TarIndex._fields))
    try:
        index = _scan(file.path, file.size)
    finally:
        file.check(just_read=True)
    np.savez(buffer := io.BytesIO(), **index._asdict())
    entry.store(buffer.getvalue())
    return index


def _scan(path: str, size: int) -> TarIndex:
    step = _READ_BYTES[filesystem.is_remote(path)]
    stream = io.BufferedReader(filesystem.Seekable(path, size), step)
    if stream.peek(8).startswith(_COMPRESSED):
        raise InputError("it is compressed. Unpack it to a plain .tar, to allow random access.")
    starts, keys, endings, end = list[int](), list[str](), dict[str, int](), 0
    table, seen = array.array("q"), set[str]()
    try:
        tar = tarfile.TarFile(fileobj=stream)
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            if member.size < 0:
                raise tarfile.ReadError("a size is negative")
            folder, slash, name = member.name.rpartition("/")
            stem, dot, ending = name.partition(".")
            if member.isdir() or not (stem and dot) or member.name.startswith("__"):
                continue
            if not member.isreg() or member.issparse() or member.size >= 2**30:
                raise InputError(
                    f"its member {brief(member.name)} is a link, sparse or over 1 GiB."
                )
            if keys[-1:] != [key := folder + slash + stem]:
                keys.append(key)
                starts.append(member.offset_data)
                seen.clear()
            if (ending := ending.lower()) in seen:
                raise InputError(f"it has the member {brief(member.name)} twice.")
            seen.add(ending)
            if (kind := endings.setdefault(ending, len(endings))) == limits.TAR_KINDS:
                raise InputError(
                    f"its members have over {limits.TAR_KINDS} endings, such as {brief(ending)}. "
                    "A sample's name ends at its first dot."
                )
            table.extend((len(keys) - 1, kind, member.offset_data - starts[-1], member.size))
            end = member.offset_data + member.size
    except InputError:
        raise
    except (tarfile.TarError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise InputError(f"it is no tar file, or is damaged or cut short: {error}.") from None
    # tarfile takes a damaged header for the end.
    if filesystem.read_part(path, min(tar.offset, size), len(_END)) != _END:
        raise InputError(f"it is damaged or cut short at byte {tar.offset}.")
    rows = np.array(table).reshape(-1, 4)
    members = np.full((len(keys), len(endings), 2), -1, np.int64)
    members[rows[:, 0], rows[:, 1]] = rows[:, 2:]
    text = "".join(f"{key.replace(chr(0), '')}\0" for key in keys).encode(errors="surrogateescape")
    small = members.astype(np.int32) if members.max(initial=0) < 2**31 else members
    bounds = np.array([*starts, end])
    return TarIndex(bounds, np.array(list(endings), str), small, np.frombuffer(text, np.uint8))
