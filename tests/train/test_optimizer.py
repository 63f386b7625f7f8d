"""Which arrays are decayed, and which take LAMB's trust ratio."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxaug.train.config import load_config
from jaxaug.train.models.building import build_model
from jaxaug.train.optimizer import build_optimizer, learning_rate
from jaxaug.train.run.checkpoints import by_path


def decayed(shapes, *changes):
    """The paths of the arrays that a step with no gradient shrinks."""
    config = load_config("base", ["optimizer.weight_decay=0.1", *changes])
    optimizer = build_optimizer(config, optax.constant_schedule(1.0))
    params = jax.tree.map(lambda x: np.ones(np.minimum(x.shape, 2), np.float32), shapes)
    step = jax.jit(lambda x: optimizer.update(optax.tree.zeros_like(x), optimizer.init(x), x)[0])
    return {path for path, update in by_path(step(params)).items() if np.any(update)}


def shapes_of(*changes):
    config = load_config("base", ["data.size=16", *changes])
    model = build_model(config.model, 3, config.policy)
    return jax.eval_shape(model.init, jax.random.key(0), config.blank_images()).params


def test_decay_goes_by_shape():
    matrices = {"weight": (3, 4), "embedding": (9, 4), "filters": (3, 3, 1, 4), "to_one": (4, 1)}
    matrices |= {"kernel": (1, 4)}
    others = {"gamma": (4,), "temperature": (), "gain": (1, 1, 1, 4), "bias": (2, 4)}
    others |= {"pos_embed": (1, 5, 4)}
    shapes = {name: np.zeros(shape) for name, shape in (matrices | others).items()}
    assert decayed(shapes) == set(matrices)
    assert decayed(shapes, "optimizer.decay=kernels") == {"kernel"}


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("linen", {"body:kernel", "top:kernel"}),
        ("nnx", {"body:kernel", "top:kernel"}),
        ("haiku", {"linear:w", "linear_1:w"}),
        ("plain", {"weight"}),
    ],
)
def test_it_takes_the_matrices_of_a_model_of_each_library(library, expected):
    assert decayed(shapes_of(f"model.name=own_code:{library}")) == expected


@pytest.mark.parametrize("name", ["resnet_small", "vit_s16", "timm_vit_ti16"])
def test_the_shipped_models_decay_their_kernels_alone_as_published(name):
    shapes = shapes_of(f"model.name={name}")
    shapes = {k: v for k, v in shapes.items() if "block" not in k or k.startswith("block0")}
    assert decayed(shapes) == {path for path in by_path(shapes) if path.endswith(":kernel")}


@pytest.mark.parametrize(
    "decay",
    [["optimizer.weight_decay=0.02"], ["optimizer.weight_decay=0"], ["optimizer.decay=all"]],
)
def test_lamb_lets_what_starts_at_zero_grow_and_scales_the_steps_of_other_matrices(decay):
    changes = ["optimizer.name=lamb", "optimizer.learning_rate=0.005", "train.steps=200"]
    config = load_config("base", [*changes, "optimizer.warmup_steps=30", *decay])
    schedule = learning_rate(config, 9999)
    optimizer = build_optimizer(config, schedule)
    params = {"scale": jnp.zeros(3), "head": jnp.zeros((3, 3)), "kernel": jnp.full((3, 3), 100.0)}

    def step(_, both):
        params, state = both
        gradients = jax.tree.map(lambda x: -jnp.ones_like(x), params)
        updates, state = optimizer.update(gradients, state, params)
        return optax.apply_updates(params, updates), state

    after, _ = jax.lax.fori_loop(0, 200, step, (params, optimizer.init(params)))
    rates = np.asarray(schedule(np.arange(200)))
    for name in ("scale", "head"):  # Adam's steps, each as long as the rate
        np.testing.assert_allclose(after[name], rates.sum(), rtol=0.02)
    if "optimizer.weight_decay=0" in decay:  # each step is that share of the matrix
        np.testing.assert_allclose(after["kernel"], 100 * np.prod(1 + rates), rtol=1e-3)
