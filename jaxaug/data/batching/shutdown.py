"""Lets Python exit while a tf.data pipeline that calls into it is still reading ahead.

A native thread that asks for the interpreter after its shutdown has begun never comes back, and
the iterator's destructor waits for that thread for ever.
"""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator

_QUIET_SECONDS = 0.2

_changed = threading.Condition()
_running = 0
_exiting = False


@contextlib.contextmanager
def call_from_tensorflow() -> Iterator[bool]:
    """Marks such a call. Gives False once Python is exiting: the call should return at once."""
    _count(+1)
    try:
        yield not _exiting
    finally:
        _count(-1)


def _count(change: int) -> None:
    global _running
    with _changed:
        _running += change
        _changed.notify_all()


@atexit.register
def _wait_for_quiet() -> None:
    """With nobody taking batches, the buffers fill up and the calls stop."""
    global _exiting
    _exiting = True
    for _ in range(10_000):  # bounded, in case a daemon thread goes on taking batches
        with _changed:
            if not _changed.wait(_QUIET_SECONDS) and not _running:
                return


def _forget_the_parents_calls() -> None:
    """Their threads are not in a forked child, so they would never end."""
    global _changed, _running
    _changed, _running = threading.Condition(), 0


os.register_at_fork(after_in_child=_forget_the_parents_calls)
