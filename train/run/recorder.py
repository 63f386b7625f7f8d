"""All that a run leaves in its workdir. Only the first process has a recorder that writes."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxaug._util.progress import terminal_bar
from jaxaug.train.config import Config
from jaxaug.train.metrics import details, summary
from jaxaug.train.run import devices, store
from jaxaug.train.run.checkpoint_saver import Saver
from jaxaug.train.run.checkpoints import Checkpoints
from jaxaug.train.run.logs import Logs
from jaxaug.train.run.stopping import Stop
from jaxaug.train.step import State
from jaxaug.viz.grid import grid

_PROFILED_STEPS = 5
_UPLOAD_SECONDS = 30


class Silent:
    """The recorder of every other process: each method does nothing, and gives None."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments: None


class Recorder:
    def __init__(
        self,
        workdir: store.Place,
        config: Config,
        steps: range,
        stop: Stop,
        check_claim: Callable[[], None],
        stack: contextlib.ExitStack,
    ) -> None:
        """`steps` are those left to do. `stack` closes what is opened here."""
        self._workdir, self._config, self._total, self._stop = workdir, config, steps.stop, stop
        self._logs, checkpoints = Logs(workdir, steps.start, stack), Checkpoints(workdir)
        self._uploaded_at = time.monotonic()
        self._kept: State | None = None
        keep = config.train.keep_checkpoints
        self._saver = Saver(checkpoints, self._logs, steps.start, keep, stop, check_claim)
        stack.callback(self._saver.close)
        if (measured := self._evaluation(steps.start)) and checkpoints.score(steps.start) is None:
            self._saver.score(steps.start, measured)
        if steps.start:
            stop.say(f"{'Resuming from' if steps else 'Already trained to'} step {steps.start}.")
        self._profile = stack.enter_context(contextlib.ExitStack())
        bar = terminal_bar(desc="Training", total=self._total, initial=steps.start)
        self._bar = stack.enter_context(bar)

    def was_evaluated(self, step: int) -> bool:
        return self._evaluation(step) is not None

    def begin_step(self, step: int) -> None:
        self._bar.update()
        first = self._config.train.profile_step
        if step == first:
            self._profile.enter_context(jax.profiler.trace(self._logs.local / "tensorboard"))
        elif first and step == first + _PROFILED_STEPS:
            self._profile.close()

    def log(self, step: int, values: dict[str, Any]) -> None:
        self._logs.add(step, values)
        if time.monotonic() - self._uploaded_at > _UPLOAD_SECONDS and self._saver.is_idle():
            self._uploaded_at = time.monotonic()
            self._saver.upload()
        if "val_count" in values:
            self._saver.score(step, values)
            self._stop.say(f"step {step}: {summary(values)}")
            return
        text = (
            f"loss {values['loss']:.4f}, {values['images_per_second']:.0f} images/s, "
            f"{values['input_wait']:.0%} waiting for input"
        )
        if self._bar.disable:  # no terminal, so no bar
            self._stop.say(f"step {step}/{self._total}: {text}")
        self._bar.set_postfix_str(text, refresh=False)

    def note_loss(self, step: int, loss: float) -> None:
        """Takes a step whose update was applied, to know which checkpoints are sound."""
        self._saver.soundness.note(step, loss)

    def set_aside_unsound(self) -> None:
        self._saver.set_aside_unsound()

    def show(self, step: int, images: jax.Array) -> None:
        picture = grid(devices.first_copy(images), normalize=self._config.normalize.transform())
        self._logs.add_picture(step, np.asarray(picture))

    def checkpoint_is_overdue(self) -> bool:
        minutes = self._config.train.checkpoint_minutes
        waited = time.monotonic() - self._saver.asked_at
        return minutes is not None and waited > 60 * minutes and self._saver.is_idle()

    def save(self, state: State) -> None:
        self._saver.save(int(devices.first_copy(state.step)), lambda: devices.first_copy(state))

    def keep_on_host(self, state: State) -> None:
        """Once a host is lost, the state on the devices waits for a collective that never ends."""
        if jax.process_count() > 1:
            self._kept = devices.first_copy(state)

    def save_what_is_kept(self) -> str:
        if kept := self._kept:
            self._saver.save(int(kept.step), lambda: kept)
        return f" Saved at step {step}." if (step := self.settle()) else ""

    def settle(self) -> int:
        """Waits for all that is being written. Returns the last checkpoint's step, or 0."""
        self._bar.close()
        self._profile.close()
        self._saver.upload()
        self._saver.wait()
        return self._saver.saved

    def finish(self) -> None:
        self._logs.draw_curves()
        self._saver.finish()
        self.settle()
        if evaluations := [line for line in self._logs.lines if "val_count" in line]:
            for line in (f"Final {summary(evaluations[-1])}.", *details(evaluations[-1])):
                self._stop.say(line)
        self._stop.say(
            f"Outputs are in {self._workdir}: metrics.jsonl, curves.png, checkpoints, tensorboard."
        )

    def _evaluation(self, step: int) -> dict[str, Any] | None:
        lines = (line for line in reversed(self._logs.lines) if line["step"] == step)
        return next((line for line in lines if "val_count" in line), None)
