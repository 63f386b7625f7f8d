"""Parts of files, on a local disk or at a URL that TensorFlow reads, such as gs://."""

import contextlib
import glob
import os
from collections.abc import Iterator

from jaxaug.data.tf_setup import tf


def is_remote(path: str) -> bool:
    return "://" in path


def matching(pattern: str) -> list[str]:
    """The files that a glob matches. Folders in it that exist as written are taken literally."""
    if is_remote(pattern):
        with _as_os_error():
            return sorted(tf.io.gfile.glob(pattern))
    if os.path.isfile(pattern):
        return [pattern]
    base, rest = os.path.split(pattern)
    while base and not os.path.isdir(base):
        base, part = os.path.split(base)
        rest = os.path.join(part, rest)
    return sorted(filter(os.path.isfile, glob.glob(os.path.join(glob.escape(base), rest))))


def exists(path: str) -> bool:
    with _as_os_error():
        return tf.io.gfile.exists(path) if is_remote(path) else os.path.isfile(path)


def size_and_time(path: str) -> tuple[int, int]:
    if is_remote(path):
        with _as_os_error():
            remote = tf.io.gfile.stat(path)
        return remote.length, remote.mtime_nsec
    local = os.stat(path)
    return local.st_size, local.st_mtime_ns


def read_part(path: str, offset: int, length: int) -> bytes:
    """Returns less at the file's end."""
    if is_remote(path):
        with _as_os_error(), tf.io.gfile.GFile(path, "rb") as file:
            file.seek(offset)
            return file.read(length)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.pread(descriptor, length, offset)
    finally:
        os.close(descriptor)


def read_all(path: str) -> bytes:
    return read_part(path, 0, size_and_time(path)[0])


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(0, error.message) from None
