"""Runs on two hosts, as real processes on 127.0.0.1."""

import shutil
import signal

import pytest
from small_models import IN_A_PROCESS
from support import free_address, last_logged, metrics, only_line, saved, tiny_config

import jaxaug

pytestmark = pytest.mark.slow
ENDLESS = ("train.steps=100000", "train.eval_every=100000", "data.val=null")
ENDLESS += ("model.name=own_code:plain", "augment=[]")  # several hosts have no compilation cache


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def two_hosts(launch, folder, out):
    def start(*changes, second=(), first="", devices=1):
        address, config = free_address(), tiny_config(folder)
        changes = [
            f"distributed.coordinator_address={address}",
            f"distributed.coordinator_bind_address={address}",
            "distributed.cluster_detection_method=deactivate",
            "distributed.num_processes=2",
            *changes,
        ]
        ids = [f"distributed.process_id={index}" for index in range(2)]
        return (
            launch(config, out, *changes, ids[0], devices=devices, first=first),
            launch(config, out, *changes, ids[1], *second, devices=devices, first=first),
        )

    return start


def test_two_hosts_resume_one_hosts_run_and_hand_it_back(launch, two_hosts, folder, out, tmp_path):
    config, whole = tiny_config(folder), tmp_path / "whole"
    # BatchNorm over a device's two images would blow up the rounding of another order of sums.
    synced = "model={name: resnet_small, sync_batch_norm: true}"
    alone = [(whole, "train.steps=10"), (out, "train.steps=2")]
    one, two = ({"devices": count, "first": IN_A_PROCESS} for count in (4, 2))
    assert [launch(config, *each, synced, **one).wait() for each in alone] == [0, 0]
    assert [host.wait() for host in two_hosts(synced, "train.steps=7", **two)] == [0, 0]
    assert saved(out)[-1] == 7
    assert launch(config, out, synced, **one).wait() == 0
    expected = [line["loss"] for line in metrics(whole, "loss")]
    assert [line["loss"] for line in metrics(out, "loss")] == pytest.approx(expected, rel=1e-3)
    ours, theirs = metrics(out, "val_top1")[1], metrics(whole, "val_top1")[0]
    assert (ours["step"], ours["val_count"], ours["val_top1"]) == (5, 37, theirs["val_top1"])


def test_a_broken_file_on_the_second_host_stops_both_and_may_be_deleted_there(
    two_hosts, folder, out, tmp_path
):
    copy = shutil.copytree(folder, tmp_path / "copy")
    hosts = two_hosts(*ENDLESS, second=[f"data.train={copy}"])
    hosts[0].wait_until(lambda: last_logged(out))
    (broken := copy / "class1/020.png").write_bytes(b"")
    assert [host.wait() for host in hosts] == [2, 2] and saved(out) == [last_logged(out)]
    assert only_line(hosts[0]) == only_line(hosts[1])
    assert (
        f"Host 1: {broken}" in only_line(hosts[0]) and f"step {saved(out)[0]}." in hosts[0].stderr
    )

    broken.unlink()
    hosts, step = two_hosts(*ENDLESS, second=[f"data.train={copy}"]), last_logged(out)
    hosts[0].wait_until(lambda: last_logged(out) > step + 20)
    hosts[1].send(signal.SIGUSR1)
    assert [host.wait() for host in hosts] == [128 + signal.SIGUSR1] * 2
    assert f"lacks {broken}" in hosts[1].stdout and saved(out)[-1] == last_logged(out)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_first_host_saves_when_the_second_is_killed_or_hangs(two_hosts, out, number):
    timeout = ["distributed.heartbeat_timeout_seconds=6"] * (number == signal.SIGSTOP)
    first, second = two_hosts(*ENDLESS, *timeout)
    first.wait_until(lambda: last_logged(out) > 3)
    second.send(number)
    assert first.wait(60) == 1
    assert "Host 1 is lost" in only_line(first) and f"at step {last_logged(out)}." in first.stderr
    assert jaxaug.train.load_run(out, allow_code=True).step == last_logged(out)


def swap_two_classes(copy):
    for old, new in (("class1", "x"), ("class2", "class1"), ("x", "class2")):
        (copy / old).rename(copy / new)
    return [f"data.train={copy}"], "Host 1 has another data.train than host 0"


def rename_a_class(copy):
    (copy / "class0").rename(copy / "class3")
    return [f"data.train={copy}"], "Host 1 differs from host 0 in its classes"


def change_the_config(copy):
    changes = ["seed=1", "train.log_every=2"]
    return changes, "Host 1 has another config than host 0: seed is 1, not 0; train.log_every is 2"


def lose_the_data(copy):
    return ["data.train=nowhere"], "data.train: There is no folder or file at nowhere"


@pytest.mark.parametrize(
    "differ", [swap_two_classes, rename_a_class, change_the_config, lose_the_data]
)
def test_hosts_that_differ_are_refused_at_the_start(two_hosts, folder, out, tmp_path, differ):
    changes, message = differ(shutil.copytree(folder, tmp_path / "copy"))
    hosts = two_hosts(*ENDLESS, second=changes)
    assert [host.wait() for host in hosts] == [2, 2] and not out.exists()
    assert all(message in only_line(host) for host in hosts) and "Host 1" in hosts[0].stderr


def test_the_second_host_waits_for_longer_than_gloo_would(two_hosts, out):
    slow = """
import time
from jaxaug.train.run import start
first_state = start._first_state
start._first_state = lambda *given: time.sleep(32) or first_state(*given)
"""
    hosts = two_hosts(*ENDLESS, first=slow)  # only the first host calls that
    hosts[1].wait_until(lambda: last_logged(out))
    hosts[0].send(signal.SIGTERM)
    assert [host.wait() for host in hosts] == [128 + signal.SIGTERM] * 2 and saved(out)
