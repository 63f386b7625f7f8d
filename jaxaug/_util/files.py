"""Reading text as people save it, writing files that are whole or absent, and the cache's place."""

import contextlib
import functools
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import platformdirs

from jaxaug.errors import InputError, reason_of


def read_text(path: str | Path) -> str:
    """A file in UTF-8, UTF-16 or UTF-32, with plain newlines."""
    try:
        data = Path(path).read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it has NUL bytes. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def atomic_file(path: Path, durable: bool = True, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Writes `path` so that no reader sees part of it, nor if `durable` any run after a crash."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with open(scratch, "wb", opener=functools.partial(os.open, mode=mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


def check_unused(out: str | os.PathLike[str]) -> Path:
    folder = Path(out).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{out} already exists. Give a new or empty folder.")
    return folder


@contextlib.contextmanager
def new_folder(out: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a hidden folder beside `out`, which gets that name only when it is whole."""
    folder = check_unused(out)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".unfinished", f".{folder.name}.", folder.parent) as work:
            (inner := Path(work, "new")).mkdir()  # the outer folder is closed to other users
            yield inner
            inner.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {reason_of(error)}.") from None


def cache_folder() -> Path:
    """Where what can be made again is kept. It may not exist yet."""
    if folder := os.environ.get("JAXAUG_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(folder)))
    return platformdirs.user_cache_path("jaxaug")
