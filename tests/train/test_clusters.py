"""The devices that a run takes under Slurm and on a TPU pod, by their variables alone."""

import os
from unittest import mock

import jax
import pytest
from support import free_address, tiny_config

from jaxaug.cli.main import main
from jaxaug.train.config import DistributedConfig
from jaxaug.train.run import hosts

FOUR = "CUDA_VISIBLE_DEVICES=0,1,2,3 SLURM_GPUS_ON_NODE=4"
SHARED = f"{FOUR} SLURM_NTASKS=2 SLURM_STEP_TASKS_PER_NODE=2 SLURM_LOCALID=1"
UNEVEN = f"{FOUR} SLURM_NTASKS=5 SLURM_STEP_NUM_NODES=3 SLURM_STEP_TASKS_PER_NODE=2(x2),1"
ALL, LEFT_TO_JAX = [0, 1, 2, 3], None


@pytest.mark.parametrize(
    ("variables", "settings", "expected"),
    [
        (f"{FOUR} SLURM_NTASKS=1", {}, ALL),
        (f"{FOUR} SLURM_NTASKS=3 SLURM_STEP_TASKS_PER_NODE=1(x3) SLURM_NODEID=2", {}, ALL),
        ("SLURM_GPUS_ON_NODE=4 SLURM_NTASKS=2 SLURM_STEP_NUM_NODES=2", {}, ALL),
        ("CUDA_VISIBLE_DEVICES=GPU-a,GPU-b SLURM_NTASKS=1", {}, [0, 1]),
        (f"{UNEVEN} SLURM_NODEID=2", {}, ALL),
        (f"{UNEVEN} SLURM_NODEID=1", {}, LEFT_TO_JAX),
        (SHARED, {}, LEFT_TO_JAX),
        (f"{SHARED} SLURM_GPUS_PER_TASK=a100:2", {}, [2, 3]),
        (f"{SHARED} CUDA_VISIBLE_DEVICES=2,3", {}, [0, 1]),
        (
            f"{SHARED} CUDA_VISIBLE_DEVICES=0,1 SLURM_GPUS_ON_NODE=2 SLURM_GPUS_PER_TASK=2",
            {},
            [0, 1],
        ),
        (f"{SHARED} CUDA_VISIBLE_DEVICES=0 SLURM_GPUS_ON_NODE=1", {}, [0]),
        (f"{FOUR} SLURM_NTASKS=1", {"local_device_ids": [2]}, [2]),
        (f"{FOUR} SLURM_NTASKS=1", {"num_processes": 4}, LEFT_TO_JAX),
        (f"{FOUR} SLURM_NTASKS=1 JAX_LOCAL_DEVICE_IDS=1", {}, LEFT_TO_JAX),
        (f"{FOUR} SLURM_NTASKS=1 OMPI_COMM_WORLD_SIZE=4", {}, LEFT_TO_JAX),
        (FOUR, {}, LEFT_TO_JAX),
    ],
)
def test_a_slurm_task_takes_the_gpus_that_it_was_given(monkeypatch, variables, settings, expected):
    given = {}
    monkeypatch.setattr(hosts, "join_processes", given.update)
    with mock.patch.dict(os.environ, [x.split("=") for x in variables.split()], clear=True):
        hosts.join(DistributedConfig(**settings))
    assert given["local_device_ids"] == expected


@pytest.mark.slow
def test_jax_follows_that_and_the_devices_are_printed(launch, folder, tmp_path):
    variables = f"{FOUR} SLURM_JOB_ID=7 SLURM_STEP_NODELIST=127.0.0.1 SLURM_NTASKS=1"
    variables += " SLURM_PROCID=0 SLURM_LOCALID=0"
    first = f"""
import atexit, os, jax
os.environ.update(x.split("=") for x in {variables!r}.split())
atexit.register(lambda: print("GPUs:", jax.config.values["jax_cuda_visible_devices"]))
"""
    address = free_address()
    settings = [f"distributed.coordinator_{x}address={address}" for x in ("", "bind_")]
    config, short = tiny_config(folder), ("train.steps=1", "data.val=null")
    process = launch(config, tmp_path / "out", *short, *settings, first=first, devices=2)
    assert process.wait() == 0, process.stderr
    assert {"Devices: 2 x cpu.", "GPUs: 0,1,2,3"} <= set(process.stdout.splitlines())


def test_a_pod_without_distributed_is_asked_for_it(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(jax, "process_count", lambda backend=None: 2)
    config, out = str(tiny_config(folder)), tmp_path / "out"
    assert main(["train", "--config", config, "--workdir", str(out)]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "Add 'distributed={}' on every host" in line and not out.exists()
