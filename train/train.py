"""The reference training loop.

python train/train.py --config configs/quickstart.yaml --workdir runs/a [dotted.key=value ...]
"""

import argparse
import contextlib
import math
import sys

import jax
import numpy as np

from jaxaug._util import command_line
from jaxaug.train.config import Config
from jaxaug.train.models.model import AXIS
from jaxaug.train.run import devices, flags, store
from jaxaug.train.run.feed import feed
from jaxaug.train.run.loop_state import LoopState
from jaxaug.train.run.start import start


def train(config: Config, workdir: store.Place) -> int:
    """Trains, or goes on from the last checkpoint. Returns the signal that stopped it, or 0."""
    with contextlib.ExitStack() as stack:
        run = start(config, store.locate(workdir), stack)
        try:
            _loop(run, stack)
        except BaseException as error:
            run.save_after(error)
            raise
        return run.end()


def _loop(run: LoopState, stack: contextlib.ExitStack) -> None:
    """Returns at the last step, or at the same step on every host once any wants to stop."""
    options, recorder, stop = run.trainer.config.train, run.recorder, run.stop
    train_step = jax.pmap(run.trainer.train_step, AXIS, donate_argnums=0)
    train_step = devices.compiling("the train step", train_step)
    batches = feed(run.loader, stop, options.max_skipped_share)
    stack.callback(batches.close)
    if not run.evaluate(run.first_step):  # a resumed run may have stopped in its evaluation
        return

    earlier = None
    for step in range(run.first_step + 1, run.last_step + 1):
        batch = run.pace.wait_for(batches)
        recorder.begin_step(step)
        run.state, report = train_step(run.state, batch, devices.replicate(np.int32(bool(stop))))
        images = report.pop("images")

        # Between pauses the report is read one step late, so the devices always have work.
        logging, evaluating = run.due(step, options.log_every), run.due(step, run.eval_every)
        saving = run.due(step, options.checkpoint_every) or (evaluating and bool(run.evaluator))
        pause = earlier is None or logging or evaluating or saving
        seen, earlier = devices.first_copy(report if pause else earlier), report
        if seen["stop"] or run.has_diverged(step, seen):
            return
        if logging:
            run.log(step, seen)
        with run.pace.paused(since_the_start=step == run.first_step + 1):  # that one compiles
            if math.isfinite(seen["loss"]) and (saving or recorder.checkpoint_is_overdue()):
                recorder.save(run.state)
            if step == 1 or evaluating:
                recorder.show(step, images)
            if evaluating and not run.evaluate(step):
                return
    run.is_complete = True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=train.__doc__)
    parser.set_defaults(run=lambda given: command_line.exit_status(train(*flags.read(given))))
    command_line.add_settings(parser, command_line.OVERRIDES)
    flags.add_to(parser)
    sys.exit(command_line.run(parser))
