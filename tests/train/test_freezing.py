"""`model.freeze` and `optimizer.layer_decay`. tests/parity compares both with timm itself."""

import jax
import numpy as np
import optax
import pytest
from support import tiny_config

from jaxaug import InputError
from jaxaug.train.config import load_config
from jaxaug.train.models import arrays
from jaxaug.train.models.building import build_model
from jaxaug.train.models.layer_decay import rate_scales
from jaxaug.train.optimizer import build_optimizer
from jaxaug.train.run import start
from jaxaug.train.run.checkpoints import Checkpoints, by_path
from jaxaug.train.step import Trainer
from jaxaug.train.train import train

HAIKU = "model={name: resnet18, library: haiku}"
HEADS = {
    "model.name=resnet_small": "fc",
    HAIKU: "logits",
    "model.name=own_code:linen": "top",
    "model.name=own_code:nnx": "top",
    "model.name=own_code:haiku": "linear_1",
}


def trainer_of(*changes):
    config = load_config("base", ["data.size=16", "precision=float32", *changes])
    model = build_model(config.model, 3, config.policy)
    return Trainer(config, model, optax.constant_schedule(1.0), 3, 9)


def as_if_trained(shapes):
    """No array is at a value that weight decay, a mean or an average would leave alone."""
    rng = np.random.default_rng(0)

    def values(x):
        low, high = (0.5, 1.5) if x.size == max(x.shape, default=1) else (-0.1, 0.1)
        return rng.uniform(low, high, x.shape).astype(x.dtype)

    return jax.tree.map(values, shapes)


def by_name(trainer, weights):
    names = arrays.names_of(trainer.model, arrays.shapes_of(trainer.config, trainer.model))
    return dict(zip(jax.tree.leaves(names), jax.tree.leaves(weights), strict=False))


@pytest.mark.slow
@pytest.mark.parametrize("model", HEADS)
def test_a_linear_probe_changes_only_the_head_also_when_it_resumes(
    model, folder, tmp_path, monkeypatch, small_models
):
    given = []
    monkeypatch.setattr(
        start, "_starting", lambda _, x, *rest: given.append(as_if_trained(x)) or given[0]
    )
    changes = [model, "model.freeze=true", "data.val=null", "augment=[]", "train.ema_decay=0.9"]
    changes += ["optimizer={name: adamw, weight_decay: 0.1, decay: all, schedule: constant}"]
    out, heads = tmp_path / "out", []
    for steps in (2, 4):
        assert train(load_config(tiny_config(folder), [*changes, f"train.steps={steps}"]), out) == 0
        stored, before = Checkpoints(out).arrays(steps), by_path(given[0])
        head = {key for key in before if f":{HEADS[model]}:" in key}
        for field in ("weights", "ema"):
            moved = {k for k, x in before.items() if not np.array_equal(stored[f"{field}:{k}"], x)}
            assert moved == head and len(head) == 2
        assert sum(x.ndim > 0 for k, x in stored.items() if k.startswith("opt_state")) == 2 * 2
        heads.append(stored[f"weights:{min(head)}"])
    assert len(given) == 1 and jax.tree.leaves(given[0].batch_stats) and not np.array_equal(*heads)


@pytest.mark.oldest
@pytest.mark.parametrize("name", ["linen", "nnx", "haiku", "deep", "nnx_told"])
def test_a_frozen_batch_norm_normalises_by_its_stored_statistics_in_training(name):
    changes = [f"model.name=own_code:{name}"]
    changes += ["model.options.rate=0"] * (name in ("linen", "nnx", "haiku"))
    frozen, free = trainer_of(*changes, "model.freeze=true"), trainer_of(*changes)
    weights = as_if_trained(arrays.shapes_of(free.config, free.model))
    images = np.float32(np.random.default_rng(0).normal(2, 1, (4, 16, 16, 3)))

    @jax.jit
    def logits(weights):
        cases = (frozen, True), (free, False), (free, True)
        return [x.model.apply(weights, images, training)[0] for x, training in cases]

    ours, evaluated, by_the_batch = logits(weights)
    assert np.allclose(ours, evaluated, atol=1e-6) and not np.allclose(ours, by_the_batch)


