"""Every shipped training config takes real steps, on a small data set in its source's format."""

import jax
import numpy as np
import pytest
from support import encoded, metrics, tagged, write_folder, write_records, write_tfds

import jaxaug
from jaxaug._util.shipped import shipped_folder
from jaxaug.config.config_file import read_config
from jaxaug.train.config import load_config
from jaxaug.train.optimizer import learning_rate
from jaxaug.train.train import train


def folders(root):
    return [f"data.{split}={write_folder(root / split, 6)}" for split in ("train", "val")]


def records(root):
    """As ImageNet's usual TFRecords: JPEG, with labels that count from 1."""
    examples = [
        {"image/encoded": [encoded(tagged(n), "JPEG")], "image/class/label": [n % 3 + 1]}
        for n in range(6)
    ]
    write_records(root / "train-00000", examples)
    return [f"data.train={root}/train-*", "data.num_classes=3", "data.label_offset=1"]


def tfds(name, *splits, named=False):
    def write(root):
        write_tfds(root, name, dict.fromkeys(splits, 6), 3)
        return [f"data.data_dir={root}", *[f"data.train=tfds:{name}/train"] * named]

    return write


SMALL = "model.name=resnet_small"  # for recipes whose ResNet-50 the first case has compiled
CASES = {
    "resnet50": (tfds("imagenet2012", "train", named=True), []),
    "vit_s16": (records, []),
    "resnet50_a3": (folders, [SMALL]),
    "resnet50_ffcv": (folders, [SMALL, "data.size.1.epoch=0.5"]),
    "resnet50_randaugment": (records, [SMALL]),
    "resnet50_random_layers": (records, [SMALL]),
    "imagenette": (tfds("imagenette/320px-v2", "train", "validation"), ["model.library=haiku"]),
    "cifar10": (tfds("cifar10", "train", "test"), []),
    "flowers": (folders, []),
}


def test_no_config_is_left_out():
    shipped = {path.stem for path in shipped_folder().glob("*.yaml")}
    trained = {name for name in shipped if "model" in read_config(name)}
    # resnet50 runs all of the base but its crops, test_train.py runs the quickstart, and
    # test_timm_weights.py runs finetune.
    assert trained == {*CASES, "base", "quickstart", "finetune"}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_shipped_config_takes_real_steps(name, tmp_path, small_models):
    source, changes = CASES[name]
    short = ["train.steps=2", "train.batch_size=4", "train.log_every=1", "optimizer.warmup_steps=0"]
    short += ["train.checkpoint_every=1", "train.eval_every=2"]
    config = load_config(name, [*source(tmp_path), *short, *changes])
    if name in ("resnet50", "vit_s16"):
        assert (config.model.name, config.data.size) == (name, (224, 224))
        assert config.precision == "bfloat16"
    train(config, out := tmp_path / "out")

    losses = [line["loss"] for line in metrics(out, "loss")]
    assert len(losses) == 2 and np.all(np.isfinite(losses))
    assert [line["val_count"] for line in metrics(out, "val_top1")] == [6] * config.data.has_val
    first, second = (jax.tree.leaves(jaxaug.train.load_run(out, s).weights.params) for s in (1, 2))
    assert all(leaf.dtype == np.float32 for leaf in second)
    assert np.mean([not np.array_equal(a, b) for a, b in zip(first, second, strict=True)]) > 0.3


def test_ffcvs_rate_rises_for_two_epochs_and_falls_in_a_straight_line():
    rate, steps = learning_rate(load_config("resnet50_ffcv"), 4096 * 10), np.arange(880)
    assert np.allclose(
        rate(steps), 1.7 * np.interp(steps / 10, [0, 2, 88], [1e-4, 1, 0]), atol=1e-6
    )
