"""Where one user's cache lies, closed to all others, and which files in it are jaxaug's."""

import contextlib
import errno
import os
import re
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from jaxaug._util.files import cache_folder

ENTRY = re.compile(r"[a-z]+-[0-9a-f]{32}")
FILE = re.compile(r"\.?[0-9a-f]{32}\.[\w.-]+")
"""In an entry. One that starts with a dot is still being written."""


def own_folder() -> Path:
    return cache_folder() / f"jaxaug-{os.geteuid()}"


def prepare(folder: Path) -> None:
    """Makes a user's folder, or closes it. An `OSError` means that nothing may be written there."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not os.environ.get("JAXAUG_CACHE_DIR"):  # then the whole folder is jaxaug's
        for root in (folder.parent, Path(os.path.expanduser("~/.cache/jaxaug"))):
            with contextlib.suppress(OSError):  # release 0.1 left private rows in the latter
                _close(root)
    folder.mkdir(0o700, exist_ok=True)
    if not _is_ours(folder):
        raise PermissionError(errno.EPERM, "it belongs to another user")
    if not _close(folder):
        raise PermissionError(errno.EPERM, "its disk cannot keep other users from reading it")


def trusted(folder: Path) -> Path | None:
    """The folder to read from: the user's own or, with none, one that root has filled and opened.

    Another user's files are never read, since they would be run as machine code.
    """
    for candidate in (folder, folder.with_name("jaxaug-0")):
        with contextlib.suppress(OSError):
            status = candidate.lstat()
            if not status.st_mode & 0o022 and (status.st_uid == 0 or _is_ours(candidate)):
                return candidate
    return None


def listed(folder: Path, names: re.Pattern[str]) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder) if names.fullmatch(name)]
    except OSError:
        return []


def statuses(files: Iterable[Path]) -> dict[Path, os.stat_result]:
    """Of those that are still there."""
    found = {}
    for file in files:
        with contextlib.suppress(OSError):
            found[file] = file.lstat()
    return found


def delete(files: Iterable[Path], folder: Path | None = None) -> None:
    """Deletes what it can of `files`, and then `folder` if that is empty."""
    for file in files:
        with contextlib.suppress(OSError):
            file.unlink()
    if folder:
        with contextlib.suppress(OSError):
            folder.rmdir()


def _is_ours(folder: Path) -> bool:
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode):
        return False
    if status.st_uid == os.geteuid():
        return True
    with tempfile.TemporaryFile(dir=folder) as file:  # a file server may call this user another
        return os.fstat(file.fileno()).st_uid == status.st_uid


def _close(folder: Path) -> bool:
    """Takes away all rights of other users. Returns whether they are gone."""
    if (mode := folder.stat().st_mode) & 0o077:
        folder.chmod(mode & 0o700)
    return not folder.stat().st_mode & 0o077
