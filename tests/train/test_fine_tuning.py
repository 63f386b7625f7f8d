"""What a run takes over from the weights that it starts from."""

import json

import numpy as np
import pytest
import safetensors.numpy
from support import tiny_config, write_folder

import jaxaug
from jaxaug import InputError
from jaxaug.train.config import load_config
from jaxaug.train.models.fine_tuning import with_their_normalize
from jaxaug.train.train import train

SHORT = ("model.name=own_code:plain", "augment=[]", "data.val=null", "train.steps=1")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    root = tmp_path_factory.mktemp("first")
    config = tiny_config(write_folder(root / "images"))
    train(load_config(config, [*SHORT, "normalize={mean: 0.5, std: 0.25}"]), root / "out")
    return config, root / "out"


def normalize_from(weights, *changes):
    config = load_config("base", [f"model.weights={weights}", *changes])
    normalize = with_their_normalize(config).normalize
    return list(normalize.mean), list(normalize.std)


def test_a_run_keeps_its_weights_normalisation_and_their_head_in_another_order(first, tmp_path):
    changes = [*SHORT, f"model.weights={first[1]}", "optimizer.learning_rate=1e-9"]
    config = load_config(first[0], [*changes, "data.class_names=[class2, class0, class1]"])
    for _ in ("begins", "resumes"):
        assert train(config, tmp_path) == 0
    before, after = (jaxaug.train.load_run(x, allow_code=True) for x in (first[1], tmp_path))
    assert after.config.normalize == before.config.normalize
    images = sorted(first[0].parent.glob("images/*/0?0.png"))
    np.testing.assert_allclose(after.predict(images), before.predict(images)[:, [2, 0, 1]], 1e-4)


@pytest.mark.parametrize("kind", ["run", "timm"])
def test_weights_that_do_not_fit_are_refused_before_the_model_compiles(
    first, kind, tmp_path, monkeypatch
):
    tensors = {f"layer{n // 2 + 1}.{n % 2}.bn1.bias": np.zeros(1, np.float32) for n in range(8)}
    tensors["fc.weight"] = np.zeros((9, 512), np.float32)
    safetensors.numpy.save_file(tensors, file := tmp_path / "model.safetensors")
    monkeypatch.setattr("jaxaug.train.run.start.compiling", lambda *_: pytest.fail("it compiles"))
    weights, message = {"run": (first[1], "a run of own_code"), "timm": (file, "a resnet18")}[kind]
    changes = [*SHORT, "model.name=resnet_small", f"model.weights={weights}"]
    with pytest.raises(InputError, match=f"(?=.*does not fit).*{message}"):
        train(load_config(first[0], changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_the_user_states_is_followed(first):
    assert normalize_from(first[1], "normalize={mean: 0, std: 1}") == ([0], [1])
    assert normalize_from(first[1], "normalize.mean=0") == ([0], [0.25])


def test_timms_weights_bring_the_normalisation_of_their_card(tmp_path):
    tensors = {f"blocks.{n}.norm1.bias": np.zeros(192, np.float32) for n in range(12)}
    tensors["cls_token"] = np.zeros((1, 1, 192), np.float32)
    safetensors.numpy.save_file(tensors, file := tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"no config\.json .* Set normalize\.mean and"):
        normalize_from(file)
    assert normalize_from(file, "normalize={mean: 0.5, std: 0.5}") == ([0.5], [0.5])
    card = {"mean": [0.25, 0.5, 0.75], "std": [0.5] * 3, "input_size": [3, 224, 224]}
    card |= {"crop_pct": 0.9, "interpolation": "bicubic"}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": card}))
    assert normalize_from(file) == (card["mean"], card["std"])
    assert normalize_from(file, "data.channels=1") == ([0.5], [0.5])


@pytest.mark.parametrize(
    "card",
    [
        {"architecture": "vit_tiny_patch16_quickgelu_224"},
        {"architecture": "resnetblur18"},
        {"architecture": "vit_tiny_patch16_224", "model_args": {"act_layer": "relu"}},
    ],
)
def test_weights_that_fit_but_state_another_architecture_are_refused(tmp_path, card):
    tensors = {f"blocks.{n}.norm1.bias": np.zeros(192, np.float32) for n in range(12)}
    tensors["cls_token"] = np.zeros((1, 1, 192), np.float32)
    safetensors.numpy.save_file(tensors, file := tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match=f"is a {card['architecture']}.* computes otherwise"):
        normalize_from(file)
