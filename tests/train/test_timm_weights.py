"""timm's ResNet-18 and ViT, downloaded from Hugging Face, through our host stage and Flax model."""

import csv
import json
import re

import jax
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from support import ROOT, joined, load, noise, shared_data

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.train.config import ModelConfig, load_config
from jaxaug.train.inference.trained_model import load_timm
from jaxaug.train.models.building import build_model
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.run.checkpoints import by_path

NAME = "timm/resnet18.a1_in1k"

pytestmark = pytest.mark.slow  # and they fetch the weights


@pytest.fixture(scope="module")
def run():
    listing = shared_data("imagenet_sample") / "labels.csv"
    try:
        return load_timm(NAME, {"data": {"val": str(listing)}, "train": {"batch_size": 48}})
    except InputError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))


def test_predictions_agree_with_timms(run):
    assert (run.config.data.interpolation, run.config.data.crop_fraction) == ("bicubic", 0.95)
    with open(run.config.data.val) as file:
        theirs = [int(row["resnet18_a1_prediction"]) for row in csv.DictReader(file)]
    images = joined(load(run.config.data.val, **run.config.data.options(False)), "image")
    ours = run._logits(run.weights, images).argmax(axis=1)
    assert np.sum(ours == np.array(theirs)) >= 140


def test_fine_tuning_keeps_a_new_head_and_refuses_another_model(run):
    def template(name):
        model = build_model(ModelConfig(name=name), 5, run.config.policy)
        return jax.eval_shape(model.init, jax.random.key(0), np.zeros((1, 32, 32, 3)))

    weights = TimmWeights(NAME).fill(template("resnet18"), new_head=True)
    assert weights.params["fc"]["kernel"].shape == (512, 5)
    assert np.array_equal(weights.params["conv1"]["kernel"], run.weights.params["conv1"]["kernel"])
    with pytest.raises(InputError, match=r"does not fit the model: layer1\.2"):
        TimmWeights(NAME).fill(template("resnet34"), new_head=True)


def test_the_eval_command_takes_a_local_safetensors_file(run, tmp_path, capsys):
    with open(run.config.data.val) as file:
        rows = list(csv.DictReader(file))[:8]
    listing = tmp_path / "predictions.txt"  # timm's own answers as the labels
    folder, first = shared_data("imagenet_sample"), next(iter(rows[0]))
    listing.write_text(
        "".join(f"{folder / r[first]} {r['resnet18_a1_prediction']}\n" for r in rows)
    )
    weights = hf_hub_download(NAME, "model.safetensors")
    assert main(["eval", "--weights", weights, "--data", str(listing), "train.batch_size=8"]) == 0
    assert "top-1 100.00%, top-5 100.00%, on 8 images" in capsys.readouterr().out


def test_finetune_has_the_weights_own_preprocessing(run):
    config, theirs = load_config("finetune"), TimmWeights(NAME).config()
    assert (config.model.weights, config.model.name) == (NAME, theirs["model"]["name"])
    assert config.takes_normalize_from_weights
    assert {key: config.data.model_dump(mode="json")[key] for key in theirs["data"]} == theirs[
        "data"
    ]


def test_finetune_starts_from_timms_weights_holds_out_a_part_and_reports(
    run, folder, tmp_path, capsys
):
    command = ["train", "--config", "finetune", "--workdir", str(out := tmp_path / "out")]
    changes = [f"data.train={folder}", "data.size=8", "train.steps=2", "train.batch_size=4"]
    assert main([*command, *changes, "model.freeze=true"]) == 0
    assert re.search(r"Final top-1 .* on 7 images.\nWorst classes: class", capsys.readouterr().out)
    tuned, theirs = by_path(jaxaug.train.load_run(out).weights), by_path(run.weights)
    assert tuned["params:fc:kernel"].shape == (512, 3)
    differing = {key for key in theirs if not np.array_equal(tuned[key], theirs[key])}
    assert differing == {"params:fc:kernel", "params:fc:bias"}


@pytest.mark.parametrize("case", [0, 1])
def test_a_vit_gives_timms_logits(case):
    recorded = json.loads((ROOT / "tests/train/recorded_vit.json").read_text())
    size, logits = recorded["cases"][case]
    try:
        run = load_timm(recorded["name"], {}, [f"data.size={size}"])
    except InputError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    images = noise(1, size[0] // 8, size[1] // 8, 3).repeat(8, 1).repeat(8, 2)
    np.testing.assert_allclose(run._logits(run.weights, images)[0, ::25], logits, atol=2e-3)
    with pytest.raises(InputError, match="It is a timm_vit_ti16"):
        load_timm(recorded["name"], {}, ["model.name=vit_s16"])
