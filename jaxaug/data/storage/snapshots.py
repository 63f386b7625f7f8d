"""A shard or a table as it was when it was opened. Once it is rewritten, reading it is an error.

Offsets, labels and class names that were taken from the old content do not fit the new.
"""

import contextvars
import os
import time
import uuid
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from jaxaug._util import stalls
from jaxaug.data.storage import buckets, cache, filesystem
from jaxaug.errors import BucketError, InputError

_REMOTE_SECONDS = 5.0  # between two looks at a remote file where not every read needs one

T = TypeVar("T")
_consulted = contextvars.ContextVar[set["Snapshot"] | None]("consulted", default=None)
_at_hand = contextvars.ContextVar[tuple["Extent", bytes] | None]("at_hand", default=None)


class Rewritten(InputError):
    """It is no `BrokenImage`, so `on_error="skip"` does not pass over it."""


class Version(NamedTuple):
    size: int = 0
    modified: int | str = 0
    """In a bucket, the ETag, the generation or the time that the store has set."""
    changed: int = 0
    """The system sets this at every write. `cp -p` and `rsync -t` can only restore `modified`."""


def version_of(path: str) -> Version:
    if filesystem.is_remote(path):
        return Version(*buckets.version(path))
    status = os.stat(path)
    return Version(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Snapshot:
    def __init__(self, path: str, version: Version) -> None:
        self.path, self.size, self.version = path, version.size, version
        self.is_remote, self._next_look = filesystem.is_remote(path), 0.0

    def cached(self, kind: str) -> cache.Entry:
        """The place in the cache for this version of the file."""
        if not self.is_remote:
            return cache.Entry(kind, os.path.realpath(self.path), self.version)
        # In a store that keeps no times, nothing tells one version from the next.
        version = self.version if self.version.modified else uuid.uuid4()
        return cache.Entry(kind, self.path, version)

    def read(self, offset: int, length: int, has_checksum: bool = False) -> bytes:
        """Bytes with a checksum can do without the look that doubles the requests to a bucket."""
        if (at_hand := _at_hand.get()) and at_hand[0] == (self, offset, length):
            return at_hand[1]
        try:
            data = filesystem.read_part(self.path, offset, length)
        except BucketError:  # which is how a bucket refuses a part of the old content
            self.check(just_read=True)
            raise
        self.check(just_read=not has_checksum)
        return data

    def check(self, just_read: bool = False) -> None:
        """Call after reading the file, and whenever something that was read earlier is used."""
        if (consulted := _consulted.get()) is not None:
            consulted.add(self)
        if self.is_remote and not just_read and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _REMOTE_SECONDS  # now, or every thread would look
        try:
            version = stalls.watched(version_of, self.path)
        except (OSError, buckets.NotFound):  # then it has no other content, and a read will name it
            return
        if version != self.version:
            self._next_look = 0.0
            raise Rewritten(
                f"{self.path} has changed since it was opened. Start again to read it as it is now."
            )


class Extent(NamedTuple):
    """The bytes of one `Snapshot.read`."""

    file: Snapshot
    offset: int
    length: int

    def answered_with(self, data: bytes, read: Callable[[int], T], index: int) -> T:
        """Calls `read(index)`, whose read of this extent gets `data` and makes no request."""
        token = _at_hand.set((self, data))
        try:
            return read(index)
        finally:
            _at_hand.reset(token)


def kept_in_memory(read: Callable[[int], T]) -> Callable[[int], T]:
    """Like `functools.cache`, but a result is good only while the files behind it are unchanged."""
    known: dict[int, tuple[T, tuple[Snapshot, ...]]] = {}

    def read_once(index: int) -> T:
        if index in known:
            for file in known[index][1]:
                file.check()
        else:
            token = _consulted.set(files := set[Snapshot]())
            try:
                known[index] = read(index), tuple(files)
            finally:
                _consulted.reset(token)
        return known[index][0]

    return read_once
