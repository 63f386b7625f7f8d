"""All that a run leaves in its workdir. Only the first process has a recorder that writes."""

import contextlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxaug.files import write_atomically
from jaxaug.progress import terminal_bar
from jaxaug.train import devices, workdir
from jaxaug.train.checkpoints import Checkpoints
from jaxaug.train.curves import curves
from jaxaug.train.evaluation import summary
from jaxaug.train.step import State
from jaxaug.viz.grid import grid, viewable

_PROFILED_STEPS = 5


class Silent:
    """The recorder of every other process."""

    def restore(self, template: State) -> State | None:
        return None

    def was_evaluated(self, step: int) -> bool:
        return False

    def begin_step(self, step: int) -> None: ...

    def log(self, step: int, values: dict[str, Any]) -> None: ...

    def show(self, step: int, images: jax.Array) -> None: ...

    def save(self, step: int, state: State) -> None: ...

    def finish(self) -> None: ...


class Recorder(Silent):
    def __init__(
        self, folder: Path, run: workdir.RunInfo, total_steps: int, stack: contextlib.ExitStack
    ) -> None:
        """`stack` closes what is opened here. A folder that is refused stays as it was."""
        self._folder, self._config = folder, run.config
        self._total, self._stack = total_steps, stack
        stack.enter_context(workdir.claimed(folder))
        for change in workdir.register(folder, run):
            print(f"Note: {change}.")
        self._checkpoints = Checkpoints(folder, run.config.train.keep_checkpoints)
        stack.callback(self._checkpoints.close)
        self._saved = max(self._checkpoints.steps(), default=0)
        self._profile = stack.enter_context(contextlib.ExitStack())

    def restore(self, template: State) -> State | None:
        """The last checkpoint, if there is one. Once it has been read, the logs go back to it."""
        state = self._checkpoints.restore(self._saved, template) if self._saved else None
        self._metrics = workdir.MetricsFile(self._folder, self._saved)
        from flax.metrics import tensorboard  # it imports TensorFlow: after the loader has, quietly

        self._board = tensorboard.SummaryWriter(str(self._folder / "tensorboard"))
        self._stack.callback(self._board.close)
        if self._saved:
            done = self._saved >= self._total
            print(f"{'Already trained to' if done else 'Resuming from'} step {self._saved}.")
        bar = terminal_bar(desc="Training", total=self._total, initial=self._saved)
        self._bar = self._stack.enter_context(bar)
        return state

    def was_evaluated(self, step: int) -> bool:
        return self._top1(step) is not None

    def begin_step(self, step: int) -> None:
        self._bar.update()
        first = self._config.train.profile_step
        if step == first:
            self._profile.enter_context(jax.profiler.trace(self._folder / "tensorboard"))
        elif first and step == first + _PROFILED_STEPS:
            self._profile.close()

    def log(self, step: int, values: dict[str, Any]) -> None:
        self._metrics.add({"step": step, **values})
        for name, value in values.items():
            self._board.scalar(name, value, step)
        if "val_top1" in values:
            self._bar.write(f"step {step}: {summary(values)}")
            return
        text = (
            f"loss {values['loss']:.4f}, {values['images_per_second']:.0f} images/s, "
            f"{values['input_wait']:.0%} waiting for input"
        )
        if self._bar.disable:  # no terminal, so no bar
            print(f"step {step}/{self._total}: {text}", flush=True)
        self._bar.set_postfix_str(text, refresh=False)

    def show(self, step: int, images: jax.Array) -> None:
        picture = grid(viewable(devices.first_copy(images), self._config.normalize))
        self._board.image("augmented", np.asarray(picture), step)

    def save(self, step: int, state: State) -> None:
        if step > self._saved:
            self._checkpoints.save(step, devices.first_copy(state), self._top1(step))
            self._saved = step

    def finish(self) -> None:
        self._bar.close()
        curves(self._metrics.lines).savefig(self._folder / "curves.png")
        evaluations = [line for line in self._metrics.lines if "val_top1" in line]
        if evaluations:
            print(f"Final {summary(evaluations[-1])}.")
        print(
            f"Outputs are in {self._folder}: metrics.jsonl, curves.png, checkpoints, tensorboard."
        )

    def _top1(self, step: int) -> float | None:
        lines = (line for line in reversed(self._metrics.lines) if line["step"] == step)
        return next((line["val_top1"] for line in lines if "val_top1" in line), None)


def note_skipped(folder: Path, skipped: dict[str, str]) -> None:
    """Adds to this process's list of broken files."""
    if skipped:
        path = folder / (
            "skipped.json" if devices.is_leader() else f"skipped-{jax.process_index()}.json"
        )
        folder.mkdir(parents=True, exist_ok=True)
        earlier = json.loads(path.read_bytes()) if path.exists() else {}
        if skipped.keys() - earlier.keys():
            write_atomically(path, json.dumps(earlier | skipped, indent=1).encode() + b"\n")
