"""The losses: for classes, for several labels, for numbers, and a user's own."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxaug.config.imports import imported_function, names_code
from jaxaug.errors import InputError
from jaxaug.train.config import TrainConfig
from jaxaug.transforms.mixes import smooth_labels

_REGRESSION = {
    "mse": optax.squared_error,
    "mae": lambda outputs, targets: jnp.abs(outputs - targets),
    "huber": optax.huber_loss,
}
_FOR_LABELS = {"class": ("cross_entropy", "bce"), "multi": ("bce",), "float": tuple(_REGRESSION)}


def check_loss(config: TrainConfig, label_type: str) -> None:
    if names_code(config.loss):
        imported_function(config.loss, "logits", "batch")
    elif config.loss not in (fitting := _FOR_LABELS[label_type]):
        raise InputError(
            f"train.loss={config.loss} does not fit labels of data.label_type={label_type}. "
            f"Set it to {' or '.join(fitting)}, or to package.module:function."
        )
    if config.label_smoothing and (label_type == "float" or names_code(config.loss)):
        raise InputError(f"train.label_smoothing has no meaning for train.loss={config.loss}.")


def with_rows(batch: dict[str, Any], label_type: str) -> dict[str, Any]:
    """Numbers as (B, outputs), which is how a model gives them and a mix blends them."""
    labels = batch["label"]
    return batch | {"label": labels.reshape(len(labels), -1)} if label_type == "float" else batch


def mean_loss(
    config: TrainConfig, logits: jax.Array, batch: dict[str, Any], label_type: str = "class"
) -> jax.Array:
    """For labels as the loader gives them, or as a mix has blended or paired them."""
    if names_code(config.loss):
        return jnp.mean(imported_function(config.loss, "logits", "batch")(logits, batch))

    def weights(labels: jax.Array) -> jax.Array:
        return jax.nn.one_hot(labels, logits.shape[-1]) if labels.ndim == 1 else labels

    targets = weights(batch["label"])
    if "partner_label" in batch:
        lam = batch["lam"][:, None]
        targets = lam * targets + (1 - lam) * weights(batch["partner_label"])
    if config.loss in _REGRESSION:
        return jnp.mean(_REGRESSION[config.loss](logits, targets))
    if label_type == "multi":  # each label is a choice between two
        targets += config.label_smoothing * (0.5 - targets)
    else:
        targets = smooth_labels(targets, config.label_smoothing)
    if config.loss == "bce":  # averaged over the classes too, as in timm
        if config.bce_threshold is not None:
            targets = (targets > config.bce_threshold).astype(targets.dtype)
        return optax.sigmoid_binary_cross_entropy(logits, targets).mean()
    return optax.softmax_cross_entropy(logits, targets).mean()
