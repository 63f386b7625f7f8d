"""Keeps TensorFlow's threads from hanging a forked process, or Python's exit.

A fork copies no threads. TensorFlow cannot start its own again, and would wait for them for ever.
At the exit, a native thread that asks for the interpreter never comes back, and the iterator's
destructor waits for that thread for ever.
"""

import atexit
import contextlib
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from jaxaug.errors import InputError

_iterators = weakref.WeakSet[Any]()
_threads_lost = False
_QUIET_SECONDS = 0.2
_changed = threading.Condition()
_running = 0
_exiting = False


def check() -> None:
    if _threads_lost:
        raise InputError(
            "A loader cannot run in this process, which is a fork of one that had already used a "
            "loader or TensorFlow. Fork before that, or use multiprocessing's 'spawn' method."
        )


def outlast_a_fork(iterator: Any) -> None:
    """A child never frees this tf.data iterator, whose destructor waits for its threads."""
    _iterators.add(iterator)


def _in_child() -> None:
    global _threads_lost, _changed, _running
    _changed, _running = threading.Condition(), 0  # the parent's calls would never end here
    # TensorFlow has no public way to tell whether it has started without starting it.
    module = sys.modules.get("tensorflow.python.eager.context")
    context = getattr(module, "_context", None)
    _threads_lost |= bool(_iterators) or getattr(context, "_initialized", False)
    for iterator in _iterators:  # a reference from Python would be dropped at the exit
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(iterator))


os.register_at_fork(after_in_child=_in_child)


def check_running() -> None:
    if _exiting:
        raise InputError("The loader has stopped, because Python is exiting.")


@contextlib.contextmanager
def call_from_tensorflow() -> Iterator[None]:
    """Marks such a call. Raises once Python is exiting: the call should return at once."""
    _count(+1)
    try:
        check_running()
        yield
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
