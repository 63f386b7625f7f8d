"""Keeps a run's compiled programs on the disk, so that it resumes without compiling."""

import contextlib
from collections.abc import Iterator

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from jaxaug.train import store


def cache_folder(setting: bool | str | None, workdir: store.Place) -> store.Place | None:
    """The folder that `train.compilation_cache` names."""
    if not setting:
        return None
    folder = store.locate(setting) if isinstance(setting, str) else workdir / "compilation_cache"
    return folder.resolve() if not store.is_remote(folder) else folder


def make(folder: store.Place) -> None:
    with store.failing_as(f"train.compilation_cache: cannot use {folder}"):
        folder.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def kept_in(folder: store.Place) -> Iterator[None]:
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
