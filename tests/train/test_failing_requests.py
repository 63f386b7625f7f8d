"""Each request of a resume fails in its turn, and no checkpoint is lost by it."""

import builtins
import contextlib
import errno
import io
import itertools
import os
import re
import shutil

import numpy as np
import pytest
from support import ROOT

from jaxaug.errors import InputError
from jaxaug.train.run import checkpoints, run_info, store
from jaxaug.train.run.checkpoint_saver import Saver, newest_whole
from jaxaug.train.run.checkpoints import Checkpoints
from jaxaug.train.run.logs import Logs, SkippedFiles
from jaxaug.train.run.stopping import Stop
from jaxaug.train.run.workdir import METRICS, RUN, claimed


def state_at(step):
    return {"step": np.full(3, step)}


@pytest.fixture
def begun(tmp_path):
    """A run with the checkpoints 1 and 2, and what a kill has left of another."""
    (folder := tmp_path / "begun").mkdir()
    shutil.copy(ROOT / "tests/train/run_v2" / RUN, folder)
    (folder / METRICS).write_text('{"step": 2, "loss": 1.0}\n')
    (folder / "skipped.json").write_text('{"a.jpg": "empty"}')
    for step in (1, 2):
        Checkpoints(folder).save(step, state_at(step))
    (folder / "checkpoints/old-0.orbax-checkpoint-tmp").mkdir()
    (folder / "checkpoints/old-0.orbax-checkpoint-tmp/part").write_text("x")
    return folder


def resume(workdir):
    """What `start` and the loop ask of the workdir, up to step 3. Returns the error, if any."""
    stop, stored = Stop(), Checkpoints(workdir)
    try:
        with contextlib.ExitStack() as stack:
            run = run_info.read_begun_run(workdir)
            assert run
            assert SkippedFiles(workdir).reasons == {"a.jpg": "empty"}
            check_claim = stack.enter_context(claimed(workdir))
            assert newest_whole(stored, state_at(0), stop)["step"][0] == 2
            run_info.write_run(workdir, run)
            logs = Logs(workdir, 2, stack)
            assert logs.lines
            saver = Saver(stored, logs, 2, 1, stop, check_claim)
            stack.callback(saver.close)
            saver.soundness.note(3, 1.0)
            saver.save(3, lambda: state_at(3))
            saver.wait()
    except InputError as error:
        return error
    return stop.error


def check_outcome(workdir, error):
    stored = Checkpoints(workdir)
    assert "damaged" not in f"{error} {list(store.listing(workdir / 'checkpoints'))}"
    assert not error or ("Cannot" in str(error) and str(workdir) in str(error))
    steps = stored.steps()
    assert steps[-1] in ((2, 3) if error else (3,))
    return steps


@pytest.mark.slow
def test_in_a_bucket(bucket, begun, monkeypatch, tmp_path):
    """orbax sees only local copies, so one file of arrays can stand for its many."""

    def arrays_in(folder, name):
        try:
            return dict(np.load(folder / "default/arrays.npz"))
        except Exception:
            raise checkpoints.Damaged(f"{name} is damaged.") from None

    def save(folder, step):
        (folder / "default").mkdir(parents=True)
        np.savez(folder / "default/arrays.npz", **state_at(step))
        (folder / "_CHECKPOINT_METADATA").write_text("{}")

    class Manager(contextlib.nullcontext):
        def __init__(self, folder, options):
            super().__init__(self)
            self.save = lambda step, **_: save(folder / str(step), step)

    monkeypatch.setattr(checkpoints, "_arrays_in", arrays_in)
    monkeypatch.setattr(checkpoints.ocp, "CheckpointManager", Manager)
    for step in (1, 2):
        shutil.rmtree(begun / f"checkpoints/{step}")
        save(begun / f"checkpoints/{step}", step)
    struck, untouched = set(), False
    for number in itertools.count():
        if not untouched:
            workdir = store.locate(bucket.upload(begun, f"run{number}"))
        bucket.watch(403, only=number)
        error, notes = resume(workdir), bucket.notes()
        bucket.watch()
        untouched = not any(re.match("(PUT|POST|DELETE) .*check", x) for x in notes["requests"])
        untouched &= not any("?delete" in line for line in notes["requests"])
        steps = check_outcome(workdir, error)
        assert untouched or Checkpoints(workdir).arrays(steps[-1])["step"][0] == steps[-1]
        assert error or not untouched
        if not notes["faults"]:
            break
        struck.add(notes["requests"][number].split()[0])
    assert error is None and 1 not in steps and struck >= {"GET", "PUT", "POST", "DELETE"}


@pytest.mark.slow
def test_on_a_disk(begun, tmp_path, monkeypatch):
    """Every listing, look and opening that Python makes in the workdir, orbax's too."""
    calls, struck, workdir, number = itertools.count(), [], None, -1

    def failing(real):
        def call(path=".", *arguments, **options):
            inside = isinstance(path, str | os.PathLike) and f"{path}/".startswith(f"{workdir}/")
            if inside and "/new-" not in str(path) and next(calls) == number:
                struck.append(real.__name__)
                raise OSError(errno.EIO, os.strerror(errno.EIO), str(path))
            return real(path, *arguments, **options)

        return call

    for turn in itertools.count():
        workdir = shutil.copytree(begun, tmp_path / f"run{turn}")
        calls, number = itertools.count(), turn
        with monkeypatch.context() as patch:
            for module, name in [(builtins, "open"), (io, "open")] + [
                (os, name) for name in ("listdir", "scandir", "stat", "rename", "replace")
            ]:
                patch.setattr(module, name, failing(getattr(module, name)))
            error = resume(workdir)
        step = check_outcome(workdir, error)[-1]
        assert Checkpoints(workdir).arrays(step)["step"][0] == step
        if len(struck) <= turn:
            break
    assert error is None and set(struck) >= {"listdir", "stat", "open", "rename"}
