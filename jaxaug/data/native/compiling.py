"""Compiles a function with Numba once, and keeps the machine code for later processes."""

import contextlib
import fcntl
import inspect
import io
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numba
from llvmlite import binding
from numba.core import config
from numba.extending import register_jitable

from jaxaug._util import resizing
from jaxaug._util.progress import on_terminal, progress
from jaxaug.data.storage.cache import Entry

_settings: Any = config  # its names are made when Numba is imported
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER = f"import sys; _, name, *sys.path = sys.argv; import {__name__} as m; m.as_helper(name)"
_LOOK_SECONDS = 0.05
_lock = threading.RLock()  # Numba's folder for the cache is a global


jitable: Any = register_jitable(error_model="numpy")
"""Marks a function that compiled code may call."""
checked: Any = register_jitable(error_model="numpy", boundscheck=True)
"""Likewise for a parser, where a slip of ours must be an `IndexError` and not a crash."""


class Compiled:
    """`numba.njit(signature, nogil=True)`, cached for this processor and these sources.

    Numba runs its cached machine code unchecked, and uses no folder that it cannot write to. So
    its files are kept as one checked archive, and it only ever sees a temporary copy of them.

    What the cache lacks is compiled by a helper process, since a thread would hold Python's lock.
    The helper outlives a short script, so that the next one finds the code.
    """

    def __init__(self, function: Any, signature: Any) -> None:
        self._function, self._signature = function, signature
        self._code: Any = None
        self._helper: _Helper | None = None

    def start(self) -> None:
        """Loads the code from the cache, or else has it compiled and does not wait."""
        with _lock:
            if self._code or (self._helper and self._helper.is_ours()):
                return
            with contextlib.suppress(OSError):  # then it is compiled here
                if not _entry(self._function).load() and sys.executable:
                    self._helper = _Helper(f"{self._function.__module__}:{self._function.__name__}")
                    return
            self.wait()

    def if_ready(self) -> Any:
        """The compiled function, or None while the helper is at work."""
        helper = self._helper
        return self._code or (None if helper and helper.is_at_work() else self.wait())

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """The helper leaves its core to the caller meanwhile, unless something waits for it."""
        with _lock:
            if helper := self._helper:
                helper.hold(True)
        try:
            yield
        finally:
            if helper:
                helper.hold(False)

    def wait(self) -> Any:
        """The compiled function."""
        with _lock:
            if not self._code:
                with progress("Compiling the loader, once for this machine", shown=on_terminal()):
                    archive = self._helper.result() if self._helper else None
                    self._code, _ = self._load_or_compile(archive)
            return self._code

    def _load_or_compile(self, archive: bytes | None = None) -> tuple[Any, bytes]:
        """The function and its archive. Without one, it looks in the cache."""
        theirs = _settings.CACHE_DIR
        try:
            entry = _entry(self._function)
            with tempfile.TemporaryDirectory(prefix="jaxaug-") as folder:
                if archive := archive or entry.load():
                    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
                _settings.CACHE_DIR = folder
                code = numba.njit(self._signature, cache=True, **_OPTIONS)(self._function)
                if not code.stats.cache_hits:
                    with contextlib.suppress(OSError):
                        entry.store(archive := _archive(Path(folder)))
                return code, archive or b""
        except (OSError, RuntimeError):  # a full disk, or sources that are not files
            return numba.njit(self._signature, **_OPTIONS)(self._function), b""
        finally:
            _settings.CACHE_DIR = theirs


class _Helper:
    """It writes to the cache, and also to a file of ours, in case the cache cannot be written."""

    def __init__(self, name: str) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._parent = os.getpid()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _HELPER, name, *map(str, sys.path)],
            stdin=subprocess.DEVNULL,
            stdout=self._file,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # a notebook's interrupt goes to its whole process group
        )

    def is_ours(self) -> bool:
        """False after a fork."""
        return self._parent == os.getpid()

    def is_at_work(self) -> bool:
        return self.is_ours() and self._process.poll() is None

    def hold(self, held: bool) -> None:
        """By a lock on the file, which ends with this process. SIGSTOP could last for ever."""
        with contextlib.suppress(OSError, ValueError):  # a disk with no locks, or a closed file
            fcntl.lockf(self._file, fcntl.LOCK_EX if held else fcntl.LOCK_UN)

    def result(self) -> bytes | None:
        self.hold(False)
        if not self.is_ours() or self._process.wait():
            return None
        with self._file:
            self._file.seek(0)
            return self._file.read()


def as_helper(name: str) -> None:
    """Compiles the `Compiled` of that name, and writes its archive to stdout."""
    with os.fdopen(os.dup(1), "wb") as out:
        os.dup2(2, 1)  # whatever Numba prints

        def wait_while_held(*_: object) -> None:
            with contextlib.suppress(OSError):
                fcntl.lockf(out, fcntl.LOCK_EX)
                fcntl.lockf(out, fcntl.LOCK_UN)
            signal.setitimer(signal.ITIMER_REAL, _LOOK_SECONDS)

        signal.signal(signal.SIGALRM, wait_while_held)
        wait_while_held()
        archive = pkgutil.resolve_name(name)._load_or_compile()[1]
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        out.write(archive)


def compiled(signature: Any) -> Callable[[Any], Compiled]:
    """For a function at the top of its module, where the helper finds it by its name."""
    return lambda function: Compiled(function, signature)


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
