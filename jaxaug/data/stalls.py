"""Names a file whose read does not come back, as on a mount that has died.

No thread can be freed from such a read, so all that can be done is to say so, and not to wait
for that thread at the exit.
"""

import functools
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from jaxaug.errors import warn

PATIENCE_SECONDS = 20.0
_LOOKS = 10  # in that time

Result = TypeVar("Result")

_reads: dict[int, tuple[str, float]] = {}
"""By thread: the path that it reads, and since when."""


def watched(read: Callable[..., Result], path: str, *arguments: Any) -> Result:
    """Calls `read(path, *arguments)`."""
    _start_watching()
    thread = threading.get_ident()
    _reads[thread] = path, time.monotonic()
    try:
        return read(path, *arguments)
    finally:
        del _reads[thread]


def stuck(seconds: float = 1.0) -> bool:
    """Whether a read that is going on now still is after `seconds`."""
    going_on, end = set(_reads.copy().values()), time.monotonic() + seconds
    while going_on and time.monotonic() < end:
        time.sleep(0.01)
        going_on &= set(_reads.copy().values())
    return bool(going_on)


@functools.cache
def _start_watching() -> None:
    threading.Thread(target=_watch, name="stall-watch", daemon=True).start()


def _watch() -> None:
    named = None
    while True:
        time.sleep(PATIENCE_SECONDS / _LOOKS)
        # Only the oldest: a dead mount holds up every thread.
        oldest = min(_reads.copy().values(), key=lambda read: read[1], default=None)
        if oldest and oldest != named and time.monotonic() - oldest[1] > PATIENCE_SECONDS:
            named = oldest
            waited = f"{oldest[0]} after {PATIENCE_SECONDS:g} s"
            warn(f"Still reading {waited}. Is its disk or mount there?")
