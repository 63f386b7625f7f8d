"""Keeps the cache under its cap: the entries that were used longest ago go first.

A shuffled run reads all of its entries all the time, so deleting one would only have it written
again. Such entries are leased and stay, and a run whose entries do not fit is refused.
"""

import contextlib
import errno
import fcntl
import json
import math
import os
import re
import threading
import time
import uuid
import weakref
from collections.abc import Mapping
from pathlib import Path

from jaxaug._util import limits
from jaxaug._util.files import atomic_file
from jaxaug.data.storage.cache import folders
from jaxaug.errors import InputError, brief

_LEASE = re.compile(r"lease-[0-9a-f]{32}")
_ABANDONED_SECONDS = 24 * 3600  # after which an unfinished file's writer is taken for dead
_REFILL = 0.9  # a full cache is cut to this share, so that the next write need not cut it again
_UNCOUNTED = 0.01  # the share of the cap that a process writes before it counts the cache anew

_allowance: dict[tuple[Path, int], float] = {}
"""By folder and cap: the bytes that this process may still write before it counts again."""
_counting = threading.Lock()


class NoRoom(OSError):
    """The leased entries alone are over the cap."""

    def __init__(self, own: int, total: int, cap: int) -> None:
        others = f" and other loaders {_gb(total - own)}" if 0 < own < total else ""
        needs = f"they need {_gb(own)}{others}" if own else f"running loaders need {_gb(total)}"
        super().__init__(errno.ENOSPC, f"{needs}, and its cap is {_gb(cap)}")


class Lease:
    """While this object and its process live, no process deletes these entries to make room."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        """Takes the bytes that each entry will have, by its name. May raise `NoRoom`."""
        folder = folders.own_folder()
        path, all_sizes = folder / f"lease-{uuid.uuid4().hex}", _leased(folder)
        all_sizes |= {name: max(size, all_sizes.get(name, 0)) for name, size in sizes.items()}
        if (total := sum(all_sizes.values())) > cap():
            raise NoRoom(sum(sizes.values()), total, cap())
        with contextlib.suppress(OSError):  # where nothing can be written, nothing is deleted
            folders.prepare(folder)
            with atomic_file(path, durable=False, mode=0o600) as file:
                file.write(json.dumps(dict(sizes)).encode())
                weakref.finalize(self, _release, path, os.dup(file.fileno()), os.getpid())
                fcntl.flock(file, fcntl.LOCK_EX)  # it lasts until the duplicate is closed


def cap() -> int:
    """In bytes."""
    text = os.environ.get("JAXAUG_CACHE_GB") or limits.CACHE_GB
    with contextlib.suppress(ValueError):
        if 0 <= (size := float(text) * 1e9) < math.inf:
            return round(size)
    raise InputError(
        f"JAXAUG_CACHE_GB must be a number of gigabytes, such as 50: got {brief(text)}."
    )


def make_room(folder: Path, cap: int, written: int) -> None:
    """Call after each write. Raises `NoRoom` if the leased entries have outgrown the cap."""
    with _counting:
        left = _allowance.pop((folder, cap), 0) - written
        _allowance[folder, cap] = left if left > 0 else min(_trim(folder, cap), _UNCOUNTED * cap)


def _trim(folder: Path, cap: int) -> int:
    """Returns the bytes that are then free under the cap."""
    leased, fixed, loose = _leased(folder), 0, []
    for entry in folders.listed(folder, folders.ENTRY):
        files = folders.statuses(folders.listed(entry, folders.FILE))
        for file, status in list(files.items()):
            if file.name[0] == "." and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                folders.delete([file])
                del files[file]
        size = sum(status.st_size for status in files.values())
        if entry.name in leased:
            fixed += size
        elif files:
            loose.append((max(x.st_mtime_ns for x in files.values()), size, entry, list(files)))
    if fixed > cap:
        raise NoRoom(0, fixed, cap)
    room, used = cap - fixed, sum(size for _, size, _, _ in loose)
    if used > room:
        for place, (_, size, entry, paths) in enumerate(sorted(loose), 1):
            if used <= (room if place == len(loose) else _REFILL * room):  # the newest may fill it
                break
            folders.delete(paths, entry)
            used -= size
    return room - used


def _leased(folder: Path) -> dict[str, int]:
    """The bytes of each entry that a live process has leased. Deletes the leases of dead ones."""
    sizes: dict[str, int] = {}
    for path in folders.listed(folder, _LEASE):
        with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()
            except BlockingIOError:
                for name, size in json.load(file).items():
                    sizes[name] = max(size, sizes.get(name, 0))
    return sizes


def _release(path: Path, descriptor: int, owner: int) -> None:
    os.close(descriptor)
    if os.getpid() == owner:  # and not a forked child, whose parent still needs the entries
        folders.delete([path])


def _gb(size: int) -> str:
    return f"{size / 1e9:,.0f} GB" if size >= 1e11 else f"{size / 1e9:.3g} GB"


def _unlock_in_child() -> None:
    global _counting
    _counting = threading.Lock()


os.register_at_fork(after_in_child=_unlock_in_child)
