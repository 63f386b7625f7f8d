"""Parts of files, on a local disk or at a URL that TensorFlow reads, such as gs://."""

import contextlib
import glob
import io
import os
import stat
from collections.abc import Iterator
from typing import Any

from jaxaug.data import stalls
from jaxaug.errors import InputError


def is_remote(path: str) -> bool:
    return "://" in path


def matching(pattern: str) -> list[str]:
    """The files that a glob matches. Folders in it that exist as written are taken literally."""
    if is_remote(pattern):
        with _remote() as gfile:
            return sorted(gfile.glob(pattern))
    if os.path.isfile(pattern):
        return [pattern]
    base, rest = os.path.split(pattern)
    while base and not os.path.isdir(base):
        base, part = os.path.split(base)
        rest = os.path.join(part, rest)
    return sorted(filter(os.path.isfile, glob.glob(os.path.join(glob.escape(base), rest))))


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


@contextlib.contextmanager
def _remote() -> Iterator[Any]:
    """Gives TensorFlow's file system, and turns its errors into the system's."""
    from jaxaug.data.tf_setup import tf  # takes seconds, and a local path does without

    try:
        yield tf.io.gfile
    except tf.errors.OpError as error:
        raise OSError(0, error.message) from None
