"""For a package's `__init__.py`."""

import functools
import os
import sys
from importlib import metadata
from types import ModuleType
from typing import Any

import lazy_loader

from jaxaug.errors import MissingPackage


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing a module such as `prefetch` would otherwise hide the function of that name."""
        is_file = isinstance(value, ModuleType) and not hasattr(value, "__path__")
        hides = is_file and name in vars(self).get("__all__", ())
        super().__setattr__(name, getattr(value, name, value) if hides else value)


def lazy_names(package: str, file: str) -> Any:
    """Its `__getattr__`, `__dir__` and `__all__`: the names in its stub load on first use."""
    sys.modules[package].__class__ = _Package
    return lazy_loader.attach_stub(package, file)


def require_posix(package: str) -> None:
    if os.name != "posix":
        raise ImportError(f"{package} needs Linux, macOS or WSL. The transforms run anywhere.")


@functools.cache
def is_slim() -> bool:
    """jaxaug-slim has every file, but only the dependencies of the device stage."""
    has_slim = any(metadata.distributions(name="jaxaug-slim"))
    return has_slim and not any(metadata.distributions(name="jaxaug"))


def require_full_install(what: str) -> None:
    if is_slim():
        raise MissingPackage(
            f"{what} needs the whole of jaxaug, and this is jaxaug-slim. Run pip uninstall "
            'jaxaug-slim, and install jaxaug from its folder or git URL, without "slim".'
        )