@pytest.mark.slow
def test_the_other_layers_learn_and_keep_statistics_also_while_accumulating(folder, tmp_path):
    changes = ["model={name: 'own_code:deep', freeze: [z, y.kernel]}", "train.accumulate=2"]
    changes += ["train.steps=2", "train.batch_size=16", "data.val=null", "augment=[]"]
    train(load_config(tiny_config(folder), [*changes, "train.checkpoint_every=1"]), tmp_path / "a")
    first, second = (Checkpoints(tmp_path / "a").arrays(step) for step in (1, 2))
    keys = [key for key in first if key.startswith("weights") and not key.endswith("bias")]
    same = {key for key in keys if np.array_equal(first[key], second[key])}
    assert same == {key for key in keys if ":z:" in key or key.endswith(":y:kernel")}


@pytest.mark.parametrize(
    ("model", "patterns", "starts"),
    [
        ("model.name=resnet_small", "conv1", ("conv1.",)),
        ("model.name=resnet_small", "[bn1, 'layer[12]']", ("bn1.", "layer1.", "layer2.")),
        ("model.name=resnet_small", "layer3.*.bn?", ("layer3.0.bn1.", "layer3.0.bn2.")),
        ("model.name=timm_vit_ti16", "[pos_embed, block1]", ("pos_embed", "block1.")),
        (HAIKU, "res_net.block_group_1", ("res_net.block_group_1.",)),
        ("model.name=own_code:linen", "BatchNorm_0", ("BatchNorm_0.",)),
    ],
)
def test_a_pattern_takes_a_layer_with_all_that_is_in_it(model, patterns, starts):
    trainer = trainer_of(model, f"model.freeze={patterns}")
    frozen = by_name(trainer, trainer.frozen)
    assert frozen == {name: name.startswith(starts) for name in frozen} and any(frozen.values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["model.freeze=[body, tpo]"], "'tpo' matches no layer or array. Did you mean 'top'"),
        (["model.freeze=*"], "leaves nothing to train"),
        (["model.freeze=[]"], r"model\.freeze: give true to train only the head"),
        (["model.freeze=2"], r"model\.freeze: give true to train only the head"),
        (["optimizer.layer_decay=1.5"], r"optimizer\.layer_decay: .* less than or equal to 1"),
        (["model.name=own_code:centred", "model.freeze=true"], "still takes statistics"),
        (["model.name=own_code:always_three", "model.freeze=true"], "needs the model's head"),
        (["model.name=own_code:always_three", "optimizer.layer_decay=0.5"], "needs the model's"),
    ],
)
def test_what_cannot_be_followed_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        trainer_of("model.name=own_code:linen", *changes)


STAGES = [(stage, block) for stage in range(4) for block in range(2)]
LAYERS = {  # from the head down
    "model.name=resnet18": [
        "fc",
        *(f"layer{stage + 1}.{block}" for stage, block in reversed(STAGES)),
        "conv1 bn1",
    ],
    HAIKU: [
        "res_net.logits",
        *(f"res_net.block_group_{stage}.block_{block}" for stage, block in reversed(STAGES)),
        "res_net.initial_conv res_net.initial_batchnorm",
    ],
    "model.name=timm_vit_ti16": [
        *("fc", "norm block11"),
        *(f"block{n}" for n in range(10, -1, -1)),
        "embedding cls_token pos_embed",
    ],
    "model.name=own_code:deep": ["head", "v u t", "z y x w"],
}


@pytest.mark.parametrize("model", LAYERS)
def test_each_layer_below_the_head_has_a_lower_rate(model):
    trainer = trainer_of(model, "optimizer.layer_decay=0.5")
    layers = [tuple(f"{name}." for name in layer.split()) for layer in LAYERS[model]]
    for name, scale in by_name(trainer, rate_scales(trainer.config, trainer.model, 3)).items():
        assert [scale] == [0.5**n for n, x in enumerate(layers) if f"{name}.".startswith(x)], name


@pytest.mark.parametrize("name", ["sgd", "adamw", "lamb"])
def test_a_layer_steps_as_it_would_at_its_own_rate_weight_decay_included(name):
    changes = ["model.name=own_code:linen", f"optimizer.name={name}", "optimizer.weight_decay=0.3"]
    trainer = trainer_of(*changes, "optimizer.layer_decay=0.25", "model.freeze=BatchNorm_0")
    params = as_if_trained(arrays.shapes_of(trainer.config, trainer.model)).params
    params = trainer._trained(params)

    def update(optimizer):
        return jax.jit(lambda x: optimizer.update(x, optimizer.init(x), x)[0])(params)

    ours = update(trainer.optimizer)
    for layer, rate in (("top", 1.0), ("body", 0.25)):
        plain = update(build_optimizer(trainer.config, optax.constant_schedule(rate)))
        np.testing.assert_allclose(ours[layer]["kernel"], plain[layer]["kernel"], rtol=1e-5)
