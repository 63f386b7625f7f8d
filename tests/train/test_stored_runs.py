"""Runs that earlier releases wrote. The fixtures must never be written anew."""

import json
import shutil

import pytest
from support import ROOT, metrics

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.train.config import Config, load_config
from jaxaug.train.run import config_changes, migration
from jaxaug.train.run.run_info import FORMAT_VERSION, read_run

pytestmark = pytest.mark.oldest

STORED = ROOT / "tests/train/stored"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the stored runs and their data, as the current folder."""
    monkeypatch.chdir(copy := shutil.copytree(STORED, tmp_path / "stored"))
    return copy


def val_loss(workdir, *overrides):
    return jaxaug.train.load_run(workdir, 2, overrides, allow_code=True).evaluate()["val_loss"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_on_a_pack_loads_and_goes_on_with_its_own_config(version, tmp_path, monkeypatch):
    out = shutil.copytree(ROOT / f"tests/train/run_v{version}", tmp_path / "out")
    assert json.loads((out / "run.json").read_text())["format_version"] == version
    monkeypatch.chdir(ROOT)
    run, [logged] = jaxaug.train.load_run(out), metrics(out, "val_loss")
    assert run.step == 2
    assert run.evaluate()["val_loss"] == pytest.approx(logged["val_loss"], rel=1e-4)
    assert main(["train", "--workdir", str(out), "train.steps=3"]) == 0
    assert [line["step"] for line in metrics(out, "loss")] == [1, 2, 3]
    now = read_run(out)
    assert (now.format_version, now.first_format_version) == (FORMAT_VERSION, version)


@pytest.mark.parametrize(("name", "within"), [("numbered", 1e-4), ("repeats", 1e-4), ("dim", 0.02)])
def test_the_command_that_began_a_run_goes_on_as_its_release_did(stored, name, within):
    """The dim images' levels are now rounded, and were cut off."""
    out, theirs = stored / f"{name}_v2", json.loads((stored / "continued.json").read_text())[name]
    assert val_loss(out) == pytest.approx(theirs["val_loss"][0], rel=within)
    command = ["train", "--config", f"{name}.yaml", "--workdir", str(out)]
    assert main([*command, "train.steps=6"]) == 0
    assert main([*command, "train.steps=6"]) == 0  # from the run.json that it has just written
    for figure, expected in theirs.items():
        assert [x[figure] for x in metrics(out, figure)] == pytest.approx(expected, rel=within)


def test_an_old_run_keeps_its_split_when_a_file_is_deleted(stored):
    before = val_loss("repeats_v2")
    rows = (stored / "repeats.csv").read_text().splitlines()
    held_out = migration.held_out(read_run(stored / "repeats_v2").config.data, 20)
    only_trained = next(row for row in range(8, 12) if row not in held_out)
    del rows[1 + only_trained]
    (stored / "repeats.csv").write_text("\n".join(rows))
    assert val_loss("repeats_v2") == before


def test_a_run_of_format_3_loads_and_resumes(stored):
    out = stored / "repeats_v3"
    assert json.loads((out / "run.json").read_text())["format_version"] == 3
    assert val_loss(out) == pytest.approx(metrics(out, "val_loss")[0]["val_loss"], rel=1e-4)
    assert main(["train", "--workdir", str(out), "--allow-code", "train.steps=3"]) == 0
    assert [line["step"] for line in metrics(out, "loss")] == [1, 2, 3]


def test_a_key_that_format_1_lacks_still_has_the_value_of_its_time():
    """This fails when such a default changes, and the migration must then state the old one."""
    lacking = json.loads((ROOT / "tests/train/run_v1/run.json").read_text())["config"]
    restated = migration.config(lacking, "class")
    opened = json.loads(read_run(ROOT / "tests/train/run_v1").config.model_dump_json())
    then = json.loads((STORED / "dim_v2/run.json").read_text())["config"]
    for section in ("data", "model", "optimizer", "train"):
        for key in then[section].keys() - restated[section].keys():
            assert opened[section][key] == then[section][key], f"{section}.{key}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("HorizontalFlip", "HorizontalFlip"),
        ({"type": "Pad", "padding": [1, 2, 3, 4]}, {"type": "Pad", "padding": [3, 1, 4, 2]}),
        ({"type": "RandomCrop", "padding": 2}, {"type": "RandomCrop", "padding": 2}),
        ({"type": "Resize", "height": 8}, {"type": "Resize", "height": 8, "mode": "stretch"}),
        ({"type": "Solarize", "threshold": 0.5}, {"type": "Solarize", "threshold": 1}),
        ({"type": "Solarize", "threshold": [0, 99]}, {"type": "Solarize", "threshold": [0, 99]}),
        (
            {
                "type": "OneOf",
                "transforms": [{"type": "RandomApply", "transform": "RandomZoomOut"}],
            },
            {
                "type": "OneOf",
                "transforms": [
                    {
                        "type": "RandomApply",
                        "transform": {"type": "RandomZoomOut", "keep_size": True},
                    }
                ],
            },
        ),
    ],
)
def test_an_entry_of_augment_states_what_it_meant(old, new):
    assert migration.config({"augment": [old]}, "class")["augment"] == [new]


def test_an_old_runs_validation_keeps_the_root_that_it_inherited():
    data = {"train": "a.csv", "val": "b.csv", "root": "images"}
    assert migration.config({"data": data}, "class")["data"]["val_root"] == "images"


@pytest.mark.parametrize("change", ["data.background=0", "optimizer.trust_ratio=matrices"])
def test_an_old_runs_setting_is_not_changed_by_stating_another(stored, change):
    run = read_run(stored / "repeats_v2")
    with pytest.raises(InputError, match=f"{change.partition('=')[0]} was"):
        config_changes.resumed(load_config("repeats.yaml", [change]), run, "out")


def test_an_old_run_may_state_what_its_release_guessed(stored):
    config = load_config("dim.yaml", ["data.pixel_range=[0, 4095]"])
    config, notes = config_changes.resumed(config, read_run(stored / "dim_v2"), "out")
    assert config.data.pixel_range == (0, 4095) and "data.pixel_range was None" in notes[-1]


def test_a_key_that_is_not_given_keeps_the_runs_value_but_imports_nothing(stored):
    run = read_run(stored / "repeats_v3")
    given = {"data": {"train": "repeats.csv"}, "train": {"epochs": 3}}
    with pytest.raises(InputError, match="names the code own_code:plain, and this config does not"):
        config_changes.resumed(Config.parse(given, ""), run, "out")
    given["model"] = {"name": "own_code:plain"}
    config, notes = config_changes.resumed(Config.parse(given, ""), run, "out")
    assert config.optimizer == run.config.optimizer and "optimizer.weight_decay" in notes[0]
    assert (config.data.val_fraction, config.train.steps, config.train.epochs) == (0.4, None, 3)
