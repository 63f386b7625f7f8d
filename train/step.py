"""The training state, and the pmap'd step that augments a batch and learns from it."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jmp
import optax

import jaxaug
from jaxaug.train.config import Config
from jaxaug.train.losses import mean_loss, with_rows
from jaxaug.train.models import freezing
from jaxaug.train.models.layer_decay import rate_scales
from jaxaug.train.models.model import AXIS, Model, Weights
from jaxaug.train.optimizer import build_optimizer

_FIRST_SCALE, _LARGEST_SCALE = 2.0**15, 2.0**24
_SAMPLES = 16


class State(NamedTuple):
    """The same on every device, and all that a checkpoint holds."""

    step: jax.Array
    weights: Weights
    opt_state: Any
    ema: Weights | None
    # A DynamicLossScale cannot be checkpointed, so its two numbers are kept instead.
    loss_scale: jax.Array
    scale_counter: jax.Array
    bad_steps: jax.Array
    """How many steps in a row have been skipped as not finite."""


@dataclasses.dataclass
class Trainer:
    config: Config
    model: Model
    schedule: optax.Schedule
    num_classes: int
    total_steps: int
    label_type: str = "class"
    targets: jaxaug.Targets = dataclasses.field(default_factory=jaxaug.Targets)

    def __post_init__(self) -> None:
        config, scales = self.config, None
        self.frozen: Weights | None = None
        if config.model.freeze:
            self.model, self.frozen = freezing.freeze(config, self.model, self.num_classes)
        if config.optimizer.layer_decay:
            scales = self._trained(rate_scales(config, self.model, self.num_classes))
        self.optimizer = build_optimizer(config, self.schedule, scales)

    def first_weights(self) -> Weights:
        key = jax.random.fold_in(jax.random.key(self.config.seed), 0)
        return self.model.init(key, self.config.blank_images())

    def first_state(self, weights: Weights) -> State:
        scale = jnp.float32(_FIRST_SCALE if self.config.precision == "float16" else 1)
        ema, zero = weights if self.config.train.ema_decay else None, jnp.int32(0)
        opt_state = self.optimizer.init(self._trained(weights.params))
        return State(zero, weights, opt_state, ema, scale, zero, zero)

    def train_step(self, state: State, batch: dict[str, Any], stop: jax.Array) -> tuple[State, Any]:
        """One device's part, under `jax.pmap(..., AXIS)`.

        `stop` is this host's wish to stop. If any host has it, the state stays as it is: that host
        may have had no batch to give.
        """
        config = self.config
        transform = config.transform_at(state.step, self.total_steps, self.num_classes)
        key, batch = config.key(state.step), with_rows(batch, self.label_type)
        if "boxes" in batch:  # the host stage gives xyxy in pixels
            size = batch["image"].shape[1:3]
            batch = batch | {"boxes": self.targets.from_corners(batch["boxes"], size)}
        batch = jaxaug.augment_batch(
            key, batch, transform, policy=config.policy, axis_name=AXIS, targets=self.targets
        )

        loss, grads, batch_stats = jax.tree.map(_device_mean, self._gradients(state, batch))
        params = self._trained(state.weights.params)
        updates, opt_state = self.optimizer.update(grads, state.opt_state, params)
        weights = Weights(optax.apply_updates(params, updates), batch_stats)
        weights = freezing.restored(self.frozen, weights, state.weights)
        ema = state.ema
        if config.train.ema_decay:
            follow = functools.partial(_moving_average, 1 - config.train.ema_decay)
            ema = freezing.restored(self.frozen, jax.tree.map(follow, weights, ema), weights)

        finite = jmp.all_finite((loss, grads, weights))
        learnt = state._replace(weights=weights, opt_state=opt_state, ema=ema)
        stop = jax.lax.pmax(stop, AXIS)
        after = self._rescaled(jmp.select_tree(finite, learnt, state), finite)
        after = after._replace(step=state.step + 1, bad_steps=(state.bad_steps + 1) * ~finite)
        state = jmp.select_tree(stop == 0, after, state)
        return state, {
            "step": state.step,
            "loss": loss,
            "learning_rate": self.schedule(state.step - 1),
            "loss_scale": state.loss_scale,
            "bad_steps": state.bad_steps,
            "stop": stop,
            "images": batch["image"][:_SAMPLES],
        }

    def _gradients(self, state: State, batch: dict[str, Any]) -> tuple[jax.Array, Any, Any]:
        """The mean loss and gradient over `train.accumulate` parts, and the batch statistics."""

        def scaled_loss(params: Any, batch_stats: Any, part: dict[str, Any], key: Any) -> Any:
            weights = freezing.restored(self.frozen, Weights(params, batch_stats), state.weights)
            logits, batch_stats = self.model.apply(weights, part["image"], True, key)
            loss = mean_loss(self.config.train, logits, part, self.label_type)
            return state.loss_scale * loss, batch_stats

        def add_part(carry: Any, part: tuple[dict[str, Any], jax.Array]) -> tuple[Any, None]:
            sums, batch_stats = carry
            (loss, batch_stats), grads = differentiate(params, batch_stats, *part)
            return (optax.tree.add(sums, (loss, grads)), batch_stats), None

        differentiate = jax.value_and_grad(scaled_loss, has_aux=True)
        count, params = self.config.train.accumulate, self._trained(state.weights.params)
        start = optax.tree.zeros_like((state.loss_scale, params))
        carry = start, state.weights.batch_stats
        # Streams 0 and 1 are the weights' and the images'.
        stream: Any = 2, state.step, jax.lax.axis_index(AXIS)
        dropout = functools.reduce(jax.random.fold_in, stream, jax.random.key(self.config.seed))
        if count == 1:  # a CPU runs convolutions ten times slower inside a loop
            (sums, batch_stats), _ = add_part(carry, (batch, dropout))
        else:
            parts = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch)
            keys = jax.random.split(dropout, count)
            (sums, batch_stats), _ = jax.lax.scan(add_part, carry, (parts, keys))
        return *optax.tree.scale(1 / (count * state.loss_scale), sums), batch_stats

    def _trained(self, params: Any) -> Any:
        return freezing.without(self.frozen, params)

    def _rescaled(self, state: State, finite: jax.Array) -> State:
        if self.config.precision != "float16":
            return state
        scale = jmp.DynamicLossScale(state.loss_scale, state.scale_counter).adjust(finite)
        loss_scale = jnp.minimum(scale.loss_scale, _LARGEST_SCALE)
        return state._replace(loss_scale=loss_scale, scale_counter=scale.counter)


def _device_mean(value: jax.Array) -> jax.Array:
    return value if _is_count(value) else jax.lax.pmean(value, AXIS)


def _moving_average(rate: float, new: jax.Array, old: jax.Array) -> Any:
    return new if _is_count(new) else optax.incremental_update(new, old, rate)


def _is_count(value: jax.Array) -> bool:
    """Haiku's batch statistics have an integer count, which is the same on every device."""
    return not jnp.issubdtype(value.dtype, jnp.floating)
