"""The reference training loop.

python train/train.py --config configs/quickstart.yaml --workdir runs/a [dotted.key=value ...]
"""

import argparse
import contextlib
import math
import signal
import sys
import time
from pathlib import Path

import jax
import numpy as np

import jaxaug
from jaxaug import command_line
from jaxaug.errors import InputError
from jaxaug.train import devices, flags
from jaxaug.train.config import Config
from jaxaug.train.interrupts import stop_request
from jaxaug.train.models.model import AXIS
from jaxaug.train.pace import Pace
from jaxaug.train.recorder import note_skipped
from jaxaug.train.start import start


def train(config: Config, workdir: Path) -> int:
    """Trains, or goes on from the last checkpoint. Returns the signal that stopped it, or 0."""
    with contextlib.ExitStack() as stack:
        trainer, loader, evaluator, recorder, state = start(config, workdir, stack)
        step, last, options = int(state.step), trainer.total_steps, config.train
        eval_every = options.eval_every or loader.steps_per_epoch
        state = devices.replicate(state)
        train_step = jax.pmap(trainer.train_step, AXIS, donate_argnums=0)
        train_step = devices.compiling("the train step", train_step)
        batches = stack.enter_context(contextlib.closing(jaxaug.prefetch(loader)))
        stop = stack.enter_context(stop_request())
        pace, earlier, stopping = Pace(options.batch_size), None, 0

        def due(every: int) -> bool:
            return step > 0 and (step % every == 0 or step >= last)

        def evaluate() -> int:
            """Returns the signal, if one cut it short."""
            if evaluator and due(eval_every):
                metrics = evaluator(state.ema or state.weights, stop, sys.stdout)
                if metrics is None:
                    return stop() or signal.SIGTERM
                recorder.log(step, metrics)
                note_skipped(workdir, evaluator.loader.skipped)
            return 0

        if not devices.from_leader(np.int32(recorder.was_evaluated(step))):
            stopping = evaluate()
        while step < last and not stopping:
            try:
                batch = pace.wait_for(batches)
            except InputError:  # a broken file: keep the steps taken so far
                recorder.save(step, state)
                raise
            step += 1
            recorder.begin_step(step)
            state, report = train_step(state, batch, devices.replicate(np.int32(stop())))
            images = report.pop("images")

            # Between pauses the report is read one step late, so the devices always have work.
            first = earlier is None
            pause = first or due(options.checkpoint_every) or due(eval_every)
            seen = devices.first_copy(report if pause or due(options.log_every) else earlier)
            earlier, stopping = report, int(seen["stop"])
            lost = not math.isfinite(seen["loss"])
            if seen["bad_steps"] >= options.max_bad_steps or (lost and step == last):
                raise InputError(
                    f"Stopped at step {step}: the loss or its gradient has not been finite for "
                    f"{seen['bad_steps']} steps. The checkpoints so far are kept. Try a lower "
                    "optimizer.learning_rate."
                )
            if due(options.log_every):
                values = {
                    name: float(seen[name]) for name in ("loss", "learning_rate", "loss_scale")
                }
                recorder.log(step, {**values, **pace.take(), "skipped_files": len(loader.skipped)})
                note_skipped(workdir, loader.skipped)
            if pause:
                since = time.perf_counter()
                stopping = stopping or evaluate()
                if step == 1 or due(eval_every):
                    recorder.show(step, images)
                if not lost and (due(options.checkpoint_every) or (evaluator and due(eval_every))):
                    recorder.save(step, state)
                pace.leave_out(since)
                if first:  # it was spent compiling
                    pace.take()

        if stopping:
            recorder.save(step, state)
            note_skipped(workdir, loader.skipped)
        else:
            recorder.finish()
    if stopping:
        print(f"Stopped and saved at step {step}. The same command resumes.", file=sys.stderr)
    return stopping


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=train.__doc__)
    parser.set_defaults(run=lambda given: command_line.exit_status(train(*flags.read(given))))
    command_line.add_settings(parser, command_line.OVERRIDES)
    flags.add_to(parser)
    sys.exit(command_line.run(parser))
