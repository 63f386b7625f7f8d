"""Every two settings of the trainer's options work together."""

import itertools

import jax
import numpy as np
import pytest

from jaxaug.train.config import load_config
from jaxaug.train.evaluation import logits_of
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import AXIS
from jaxaug.train.optimizer import learning_rate
from jaxaug.train.step import Trainer

OPTIONS = {
    "model": ["{name: resnet_small}", "{name: resnet18, library: haiku}", "{name: vit_s16}"],
    "precision": ["float32", "bfloat16", "float16"],
    "optimizer.name": ["sgd", "adamw", "lamb"],
    "optimizer.schedule": ["cosine", "constant", "timm_cosine"],
    "model.sync_batch_norm": ["false", "true"],
    "optimizer.decay": ["matrices", "kernels", "all"],
    "optimizer.trust_ratio": ["matrices", "decayed", "all"],
    "optimizer.momentum_dtype": ["float32", "bfloat16"],
    "optimizer.clip_norm": ["null", "1"],
    "model.freeze": ["false", "true"],
    "optimizer.layer_decay": ["null", "0.75"],
    "train.ema_decay": ["null", "0.9"],
    "train.accumulate": ["1", "2"],
    "train.loss": ["cross_entropy", "bce"],
    "train.bce_threshold": ["null", "0.2"],
    "train.label_smoothing": ["0", "0.1"],
    "augment": ["[]", "[MixUp]"],
}


def covering():
    """A few rows of settings, among which is every pair."""
    choices = [[f"{key}={value}" for value in values] for key, values in OPTIONS.items()]
    left = {pair for two in itertools.combinations(choices, 2) for pair in itertools.product(*two)}
    rng = np.random.default_rng(0)
    while left:
        rows = [[each[rng.integers(len(each))] for each in choices] for _ in range(300)]
        row = max(rows, key=lambda row: len(left.intersection(itertools.combinations(row, 2))))
        left.difference_update(itertools.combinations(row, 2))
        yield row


@pytest.mark.slow
@pytest.mark.parametrize("row", list(covering()), ids=itertools.count())
def test_a_step_gives_a_state_of_the_same_form_which_can_be_evaluated(row, small_models):
    """Traced and not run: test_mishaps.py and test_configs.py take real steps."""
    config = load_config("base", ["data.size=16", *row])
    model = build_model(config.model, 3, config.policy)
    trainer = Trainer(config, model, learning_rate(config, 9999), 3, 9)
    batch = {"image": np.zeros((4, 16, 16, 3), np.uint8), "label": np.zeros(4, np.int32)}

    def step_and_evaluate(state):
        state, _ = trainer.train_step(state, batch, np.int32(0))
        return state, logits_of(config, model, state.ema or state.weights, batch["image"])

    before = jax.eval_shape(lambda: trainer.first_state(trainer.first_weights()))
    trace = jax.make_jaxpr(step_and_evaluate, axis_env=[(AXIS, 2)], return_shape=True)
    after, logits = trace(before)[1]
    forms = [jax.tree.map(lambda x: (x.shape, x.dtype), state) for state in (before, after)]
    assert forms[0] == forms[1] and logits.shape == (4, 3)
