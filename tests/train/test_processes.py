"""Runs that are killed, and runs on several hosts, as real processes on 127.0.0.1."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from support import ROOT, free_address, metrics, tiny_config

import jaxaug
from jaxaug.train.config import load_config
from jaxaug.train.train import train


@contextlib.contextmanager
def running(config, workdir, *changes, devices=4):
    command = [sys.executable, ROOT / "train/train.py", "--config", config, "--workdir", workdir]
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": str(devices)}
    with subprocess.Popen([*command, *changes], env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(happened, process):
    deadline = time.monotonic() + 300
    while not happened():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)


def saved(workdir):
    return sorted(int(p.name) for p in workdir.glob("checkpoints/*") if p.name.isdigit())


@pytest.mark.slow
def test_a_run_that_is_killed_ends_as_an_unbroken_one(folder, tmp_path):
    config, whole, out = tiny_config(folder), tmp_path / "whole", tmp_path / "out"
    changes = ["train.steps=80", "train.eval_every=20", "train.checkpoint_every=7"]
    train(load_config(config, changes), whole)

    with running(config, out, *changes) as process:  # in the middle of a save
        wait_until(lambda: saved(out) and any(out.glob("checkpoints/*tmp*/*")), process)
    with running(config, out, *changes) as process:  # at any moment of the next few steps
        wait_until(lambda: b'"step": 15,' in (out / "metrics.jsonl").read_bytes(), process)
        time.sleep(random.uniform(0, 0.05))
    before = saved(out)[-1]
    with running(config, out, *changes, "train.checkpoint_every=1000") as process:
        wait_until(lambda: b'"step": 43,' in (out / "metrics.jsonl").read_bytes(), process)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 128 + signal.SIGTERM
    assert before < 43 <= saved(out)[-1] == metrics(out, "loss")[-1]["step"] < 80
    train(load_config(config, changes), out)

    for name in ("loss", "val_loss"):
        lines = [[(x["step"], x[name]) for x in metrics(run, name)] for run in (whole, out)]
        assert lines[0] == lines[1]
    weights = [jaxaug.train.load_run(run, "last").weights for run in (whole, out)]
    assert jax.tree.all(jax.tree.map(np.array_equal, *weights))


def on_two_hosts(config, workdir, *changes):
    address = free_address()
    cluster = [
        f"distributed.coordinator_address={address}",
        f"distributed.coordinator_bind_address={address}",
        "distributed.cluster_detection_method=deactivate",
        "distributed.num_processes=2",
        *changes,
    ]
    with (
        running(config, workdir, *cluster, "distributed.process_id=0", devices=2) as first,
        running(config, workdir, *cluster, "distributed.process_id=1", devices=2) as second,
    ):
        assert (first.wait(400), second.wait(60)) == (0, 0)


@pytest.mark.slow
def test_two_hosts_resume_one_hosts_run_and_hand_it_back(folder, tmp_path):
    config, whole, out = tiny_config(folder), tmp_path / "whole", tmp_path / "out"
    # BatchNorm over a device's two images would blow up the rounding of another order of sums.
    synced = "model.sync_batch_norm=true"
    train(load_config(config, [synced]), whole)
    train(load_config(config, [synced, "train.steps=2"]), out)
    on_two_hosts(config, out, synced, "train.steps=7")
    assert saved(out)[-1] == 7
    train(load_config(config, [synced]), out)
    expected = [line["loss"] for line in metrics(whole, "loss")]
    assert [line["loss"] for line in metrics(out, "loss")] == pytest.approx(expected, rel=1e-3)
    ours, theirs = metrics(out, "val_top1")[1], metrics(whole, "val_top1")[0]
    assert (ours["step"], ours["val_count"], ours["val_top1"]) == (5, 37, theirs["val_top1"])
