"""Writes a run's checkpoints in the background, and finds the one to resume from."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from jaxaug.errors import BucketError, InputError
from jaxaug.train.run.checkpoints import Checkpoints, Damaged
from jaxaug.train.run.logs import Logs
from jaxaug.train.run.stopping import Stop

_MOST_GROWTH = 4  # a loss over this many times the run's first is on its way to infinity


def newest_whole(checkpoints: Checkpoints, template: Any, stop: Stop) -> Any:
    """The newest state that is not damaged; None if none was saved. Newer ones are set aside."""
    state, damaged = None, {}
    for step in reversed(checkpoints.steps()):
        try:
            state = checkpoints.restore(step, template)
            break
        except Damaged as error:
            damaged[step] = error
    if state is None and damaged:  # starting anew is the user's choice: it costs the whole run
        others = "So are all before it" if len(damaged) > 1 else "There is no earlier one"
        raise InputError(
            f"{damaged[max(damaged)]} {others}: restore a copy, or use a new workdir to start anew."
        )
    for step, reason in damaged.items():
        stop.say(f"{reason} It is set aside as {checkpoints.set_aside(step, 'damaged')}.")
    checkpoints.remove_unfinished()
    return state


class Saver:
    """One thread does all the writing, in order. A failure is a request to stop."""

    def __init__(
        self,
        checkpoints: Checkpoints,
        logs: Logs,
        step: int,
        keep: int,
        stop: Stop,
        check_claim: Callable[[], None],
    ) -> None:
        self._checkpoints, self._keep, self._stop = checkpoints, keep, stop
        self._logs, self._check_claim = logs, check_claim
        self.soundness = Soundness(logs.lines, step)
        self.asked_at, self._asked_for = time.monotonic(), step
        self.saved = step
        """The step of the newest checkpoint that is whole."""
        self._thread = ThreadPoolExecutor(1, "jaxaug-saver")
        self._last: Future[None] | None = None
        self._asking = threading.Lock()  # the thread that watches the hosts may save too

    def save(self, step: int, state: Callable[[], Any]) -> None:
        """Does nothing if `step` is saved. Waits for the checkpoint before, to bound the memory."""

        def write(arrays: Any) -> None:
            self._logs.upload()  # first, so that a resumed log has no gap
            self._checkpoints.save(step, arrays)
            self.saved = step
            self._checkpoints.keep(self._keep, self.soundness.last_good_step)

        if step > self._asked_for:
            arrays = state()
            with self._asking:
                if step > self._asked_for:
                    self.wait()
                    self._asked_for, self.asked_at = step, time.monotonic()
                    self._in_turn(lambda: write(arrays))

    def score(self, step: int, metrics: dict[str, Any]) -> None:
        def write() -> None:
            if self.saved == step:
                self._checkpoints.set_score(step, metrics)
                self._checkpoints.keep(self._keep, self.soundness.last_good_step)

        self._in_turn(write)

    def set_aside_unsound(self) -> None:
        """After the run has diverged, so that neither resuming nor `load_run` takes those."""

        def write() -> None:
            for step in reversed(self._checkpoints.steps()):
                if step >= self.soundness.last_good_step:
                    self._checkpoints.set_aside(step, "diverged")
            self.saved = max(self._checkpoints.steps(), default=0)

        self._in_turn(write)

    def finish(self) -> None:
        """A run that is complete needs no checkpoint to go back to."""
        self._in_turn(lambda: self._checkpoints.keep(self._keep, 0))

    def upload(self) -> None:
        self._in_turn(self._logs.upload, can_wait=True)

    def _in_turn(self, task: Callable[[], Any], can_wait: bool = False) -> None:
        """A task that `can_wait` is left out while the bucket does not answer."""

        def run() -> None:
            try:
                self._check_claim()
                task()
            except InputError as error:
                if not (can_wait and isinstance(error, BucketError)):
                    self._stop.fail(error)

        self._last = self._thread.submit(run)

    def is_idle(self) -> bool:
        return self._last is None or self._last.done()

    def wait(self) -> None:
        if self._last:
            self._last.result()

    def close(self) -> None:
        self._thread.shutdown()


class Soundness:
    """A checkpoint is sound once a later step has gone well.

    Its own step does not tell: that loss is of the weights before the update. Nor does it help
    that the weights are finite, since an update that is not finite is skipped.
    """

    def __init__(self, logged: Sequence[dict[str, Any]], step: int) -> None:
        """`logged` is the run's log up to the `step` that it resumes from."""
        self._limit: float | None = None
        self.last_good_step = 0
        """The checkpoints before this step are sound."""
        lines = [line for line in logged if "loss" in line]
        for line in lines:
            self.note(line["step"], math.nan if line["loss"] is None else line["loss"])
        if not lines or self.last_good_step == lines[-1]["step"]:
            self.last_good_step = step

    def note(self, step: int, loss: float) -> None:
        """Takes a step whose update was applied."""
        if not math.isfinite(loss):
            return
        if self._limit is None:
            self._limit = _MOST_GROWTH * abs(loss)
        if loss <= self._limit:
            self.last_good_step = max(self.last_good_step, step)
