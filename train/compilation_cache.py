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


def kept_in(folder: store.Place) -> contextlib.AbstractContextManager[None]:
    return _with_settings(
        jax_compilation_cache_dir=str(folder), jax_persistent_cache_min_compile_time_secs=0
    )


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
