"""What befalls a run on one host, with real processes."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from launcher import wait_until
from support import (
    encoded,
    last_logged,
    metrics,
    only_line,
    same_weights,
    saved,
    tagged,
    tiny_config,
    write_folder,
)

import jaxaug
from jaxaug import InputError

pytestmark = pytest.mark.slow
ENDLESS = ("train.steps=100000", "train.eval_every=100000", "data.val=null")
ENDLESS += ("model.options.width=512",)  # so that an array is the largest file of a checkpoint
ENDLESS += ("augment=[]",)  # which each process would trace anew
AUGMENTED = "augment=[brightness]"  # for the tests that compare weights


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(launch, folder, out):
    """Starts or resumes a run, and returns once it has taken `steps` new steps."""

    def start(*changes, steps=3, **options):
        target = last_logged(out) + steps
        process = launch(tiny_config(folder), out, *ENDLESS, *changes, **options)
        if steps:
            process.wait_until(lambda: last_logged(out) >= target)
        return process

    return start


def stopped(process, number=signal.SIGTERM):
    process.send(number)
    assert process.wait() == 128 + number, process.stderr
    return process


def lost_nothing(out):
    return saved(out)[-1] == last_logged(out) > 0


def largest_file(checkpoint):
    return max((p for p in checkpoint.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)


def flip_a_bit(checkpoint):
    data = bytearray((file := largest_file(checkpoint)).read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def cut_short(checkpoint):
    os.truncate(file := largest_file(checkpoint), file.stat().st_size // 2)


def fill_the_disk(process):
    """No file of the process may grow past this: enough for its stderr, not for a checkpoint."""
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))


@contextlib.contextmanager
def pipe(path):
    """A named pipe that is read from until the block ends."""
    os.mkfifo(path)
    with subprocess.Popen(["cat", path], stdout=subprocess.DEVNULL) as reader:
        try:
            yield path
        finally:
            reader.kill()
            path.unlink()


@pytest.mark.parametrize(("damage", "reason"), [(flip_a_bit, "checksum of"), (cut_short, "")])
def test_a_damaged_checkpoint_is_set_aside_and_the_one_before_is_used(run, out, damage, reason):
    stopped(run("train.checkpoint_every=2", steps=5))
    *_, before, newest = saved(out)
    damage(out / f"checkpoints/{newest}")
    with pytest.raises(InputError, match=f"checkpoints/{newest} is damaged"):
        jaxaug.train.load_run(out, "last", allow_code=True)
    process = stopped(run(steps=1))
    first, second = process.stdout.splitlines()[:2]
    assert f"checkpoints/{newest} is damaged" in first and reason in first
    assert second == f"Resuming from step {before}." and "SIGTERM" in only_line(process)
    assert (out / f"checkpoints/damaged-{newest}/default").is_dir()
    assert [line["step"] for line in metrics(out, "loss")] == list(range(1, saved(out)[-1] + 1))


def test_a_run_resumes_once_its_broken_files_are_deleted_or_mended(run, folder, out):
    deleted, mended = folder / "class0/000.png", folder / "class2/036.png"  # both in its inventory
    process = run()
    deleted.write_bytes(b"")
    assert process.wait() == 2 and str(deleted) in only_line(process) and lost_nothing(out)
    deleted.unlink()
    process = run()
    mended.write_bytes(b"")
    assert process.wait() == 2 and str(mended) in process.stderr.splitlines()[-1]
    assert f"Note: data.train lacks {deleted}; the order stays." in process.stdout
    mended.write_bytes(encoded(tagged(99)))
    assert f"Note: {mended} can be read now." in stopped(run(steps=6)).stdout
    assert list(json.loads((out / "skipped.json").read_text())) == [str(deleted)]


def test_a_file_that_goes_missing_between_stops_changes_the_order_no_more_than_skipping_it(
    run, launch, folder, out, tmp_path
):
    copy, whole = shutil.copytree(folder, tmp_path / "copy"), tmp_path / "whole"
    for images in (folder, copy):
        (images / "class1/020.png").write_bytes(b"")
    stopped(run(AUGMENTED, "data.on_error=skip"))
    (folder / "class1/020.png").unlink()
    stopped(run(AUGMENTED, "data.on_error=skip", steps=10))
    changes = ["data.on_error=skip", f"data.train={copy}", f"train.steps={saved(out)[-1]}"]
    assert launch(tiny_config(folder), whole, *ENDLESS, AUGMENTED, *changes).wait() == 0
    assert same_weights(out, whole)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_saves_first(run, out, number):
    assert number.name in only_line(stopped(run(), number)) and lost_nothing(out)


def test_under_nohup_it_goes_on_and_saves_by_the_clock(run, out):
    nohup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    process = run("train.checkpoint_every=100000", "train.checkpoint_minutes=0.005", first=nohup)
    process.send(signal.SIGHUP)
    step = last_logged(out)
    process.wait_until(lambda: max(saved(out), default=0) > step + 10)
    assert not process.has_ended() and process.stderr == ""


def test_a_closed_pipe_saves_first(run, out, tmp_path):
    with pipe(tmp_path / "pipe") as path:
        process = run(stdout=path)
    assert process.wait() == 128 + signal.SIGPIPE
    assert "SIGPIPE" in only_line(process) and lost_nothing(out)


def test_a_broken_validation_file_loses_no_step_and_is_evaluated_once_mended(run, out, tmp_path):
    val = write_folder(tmp_path / "val", 9)
    sound, changes = (
        (val / "class1/004.png").read_bytes(),
        [f"data.val={val}", "train.eval_every=7"],
    )
    (val / "class1/004.png").write_bytes(b"")
    process = run(*changes)
    assert process.wait() == 2 and "004.png" in only_line(process) and saved(out) == [7]
    (val / "class1/004.png").write_bytes(sound)
    stopped(run(*changes, steps=1))
    assert (
        metrics(out, "val_top1")[0]["step"] == jaxaug.train.load_run(out, allow_code=True).step == 7
    )


def test_a_full_disk_is_one_line_and_leaves_the_earlier_checkpoints_whole(run, out):
    process = run("train.checkpoint_every=3", steps=8)
    fill_the_disk(process)
    assert process.wait() == 2
    *warned, line = process.stderr.splitlines()
    assert "Cannot write the checkpoint" in line and "File too large" in line and len(warned) <= 1
    assert f"The last checkpoint is of step {saved(out)[-1]}." in line
    assert sorted(int(path.name) for path in out.glob("checkpoints/*")) == saved(out)
    assert [jaxaug.train.load_run(out, step, allow_code=True).step for step in saved(out)] == saved(
        out
    )


def test_logs_that_cannot_be_written_end_no_run(run, out):
    out.mkdir()
    (out / "tensorboard").touch()
    process = run("train.checkpoint_every=5", stdout="/dev/full")
    (out / "metrics.jsonl").unlink()
    (out / "metrics.jsonl").mkdir()
    step = max(saved(out), default=0)
    process.wait_until(lambda: max(saved(out), default=0) > step + 15)
    (out / "metrics.jsonl").rmdir()
    process.wait_until(lambda: last_logged(out))
    warning, _ = stopped(process).stderr.splitlines()
    assert "Cannot write tensorboard" in warning and "The run goes on" in warning
    assert [line["step"] for line in metrics(out, "loss")] == list(range(1, saved(out)[-1] + 1))


def test_skipping_stops_past_a_share_of_the_files(run, folder, out):
    process = run("data.on_error=skip")
    for path in sorted(folder.glob("*/*"))[4:]:
        path.unlink()
    assert process.wait() == 2 and lost_nothing(out)
    lines = process.stderr.splitlines()
    assert "More than 4 of 37" in lines[-1] and "max_skipped_share=0.1" in lines[-1]
    assert len(lines) <= 4
    again = run("data.on_error=skip", steps=0)
    assert again.wait() == 2 and "and 32 more, over train.max_skipped_share" in only_line(again)


def test_a_pipe_among_the_images_is_a_broken_file(run, folder, out):
    process = run()
    os.mkfifo(folder / "pipe")
    (folder / "pipe").rename(folder / "class1/020.png")
    assert process.wait() == 2 and lost_nothing(out)
    assert "020.png: cannot be read: it is not a regular file" in only_line(process)
    assert list(jaxaug.data.check(folder).broken) == [str(folder / "class1/020.png")]


DEAD_MOUNT = """
import os, time
from jaxaug._util import stalls
stalls.PATIENCE_SECONDS, really_open = 0.5, os.open
def stalling(path, *rest, **options):
    if str(path).endswith("020.png") and os.path.exists({flag!r}):
        time.sleep(3600)
    return really_open(path, *rest, **options)
