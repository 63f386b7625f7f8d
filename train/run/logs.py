"""A run's logs: metrics.jsonl, TensorBoard, the curves and skipped.json. Failing to write one
ends no run.
"""

import contextlib
import json
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from jaxaug.errors import InputError, reason_of, warn
from jaxaug.train.metrics import SHOWN
from jaxaug.train.run import store
from jaxaug.train.run.workdir import CURVES, METRICS, SUPERSEDED


class Logs:
    """They are appended to in `local`: the workdir itself or, for a bucket, a copy to `upload`."""

    def __init__(self, workdir: store.Place, step: int, stack: contextlib.ExitStack) -> None:
        """Lines after `step`, which the resumed run will write again, move to a file apart."""
        self._workdir = self.local = workdir
        if store.is_remote(workdir):
            self.local = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxaug-")))
        logged = list(_lines(workdir / METRICS))
        self.lines = [line for line in logged if line["step"] <= step]
        self._uploaded: dict[Path, tuple[int, int]] = {}
        self._board: Any = None
        self._warned = self._in_file = False
        if later := [line for line in logged if line["step"] > step]:
            with self._forgiving(SUPERSEDED):
                text = store.read(workdir / SUPERSEDED) + _as_text(later).encode()
                store.write(workdir / SUPERSEDED, text)
        self._write_lines([])
        stack.callback(self._close_board)

    def add(self, step: int, values: dict[str, Any]) -> None:
        """On the disk when this returns, and so ahead of the step's checkpoint."""
        scalars = {name: value for name, value in values.items() if not isinstance(value, list)}
        lost = {name: None for name, value in scalars.items() if not math.isfinite(value)}
        self.lines.append({"step": step, **values, **lost})
        self._write_lines(self.lines[-1:])
        with self._writing_board() as board:
            for name, value in scalars.items() if board else ():
                board.scalar(name, value, step)

    def add_picture(self, step: int, picture: np.ndarray) -> None:
        with self._writing_board() as board:
            if board:
                board.image("augmented", picture, step)
        if self.local != self._workdir:  # a new file follows, so no picture is uploaded twice
            self._close_board()

    def draw_curves(self) -> None:
        with self._forgiving(CURVES):
            curves(self.lines).savefig(self.local / CURVES)

    def upload(self) -> None:
        """For a bucket: the files that have changed. Another thread may be adding to them."""
        with self._forgiving("the logs"):
            for name in store.files_under(self.local) if self.local != self._workdir else ():
                file = self.local / name
                version = file.stat().st_size, file.stat().st_mtime_ns
                if self._uploaded.get(file) != version and not file.name.startswith("."):
                    store.write(self._workdir / name, file.read_bytes())
                    self._uploaded[file] = version

    def _write_lines(self, new: list[dict[str, Any]]) -> None:
        """Writes the whole file if the last write failed, and may have left part of a line."""
        append, self._in_file = self._in_file, False
        text = _as_text(new if append else self.lines)
        with self._forgiving(METRICS):
            if append:
                with (self.local / METRICS).open("a") as file:
                    file.write(text)
                    file.flush()
                    os.fsync(file.fileno())
            else:
                store.write(self.local / METRICS, text.encode())
            self._in_file = True

    @contextlib.contextmanager
    def _writing_board(self) -> Iterator[Any]:
        from flax.metrics import tensorboard  # it imports TensorFlow: after the loader has, quietly

        with self._forgiving("tensorboard"):
            if self._board is None:
                self._board = False  # if it cannot be opened, it is not tried at every step
                self._board = tensorboard.SummaryWriter(str(self.local / "tensorboard"))
        with self._forgiving("tensorboard"):
            yield self._board

    def _close_board(self) -> None:
        board, self._board = self._board, None
        with self._forgiving("tensorboard"):
            if board:
                board.close()

    @contextlib.contextmanager
    def _forgiving(self, what: str) -> Iterator[None]:
        try:
            with store.failing_as(f"Cannot write {what} in {self._workdir}"):
                yield
        except InputError as error:
            if not self._warned:
                warn(f"{reason_of(error)}. The run goes on.")
            self._warned = True


def _as_text(lines: list[dict[str, Any]]) -> str:
    return "".join(f"{json.dumps(line)}\n" for line in lines)


def _lines(path: store.Place) -> Iterator[dict[str, Any]]:
    *whole, _ = store.read(path).split(b"\n")  # a kill may have cut the last
    for number, text in enumerate(filter(bytes.strip, whole), 1):
        try:
            line = json.loads(text)
            int(line["step"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path}, line {number}, is damaged. Remove it.") from None
        yield line


def curves(lines: list[dict[str, Any]]) -> Figure:
    measured = [name for name in SHOWN if any(name in line for line in lines)]
    panels = {"Loss": ["loss", "val_loss"], "Validation": measured or ["val_top1"]}
    panels |= {"Images a second": ["images_per_second"]}
    panels |= {"Share of time waiting for input": ["input_wait"]}
    figure = Figure((10, 6.5), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for name in names:
            points = [(line["step"], line[name]) for line in lines if line.get(name) is not None]
            axes.plot(*np.reshape(points, (-1, 2)).T, ".-", label=name)
        axes.set(title=title, xlabel="step")
        axes.set_ylim(bottom=0)
        axes.legend()
    return figure


class SkippedFiles:
    """The broken files that one host has met, with the reason for each."""

    def __init__(self, workdir: store.Place) -> None:
        host = jax.process_index()
        self._path = workdir / (f"skipped-{host}.json" if host else "skipped.json")
        self.reasons: dict[str, str] = {}
        text = store.read(self._path)
        with contextlib.suppress(ValueError, TypeError):
            self.reasons |= json.loads(text)

    def add(self, reasons: dict[str, str]) -> None:
        if reasons.copy().keys() - self.reasons.keys():  # the loader's thread adds to it
            self.reasons |= reasons
            self._write()

    def remove(self, names: list[str]) -> None:
        if names:
            self.reasons = {name: self.reasons[name] for name in self.reasons.keys() - names}
            self._write()

    def _write(self) -> None:
        with contextlib.suppress(InputError):
            store.write(self._path, json.dumps(self.reasons, indent=1).encode() + b"\n")
