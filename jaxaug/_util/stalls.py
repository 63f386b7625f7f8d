"""Names a file whose read does not come back, as on a mount that has died.

No thread can be freed from such a read, so all that can be done is to say so, and not to wait
for that thread at the exit.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from jaxaug.errors import warn

PATIENCE_SECONDS = 20.0
_LOOKS = 10  # in that time

Result = TypeVar("Result")
Probe = Callable[[], str | None]
"""Gives the name of what a call is reading at this moment, if anything."""

_probes: set[Probe] = set()


@contextlib.contextmanager
def watching(probe: Probe) -> Iterator[None]:
    _start_watching()
    _probes.add(probe)
    try:
        yield
    finally:
        _probes.remove(probe)


def watched(read: Callable[..., Result], path: str, *arguments: Any) -> Result:
    """Calls `read(path, *arguments)`."""
    with watching(lambda: path):
        return read(path, *arguments)


def stuck(seconds: float = 1.0) -> bool:
    """Whether a read that is going on now still is after `seconds`."""
    going_on, end = _reads(), time.monotonic() + seconds
    while going_on and time.monotonic() < end:
        time.sleep(0.01)
        going_on &= _reads()
    return bool(going_on)


def _reads() -> set[tuple[Probe, str]]:
    return {(probe, name) for probe in _probes.copy() if (name := probe())}


@functools.cache
def _start_watching() -> None:
    threading.Thread(target=_watch, name="stall-watch", daemon=True).start()


def _watch() -> None:
    named, since = None, dict[tuple[Probe, str], float]()
    while True:
        time.sleep(PATIENCE_SECONDS / _LOOKS)
        since = {read: since.get(read, time.monotonic()) for read in _reads()}
        # Only the oldest: a dead mount holds up every thread.
        oldest = min(since, key=since.__getitem__, default=None)
        if oldest and oldest != named and time.monotonic() - since[oldest] > PATIENCE_SECONDS:
            named = oldest
            waited = f"{oldest[1]} after {PATIENCE_SECONDS:g} s"
            warn(f"Still reading {waited}. Is its disk or mount there?")


def _forget_the_parents_threads() -> None:
    _probes.clear()
    _start_watching.cache_clear()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_forget_the_parents_threads)
