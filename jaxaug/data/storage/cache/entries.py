"""Reads and writes what is cached of one thing, and deletes what was cached of its past."""

import contextlib
import hashlib
import os
import platform
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jaxaug._util.files import atomic_file
from jaxaug.data.storage.cache import folders, space

_WHOLE, _HOST = "whole", "host-"  # names of parts
_OTHER_HOSTS_SECONDS = 24 * 3600
_DIGEST_BYTES = hashlib.sha256().digest_size


class Entry:
    """What is cached of one `version` of a `subject`. Both are known by their `repr`.

    Making an entry deletes the subject's other versions.
    """

    def __init__(self, kind: str, subject: object, version: object) -> None:
        self.name, self._version = f"{kind}-{_digest(subject)}", _digest(version)
        self._cap, self._own = space.cap(), folders.own_folder()
        self._host = _HOST + _digest(platform.node())
        with contextlib.suppress(OSError):  # a cache that cannot be written can still be read
            folders.prepare(self._own)
            self._delete_other_versions()
            self._mark_as_used()
        self._readable = folders.trusted(self._own)

    def path(self, part: str) -> Path:
        """Where a part is read from, which may not exist. An `OSError` if no folder is trusted."""
        if not self._readable:
            raise FileNotFoundError(self._own)
        return self._file(self._readable, part)

    def load(self) -> bytes | None:
        """What `store` was given, unless that is gone or damaged."""
        try:
            content = self.path(_WHOLE).read_bytes()
        except OSError:
            return None
        data = content[_DIGEST_BYTES:]
        return data if content[:_DIGEST_BYTES] == self._checksum(data) else None

    def store(self, data: bytes) -> None:
        """Keeps `data` if it can. If not, that only costs the time to make it again."""
        if len(data) < self._cap:
            with contextlib.suppress(OSError), self.writing(_WHOLE) as file:
                file.write(self._checksum(data) + data)

    @contextlib.contextmanager
    def writing(self, part: str) -> Iterator[BinaryIO]:
        """A new file for a part, whose reader must notice damage. May raise an `OSError`."""
        folders.prepare(self._own)
        (self._own / self.name).mkdir(0o700, exist_ok=True)
        self._readable = self._own
        self._mark_as_used()
        with atomic_file(path := self._file(self._own, part), durable=False, mode=0o600) as file:
            yield file
            size = file.tell()
        try:
            space.make_room(self._own, self._cap, size)
        except space.NoRoom:
            folders.delete([path])
            raise

    def _file(self, folder: Path, part: str) -> Path:
        return folder / self.name / f"{self._version}.{part}"

    def _checksum(self, data: bytes) -> bytes:
        digest = hashlib.sha256(f"{self.name}{self._version}".encode())
        digest.update(data)
        return digest.digest()

    def _mark_as_used(self) -> None:
        (mark := self._file(self._own, self._host)).touch(0o600)
        os.utime(mark, ns=(now := time.time_ns(), now))  # the system's own stamp is too coarse

    def _delete_other_versions(self) -> None:
        """Spares one that another host has used of late.

        Hosts that share a home folder may each have a file of their own under one path.
        """
        versions: dict[str, list[Path]] = {}
        for file in folders.listed(self._own / self.name, folders.FILE):
            versions.setdefault(file.name.lstrip(".").partition(".")[0], []).append(file)
        versions.pop(self._version, None)
        for files in versions.values():
            marks = [file for file in files if file.suffix.startswith(f".{_HOST}")]
            theirs = folders.statuses(mark for mark in marks if mark.suffix != f".{self._host}")
            if any(time.time() - x.st_mtime < _OTHER_HOSTS_SECONDS for x in theirs.values()):
                folders.delete(set(marks) - set(theirs))
            else:
                folders.delete(files)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
