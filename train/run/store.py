"""Files in a workdir, which is a local folder or lies in a bucket.

A bucket is asked only to list, and to read, write and delete whole files. This imports no JAX.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxaug._util.files import write_atomically
from jaxaug.errors import InputError, reason_of

Place = Any
"""A `pathlib.Path`, or an `etils.epath.Path` in a bucket."""


def locate(where: str | os.PathLike[str]) -> Place:
    text = os.fspath(where)
    if "://" not in text:
        return Path(text).expanduser()
    from etils import epath

    with contextlib.suppress(KeyError):  # for an unknown scheme, or it takes that for a folder
        if "://" in str(place := epath.Path(text)):
            return place
    raise InputError(f"{text} is no path that etils.epath knows, such as gs://, s3:// or az://.")


def is_remote(place: Place) -> bool:
    return not isinstance(place, Path)


@contextlib.contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Each bucket's library has errors of its own, as orbax has. Any becomes one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = reason_of(error)
        if "scheme" in reason and "not implemented" in reason:  # by TensorFlow, which epath prefers
            reason += ". Set EPATH_USE_TF=false, and install gcsfs, s3fs or adlfs"
        raise InputError(f"{what}: {reason}.") from None


def read(place: Place) -> bytes:
    """Nothing, if there is no such file."""
    with failing_as(f"Cannot read {place}"):
        return place.read_bytes() if place.exists() else b""


def write(place: Place, data: bytes) -> None:
    """The file is whole or as it was."""
    with failing_as(f"Cannot write {place}"):
        if is_remote(place):
            place.write_bytes(data)
        else:
            place.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(place, data)


def children(folder: Place) -> list[Place]:
    with failing_as(f"Cannot list {folder}"):
        names = {child.name for child in folder.iterdir()} if folder.is_dir() else ()
    return [folder / name for name in sorted(names) if name]  # a folder's marker has no name


def files_under(folder: Place) -> Iterator[Place]:
    for child in children(folder):
        yield from files_under(child) if child.is_dir() else [child]


def copy_file(source: Place, target: Place) -> None:
    if not is_remote(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reading, target.open("wb") as writing:
        shutil.copyfileobj(reading, writing, 16 << 20)


def copy_folder(source: Place, target: Place, last: str) -> None:
    """The file named `last` is copied last, so that it can stand for the whole."""
    for file in sorted(files_under(source), key=lambda file: file == source / last):
        copy_file(file, target.joinpath(*file.parts[len(source.parts) :]))


def remove_folder(folder: Place) -> None:
    if not is_remote(folder):
        shutil.rmtree(folder)
    elif folder.is_dir():  # in a bucket it went with its last file
        folder.rmtree()
