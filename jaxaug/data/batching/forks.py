"""Refuses to run in a forked copy of a process in which TensorFlow had started.

A fork copies no threads. TensorFlow cannot start its own again, and would wait for them for ever.
"""

import ctypes
import os
import sys
import weakref
from typing import Any

from jaxaug.errors import InputError

_iterators = weakref.WeakSet[Any]()
_threads_lost = False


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
    global _threads_lost
    # TensorFlow has no public way to tell whether it has started without starting it.
    module = sys.modules.get("tensorflow.python.eager.context")
    context = getattr(module, "_context", None)
    _threads_lost |= bool(_iterators) or getattr(context, "_initialized", False)
    for iterator in _iterators:  # a reference from Python would be dropped at the exit
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(iterator))


os.register_at_fork(after_in_child=_in_child)
