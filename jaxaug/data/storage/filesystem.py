"""Parts of files, on a local disk or in a bucket.

A disk fails with an `OSError`, and a bucket with a `BucketError`.
"""

import contextlib
import fnmatch
import glob
import io
import itertools
import math
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import Any

from braceexpand import braceexpand

from jaxaug._util import limits, stalls
from jaxaug._util.threads import in_order
from jaxaug.data.example import BrokenImage
from jaxaug.data.storage import buckets
from jaxaug.data.storage.buckets import is_remote
from jaxaug.errors import InputError

_RANGE = re.compile(r"\{(-?\d{1,99})\.\.(-?\d{1,99})")


def matching(pattern: str, recursive: bool = False) -> list[str]:
    """The files that a glob matches. Folders in it that exist as written are taken literally.

    Braces, as in {000..146} or {a,b}, name each of their files, whether that is there or not.
    """
    if (found := _globbed(pattern, recursive)) or "{" not in pattern:
        return found
    ranges = (abs(int(last) - int(first)) + 1 for first, last in _RANGE.findall(pattern))
    if math.prod(ranges) > limits.SHARDS:  # braceexpand would first list them all
        raise InputError(f"{pattern} names over {limits.SHARDS} files.")
    with contextlib.suppress(ValueError):  # a brace that is left open
        names = itertools.islice(braceexpand(pattern, escape=False), limits.SHARDS + 1)
        for name in filter(pattern.__ne__, names):
            found += _globbed(name, recursive) if glob.has_magic(name) else [name]
    if len(found) > limits.SHARDS:
        raise InputError(f"{pattern} names over {limits.SHARDS} files.")
    return found


def _globbed(pattern: str, recursive: bool) -> list[str]:
    if is_remote(pattern):
        return _in_bucket(pattern)
    if os.path.isfile(pattern):
        return [pattern]
    base, rest = os.path.split(pattern)
    while base and not os.path.isdir(base):
        base, part = os.path.split(base)
        rest = os.path.join(part, rest)
    found = glob.glob(os.path.join(glob.escape(base), rest), recursive=recursive)
    return sorted(filter(os.path.isfile, found))


def _in_bucket(pattern: str) -> list[str]:
    """One listing, of the folder before the first wildcard. No wildcard matches a slash."""
    if not glob.has_magic(pattern):
        return [pattern] if "{" not in pattern and buckets.exists(pattern) else []
    parts = pattern.split("/")
    first = max(3, next(place for place, part in enumerate(parts) if glob.has_magic(part)))
    folder, wanted = "/".join(parts[:first]), parts[first:]

    def fits(names: list[str]) -> bool:
        return len(names) == len(wanted) and all(map(fnmatch.fnmatchcase, names, wanted))

    files = [] if "{" in folder else buckets.files_in(folder, recursive=len(wanted) > 1)
    return [f"{folder}/{name}" for name in files if fits(name.split("/"))]


def exists(path: str) -> bool:
    return buckets.exists(path) if is_remote(path) else os.path.isfile(path)


def nothing_at(source: str) -> InputError:
    return InputError(f"There is no folder or file at {source}, and no file matches it.")


def sizes(paths: Iterable[str]) -> Iterator[int | None]:
    """None for a file that is not there. Many are looked at at once."""

    def size(path: str) -> int | None:
        with contextlib.suppress(FileNotFoundError, buckets.NotFound):
            return buckets.version(path)[0] if is_remote(path) else os.stat(path).st_size
        return None

    return in_order(size, paths, 16)


def read_part(path: str, offset: int, length: int) -> bytes:
    """Returns less at the file's end."""
    return stalls.watched(_read_part, path, offset, length)


def _read_part(path: str, offset: int, length: int) -> bytes:
    if is_remote(path):
        return buckets.read_part(path, offset, length)
    descriptor = _open(path)
    try:
        return os.pread(descriptor, length, offset)
    finally:
        os.close(descriptor)


def read_local(path: str) -> bytes:
    """A whole regular file. A pipe or a device, which might never end, is an `OSError`."""
    return stalls.watched(_read_local, path)


def _read_local(path: str) -> bytes:
    # Four system calls where open() makes seven, each of which hands Python's lock over.
    descriptor = _open(path)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        data = os.read(descriptor, status.st_size + 1)
        if len(data) != status.st_size:  # a file system that gives a part at a time
            data += io.FileIO(descriptor, closefd=False).readall()
        return data
    finally:
        os.close(descriptor)


def _open(path: str) -> int:
    try:
        return os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # else a pipe waits for its writer
    except BlockingIOError:  # a file server has to give up its lease on the file first
        return os.open(path, os.O_RDONLY)


def read_all(path: str) -> bytes:
    return b"".join(buckets.read(path)) if is_remote(path) else read_local(path)


def read_file(path: str) -> bytes:
    """One example's file."""
    try:
        return read_all(path)
    except buckets.NotFound:
        raise BrokenImage("cannot be read: there is no such file") from None
    except OSError as error:
        raise BrokenImage(f"cannot be read: {error.strerror}") from None


class Seekable(io.RawIOBase):
    """A local or remote file as a file object. It holds nothing open."""

    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._place = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(0, offset + (0, self._place, self._size)[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._place)
        data = read_part(self._path, self._place, length) if length > 0 else b""
        memoryview(buffer).cast("B")[: len(data)] = data
        self._place += len(data)
        return len(data)
