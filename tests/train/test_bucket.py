"""A workdir in a bucket. The bucket is tests/bucket.py, and no real one."""

import json
import signal

import pytest
from bucket import objects
from support import metrics, only_line, same_weights, tiny_config

from jaxaug.cli.main import main

WORKDIR = "s3://bucket/run"
CHANGES = ("train.steps=60", "train.checkpoint_every=4", "train.eval_every=20")


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


@pytest.fixture
def run(launch, folder, bucket):
    first = f"import bucket; bucket.serve({str(bucket)!r})"
    return lambda *changes: launch(tiny_config(folder), WORKDIR, *CHANGES, *changes, first=first)


def whole_steps(bucket):
    keys = [key.split("/") for key in objects(bucket) if key.endswith("/_CHECKPOINT_METADATA")]
    return sorted(int(key[-2]) for key in keys if key[-2].isdigit())


def download(bucket, target):
    for key, file in objects(bucket).items():
        (path := target / key.removeprefix("bucket/run/")).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.read_bytes())
    return target


@pytest.mark.slow
def test_a_run_that_loses_its_disk_ends_as_a_local_one(run, launch, folder, bucket, tmp_path):
    process = run()
    process.wait_until(lambda: len(whole_steps(bucket)) > 1)
    process.send(signal.SIGKILL)
    process.wait()
    *_, before, newest = whole_steps(bucket)
    arrays = [file for key, file in objects(bucket).items() if f"/{newest}/default/" in key]
    max(arrays, key=lambda file: file.stat().st_size).write_bytes(b"cut short")
    (bucket / "bucket%2Frun%2Fcheckpoints%2F59%2Fdefault%2F_METADATA").touch()  # half uploaded

    process, local = run(), launch(tiny_config(folder), whole := tmp_path / "whole", *CHANGES)
    assert (process.wait(), local.wait(), process.stderr) == (0, 0, "")
    assert f"{WORKDIR}/checkpoints/{newest} is damaged" in process.stdout
    assert f"Resuming from step {before}." in process.stdout
    out = download(bucket, tmp_path / "out")
    assert same_weights(out, whole) and any(out.glob("tensorboard/*"))
    for name in ("loss", "val_loss"):
        assert [x[name] for x in metrics(out, name)] == [x[name] for x in metrics(whole, name)]
    kept = [{path.name for path in each.glob("checkpoints/*")} for each in (out, whole)]
    assert kept[0] == kept[1] | {f"damaged-{newest}"} and (out / "curves.png").exists()

    first = f"""
import bucket, json, jaxaug
bucket.serve({str(bucket)!r})
print(json.dumps(jaxaug.train.load_run({WORKDIR!r}, "last", allow_code=True).evaluate()))
raise SystemExit
"""
    reader = launch("", "", first=first)
    assert reader.wait() == 0
    assert json.loads(reader.stdout) | {"step": 60} == metrics(whole, "val_top1")[-1]


@pytest.mark.slow
def test_a_later_run_takes_the_workdir_over(run, bucket):
    earlier = run("train.steps=100000")
    earlier.wait_until(lambda: whole_steps(bucket))
    later = run("train.steps=100000")
    assert earlier.wait() == 2 and "A later run has taken over" in only_line(earlier)
    step = whole_steps(bucket)[-1]
    later.wait_until(lambda: whole_steps(bucket)[-1] > step + 8)


def test_a_scheme_that_epath_takes_for_a_folder_is_refused(capsys):
    assert main(["train", "--config", "quickstart", "--workdir", "gcs://bucket/run"]) == 2
    assert "gcs://bucket/run is no path that etils.epath knows" in capsys.readouterr().err
