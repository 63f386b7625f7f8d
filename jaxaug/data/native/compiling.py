"""Compiles a function with Numba once, and keeps the machine code for later processes."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import config
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from jaxaug import resizing
from jaxaug.files import cache_folder
from jaxaug.progress import on_terminal, progress

_settings: Any = config  # its names are made when Numba is imported
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


jitable: Any = register_jitable(error_model="numpy")
"""Marks a function that compiled code may call."""
checked: Any = register_jitable(error_model="numpy", boundscheck=True)
"""Likewise for a parser, where a slip of ours must be an `IndexError` and not a crash."""


def compiled_and_kept(signature: Any) -> Callable[[Any], Any]:
    """`numba.njit(signature, nogil=True)`, cached in a folder for this processor and these sources.

    Numba's own key misses a change to the functions that are called, and hosts with different
    processors and one home folder could overwrite each other's files.
    """

    def decorate(function: Any) -> Any:
        theirs, folder = _settings.CACHE_DIR, None
        try:
            processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
            options = _settings.CPU_NAME, _settings.BOUNDSCHECK, numba.__version__
            sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(resizing.__file__)]
            key = repr((processor, options, *map(Path.read_bytes, sources)))
            folder = cache_folder() / f"numba-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
            folder.mkdir(parents=True, exist_ok=True)
            _settings.CACHE_DIR = str(folder)
            with progress("Compiling the loader, once for this machine", shown=on_terminal()):
                return numba.njit(signature, cache=True, **_OPTIONS)(function)
        except NumbaError:
            raise
        except Exception:  # no folder to write to, a full disk, or a damaged file
            if folder:
                shutil.rmtree(folder, ignore_errors=True)  # so that the next process starts afresh
            return numba.njit(signature, **_OPTIONS)(function)
        finally:
            _settings.CACHE_DIR = theirs

    return decorate
