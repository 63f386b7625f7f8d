"""Imports TensorFlow for the host stage: quickly, quietly, and with no accelerator in its sight."""

import contextlib
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from jaxaug.errors import MissingPackage, warn


@contextlib.contextmanager
def _without_start_up_notes() -> Iterator[None]:
    """Drops what native code writes before TF_CPP_MIN_LOG_LEVEL counts, unless the import fails."""
    level = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1")
    if level == "0":  # asked for in full
        yield
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = max(level, "2")  # importing JAX sets it to 1
    saved = os.dup(2)
    with tempfile.TemporaryFile() as notes:
        os.dup2(notes.fileno(), 2)
        try:
            yield
        except BaseException:
            notes.seek(0)
            os.write(saved, notes.read())
            raise
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@contextlib.contextmanager
def _hurried() -> Iterator[None]:
    """Saves half of the import's time, by leaving out Keras and the garbage collector's passes.

    TensorFlow loads Keras through this one module, and goes on if that fails. `tf.keras` then
    loads at its first use.
    """
    keras, collecting = "keras.src.optimizers", gc.isenabled()
    modules: dict[str, Any] = sys.modules
    if "keras" not in modules:
        modules[keras] = None
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # makes the new objects old, so that few passes visit them
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
        if keras in modules and modules[keras] is None:
            del modules[keras]


class _KeepsEnabled(ModuleType):
    """TensorFlow's tracing module, whose `enabled` is a function from 2.21 on.

    An older JAX's profiler overwrites it with a bool, after which every TensorFlow call fails.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "enabled" or not callable(self.enabled):
            super().__setattr__(name, value)


with _without_start_up_notes():
    try:
        with _hurried():
            import tensorflow as tf
    except ModuleNotFoundError as error:
        raise MissingPackage(
            "jaxaug.data needs TensorFlow (its CPU build is enough): pip install tensorflow"
        ) from error
    try:
        for kind in ("GPU", "TPU"):
            tf.config.set_visible_devices([], kind)
    except RuntimeError:
        warn(
            "TensorFlow has already taken an accelerator and its memory. "
            "Call jaxaug.data.load before anything else that uses TensorFlow."
        )

sys.modules["tensorflow.python.profiler.trace"].__class__ = _KeepsEnabled

__all__ = ["tf"]
