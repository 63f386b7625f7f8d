"""What the training loop works with, and the way out of it."""

import contextlib
import math
import signal
import sys
from typing import Any

from jaxaug.data.loader import Loader
from jaxaug.errors import BrokenFile, InputError, users_exception
from jaxaug.train.evaluation import Evaluator
from jaxaug.train.run import devices, hosts
from jaxaug.train.run.feed import Pace
from jaxaug.train.run.logs import SkippedFiles
from jaxaug.train.run.recorder import Recorder, Silent
from jaxaug.train.run.stopping import Stop
from jaxaug.train.step import State, Trainer


class LoopState:
    def __init__(
        self,
        trainer: Trainer,
        loader: Loader,
        evaluator: Evaluator | None,
        recorder: Recorder | Silent,
        skipped: SkippedFiles,
        stop: Stop,
        watch: hosts.Watch,
        state: State,
    ) -> None:
        """`state` is on the host."""
        self.trainer, self.loader, self.evaluator = trainer, loader, evaluator
        self.recorder, self.stop, self._skipped, self._watch = recorder, stop, skipped, watch
        self._options = trainer.config.train
        self.first_step = loader.start_step = int(state.step)
        self.last_step = trainer.total_steps
        self.eval_every = self._options.eval_every or loader.steps_per_epoch
        self.state, self.pace = devices.replicate(state), Pace(self._options.batch_size)
        self.is_complete = self._diverged = False
        done = hosts.gather(recorder.was_evaluated(self.first_step))[0]
        self._evaluated_at = self.first_step if done else None

    def due(self, step: int, every: int) -> bool:
        return step > 0 and (step % every == 0 or step >= self.last_step)

    def log(self, step: int, report: dict[str, Any]) -> None:
        values = {name: float(report[name]) for name in ("loss", "learning_rate", "loss_scale")}
        values |= {**self.pace.take(), "skipped_files": len(self.loader.skipped)}
        self.recorder.log(step, values)
        self._note_skipped()
        if math.isfinite(values["loss"]):
            self.recorder.keep_on_host(self.state)

    def evaluate(self, step: int) -> bool:
        """Evaluates if that is due and not done. False if a host's stop cut it short."""
        if self.evaluator and self.due(step, self.eval_every) and step != self._evaluated_at:
            metrics = self.evaluator(self.state.ema or self.state.weights, self.stop, sys.stdout)
            if metrics is None:
                return False
            self.recorder.log(step, metrics)
        return True

    def has_diverged(self, step: int, report: dict[str, Any]) -> bool:
        if not report["bad_steps"]:
            self.recorder.note_loss(int(report["step"]), float(report["loss"]))
        ends_lost = step == self.last_step and not math.isfinite(report["loss"])
        self._diverged = ends_lost or report["bad_steps"] >= self._options.max_bad_steps
        if self._diverged:
            message = (
                f"At step {step}, the loss or its gradient has not been finite for "
                f"{report['bad_steps']} steps. Run it again with a lower optimizer.learning_rate, "
                "which goes back to before the loss grew."
            )
            self.stop.fail(InputError(message))
        return self._diverged

    def end(self) -> int:
        """Saves, and says why the run has stopped. Returns the signal, or raises the error."""
        if self._diverged:
            self.recorder.set_aside_unsound()
        else:
            self.recorder.save(self.state)
        self._note_skipped()
        saved, own = self.recorder.settle(), self.stop
        ends = hosts.gather([saved, own.error and str(own.error), own.signal])
        saved = ends[0][0]
        kept = f"The last checkpoint is of step {saved}." if saved else "There is no checkpoint."
        for host, (_, error, _) in enumerate(ends):
            if error:
                message = f"{f'Host {host}: ' * (len(ends) > 1)}{error} {kept}"
                raise InputError(message) from users_exception(own.error)
        if self.is_complete:
            self.recorder.finish()
            return 0
        number = own.signal or max(end[2] for end in ends)
        name = signal.Signals(number).name
        own.say(f"Stopped by {name}. {kept} The same command resumes.", sys.stderr)
        return number

    def save_after(self, error: BaseException) -> None:
        """For what no `stop` foresaw. The state is lost too if the step itself has failed."""
        if self._watch.has_others:  # the state may be waiting for one of them
            self._watch.look_for_a_loss()
            self.recorder.save_what_is_kept()
            return
        with contextlib.suppress(Exception):
            self.recorder.save(self.state)
        if saved := self.recorder.settle():
            error.add_note(f"The last checkpoint is of step {saved}.")

    def _note_skipped(self) -> None:
        self._skipped.add(self.loader.skipped)
        if self.evaluator:
            self._skipped.add(self.evaluator.loader.skipped)
        if isinstance(error := self.stop.error, BrokenFile):
            self._skipped.add({error.name: error.reason})
