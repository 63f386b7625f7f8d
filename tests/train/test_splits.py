"""A run is scored on none of its training images, and resumes only on the data it began with."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import encoded, metrics, tagged, tiny_config, write_folder

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.train.config import load_config
from jaxaug.train.train import train

SHORT = ("model.name=own_code:plain", "augment=[]", "train.steps=2", "optimizer.learning_rate=1e-3")


def run(folder, out, *changes):
    train(load_config(tiny_config(folder), [*SHORT, *changes]), out)


def evaluated(out, *overrides):
    return jaxaug.train.load_run(out, "last", overrides, allow_code=True).evaluate()


def files(folder, training):
    options = {"batch_size": 64, "size": 8, "val_fraction": 0.25, "with_index": True}
    loader = jaxaug.data.load(folder, training=training, **options)
    names = {loader.name(index) for index in next(iter(loader))["index"] if index >= 0}
    return [path for path in sorted(folder.glob("*/*")) if str(path) in names]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("split")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        run(write_folder(root / "images"), "out", "data.train=images", "data.val_fraction=0.25")
    return root


@pytest.fixture
def held(original, tmp_path, monkeypatch):
    """A run with val_fraction: its images, its workdir and its last line of metrics."""
    monkeypatch.chdir(root := shutil.copytree(original, tmp_path / "copy"))
    [logged] = metrics(root / "out", "val_loss")
    del logged["step"], logged["val_worst_classes"]
    return root / "images", root / "out", logged


def test_the_held_out_images_stay_when_others_are_deleted_renamed_and_added(held):
    folder, out, logged = held
    deleted, renamed, *_ = files(folder, True)
    deleted.unlink()
    renamed.rename(folder / "class2/renamed.png")
    (folder / "class0/0-new.png").write_bytes(encoded(tagged(99)))
    assert evaluated(out) == logged
    folder.rename("moved")
    assert evaluated(out, "data.train=moved") == logged


def test_a_missing_held_out_image_is_refused_until_it_is_skipped(held):
    folder, out, logged = held
    (gone := files(folder, False)[0]).unlink()
    with pytest.raises(InputError, match=rf"lacks .*{gone.name}, .* set data.on_error=skip"):
        evaluated(out)
    result = evaluated(out, "data.on_error=skip")
    assert (result["val_count"], result["val_skipped"]) == (logged["val_count"] - 1, 1)


def test_resuming_keeps_the_split_without_a_file_and_refuses_a_new_one(held, capsys):
    folder, out, _ = held
    held_out, command = files(folder, False), ["train", "--workdir", "out", "--allow-code"]
    files(folder, True)[0].rename(new := folder / "class0/new.png")
    assert main(command) == 2 and "new.png is new" in capsys.readouterr().err
    new.unlink()
    assert main([*command, "train.steps=3"]) == 0
    chances = jaxaug.train.load_run(out, "last", allow_code=True).predict(held_out)
    own = [row[int(path.parent.name[-1])] for row, path in zip(chances, held_out, strict=True)]
    assert metrics(out, "val_loss")[-1]["val_loss"] == pytest.approx(-np.log(own).mean(), rel=1e-4)


def test_a_training_image_that_takes_a_held_out_ones_name_is_refused(folder, tmp_path):
    run(folder, out := tmp_path / "out", "data.val_fraction=0.25")
    (name := files(folder, False)[0]).write_bytes(encoded(tagged(99)))  # mending it is no leak
    assert evaluated(out)["val_skipped"] == 0
    files(folder, True)[1].replace(name)
    for attempt in (evaluated, lambda out: run(folder, out, "data.val_fraction=0.25")):
        with pytest.raises(InputError, match=f"now has the held-out name {name}"):
            attempt(out)


def test_other_images_in_the_place_of_the_runs_are_refused(held):
    folder, out, _ = held
    for path in folder.glob("*/*"):
        path.write_bytes(encoded(tagged(200)))
    with pytest.raises(InputError, match=r"held out cannot be found\. Set data\.train"):
        evaluated(out)


def test_evaluating_on_training_images_is_refused(held, capsys):
    folder, out, logged = held

    def listing(paths):
        rows = "".join(f"{path},{path.parent.name}\n" for path in paths)
        (folder.parent / "list.csv").write_text(rows)
        return "data.val=list.csv"

    assert evaluated(out, listing(files(folder, False))) == logged
    one_seen = listing([*files(folder, False), files(folder, True)[5]])
    for change in (one_seen, "data.val=images", "data.val_fraction=0.5", "data.split_seed=1"):
        with pytest.raises(InputError, match="was trained on images that it would now be scored"):
            evaluated(out, change)
    folder.rename("moved")
    assert main(["eval", "--workdir", "out", "--data", "moved", "--allow-code"]) == 2
    assert "was trained on" in capsys.readouterr().err


def test_splits_that_overlap_are_refused_before_the_workdir_is_made(folder, tmp_path):
    linked = write_folder(tmp_path / "linked", 6)
    (linked / "class0/link.png").symlink_to(folder / "class0/003.png")
    own = ["data.train=own_code:brightness_data", "train.loss=mse"]
    for changes in ([f"data.val={folder}"], [f"data.val={linked}"]):
        with pytest.raises(InputError, match=r"data\.val: .* are training images too"):
            run(folder, tmp_path / "out", *changes)
    with pytest.raises(InputError, match=r"as data\.train is, .* data\.val_fraction"):
        run(folder, tmp_path / "out", *own, "data.val=own_code:brightness_data")
    assert not (tmp_path / "out").exists()


def test_validation_that_is_added_to_a_run_is_checked_too(folder, tmp_path):
    run(folder, tmp_path / "out", "data.val=null")
    with pytest.raises(InputError, match="are training images too"):
        run(folder, tmp_path / "out", f"data.val={folder}")


def test_a_run_does_not_resume_after_30_of_1000_labels_have_changed(folder, tmp_path):
    def write(labels):
        table = pa.table({"image": [encoded(tagged(0))] * 1000, "label": labels})
        pq.write_table(table, tmp_path / "set.parquet")

    changes = [f"data.train={tmp_path}/set.parquet", "data.val=null"]
    write(labels := np.arange(1000) % 3)
    run(folder, tmp_path / "out", *changes)
    other = labels.copy()
    other[101:131] = (other[101:131] + 1) % 3  # between two of the examples that are sampled
    write(other)
    with pytest.raises(InputError, match="row 101 has another label, as have 29 more"):
        run(folder, tmp_path / "out", *changes)
    write(labels)
    run(folder, tmp_path / "out", *changes)


def test_a_run_whose_source_has_masks_predicts_with_the_crop_that_it_was_scored_with(
    folder, tmp_path
):
    changes = ["data.train=own_code:masked_data", "data.val_fraction=0.25"]
    run(folder, tmp_path / "out", *changes)
    loaded = jaxaug.train.load_run(tmp_path / "out", allow_code=True)
    assert not loaded.preprocess(np.full((4, 16, 3), 255, np.uint8))[0].any()  # a letterbox's bar
