"""What is in a workdir is not lost: another tool's files, the log, the last sound checkpoint."""

import json
import math
import shutil

import jax
import numpy as np
import pytest
from support import metrics, saved, tiny_config, write_folder

from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.train.config import load_config
from jaxaug.train.run import compilation_cache
from jaxaug.train.run.checkpoint_saver import Soundness
from jaxaug.train.train import train

SHORT = ("model.name=own_code:plain", "augment=[]", "data.val=null", "train.steps=2")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("workdir")
    (root / "out").mkdir()
    (root / "out/notes.txt").write_text("A file that no run writes is in nobody's way.")
    config = load_config(tiny_config(write_folder(root / "images")), SHORT)
    train(config, root / "out")
    return config, root / "out"


@pytest.fixture
def finished(original, tmp_path):
    return original[0], shutil.copytree(original[1], tmp_path / "out")


@pytest.mark.parametrize(
    "name",
    [
        *("run.json", "metrics.jsonl", "inventory.npz", "curves.png", "skipped.json", ".lock"),
        *("checkpoints/5/model.pt", "checkpoints/.trash/a", "metrics-superseded.jsonl"),
    ],
)
def test_another_tools_file_is_refused_untouched(name, folder, tmp_path):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text('{"notes": "my experiment"}')
    before = snapshot(tmp_path / "out")
    with pytest.raises(InputError, match=rf"out/{name.partition('/')[0]} .* workdir\.$"):
        train(load_config(tiny_config(folder), SHORT), tmp_path / "out")
    assert snapshot(tmp_path / "out") == before


def test_a_run_whose_only_checkpoint_is_damaged_is_refused_untouched(finished, original):
    config, out = finished
    (out / "checkpoints/2/_CHECKPOINT_METADATA").write_text("{")
    before = snapshot(out)
    with pytest.raises(InputError, match=r"checkpoints/2 is damaged .* restore a copy"):
        train(config, out)
    assert snapshot(out) == before
    shutil.copytree(original[1] / "checkpoints", out / "checkpoints", dirs_exist_ok=True)
    assert train(config, out) == 0


def test_lines_of_the_log_that_a_run_writes_again_are_kept_apart(finished):
    config, out = finished
    before = (out / "metrics.jsonl").read_bytes()
    shutil.rmtree(out / "checkpoints")
    train(config, out)
    assert (out / "metrics-superseded.jsonl").read_bytes() == before


def test_a_run_goes_on_with_its_own_config_once_its_code_is_allowed(finished, tmp_path, capsys):
    command = ["train", "--workdir", str(out := finished[1])]
    assert main(command) == 2 and "own_code:plain" in (said := capsys.readouterr().err)
    assert "--allow-code" in said and main([*command, "--allow-code"]) == 0
    assert "Already trained to step 2" in capsys.readouterr().out
    assert main([*command, "--allow-code", "seed=1"]) == 2
    assert "seed was 0 and is now 1" in capsys.readouterr().err and saved(out) == [2]


@pytest.mark.parametrize(
    ("section", "change", "named"),
    [
        ("train", {"loss": "absent:loss"}, "absent:loss"),
        ("data", {"val": "absent:data"}, "absent:data"),
        (None, {"augment": [{"type": "OneOf", "transforms": ["absent:Blur"]}]}, "absent:Blur"),
        ("train", {"compilation_cache": True}, "train.compilation_cache=false"),
    ],
)
def test_nor_is_any_other_code_of_a_stored_run_taken_unasked(
    finished, capsys, section, change, named
):
    content = json.loads((path := finished[1] / "run.json").read_text())
    content["config"]["model"]["name"] = "resnet_small"
    (content["config"][section] if section else content["config"]).update(change)
    path.write_text(json.dumps(content))
    assert main(["train", "--workdir", str(finished[1])]) == 2
    assert named in (said := capsys.readouterr().err) and "--allow-code" in said


@pytest.mark.parametrize("calm_steps", [0, 4])
def test_a_lower_rate_goes_on_from_the_last_sound_checkpoint(folder, tmp_path, calm_steps):
    """The loss grows over several steps, each of which saves finite weights that are ruined."""
    changes = [*SHORT, "data.train=own_code:brightness_data", "train.loss=mse", "train.steps=40"]
    changes += ["train.checkpoint_every=1", "train.keep_checkpoints=1", "train.max_bad_steps=2"]

    def run(rate, *more):
        rate = f"optimizer.learning_rate={rate}"
        return train(load_config(tiny_config(folder), [*changes, rate, *more]), tmp_path / "out")

    if calm_steps:
        run(1e-4, f"train.steps={calm_steps}")
    with pytest.raises(InputError, match=r"lower optimizer\.learning_rate") as stop:
        run(1)
    out = tmp_path / "out"
    assert str(stop.value).endswith("of step 4." if calm_steps else "There is no checkpoint.")
    assert saved(out) == [4] * bool(calm_steps) and any(out.glob("checkpoints/diverged-*"))
    assert run(1e-4) == 0 and saved(out) == [40]
    losses = [line["loss"] for line in metrics(out, "loss")]
    assert len(losses) == 40 and np.mean(losses[-10:]) < losses[0]


def test_a_checkpoint_is_sound_once_a_later_loss_has_not_grown_out_of_bounds():
    soundness = Soundness([], 0)
    for step, loss in enumerate([2.0, 3.0, 50.0, 1.0, 1e3, 1e20, math.inf, math.nan], 1):
        soundness.note(step, loss)
    assert soundness.last_good_step == 4
    logged = [{"step": 10, "loss": 2.0}, {"step": 20, "loss": 1.0}]
    assert Soundness(logged, 25).last_good_step == 25
    assert Soundness([*logged, {"step": 30, "loss": None}], 35).last_good_step == 20


@pytest.mark.filterwarnings("error")
def test_the_compilation_cache_is_its_owners_and_replaces_a_damaged_entry(tmp_path):
    def entry_after_a_run():
        def long_program(x):
            for shift in range(40):
                x = jax.numpy.sin(x * shift).cumsum()
            return x

        with compilation_cache.kept_in(tmp_path / "cache"):
            result = jax.jit(long_program)(np.ones(5, np.float32))
        [entry] = (tmp_path / "cache").glob("*long_program*")
        return entry, entry.stat().st_ino, np.asarray(result).tolist()

    entry, first, result = entry_after_a_run()
    assert entry_after_a_run() == (entry, first, result)  # it was read, and not written again
    assert not (entry.stat().st_mode | entry.parent.stat().st_mode) & 0o077
    with entry.open("r+b") as file:
        file.seek(entry.stat().st_size // 4)
        file.write(bytes(4096))
    _, second, again = entry_after_a_run()
    assert second != first and again == result and bytes(4096) not in entry.read_bytes()
    entry.chmod(0o666)  # anybody may have put other code in it
    assert entry_after_a_run()[1] != second and not entry.stat().st_mode & 0o077
