"""The error for a user's mistake, which commands print without a traceback."""

import difflib
from collections.abc import Collection, Iterable
from typing import Any


class InputError(ValueError):
    """A wrong option, shape, path or file. The message names it. It is a `ValueError`.

    Example:
        >>> jaxaug.Rotate(p=2)
        Traceback (most recent call last):
        jaxaug.errors.InputError: p must be from 0 to 1, got 2.
    """


class InputTypeError(InputError, TypeError):
    """An argument of the wrong kind."""


class BrokenFile(InputError):
    """An image that stops a loader whose `on_error` is "raise"."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}. To pass over such files, set on_error to 'skip'."


class MissingPackage(InputError, ModuleNotFoundError):
    """The message says what to install."""


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence with the valid name nearest to `name`, if one is near, then all of them."""
    by_lower_case = {option.lower(): option for option in valid}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    names = list(by_lower_case.values())
    listed = ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")
    return f"{hint}Valid: {listed or 'none'}."


def reason_of(error: BaseException) -> str:
    """One line from an error of the system or of a library, which may have many."""
    text = getattr(error, "strerror", None) or getattr(error, "message", None) or error
    return (str(text).strip().partition("\n")[0] or type(error).__name__)[:300].rstrip(".")


def check_choice(what: str, name: object, valid: Collection[str]) -> str:
    """Returns `name`, which must be one of `valid`."""
    if not isinstance(name, str) or name not in valid:
        raise InputError(f"Unknown {what} {name!r}. {suggest(name, valid)}")
    return name


def check_count(what: str, value: Any, low: int = 0, high: int | None = None) -> int:
    """Returns `value`, which must be a whole number in `low..high`."""
    if hasattr(value, "__index__") and not isinstance(value, bool):
        try:
            if low <= value.__index__() and (high is None or value.__index__() <= high):
                return value
        except TypeError:  # an array of floats, or a traced value
            pass
    wanted = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise InputError(f"{what} must be a whole number {wanted}, got {value!r}.")