os.open = stalling
"""


def test_a_read_that_never_ends_is_named_and_sigterm_still_saves(run, out, tmp_path):
    process = run(first=DEAD_MOUNT.format(flag=str(tmp_path / "dead")))
    (tmp_path / "dead").touch()
    process.wait_until(lambda: "Still reading" in process.stderr)
    warning, _ = stopped(process).stderr.splitlines()
    assert "class1/020.png" in warning and lost_nothing(out)


def test_check_names_a_read_that_never_ends_and_obeys_ctrl_c(folder):
    program = DEAD_MOUNT.format(flag=str(folder))
    program += "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    program += "from jaxaug.cli.main import main; raise SystemExit(main())"
    command = [sys.executable, "-c", program, "check", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "020.png" in next(line for line in process.stderr if "Still reading" in line)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_each_mishap_at_a_random_moment_ends_with_the_weights_of_an_undisturbed_run(
    run, launch, folder, out, tmp_path
):
    val, chance = write_folder(tmp_path / "val", 9), random.Random(0)
    changes = [f"data.val={val}", "train.eval_every=25", "train.checkpoint_every=4"]
    changes += ["train.ema_decay=0.9", "train.keep_checkpoints=4", AUGMENTED]

    def kill(process):
        process.send(signal.SIGKILL)

    def kill_while_saving(process):
        process.wait_until(lambda: any(out.glob("checkpoints/new-*")) or process.has_ended())
        kill(process)

    def after_a_kill(damage):
        def mishap(process):
            wait_until(lambda: len(saved(out)) > 1)
            kill(process)
            process.wait()
            damage(out / f"checkpoints/{saved(out)[-1]}")

        return mishap

    def for_a_while(images, make):
        def mishap(process):
            sound = (path := chance.choice(sorted(images.glob("*/*")))).read_bytes()
            make(tmp_path / "stand-in")
            (tmp_path / "stand-in").rename(path)
            assert process.wait() == 2
            path.unlink()
            path.write_bytes(sound)

        return mishap

    def close_the_pipe(process):
        reading.close()

    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1)
    kinds = [kill, kill_while_saving, close_the_pipe, fill_the_disk]
    kinds += [lambda process, number=number: process.send(number) for number in numbers]
    kinds += [after_a_kill(flip_a_bit), after_a_kill(cut_short), for_a_while(folder, os.mkfifo)]
    kinds += [for_a_while(images, lambda path: path.write_bytes(b"?")) for images in (folder, val)]
    for mishap in chance.sample(kinds, len(kinds)):
        with contextlib.ExitStack() as reading:
            stdout = reading.enter_context(pipe(tmp_path / "pipe"))
            process = run(*changes, steps=chance.randint(1, 4), stdout=stdout)
            time.sleep(chance.uniform(0, 0.05))
            mishap(process)
            assert process.wait() != 0 and len(process.stderr.splitlines()) <= 2, process.stderr

    changes.append(f"train.steps={last_logged(out) + 30}")
    whole = launch(tiny_config(folder), tmp_path / "whole", *ENDLESS, *changes)
    assert (run(*changes, steps=0).wait(), whole.wait()) == (0, 0)
    assert same_weights(out, tmp_path / "whole")
    for name in ("loss", "val_loss"):
        lines = [
            [(x["step"], x[name]) for x in metrics(w, name)] for w in (out, tmp_path / "whole")
        ]
        assert lines[0] == lines[1]


def test_a_run_whose_size_grows_resumes_bit_for_bit_on_either_side_of_the_change(
    launch, folder, out
):
    config, whole = tiny_config(folder, "own_code:nnx"), out.with_name("whole")
    changes = ["data.size=[{size: 8}, {step: 4, size: 12}]", "data.val=null", "train.eval_every=99"]
    assert launch(config, whole, *changes, "train.steps=9").wait() == 0
    for steps in (3, 6, 9):
        assert launch(config, out, *changes, f"train.steps={steps}").wait() == 0
    assert same_weights(out, whole)
