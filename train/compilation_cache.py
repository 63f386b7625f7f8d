"""Keeps a run's compiled programs on the disk, so that it resumes without compiling."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from jaxaug.errors import InputError


def cache_folder(setting: bool | str | None, workdir: Path) -> Path | None:
    """The folder that `train.compilation_cache` names."""
    if isinstance(setting, str):
        return Path(setting).expanduser().resolve()
    return workdir.resolve() / "compilation_cache" if setting else None


def make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"train.compilation_cache: cannot use {folder}: {error.strerror}."
        ) from None


@contextlib.contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """JAX's own settings come back afterwards, for a notebook that goes on."""
    ours = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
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
