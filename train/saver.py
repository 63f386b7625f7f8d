"""Writes a run's checkpoints in the background, and finds the one to resume from."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from jaxaug.errors import InputError
from jaxaug.train.checkpoints import Checkpoints, Damaged
from jaxaug.train.logs import Logs
from jaxaug.train.stopping import Stop


def newest_sound(checkpoints: Checkpoints, template: Any, stop: Stop) -> Any:
    """The newest state that is not damaged, or None. Newer ones are named and set aside."""
    state, damaged = None, {}
    for step in reversed(checkpoints.steps()):
        try:
            state = checkpoints.restore(step, template)
            break
        except Damaged as error:
            damaged[step] = error
    if state is None and len(damaged) > 1:  # more likely a fault of the reader than of them all
        raise InputError(f"{damaged[max(damaged)]} So are all before it. Nothing was changed.")
    for step, reason in damaged.items():
        stop.say(f"{reason} It is set aside as {checkpoints.set_aside(step)}.")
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
            self._checkpoints.keep(self._keep)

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
                self._checkpoints.keep(self._keep)

        self._in_turn(write)

    def upload(self) -> None:
        self._in_turn(self._logs.upload)

    def _in_turn(self, task: Callable[[], Any]) -> None:
        def run() -> None:
            try:
                self._check_claim()
                task()
            except InputError as error:
                self._stop.fail(error)

        self._last = self._thread.submit(run)

    def is_idle(self) -> bool:
        return self._last is None or self._last.done()

    def wait(self) -> None:
        if self._last:
            self._last.result()

    def close(self) -> None:
        self._thread.shutdown()
