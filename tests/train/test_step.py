import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import noise

from jaxaug.train.config import Config, TrainConfig, load_config
from jaxaug.train.losses import mean_loss
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import AXIS, Model, Weights
from jaxaug.train.optimizer import build_optimizer, learning_rate
from jaxaug.train.run import devices
from jaxaug.train.step import Trainer

BATCH = {"image": noise(4, 4, 2, 2, 3), "label": np.arange(16).reshape(4, 4) % 3}


def linear_model(gain=1.0):
    """Its batch statistic counts the calls. A large `gain` overflows float16 on the way back."""

    def apply(weights, images, training, key):
        logits = images.mean(axis=(1, 2)) @ weights.params["kernel"].astype(images.dtype)
        return gain * logits.astype(jnp.float32), weights.batch_stats + 1

    return Model(lambda key, images: Weights({"kernel": jnp.eye(3) / gain}, jnp.zeros(())), apply)


def stepper(model, **values):
    config = Config.parse(values, "test")
    trainer = Trainer(config, model, optax.constant_schedule(0.1), 3, 5)
    step = jax.pmap(trainer.train_step, AXIS)

    def take(state):
        return devices.first_copy(step(devices.replicate(state), BATCH, np.zeros(4, np.int32)))

    return trainer.first_state(trainer.first_weights()), take


def same(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a, b))


def test_an_infinite_float16_gradient_only_halves_the_scale():
    before, take = stepper(linear_model(1e3), precision="float16", train={"ema_decay": 0.5})
    after, report = take(before)
    assert np.isfinite(report["loss"]) and same(after[1:4], before[1:4])
    assert (after.step, after.loss_scale, after.bad_steps) == (1, before.loss_scale / 2, 1)
    learnt, _ = take(after._replace(loss_scale=np.float32(1)))
    assert not same(learnt.weights.params, before.weights.params) and learnt.bad_steps == 0


def test_the_loss_scale_grows_but_not_without_bound():
    state, take = stepper(linear_model(1e-4), precision="float16")
    for scale, expected in [(8, 16), (2**24, 2**24)]:
        due = state._replace(loss_scale=np.float32(scale), scale_counter=np.int32(1999))
        assert take(due)[0].loss_scale == expected


def test_accumulating_gives_the_whole_batchs_update_and_the_average_follows():
    first, take = stepper(linear_model())
    whole, report = take(first)
    first, take = stepper(linear_model(), train={"accumulate": 2, "ema_decay": 0.9})
    parts, parts_report = take(first)
    kernel = parts.weights.params["kernel"]
    np.testing.assert_allclose(kernel, whole.weights.params["kernel"], atol=1e-6)
    np.testing.assert_allclose(parts_report["loss"], report["loss"], rtol=1e-5)
    np.testing.assert_allclose(
        parts.ema.params["kernel"], 0.9 * np.eye(3) + 0.1 * kernel, atol=1e-6
    )
    assert parts.weights.batch_stats == 2


def test_a_scheduled_probability_follows_the_step():
    schedule = [{"type": "HorizontalFlip", "p": {"start": 0, "end": 1}}]
    state, take = stepper(linear_model(), augment=schedule)
    start, end = (take(state._replace(step=np.int32(step)))[1]["images"] for step in (0, 4))
    assert np.array_equal(end, start[:, :, ::-1]) and not np.array_equal(end, start)


def test_losses_for_each_form_of_label():
    logits, labels = np.float32([[2, 0, -1], [0, 1, 3]]), np.array([0, 1])
    targets = 0.9 * np.array([[0.75, 0.25, 0], [0.5, 0.5, 0]]) + 0.1 / 3
    pair = {"label": labels, "partner_label": labels[::-1], "lam": np.float32([0.75, 0.5])}
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    smoothed = mean_loss(TrainConfig(label_smoothing=0.1), logits, pair)
    assert smoothed == pytest.approx(-(targets * np.log(chances)).sum(axis=1).mean())
    sigmoid = 1 / (1 + np.exp(-logits))
    binary = -(targets * np.log(sigmoid) + (1 - targets) * np.log(1 - sigmoid)).mean()
    assert mean_loss(TrainConfig(loss="bce"), logits, {"label": targets}) == pytest.approx(binary)


def test_the_rate_warms_up_then_falls_and_only_kernels_decay():
    config = load_config("resnet50")
    schedule = learning_rate(config, 1024 * 10)
    assert [float(schedule(s)) for s in (25, 50, 525, 1000)] == pytest.approx(
        [0.2, 0.4, 0.2, 0], abs=1e-6
    )
    params = {"layer": {"kernel": jnp.ones((2, 2)), "bias": jnp.ones((2, 2))}}
    for name in ("sgd", "adamw", "lamb"):
        optimizer = build_optimizer(
            load_config("resnet50", [f"optimizer.name={name}"]), lambda _: 1.0
        )
        update = optimizer.update(optax.tree.zeros_like(params), optimizer.init(params), params)[0]
        assert np.all(update["layer"]["kernel"] < 0) and np.all(update["layer"]["bias"] == 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "library", "count"),
    [  # torchvision's counts; for ViTs timm's, less class token and positions, plus a layer
        ("resnet18", "flax", 11_689_512),
        ("resnet34", "flax", 21_797_672),
        ("resnet50", "flax", 25_557_032),
        ("resnet101", "flax", 44_549_160),
        ("resnet18", "haiku", 11_689_512),
        ("resnet50", "haiku", 25_557_032),
        ("vit_s16", "flax", 22_050_664 - 198 * 384 + 385 * 384),
        ("vit_b16", "flax", 86_567_656 - 198 * 768 + 769 * 768),
    ],
)
def test_models_have_the_published_size_and_compute_in_half_precision(name, library, count):
    config = Config.parse(
        {"precision": "bfloat16", "model": {"name": name, "library": library}}, ""
    )
    model, images = (
        build_model(config.model, 1000, config.policy),
        jnp.zeros((2, 224, 224, 3), "bfloat16"),
    )
    weights = jax.eval_shape(model.init, jax.random.key(0), images)
    assert sum(leaf.size for leaf in jax.tree.leaves(weights.params)) == count
    assert {leaf.dtype for leaf in jax.tree.leaves(weights.params)} == {np.dtype("float32")}
    program = jax.make_jaxpr(lambda w: model.apply(w, images, True)[0])(weights)
    heavy = [e for e in program.eqns if e.primitive.name in ("conv_general_dilated", "dot_general")]
    assert {str(e.outvars[0].aval.dtype) for e in heavy} == {"bfloat16"}
    assert program.out_avals[0].dtype == "float32"
