"""Keeps a run's compiled programs on the disk, so that it resumes without compiling."""

import contextlib
import hashlib
import importlib
import os
from collections.abc import Iterator

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from jaxaug._util.files import atomic_file
from jaxaug.errors import BucketError
from jaxaug.train.run import store
from jaxaug.train.run.workdir import COMPILATION_CACHE

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder(setting: bool | str | None, workdir: store.Place) -> store.Place | None:
    """The folder that `train.compilation_cache` names."""
    if not setting:
        return None
    folder = store.locate(setting) if isinstance(setting, str) else workdir / COMPILATION_CACHE
    return folder.resolve() if not store.is_remote(folder) else folder


def make(folder: store.Place) -> None:
    """A folder that exists keeps its permissions: it may have other uses."""
    if not store.is_remote(folder):
        with store.failing_as(f"train.compilation_cache: cannot use {folder}"):
            folder.mkdir(0o700, parents=True, exist_ok=True)


@contextlib.contextmanager
def kept_in(folder: store.Place) -> Iterator[None]:
    with _with_settings(
        jax_compilation_cache_dir=str(folder),
        jax_persistent_cache_min_compile_time_secs=0,
        jax_persistent_cache_enable_xla_caches="none",  # XLA's own files have no checksum
    ):
        # JAX has no public way to take another store. The next `reset_cache` drops this one.
        vars(importlib.import_module("jax._src.compilation_cache"))["_cache"] = _Entries(folder)
        yield


class _Entries:
    """A file for each program, which starts with a digest and is its owner's alone.

    JAX's own store has no checksum under zstd, and never replaces an entry that it cannot read.
    """

    def __init__(self, folder: store.Place) -> None:
        self._path = folder  # JAX reads this name

    def get(self, key: str) -> bytes | None:
        """None has JAX compile the program, and `put` it again."""
        file = self._file(key)
        try:
            if store.is_remote(file):
                data = store.read(file)
            else:
                with file.open("rb") as opened:
                    status = os.fstat(opened.fileno())
                    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
                        return None  # it is machine code, which somebody else may have written
                    data = opened.read()
        except (OSError, BucketError):
            return None
        value = data[_DIGEST_BYTES:]
        return value if hashlib.sha256(value).digest() == data[:_DIGEST_BYTES] else None

    def put(self, key: str, value: bytes) -> None:
        data = hashlib.sha256(value).digest() + value
        if store.is_remote(self._path):
            store.write(self._file(key), data)
            return
        make(self._path)
        with atomic_file(self._file(key), durable=False, mode=0o600) as file:
            file.write(data)

    def _file(self, key: str) -> store.Place:
        """Not JAX's own name for it, since the folder may hold that cache too."""
        return self._path / f"{key}.jaxaug-cache"


def off_where_it_hangs() -> contextlib.AbstractContextManager[None]:
    """On CPUs, a collective never ends if one host has loaded it and another has compiled it."""
    if jax.process_count() > 1 and jax.default_backend() == "cpu":  # seen with jax 0.12.1
        return _with_settings(jax_enable_compilation_cache=False)
    return contextlib.nullcontext()


@contextlib.contextmanager
def _with_settings(**ours: object) -> Iterator[None]:
    """JAX's own settings come back afterwards, for a notebook that goes on."""
    theirs = {name: getattr(jax.config, name) for name in ours}
    _switch_to(ours)
    try:
        yield
    finally:
        _switch_to(theirs)


def _switch_to(settings: dict[str, object]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()  # JAX reads them only once
