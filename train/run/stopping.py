"""Why a run stops early. Every cause becomes a request, which the loop answers by saving."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

from tqdm import tqdm

from jaxaug.errors import InputError

_ALWAYS = (signal.SIGTERM, signal.SIGINT)
# These stay as they are if they are ignored, as under nohup, or have a handler of the user's.
_IF_FATAL = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Stop:
    """True once this host wants to stop."""

    def __init__(self) -> None:
        self.signal = 0
        self.error: InputError | None = None

    def __bool__(self) -> bool:
        return bool(self.signal or self.error)

    def fail(self, error: InputError) -> None:
        self.error = self.error or error

    def say(self, text: str, stream: TextIO | None = None) -> None:
        """Prints a line, above any bar. If nobody reads any more, that is a request to stop."""
        stream = stream or sys.stdout
        try:
            tqdm.write(text, stream)
            stream.flush()
        except BrokenPipeError:
            self.signal = self.signal or signal.SIGPIPE
        except OSError:  # a log on a full disk ends no run
            pass

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """A second Ctrl-C ends the process at once."""

        def handle(number: int, frame: Any) -> None:
            self.signal = number
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        numbers = [*_ALWAYS, *(n for n in _IF_FATAL if signal.getsignal(n) == signal.SIG_DFL)]
        on_main = threading.current_thread() is threading.main_thread()
        earlier = {number: signal.signal(number, handle) for number in numbers if on_main}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler or signal.SIG_DFL)
