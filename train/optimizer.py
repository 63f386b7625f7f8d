"""The optimiser and its schedule, from optax parts."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxaug.train.config import Config, OptimizerConfig

_WEIGHT_NAMES = ("kernel", "w", "weight")
# These may have several axes: one for the heads, for stacked layers, or for the positions.
_NO_MATRICES = ("bias", "scale", "offset", "pos_embed", "pos_embedding")


def learning_rate(config: Config, num_examples: int) -> optax.Schedule:
    options, total = config.optimizer, config.total_steps(num_examples)
    warmup = options.warmup_steps or config.steps_for(options.warmup_epochs or 0, num_examples)
    first, last = options.first_learning_rate, options.last_learning_rate
    peak = options.learning_rate
    if options.schedule == "linear":
        up, down = (first, peak, warmup), (peak, last, max(total - warmup, 1))
        return optax.join_schedules([optax.linear_schedule(*part) for part in (up, down)], [warmup])
    if options.schedule != "timm_cosine":
        # A constant rate leaves the run's length out of the step, so a cached one still serves.
        end, total = (peak, 0) if options.schedule == "constant" else (last, total)
        return optax.warmup_cosine_decay_schedule(first, peak, warmup, max(total, warmup + 1), end)
    rising = optax.linear_schedule(first, peak, warmup)
    falling = optax.cosine_decay_schedule(peak, total, last / peak)
    epoch = max(num_examples / config.train.batch_size, 1)

    def by_epoch(step: Any) -> jax.Array:
        """One rate for a whole epoch. The cosine counts from step 0, under the warm-up."""
        start = jnp.ceil(jnp.floor(step / epoch) * epoch)
        return jnp.where(start < warmup, rising(start), falling(start))

    return by_epoch


def build_optimizer(
    config: Config, schedule: optax.Schedule, rate_scales: Any = None
) -> optax.GradientTransformation:
    """`rate_scales` has a factor on the learning rate in the place of each parameter."""
    options = config.optimizer
    decay, mask = options.weight_decay, _DECAYED[options.decay]
    b1, dtype = options.momentum, options.momentum_dtype
    if options.name == "sgd":
        sgd = optax.sgd(schedule, b1, nesterov=options.nesterov, accumulator_dtype=dtype)
        update = optax.chain(optax.add_decayed_weights(decay, mask), sgd)
    elif options.name == "adamw":
        update = optax.adamw(schedule, b1, weight_decay=decay, mask=mask, mu_dtype=dtype)
    else:
        update = optax.chain(
            optax.scale_by_adam(b1, eps=1e-6, mu_dtype=dtype),
            optax.add_decayed_weights(decay, mask),
            _trust_ratio(options),
            optax.scale_by_learning_rate(schedule),
        )
    clip = optax.clip_by_global_norm(options.clip_norm) if options.clip_norm else optax.identity()
    if rate_scales is None:
        return optax.chain(clip, update)
    scale = optax.stateless(lambda updates, _: jax.tree.map(jnp.multiply, updates, rate_scales))
    return optax.chain(clip, update, scale)


def _trust_ratio(options: OptimizerConfig) -> optax.GradientTransformation:
    """LAMB's ratio makes a step as long as its parameter, so one that starts at 0 hardly grows."""
    ratio = optax.scale_by_trust_ratio()
    if options.trust_ratio == "all":
        return ratio
    if options.trust_ratio == "matrices":
        return _on_matrices_that_start_off_zero(ratio)
    if not options.weight_decay:
        return optax.identity()
    mask = _DECAYED[options.decay]
    return optax.masked(ratio, mask) if mask else ratio


def _on_matrices_that_start_off_zero(
    ratio: optax.GradientTransformation,
) -> optax.GradientTransformation:
    """A matrix may start at 0 too, as a ViT's head does. The state says which take the ratio."""

    def init(params: Any) -> Any:
        return jax.tree.map(lambda x, on: jnp.int32(on & jnp.any(x)), params, _matrices(params))

    def update(updates: Any, chosen: Any, params: Any = None) -> tuple[Any, Any]:
        scaled, _ = ratio.update(updates, ratio.init(params), params)
        return jax.tree.map(jnp.where, chosen, scaled, updates), chosen

    return optax.GradientTransformation(init, update)


def _matrices(params: Any) -> Any:
    """timm's rule: arrays of two axes or more, but for biases, norms and positions."""

    def is_matrix(path: Any, array: jax.Array) -> bool:
        if array.ndim < 2 or _name(path) in _NO_MATRICES:
            return False
        # A vector may have axes of length 1 in front, to broadcast: a class token, a layer's gain.
        return math.prod(array.shape[:-1]) > 1 or _name(path) in _WEIGHT_NAMES

    return jax.tree.map_with_path(is_matrix, params)


def _kernels(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: _name(path) in ("kernel", "w"), params)


def _name(path: Any) -> Any:
    return getattr(path[-1], "key", None)


_DECAYED = {"matrices": _matrices, "kernels": _kernels, "all": None}
