"""The optimiser, its schedule and the loss, from optax parts."""

from typing import Any

import jax
import optax

from jaxaug.train.config import Config, TrainConfig
from jaxaug.transforms.mixes import smooth_labels


def learning_rate(config: Config, num_examples: int) -> optax.Schedule:
    options, total = config.optimizer, config.total_steps(num_examples)
    warmup = options.warmup_steps or config.steps_for(options.warmup_epochs or 0, num_examples)
    end = options.learning_rate if options.schedule == "constant" else 0.0
    return optax.warmup_cosine_decay_schedule(
        0.0, options.learning_rate, warmup, max(total, warmup + 1), end
    )


def build_optimizer(config: Config, schedule: optax.Schedule) -> optax.GradientTransformation:
    options = config.optimizer
    decay, mask = options.weight_decay, _kernels if options.decay == "kernels" else None
    if options.name == "sgd":
        sgd = optax.sgd(schedule, options.momentum, nesterov=True)
        update = optax.chain(optax.add_decayed_weights(decay, mask), sgd)
    else:
        kind = optax.adamw if options.name == "adamw" else optax.lamb
        update = kind(schedule, b1=options.momentum, weight_decay=decay, mask=mask)
    clip = optax.clip_by_global_norm(options.clip_norm) if options.clip_norm else optax.identity()
    return optax.chain(clip, update)


def _kernels(params: Any) -> Any:
    """By name: attention biases and Haiku's BatchNorm scales have more than one axis too."""
    return jax.tree.map_with_path(lambda path, _: path[-1].key in ("kernel", "w"), params)


def classification_loss(config: TrainConfig, logits: jax.Array, batch: dict[str, Any]) -> jax.Array:
    """The mean loss, for class numbers, soft labels, or a mix's pair of labels."""

    def weights(labels: jax.Array) -> jax.Array:
        return jax.nn.one_hot(labels, logits.shape[-1]) if labels.ndim == 1 else labels

    targets = weights(batch["label"])
    if "lam" in batch:
        lam = batch["lam"][:, None]
        targets = lam * targets + (1 - lam) * weights(batch["partner_label"])
    targets = smooth_labels(targets, config.label_smoothing)
    if config.loss == "bce":  # averaged over the classes too, as in timm
        return optax.sigmoid_binary_cross_entropy(logits, targets).mean()
    return optax.softmax_cross_entropy(logits, targets).mean()
