"""A workdir in a bucket, against emulators of S3 and GCS."""

import signal
import time

import pytest
from support import metrics, only_line, same_weights, tiny_config

import jaxaug
from jaxaug.cli.main import main
from jaxaug.train.run import store
from jaxaug.train.run.checkpoints import Checkpoints

CHANGES = ("train.steps=24", "train.checkpoint_every=4", "train.eval_every=12")


@pytest.fixture
def workdir(bucket):
    return store.locate(f"{bucket.url}/run")


@pytest.fixture
def run(launch, folder, bucket, workdir):
    first = f"import os; os.environ.update({bucket.variables()!r})"
    return lambda *changes: launch(tiny_config(folder), workdir, *CHANGES, *changes, first=first)


def whole_steps(workdir):
    time.sleep(0.1)  # a busy wait would keep the emulator from the run
    return Checkpoints(workdir).steps()


@pytest.mark.slow
def test_a_run_that_loses_its_disk_ends_as_a_local_one(run, launch, folder, workdir, tmp_path):
    process = run()
    process.wait_until(lambda: len(whole_steps(workdir)) > 1)
    process.send(signal.SIGKILL)
    process.wait()
    *_, before, newest = whole_steps(workdir)
    store.write(workdir / f"checkpoints/{newest}/default/manifest.ocdbt", b"cut short")
    store.write(workdir / "checkpoints/23/default/_METADATA", b"")  # half uploaded

    process, local = run(), launch(tiny_config(folder), whole := tmp_path / "whole", *CHANGES)
    assert (process.wait(), local.wait(), process.stderr) == (0, 0, "")
    assert f"{workdir}/checkpoints/{newest} is damaged" in process.stdout
    assert f"Resuming from step {before}." in process.stdout
    store.copy_folder(workdir, out := tmp_path / "out", last="")
    assert same_weights(out, whole) and any(out.glob("tensorboard/*"))
    for name in ("loss", "val_loss"):
        assert [x[name] for x in metrics(out, name)] == [x[name] for x in metrics(whole, name)]
    kept = [{path.name for path in each.glob("checkpoints/*")} for each in (out, whole)]
    assert kept[0] == kept[1] | {f"damaged-{newest}"} and (out / "curves.png").exists()

    measured = jaxaug.train.load_run(workdir, "last", allow_code=True).evaluate()
    (logged := metrics(whole, "val_top1")[-1]).pop("val_worst_classes")
    assert measured | {"step": 24} == pytest.approx(logged)


@pytest.mark.slow
@pytest.mark.parametrize("bucket", ["gs"], indirect=True)
def test_a_later_run_takes_the_workdir_over(run, workdir):
    earlier = run("train.steps=100000")
    earlier.wait_until(lambda: whole_steps(workdir))
    later = run("train.steps=100000")
    assert earlier.wait() == 2 and "A later run has taken over" in only_line(earlier)
    step = whole_steps(workdir)[-1]
    later.wait_until(lambda: whole_steps(workdir)[-1] > step + 8)


def test_a_scheme_that_pyarrow_does_not_know_is_refused(capsys):
    assert main(["train", "--config", "quickstart", "--workdir", "az://box/run"]) == 2
    assert "Cannot open az://box/run" in capsys.readouterr().err
