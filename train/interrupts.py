"""Turns SIGTERM and Ctrl-C into a request that the loop answers by saving."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextlib.contextmanager
def stop_request() -> Iterator[Callable[[], int]]:
    """Gives a function that returns the signal's number, or 0. A second Ctrl-C ends at once."""
    received = [0]

    def handle(number: int, frame: Any) -> None:
        received[0] = number
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    on_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handle) for number in _SIGNALS if on_main}
    try:
        yield lambda: received[0]
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler or signal.SIG_DFL)
