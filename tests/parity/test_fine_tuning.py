"""`model.freeze` and `optimizer.layer_decay` against timm's `freeze` and `layer_decay`."""

import jax
import numpy as np
import optax
import pytest
import safetensors.numpy
import timm
import torch
from support import noise
from timm.optim import create_optimizer_v2

from jaxaug.train.config import Config
from jaxaug.train.models.arrays import shapes_of
from jaxaug.train.models.building import build_model
from jaxaug.train.models.layer_decay import rate_scales
from jaxaug.train.models.model import AXIS
from jaxaug.train.models.timm_weights import TimmWeights
from jaxaug.train.run import devices
from jaxaug.train.run.checkpoints import by_path
from jaxaug.train.step import Trainer


def converted(tensors, config, model, tmp_path):
    arrays = {name: x.detach().numpy() for name, x in tensors.items()}
    safetensors.numpy.save_file(arrays, file := tmp_path / "model.safetensors")
    return TimmWeights(str(file)).fill(shapes_of(config, model), new_head=False)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("resnet18",) * 2, ("resnet50",) * 2, ("timm_vit_ti16", "vit_tiny_patch16_224")],
)
def test_every_array_has_timms_share_of_the_rate(ours, theirs, tmp_path):
    network = timm.create_model(theirs, num_classes=3)
    for group in create_optimizer_v2(network, "sgd", 0.1, layer_decay=0.75).param_groups:
        for parameter in group["params"]:
            parameter.data.fill_(group["lr_scale"])
    config = Config.parse({"model": {"name": ours}, "optimizer": {"layer_decay": 0.75}}, "")
    model = build_model(config.model, 3, config.policy)
    expected = by_path(converted(network.state_dict(), config, model, tmp_path).params)
    for name, scale in by_path(rate_scales(config, model, 3)).items():
        np.testing.assert_allclose(expected[name], scale, rtol=1e-5, err_msg=name)


def test_steps_with_frozen_layers_and_layer_decay_are_timms(tmp_path):
    torch.manual_seed(0)
    frozen = ["conv1", "bn1", "layer1", "layer2", "layer3.0"]
    network = timm.create_model("resnet18", num_classes=3, zero_init_last=False)
    network(torch.randn(8, 3, 32, 32))  # so that the stored statistics are not 0 and 1
    options = {"layer_decay": 0.75, "weight_decay": 0.1, "clip_norm": 1}
    values = {"model": {"name": "resnet18", "freeze": frozen, "sync_batch_norm": True}}
    values |= {"optimizer": options, "normalize": {"mean": 0, "std": 1}, "data": {"size": 32}}
    config = Config.parse(values, "")
    model = build_model(config.model, 3, config.policy)
    trainer = Trainer(config, model, optax.constant_schedule(0.01), 3, 2)
    before = converted(network.state_dict(), config, model, tmp_path)
    state, step = devices.replicate(trainer.first_state(before)), jax.pmap(trainer.train_step, AXIS)

    timm.utils.freeze(network, frozen)
    optimizer = create_optimizer_v2(network, "sgd", 0.01, 0.1, layer_decay=0.75)
    for group in optimizer.param_groups:  # as timm's schedulers do
        group["lr"] *= group["lr_scale"]
    for seed in range(2):
        images, labels = noise(4, 4, 32, 32, 3, seed=seed), np.arange(16).reshape(4, 4) % 3
        state, report = step(state, {"image": images, "label": labels}, np.zeros(4, np.int32))
        logits = network(torch.tensor(images).flatten(0, 1).permute(0, 3, 1, 2) / 255)
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(labels).flatten())
        assert report["loss"][0] == pytest.approx(loss.item(), rel=1e-3)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()

    theirs = by_path(converted(network.state_dict(), config, model, tmp_path))
    ours = by_path(devices.first_copy(state.weights))
    for name, first in by_path(before).items():
        moved = np.linalg.norm(theirs[name] - first)
        # PyTorch stores the unbiased variance, and Flax the biased one.
        if not (moved and name.endswith(":var")):
            assert np.linalg.norm(ours[name] - theirs[name]) <= 0.05 * moved, name
