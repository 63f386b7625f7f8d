"""Which checkpoints a run can go back to once its loss is no longer finite."""

import math
from collections.abc import Sequence
from typing import Any

_MOST_GROWTH = 4  # a loss over this many times the run's first is on its way to infinity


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
