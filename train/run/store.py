"""Files in a workdir, which is a local folder or lies in a bucket.

Only "not found" means absent: `Path.exists` and `Path.is_dir` also say no after other failures.
A bucket is asked only to list, and to read, write and delete whole files. This imports no JAX.
"""

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxaug._util.files import write_atomically
from jaxaug.data.storage import buckets
from jaxaug.data.storage.buckets import is_remote
from jaxaug.errors import InputError, reason_of

Place = Any
"""A `pathlib.Path`, or a `Url`."""
_ABSENT = (FileNotFoundError, NotADirectoryError, buckets.NotFound)


class Url(str):
    """A place in a bucket, which is joined as a `Path` is."""

    def __truediv__(self, name: object) -> "Url":
        return Url(f"{self}/{name}")

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def parent(self) -> "Url":
        return Url(self.rpartition("/")[0])


def locate(where: str | os.PathLike[str]) -> Place:
    text = os.fspath(where).removeprefix("file://")
    return Url(text.rstrip("/")) if is_remote(text) else Path(text).expanduser()


@contextlib.contextmanager
def failing_as(what: str) -> Iterator[None]:
    """orbax and TensorBoard have errors of their own. Any becomes one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {reason_of(error)}.") from None


def read(place: Place) -> bytes:
    """Nothing, if there is no such file."""
    with failing_as(f"Cannot read {place}"), contextlib.suppress(*_ABSENT):
        return b"".join(buckets.read(place)) if is_remote(place) else place.read_bytes()
    return b""


def write(place: Place, data: bytes) -> None:
    """The file is whole or as it was."""
    if is_remote(place):
        return buckets.write(place, [data])
    with failing_as(f"Cannot write {place}"):
        place.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(place, data)


def listing(folder: Place) -> dict[str, bool]:
    """Whether each entry is a file, by its name. A folder that is not there is empty."""
    if is_remote(folder):
        return {name.partition("/")[0]: "/" not in name for name in files_under(folder)}
    with failing_as(f"Cannot list {folder}"):
        names = []
        with contextlib.suppress(*_ABSENT):
            names = sorted(os.listdir(folder))
        return {name: _is_file(folder / name) for name in names}


def _is_file(path: Path) -> bool:
    with contextlib.suppress(*_ABSENT):  # a broken link, or a file that has just been removed
        return not stat.S_ISDIR(os.stat(path).st_mode)
    return True


def children(folder: Place) -> list[Place]:
    return [folder / name for name in listing(folder)]


def files_under(folder: Place) -> Iterator[str]:
    """Their paths from `folder`, at any depth."""
    if is_remote(folder):
        yield from buckets.files_in(folder, recursive=True)
        return
    for name, is_file in listing(folder).items():
        yield from [name] if is_file else (f"{name}/{x}" for x in files_under(folder / name))


def parts_of(file: Place) -> Iterator[bytes]:
    if is_remote(file):
        yield from buckets.read(file)
        return
    with failing_as(f"Cannot read {file}"), file.open("rb") as opened:
        yield from iter(functools.partial(opened.read, 16 << 20), b"")


def copy_folder(source: Place, target: Place, last: str) -> None:
    """The small file named `last` is copied last, so that it can stand for the whole."""
    for name in sorted(files_under(source), key=last.__eq__):
        parts, place = parts_of(source / name), target / name
        if name == last:
            write(place, b"".join(parts))
        elif is_remote(place):
            buckets.write(place, parts)
        else:
            place.parent.mkdir(parents=True, exist_ok=True)
            with place.open("wb") as file:
                file.writelines(parts)


def remove_folder(folder: Place) -> None:
    if is_remote(folder):
        buckets.remove_folder(folder)
    else:
        shutil.rmtree(folder)
