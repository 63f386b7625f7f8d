"""Keeps imports working that name a public class or function by the module it was released in."""

import importlib
import sys
from types import ModuleType

_NEW_HOMES = {"base": "core.transform", "inverse": "core.inverse", "targets": "core.targets"}
_NEW_HOMES |= {"placement": "prefetch"}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # tools that scan `sys.modules` must not set off the import
            raise AttributeError(name)
        old = self.__name__.rpartition(".")[2]
        return getattr(importlib.import_module(f"jaxaug.{_NEW_HOMES.get(old, f'viz.{old}')}"), name)


def keep_importable(package: str, *names: str) -> None:
    for name in names:
        sys.modules[f"{package}.{name}"] = module = _Moved(f"{package}.{name}")
        setattr(sys.modules[package], name, module)
