"""Whole runs, in this process where that is enough."""

import json
import os
import re
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image
from support import ROOT, metrics, tiny_config, write_folder, write_records
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.train.config import load_config
from jaxaug.train.run import compilation_cache
from jaxaug.train.run import workdir as workdirs
from jaxaug.train.train import train

EXTRAS = ("train.ema_decay=0.5", "train.checkpoint_every=2", "train.keep_checkpoints=2")


@pytest.mark.slow
def test_a_short_run(tmp_path):
    command = [
        sys.executable,
        ROOT / "train/train.py",
        "--config",
        ROOT / "configs/quickstart.yaml",
    ]
    command += [
        "--workdir",
        "out",
        "train.steps=80",
        "optimizer.warmup_steps=5",
        "train.log_every=40",
    ]
    environment = {**os.environ, "JAX_LOG_COMPILES": "1", "JAX_NUM_CPU_DEVICES": "2"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    [result] = metrics(tmp_path / "out", "val_top1")
    assert result["val_count"] == 1000 and result["val_top1"] > 0.5
    assert f"top-1 {result['val_top1']:.2%}" in done.stdout and "Outputs are in out" in done.stdout
    for line, step in zip(metrics(tmp_path / "out", "loss"), (40, 80), strict=True):
        assert (
            line["step"] == step and line["images_per_second"] > 0 and 0 <= line["input_wait"] <= 1
        )
    programs = re.findall(r"WARNING:jax[\w.]+:Compiling .*uint8\[2,32,28,28,3\]", done.stderr)
    assert len(programs) == 2  # the train step and the evaluation step, once each


@pytest.mark.slow
def test_a_run_that_keeps_its_programs_resumes_without_compiling_and_warns_of_nothing(folder):
    config = tiny_config(folder, "own_code:small_resnet")
    command = [sys.executable, ROOT / "train/train.py", "--config", config]
    command += ["--workdir", "out", "train.compilation_cache=true", "train.checkpoint_every=4"]
    settings = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    settings["PYTHONPATH"] = str(ROOT / "tests")
    options = {"cwd": folder.parent, "capture_output": True, "text": True, "check": True}
    assert subprocess.run(command, env=settings, **options).stderr == ""
    shutil.rmtree(folder.parent / "out/checkpoints/10")  # as if it had been killed before that
    log = subprocess.run(command, env=settings | {"JAX_LOG_COMPILES": "1"}, **options).stderr
    assert log.count("compilation cache hit") == log.count("Finished XLA compilation") >= 2
    assert metrics(folder.parent / "out", "loss")[-1]["step"] == 10


def test_the_cache_may_be_any_folder_and_jax_gets_its_own_back(finished, tmp_path):
    before, kept = jax.config.jax_compilation_cache_dir, tmp_path / "kept"
    with compilation_cache.kept_in(compilation_cache.cache_folder(str(kept), finished[1])):
        jax.jit(lambda x: x * 3 + 1)(np.ones(5))
    assert any(kept.iterdir()) and jax.config.jax_compilation_cache_dir == before
    config = load_config(finished[0], [*EXTRAS, f"train.compilation_cache={finished[0]}"])
    with pytest.raises(InputError, match=r"train\.compilation_cache: cannot use .*tiny\.yaml"):
        train(config, shutil.copytree(finished[1], tmp_path / "out"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The config and the workdir of a run of ten steps."""
    root = tmp_path_factory.mktemp("run")
    config = tiny_config(write_folder(root / "images"))
    train(load_config(config, [*EXTRAS, "train.profile_step=2"]), root / "out")
    return config, root / "out"


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def test_a_run_leaves_its_logs_and_the_best_and_last_checkpoints(finished):
    out = finished[1]
    assert [line["step"] for line in metrics(out, "loss")] == list(range(1, 11))
    scores = {line["step"]: line["val_top1"] for line in metrics(out, "val_top1")}
    assert [line["val_count"] for line in metrics(out, "val_top1")] == [37, 37]
    best = jaxaug.train.load_run(out, allow_code=True).step
    assert scores[best] == max(scores.values())
    assert {int(path.name) for path in out.glob("checkpoints/[0-9]*")} == {best, 8, 10}
    tags = EventAccumulator(str(out / "tensorboard")).Reload().Tags()["tensors"]
    assert {"loss", "input_wait", "val_top1", "augmented"} <= set(tags)
    assert Image.open(out / "curves.png").width > 500
    [trace] = out.glob("tensorboard/plugins/profile/*/*.xplane.pb")
    assert b"train_step" in trace.read_bytes()


def test_loading_a_run_warns_of_nothing(finished, caplog):
    jaxaug.train.load_run(finished[1], allow_code=True)
    assert not caplog.records


@pytest.mark.slow
def test_a_restart_across_an_epochs_end_is_exact(finished, tmp_path):
    config, whole = finished
    train(load_config(config, [*EXTRAS, "train.steps=4"]), tmp_path)
    with (tmp_path / "metrics.jsonl").open("a") as file:  # as a kill after step 4's save leaves it
        file.write('{"step": 5, "loss": 0}\n{"step": 6, "lo')
    train(load_config(config, EXTRAS), tmp_path)
    losses = [[(x["step"], x["loss"]) for x in metrics(out, "loss")] for out in (whole, tmp_path)]
    assert losses[0] == losses[1]
    weights = [
        jaxaug.train.load_run(out, "last", allow_code=True).weights for out in (whole, tmp_path)
    ]
    assert jax.tree.all(jax.tree.map(np.array_equal, *weights))


def test_a_finished_run_only_reports(finished, capsys):
    config, out = finished
    before = (out / "metrics.jsonl").read_bytes()
    assert main(["train", "--config", str(config), "--workdir", str(out), *EXTRAS]) == 0
    assert "Final top-1" in capsys.readouterr().out
    assert (out / "metrics.jsonl").read_bytes() == before


def test_another_run_or_a_busy_workdir_is_refused_untouched(finished, tmp_path):
    config, out = finished
    before, other = snapshot(out), write_folder(tmp_path / "other", 36)
    for change, message in [
        ("model.name=resnet18", "model.name was 'own_code:linen' and is now 'resnet18'"),
        (f"data.train={other}", "data.train is not the data set it was"),
    ]:
        with pytest.raises(InputError, match=message):
            train(load_config(config, [*EXTRAS, change]), out)
    with workdirs.claimed(out), pytest.raises(InputError, match="busy"):
        train(load_config(config, EXTRAS), out)
    assert snapshot(out) == before


def test_evaluation_gives_the_metrics_of_one_image_at_a_time(finished, capsys):
    config, out = finished
    run = jaxaug.train.load_run(out, "last", ["train.batch_size=64"], allow_code=True)
    paths = sorted(config.parent.glob("images/*/*.png"))
    chances = np.concatenate([run.predict([path]) for path in paths])
    labels = np.array([run.class_names.index(path.parent.name) for path in paths])
    hits = {
        name: chances[labels == n].argmax(axis=1) == n for n, name in enumerate(run.class_names)
    }
    worst = [
        {"name": name, "right": own.sum(), "count": len(own)}
        for name, own in sorted(hits.items(), key=lambda x: (x[1].mean(), -len(x[1])))
        if not own.all()
    ]
    for result in (run.evaluate(True), metrics(out, "val_top1")[-1]):  # in batches of 64, and of 8
        assert result["val_count"] == 37
        assert result["val_top1"] == np.mean(chances.argmax(axis=1) == labels)
        assert result["val_loss"] == pytest.approx(
            -np.log(chances[range(37), labels]).mean(), rel=1e-4
        )
        assert result["val_worst_classes"] == worst
    for words in (["--workdir", str(out)], [str(out)]):
        assert main(["eval", *words, "--step", "10", "--allow-code"]) == 0
        first, second = capsys.readouterr().out.splitlines()
        assert f"step 10: top-1 {result['val_top1']:.2%}, top-5 100.00%, on 37" in first
        assert second.startswith(f"Worst classes: {worst[0]['name']} ")


@pytest.mark.slow
def test_a_broken_file_stops_the_run_after_saving_and_skipping_goes_on(folder, tmp_path):
    config, out = tiny_config(folder), tmp_path / "out"
    order = jaxaug.data.load(folder, batch_size=37, size=8, training=True)
    number = next(iter(order))["image"][20, 0, 0, 0]  # in the third batch of eight
    [broken] = folder.glob(f"*/{number:03}.png")
    in_val = tmp_path / "images-val" / broken.relative_to(folder)
    for path in (broken, in_val):
        path.write_bytes(b"")
    with pytest.raises(InputError, match=broken.name):
        train(load_config(config, EXTRAS), out)
    train(load_config(config, [*EXTRAS, "data.on_error=skip"]), out)
    assert [line["step"] for line in metrics(out, "loss")] == list(range(1, 11))
    assert set(json.loads((out / "skipped.json").read_text())) == {str(broken), str(in_val)}
    assert metrics(out, "val_top1")[-1]["val_skipped"] == 1


@pytest.mark.slow
def test_a_loss_that_stays_infinite_stops_the_run(folder, tmp_path):
    changes = ["optimizer.learning_rate=1e30", "train.max_bad_steps=3", "train.checkpoint_every=1"]
    with pytest.raises(InputError, match="has not been finite for 3 steps"):
        train(load_config(tiny_config(folder), [*changes, "data.val=null"]), tmp_path / "out")
    with pytest.raises(InputError, match="has no checkpoint"):  # the first update ruined them
        jaxaug.train.load_run(tmp_path / "out", allow_code=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train.batch_size=6", "multiple of 4"),
        ("train.bach_size=8", "Did you mean 'batch_size'"),
        ("data.val=nowhere", "data.val: There is no folder or file at nowhere"),
        ("data.train=records", "data.num_classes is required"),
        ("model.library=haiku", "has no resnet_small"),
    ],
)
def test_a_mistake_is_one_line_and_makes_no_workdir(folder, monkeypatch, capsys, change, message):
    monkeypatch.chdir(folder.parent)
    write_records("records", [{"image/encoded": [b""], "image/class/label": [0]}])
    assert (
        main(
            [
                "train",
                "--config",
                str(tiny_config(folder, "resnet_small")),
                change,
                "--workdir",
                "out",
            ]
        )
        == 2
    )
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not os.path.exists("out")


def test_smoothing_twice_is_refused_and_loading_imports_no_transform(folder, tmp_path, monkeypatch):
    (tmp_path / "own_mix.py").write_text("import jaxaug\nclass Mix(jaxaug.MixUp): ...")
    monkeypatch.syspath_prepend(tmp_path)
    mix = "augment=[{type: 'own_mix:Mix', label_smoothing: 0.1}]"
    changes = [mix, "train.label_smoothing=0.1", "train.steps=1", "data.val=null"]
    with pytest.raises(InputError, match=r"smoothed twice: .* Set train\.label_smoothing=0"):
        train(load_config(tiny_config(folder), changes), tmp_path / "run")
    train(load_config(tiny_config(folder), [*changes, "train.label_smoothing=0"]), tmp_path / "run")
    del sys.modules["own_mix"]
    assert (
        jaxaug.train.load_run(tmp_path / "run", allow_code=True).step == 1
        and "own_mix" not in sys.modules
    )
