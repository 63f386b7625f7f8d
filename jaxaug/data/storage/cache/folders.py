"""Where one user's cache lies, closed to all others, and which files in it are jaxaug's."""

import contextlib
import errno
import functools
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

# Release 0.1 wrote these straight into the cache's folder, for all users to read.
_OLD_INDEX = re.compile(r"[0-9a-f]{64}\.(idx|tar\.npz)")
_OLD_UNFINISHED = re.compile(rf"\.{_OLD_INDEX.pattern}\.[0-9a-f]{{32}}")
_OLD_ROWS, _OLD_GROUP = re.compile(r"[0-9a-f]{64}\.rows"), re.compile(r"\d+|\.\d+\.[0-9a-f]{32}")
_OLD_CODE, _OLD_FUNCTION = re.compile(r"numba-[0-9a-f]{16}"), re.compile(r".+\.nb[ci](\.tmp\.\w+)?")


def own_folder() -> Path:
    return cache_folder() / f"jaxaug-{os.geteuid()}"


def prepare(folder: Path) -> None:
    """Makes a user's folder, or closes it. An `OSError` means that nothing may be written there."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    _tidy(folder.parent, folder.parent.stat().st_ctime_ns)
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


@functools.lru_cache(8)
def _tidy(root: Path, changed: int) -> None:
    """Runs again only when `root` has `changed`, since it may hold many files of the user's."""
    if not os.environ.get("JAXAUG_CACHE_DIR"):  # then the whole folder is jaxaug's
        with contextlib.suppress(OSError):
            _close(root)
        if (old_default := Path(os.path.expanduser("~/.cache/jaxaug"))) != root:  # as on macOS
            _delete_old_layout(old_default)
    _delete_old_layout(root)


def _delete_old_layout(root: Path) -> None:
    try:
        names = os.listdir(root)
    except OSError:
        return
    ours = _OLD_INDEX, _OLD_UNFINISHED, _OLD_ROWS, _OLD_CODE
    old = {name for name in names if any(form.fullmatch(name) for form in ours)}
    # A shard of the user's that is named by its hash may have an index of the same name beside it.
    others = {name.partition(".")[0] for name in names if name not in old} - {""} if old else set()
    for path, status in statuses(root / name for name in old).items():
        if status.st_uid != os.geteuid() or path.name.partition(".")[0] in others:
            continue
        if stat.S_ISREG(status.st_mode):
            delete([path])
        elif stat.S_ISDIR(status.st_mode) and _OLD_ROWS.fullmatch(path.name):
            delete(listed(path, _OLD_GROUP), path)
        elif stat.S_ISDIR(status.st_mode) and _OLD_CODE.fullmatch(path.name):
            for inner, _, _ in os.walk(path, topdown=False):
                delete(listed(Path(inner), _OLD_FUNCTION), Path(inner))
