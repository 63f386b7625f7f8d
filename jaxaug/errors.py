"""The error for a user's mistake, which commands print without a traceback, and warnings."""

import difflib
import itertools
import logging
import re
import reprlib
from collections.abc import Collection, Iterable
from typing import Any

# Control codes, line and paragraph ends, changes of direction, and bytes that are no UTF-8.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_MESSAGE = 2000
_NAMES_COMPARED = 50_000

_short = reprlib.Repr()
_short.maxlevel, _short.maxstring, _short.maxother, _short.maxlist = 2, 120, 120, 10
brief = _short.repr
"""`repr`, cut short, for a value of any size."""


def printable(text: object) -> str:
    """One line that a terminal only shows, whatever the names in it hold."""
    line = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    half = _LONGEST_MESSAGE // 2
    return line if len(line) <= _LONGEST_MESSAGE else f"{line[: half - 3]}...{line[-half:]}"


def warn(message: str) -> None:
    logging.getLogger("jaxaug").warning(printable(message))


class InputError(ValueError):
    """A wrong option, shape, path or file. The message names it. It is a `ValueError`.

    Example:
        >>> jaxaug.Rotate(p=2)
        Traceback (most recent call last):
        jaxaug.errors.InputError: p must be from 0 to 1, got 2.
    """

    def __str__(self) -> str:
        return printable(super().__str__())


class InputTypeError(InputError, TypeError):
    """An argument of the wrong kind."""


class BrokenFile(InputError):
    """An image that stops a loader whose `on_error` is "raise".

    If the user's own data set has raised an exception for it, that is the `__cause__`.
    """

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        cure = "To pass over such files, set on_error to 'skip'."
        return printable(f"{self.name}: {self.reason}. {cure}")


class BucketError(InputError):
    """A request to a bucket has failed, which says nothing about the file. Never pass over it."""


class MissingPackage(InputError, ModuleNotFoundError):
    """The message says what to install."""


def users_exception(error: BaseException | None) -> BaseException | None:
    """What the user's own code raised, where that is behind `error`."""
    return None if error is None or isinstance(error, MissingPackage) else error.__cause__


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence with the valid name nearest to `name`, if one is near, then all of them."""
    by_lower_case = {option.lower(): option for option in valid}
    compared = itertools.islice(by_lower_case, _NAMES_COMPARED)
    nearest = difflib.get_close_matches(str(name)[:200].lower(), compared, n=1)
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
        raise InputError(f"Unknown {what} {brief(name)}. {suggest(name, valid)}")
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
    raise InputError(f"{what} must be a whole number {wanted}, got {brief(value)}.")
