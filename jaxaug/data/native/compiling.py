"""Compiles a function with Numba once, and keeps the machine code for later processes."""

import contextlib
import inspect
import io
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import config
from numba.extending import register_jitable

from jaxaug._util import resizing
from jaxaug._util.progress import on_terminal, progress
from jaxaug.data.storage.cache import Entry

_settings: Any = config  # its names are made when Numba is imported
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


jitable: Any = register_jitable(error_model="numpy")
"""Marks a function that compiled code may call."""
checked: Any = register_jitable(error_model="numpy", boundscheck=True)
"""Likewise for a parser, where a slip of ours must be an `IndexError` and not a crash."""


def compiled_and_kept(signature: Any) -> Callable[[Any], Any]:
    """`numba.njit(signature, nogil=True)`, cached for this processor and these sources.

    Numba runs its cached machine code unchecked, and uses no folder that it cannot write to. So
    its files are kept as one checked archive, and it only ever sees a temporary copy of them.
    """

    def decorate(function: Any) -> Any:
        theirs = _settings.CACHE_DIR
        try:
            entry = _entry(function)
            with (
                tempfile.TemporaryDirectory(prefix="jaxaug-") as folder,
                progress("Compiling the loader, once for this machine", shown=on_terminal()),
            ):
                if archive := entry.load():
                    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
                _settings.CACHE_DIR = folder
                compiled = numba.njit(signature, cache=True, **_OPTIONS)(function)
                if not compiled.stats.cache_hits:
                    with contextlib.suppress(OSError):
                        entry.store(_archive(Path(folder)))
                return compiled
        except (OSError, RuntimeError):  # a full disk, or sources that are not files
            return numba.njit(signature, **_OPTIONS)(function)
        finally:
            _settings.CACHE_DIR = theirs

    return decorate


def _entry(function: Any) -> Entry:
    """Numba's own key misses a change to the functions that are called."""
    own = Path(inspect.getfile(function))
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    compiler = numba.__version__, sys.implementation.cache_tag
    options = _settings.CPU_NAME, _settings.CPU_FEATURES, _settings.BOUNDSCHECK
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(resizing.__file__), own]
    subject = own, function.__qualname__, processor, compiler, options
    return Entry("code", subject, list(map(Path.read_bytes, sources)))


def _archive(folder: Path) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in folder.rglob("*.nb[ci]"):
            archive.writestr(str(path.relative_to(folder)), path.read_bytes())
    return buffer.getvalue()
