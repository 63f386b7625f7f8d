"""A model, a loss and a data set of the user's own: training, predicting and exporting."""

import csv
import json
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import own_code
import pytest
import safetensors
from shard_files import as_tar
from support import ROOT, metrics, same_weights, saved, tiny_config, write_folder

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.train.config import load_config
from jaxaug.train.models.building import build_model
from jaxaug.train.train import train

LIBRARIES = ["linen", "nnx", "haiku"]


def trained(folder, out, *changes):
    train(load_config(tiny_config(folder), ["augment=[]", *changes]), out)
    return jaxaug.train.load_run(out, allow_code=True)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The images and the workdir of a short run, one of whose classes is named like a formula."""
    folder = write_folder(tmp_path_factory.mktemp("own") / "images")
    (folder / "class0").rename(folder / "=1+1")
    trained(folder, folder.parent / "out")
    return folder, folder.parent / "out"


@pytest.mark.oldest
@pytest.mark.parametrize("name", [*LIBRARIES, "haiku_module"])
def test_dropout_and_batch_norm_act_in_training_only(name, folder):
    config = load_config(tiny_config(folder), [f"model.name=own_code:{name}"])
    model, keys = build_model(config.model, 3, config.policy), jax.random.split(jax.random.key(0))
    images = np.float32(np.random.default_rng(0).normal(2, 1, (4, 8, 8, 3)))
    apply, weights = jax.jit(model.apply, static_argnums=2), jax.jit(model.init)(keys[0], images)
    (first, stats), (again, _), (other, _) = (
        apply(weights, images, True, keys[i]) for i in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert not jax.tree.all(jax.tree.map(np.array_equal, stats, weights.batch_stats))
    weights = weights._replace(batch_stats=stats)
    (first, kept), (other, _) = (apply(weights, images, False, key) for key in keys)
    assert np.array_equal(first, other) and jax.tree.all(jax.tree.map(np.array_equal, kept, stats))


@pytest.mark.slow
@pytest.mark.parametrize("name", LIBRARIES)
def test_it_trains_is_killed_resumes_predicts_and_exports(name, launch, folder, tmp_path, capsys):
    config, out, whole = tiny_config(folder), tmp_path / "out", tmp_path / "whole"
    changes = [f"model.name=own_code:{name}", "model.options.rate=0.1", "train.steps=100"]
    changes += ["train.checkpoint_every=20", "train.eval_every=100", "optimizer.schedule=cosine"]
    changes += ["augment=[]", "data.crop=stretch"]
    process = launch(config, out, *changes, devices=2)
    process.wait_until(lambda: saved(out))
    process.send(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    processes = [launch(config, workdir, *changes, devices=2) for workdir in (out, whole)]
    assert [process.wait() for process in processes] == [0, 0] and same_weights(out, whole)
    assert "Resuming from" in processes[0].stdout
    assert (top1 := metrics(out, "val_top1")[-1]["val_top1"]) > 0.6

    assert main(["predict", str(out), str(folder), "--allow-code"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert np.mean([f"/{row['class_1']}/" in row["name"] for row in rows]) == top1

    assert main(["export", str(out), str(tmp_path / "export"), "--allow-code"]) == 0
    run = jaxaug.train.load_run(out, allow_code=True)
    np.save(tmp_path / "x.npy", images := np.stack([run.preprocess(x["name"]) for x in rows]))
    script = """
