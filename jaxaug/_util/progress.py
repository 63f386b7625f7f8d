"""Shows that long work is going on: a bar on a terminal, and plain lines anywhere else."""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from tqdm import tqdm

QUIET_SECONDS = 2.0
"""Work that ends sooner leaves nothing in a log."""
_LONGEST_GAP_SECONDS = 60.0  # a log's lines come ever more rarely, down to this
_REDRAW_SECONDS = 0.25


@contextlib.contextmanager
def progress(
    title: str,
    total: int | None = None,
    unit: str = "",
    *,
    log: TextIO | None = None,
    shown: bool = True,
) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of `total` pieces. With no total, shows the time only.

    Plain lines go to `log`, by default stderr. A thread writes them, so a stall shows too.
    """
    start, done, ended = time.monotonic(), [0], threading.Event()
    timing = "{elapsed} so far"
    counts = "{n_fmt}/{total_fmt} {unit}, " + timing + ", {remaining} left" if total else timing

    def advance() -> None:
        done[0] += 1

    def line(layout: str) -> dict[str, Any]:
        return {"total": total, "unit": unit, "bar_format": f"{title}: {layout}"}

    def draw_bar() -> None:
        layout = line("{bar} " + counts if total else counts)
        with terminal_bar(**layout, delay=_REDRAW_SECONDS / 2, miniters=0, smoothing=0) as bar:
            while not ended.wait(_REDRAW_SECONDS):
                bar.update(done[0] - bar.n)

    def write_lines() -> None:
        gap = QUIET_SECONDS
        with contextlib.suppress(OSError):  # a closed pipe
            while not ended.wait(gap):
                text = tqdm.format_meter(done[0], elapsed=time.monotonic() - start, **line(counts))
                print(text, file=log or sys.stderr, flush=True)
                gap = min(2 * gap, _LONGEST_GAP_SECONDS)

    show = draw_bar if on_terminal() else write_lines
    thread = threading.Thread(target=show if shown else None, name="jaxaug-progress", daemon=True)
    thread.start()
    try:
        yield advance
    finally:
        ended.set()
        thread.join()


def terminal_bar(**options: Any) -> tqdm:
    """A bar that leaves no trace, and is disabled anywhere but on a terminal."""
    columns, rows = shutil.get_terminal_size()  # tqdm draws nothing where a terminal has no size
    return tqdm(**options, disable=not on_terminal(), leave=False, ncols=columns - 1, nrows=rows)


def on_terminal() -> bool:
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()  # a logger may stand in for it
