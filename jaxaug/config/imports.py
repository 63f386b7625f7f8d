"""The user's own code, which a config or a command names as "package.module:name"."""

import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Callable
from typing import Any

from jaxaug.errors import InputError, reason_of

_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_NO_MODULES = ("tfds:", "shipped:")


def names_code(text: object) -> bool:
    return isinstance(text, str) and bool(_NAME.fullmatch(text))


def imported(name: str) -> Any:
    """From Python's path, or else from the current folder."""
    if os.getcwd() not in sys.path:  # it stays, for the modules that this one imports later
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot import {name!r}: {reason_of(error)}.") from None


def imported_function(name: str, *arguments: Any, **keywords: Any) -> Callable[..., Any]:
    """Checks that it takes such arguments. It is not called."""
    if not callable(function := imported(name)):
        raise InputError(f"{name!r} is a {type(function).__name__}, and no function.")
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        wanted = ", ".join([*map(str, arguments), *(f"{key}=" for key in keywords)])
        raise InputError(f"{name} is called with ({wanted}), but: {reason_of(error)}.") from None
    except ValueError:  # a built-in function has no signature
        pass
    return function


def names_a_data_set(source: str) -> bool:
    return names_code(source) and not source.startswith(_NO_MODULES) and not os.path.exists(source)


def data_set(source: str) -> Any:
    """A source as a config or a command gives it: a path, or a function that makes the data set."""
    if not names_a_data_set(source):
        return source
    return imported_function(source)() if callable(imported(source)) else imported(source)
