"""Compiles a function with Numba once, and keeps the machine code for later processes."""

import hashlib
import inspect
import shutil
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numba
from llvmlite import binding
from numba.core import config

from jaxaug.files import cache_folder

_settings: Any = config  # its names are made when Numba is imported


def compiled_and_kept(signature: Any, *helpers: ModuleType) -> Callable[[Any], Any]:
    """`numba.njit(signature, nogil=True)`, cached in a folder for this processor and these sources.

    Numba's own key misses a change to `helpers`, and hosts with different processors and one
    home folder could overwrite each other's files.
    """

    def decorate(function: Any) -> Any:
        theirs, folder = _settings.CACHE_DIR, None
        try:
            processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
            options = _settings.CPU_NAME, _settings.BOUNDSCHECK, numba.__version__
            key = repr((processor, options, *map(inspect.getsource, helpers)))
            folder = cache_folder() / f"numba-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
            folder.mkdir(parents=True, exist_ok=True)
            _settings.CACHE_DIR = str(folder)
            return numba.njit(signature, nogil=True, cache=True)(function)
        except Exception:  # no folder to write to, a full disk, or a damaged file
            if folder:
                shutil.rmtree(folder, ignore_errors=True)  # so that the next process starts afresh
            return numba.njit(signature, nogil=True)(function)
        finally:
            _settings.CACHE_DIR = theirs

    return decorate