import sys
sys.modules["jaxaug"] = sys.modules["flax"] = sys.modules["haiku"] = None
import jax.export, numpy as np
function = jax.export.deserialize(bytearray(open("export/model.jaxexport", "rb").read()))
np.save("y.npy", np.concatenate([function.call(part) for part in np.split(np.load("x.npy"), [1])]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = run._logits(run.weights, images)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-4)


def test_an_export_has_the_weights_the_classes_and_the_preprocessing(finished, tmp_path, capsys):
    command = ["export", str(finished[1]), str(tmp_path), "--allow-code"]
    assert main(command) == 0 and main(command) == 2 and "exists" in capsys.readouterr().err
    run = jaxaug.train.load_run(finished[1], allow_code=True)
    with safetensors.safe_open(tmp_path / "model.safetensors", "np") as file:
        kernel, notes = file.get_tensor("params:top:kernel"), file.metadata()
    assert np.array_equal(kernel, run.weights.params["top"]["kernel"])
    described = json.loads((tmp_path / "config.json").read_text())
    assert described == {key: json.loads(text) for key, text in notes.items()}
    assert described["class_names"] == ["=1+1", "class1", "class2"]
    path = finished[0] / "class1/020.png"
    cropped = jaxaug.data.read_image(path, **described["preprocessing"])
    assert np.array_equal(cropped, run.preprocess(path))


def test_predictions_keep_names_as_text_and_give_a_broken_file_a_row(
    finished, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "@new/sub").mkdir(parents=True)
    for name in ("a,b\n.png", "sub/c.png"):
        shutil.copy(finished[0] / "class1/020.png", tmp_path / "@new" / name)
    (tmp_path / "@new/broken.jpg").touch()
    command = [
        "predict",
        str(finished[1]),
        "@new",
        "--out",
        "out.csv",
        "--top",
        "9",
        "--allow-code",
    ]
    assert main(command) == 0 and main(command) == 2
    with open("out.csv") as file:
        titles, first, broken, last = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert titles[::7] == ["name", "error"] and first[0] == "'@new/a,b\\n.png"
    assert broken == ["'@new/broken.jpg", *[""] * 6, "the file is empty"]
    run = jaxaug.train.load_run(finished[1], allow_code=True)
    [chances], written = (
        run.predict(["@new/sub/c.png"]),
        dict(zip(last[1:7:2], last[2:7:2], strict=True)),
    )
    assert [written[x] for x in ("'=1+1", "class1", "class2")] == pytest.approx(chances, abs=1e-5)
    assert last[2] >= last[4] >= last[6]


def test_predict_takes_what_a_shells_glob_gives(finished, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more").mkdir()
    (tmp_path / "notes.txt").write_text("Taken in May.")
    images = ["z[1].png", "crop=2.png", "more/m.png", "a.png"]
    for name, path in zip(images, sorted(finished[0].glob("*/0?0.png")), strict=True):
        shutil.copy(path, name)
    words = [*images[:2], "--top", "1", "notes.txt", "data.threads=1", "more", "a.png"]
    assert main(["predict", str(finished[1]), *words, "--allow-code"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    stray = rows.pop(2)
    assert stray["name"] == "notes.txt" and stray["error"] and not stray["class_1"]
    assert [row["name"] for row in rows] == images
    chances = jaxaug.train.load_run(finished[1], allow_code=True).predict(images).max(axis=1)
    assert [float(row["probability_1"]) for row in rows] == pytest.approx(chances, abs=1e-5)
    for name in (shards := ["0.tar", "1.tar"]):
        as_tar(tmp_path / name, [0, 1])
    assert main(["predict", str(finished[1]), *shards, "--allow-code", "--out", "out.csv"]) == 0
    assert "4 images, 0 broken" in capsys.readouterr().out


def test_every_row_of_a_table_with_splits_gets_a_prediction(finished, tmp_path, capsys):
    paths = sorted(finished[0].glob("class1/*"))[:3]
    rows = [f"{path},{split}" for path, split in zip(paths, ("train", "val", "test"), strict=True)]
    (table := tmp_path / "set.csv").write_text("\n".join(["path,split", *rows]))
    for changes, expected in ([], paths), (["data.split=test"], paths[2:]):
        assert main(["predict", str(finished[1]), str(table), "--allow-code", *changes]) == 0
        rows = csv.DictReader(capsys.readouterr().out.splitlines())
        assert [row["name"] for row in rows] == list(map(str, expected))


def test_loading_a_run_imports_no_code_unless_that_is_allowed(
    finished, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "in_this_folder.py").write_text("from own_code import linen")
    out = shutil.copytree(finished[1], tmp_path / "out")
    (out / "run.json").write_text(
        (out / "run.json").read_text().replace("own_code", "in_this_folder")
    )
    for command in (["eval", "--workdir", "out"], ["predict", "out", "."], ["export", "out", "x"]):
        assert main(command) == 2 and "--allow-code" in capsys.readouterr().err
    assert "in_this_folder" not in sys.modules
    assert jaxaug.train.load_run(out, allow_code=True).step and sys.modules.pop("in_this_folder")


@pytest.mark.parametrize("change", ["train.loss=absent:loss", "data.val=absent:data"])
def test_nor_does_evaluating_it(change):
    run = jaxaug.train.load_run(ROOT / "tests/train/run_v2", overrides=[change])
    with pytest.raises(InputError, match="names the code absent:"):
        run.evaluate()


@pytest.mark.slow
def test_fine_tuning_a_run_keeps_its_head_only_for_the_same_classes(finished, folder, tmp_path):
    before = jaxaug.train.load_run(finished[1], allow_code=True).weights.params
    changes = [f"model.weights={finished[1]}", "optimizer.learning_rate=1e-9", "data.val=null"]
    sources = {"same": finished[0], "renamed": folder, "more": write_folder(tmp_path / "5", 10, 5)}
    for name, source in sources.items():
        after = trained(source, tmp_path / name, *changes, "train.steps=1").weights.params
        np.testing.assert_allclose(after["body"]["kernel"], before["body"]["kernel"], atol=1e-6)
        assert after["top"]["bias"].shape == (5 if name == "more" else 3,)
        assert np.allclose(after["top"]["bias"][:3], before["top"]["bias"]) == (name == "same")
    with pytest.raises(
        InputError, match=r"does not fit own_code:linen: its .* is \(8,\), and here \(4,\)"
    ):
        trained(folder, tmp_path / "narrow", *changes, "model.options.width=4")


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["mse", "own_code:weighted_loss"])
def test_regression_learns_and_has_its_own_metrics(loss, folder, tmp_path, capsys):
    changes = ["data.train=own_code:brightness_data", "data.val=own_code:brightness_val"]
    changes += [
        f"train.loss={loss}",
        "train.steps=120",
        "train.eval_every=20",
        "train.batch_size=32",
    ]
    changes += ["optimizer.name=adamw", "optimizer.learning_rate=0.01", "optimizer.schedule=cosine"]
    run = trained(folder, out := tmp_path / "out", *changes, "model.options.rate=0")
    data, best = (
        own_code.brightness_data(),
        min(metrics(out, "val_rmse"), key=lambda x: x["val_rmse"]),
    )
    errors = run.predict(data["image"])[:, 0] - data["label"]
    weights = 1 if loss == "mse" else data["weight"]
    assert run.step == best["step"] and best["val_rmse"] < 0.15
    expected = [np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), np.mean(weights * errors**2)]
    assert [best[f"val_{x}"] for x in ("rmse", "mae", "loss")] == pytest.approx(expected, rel=1e-3)
    assert "Final RMSE" in capsys.readouterr().out
    assert main(["predict", str(out), str(folder / "class0/000.png"), "--allow-code"]) == 0
    assert capsys.readouterr().out.startswith('"name","label","error"\n')


@pytest.mark.slow
def test_several_labels_on_grey_images_with_a_mix(folder, tmp_path):
    paths = sorted(folder.glob("*/*"))
    true = np.array([[n < 25, n >= 12, n % 9 == 0] for n in range(37)])
    tags = ["|".join(np.array(list("abc"))[own]) for own in true]
    rows = [f"{path},{own}" for path, own in zip(paths, tags, strict=True)]
    (listing := tmp_path / "tags.csv").write_text("\n".join(["path,tags", *rows]))
    (val := tmp_path / "copies.csv").write_text(
        listing.read_text().replace("/images/", "/images-val/")
    )
    tiny_config(folder)  # which makes those copies
    changes = [f"data.train={listing}", f"data.val={val}", "data.label_type=multi"]
    changes += ["data.channels=1", "normalize={mean: 0.5, std: 0.2}", "augment=[MixUp]"]
    with pytest.raises(InputError, match="Set it to bce"):
        trained(folder, tmp_path / "out", *changes)
    run = trained(folder, tmp_path / "out", *changes, "train.loss=bce", "train.eval_every=10")
    chances, [line] = run.predict(paths), metrics(tmp_path / "out", "val_f1")
    hits, said = ((chances > 0.5) & true).sum(0), (chances > 0.5).sum(0)
    precision, recall = hits.sum() / said.sum(), hits.sum() / true.sum()
    expected = [precision, recall, 2 * precision * recall / (precision + recall)]
    expected += [
        np.mean(2 * hits / (said + true.sum(0))),
        -np.log(np.where(true, chances, 1 - chances)).mean(),
    ]
    names = ("precision", "recall", "f1", "macro_f1", "loss")
    assert [line[f"val_{name}"] for name in names] == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_the_command_shows_the_traceback_of_the_users_data_set(folder, tmp_path, capsys):
    command = ["train", "--config", str(tiny_config(folder)), "--workdir", str(tmp_path / "out")]
    assert main([*command, "data.train=own_code:Failing", "data.val=null", "augment=[]"]) == 2
    said = capsys.readouterr().err
    assert 'raise KeyError("no such patient")' in said and "item 33" in said.splitlines()[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.name=own_code:absent", "Cannot import 'own_code:absent'"),
        ("model.name=resnet_smal", "Did you mean 'resnet_small'"),
        ("model.options.depth=3", "unexpected keyword argument 'depth'"),
        ("model.name=builtins:slice", "must give a linen, nnx or Haiku model"),
        ("model.name=own_code:too_wide", r"must give logits of shape (1, 3)"),
        ("model.sync_batch_norm=true", "axis name 'devices'"),
        ("train.loss=mse", "does not fit labels"),
        ("train.loss=own_code:brightness_data", "is called with (logits, batch)"),
        ("data.channels=1", "normalize.mean=0.449"),
    ],
)
def test_a_mistake_is_one_line_and_makes_no_workdir(change, message, folder, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["train", "--config", str(tiny_config(folder)), "--workdir", str(out), change]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not out.exists()
