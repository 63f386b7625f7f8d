"""Parts of files, on a local disk or at a URL that TensorFlow reads, such as gs://."""

import contextlib
import glob
import io
import itertools
import math
import os
import re
import stat
from collections.abc import Iterator
from typing import Any

from braceexpand import braceexpand

from jaxaug._util import limits, stalls
from jaxaug.data.example import BrokenImage
from jaxaug.errors import InputError

_RANGE = re.compile(r"\{(-?\d{1,99})\.\.(-?\d{1,99})")


def is_remote(path: str) -> bool:
    return "://" in path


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
        with _remote() as gfile:
            return sorted(gfile.glob(pattern))
    if os.path.isfile(pattern):
        return [pattern]
    base, rest = os.path.split(pattern)
    while base and not os.path.isdir(base):
        base, part = os.path.split(base)
        rest = os.path.join(part, rest)
    found = glob.glob(os.path.join(glob.escape(base), rest), recursive=recursive)
    return sorted(filter(os.path.isfile, found))


def exists(path: str) -> bool:
    if is_remote(path):
        with _remote() as gfile:
            return gfile.exists(path)
    return os.path.isfile(path)


def nothing_at(source: str) -> InputError:
    return InputError(f"There is no folder or file at {source}, and no file matches it.")


def size_and_time(path: str) -> tuple[int, int]:
    if is_remote(path):
        with _remote() as gfile:
            remote = gfile.stat(path)
        return remote.length, remote.mtime_nsec
    local = os.stat(path)
    return local.st_size, local.st_mtime_ns


def read_part(path: str, offset: int, length: int) -> bytes:
    """Returns less at the file's end."""
    return stalls.watched(_read_part, path, offset, length)


def _read_part(path: str, offset: int, length: int) -> bytes:
    if is_remote(path):
        with _remote() as gfile, gfile.GFile(path, "rb") as file:
            file.seek(offset)
            return file.read(length)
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
    return read_part(path, 0, size_and_time(path)[0])


def read_file(path: str) -> bytes:
    """One example's file."""
    try:
        return read_all(path) if is_remote(path) else read_local(path)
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


@contextlib.contextmanager
def _remote() -> Iterator[Any]:
    """Gives TensorFlow's file system, and turns its errors into the system's."""
    from jaxaug.data.batching.tf_setup import tf  # takes seconds, and a local path does without

    try:
        yield tf.io.gfile
    except tf.errors.OpError as error:
        raise OSError(0, error.message) from None
