"""What evaluation measures for each type of label, and which figure picks the best checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxaug.config.imports import names_code
from jaxaug.errors import printable
from jaxaug.train.config import TrainConfig
from jaxaug.train.losses import mean_loss

SHOWN = {
    "val_top1": "top-1 {:.2%}",
    "val_top5": "top-5 {:.2%}",
    "val_f1": "F1 {:.2%}",
    "val_macro_f1": "macro F1 {:.2%}",
    "val_precision": "precision {:.2%}",
    "val_recall": "recall {:.2%}",
    "val_rmse": "RMSE {:.4g}",
    "val_mae": "MAE {:.4g}",
}
_SCORES = {"val_top1": 1, "val_f1": 1, "val_rmse": -1}  # and the sign that makes more better
_WORST_CLASSES = 5


def of_each_image(
    config: TrainConfig, logits: jax.Array, batch: dict[str, Any], label_type: str
) -> dict[str, jax.Array]:
    """What is summed over the split."""
    labels, plain = batch["label"], config.model_copy(update={"label_smoothing": 0})

    def own_loss(*one: Any) -> jax.Array:
        logits, batch = jax.tree.map(lambda x: x[None], one)
        return mean_loss(plain, logits, batch, label_type)

    if label_type == "class" and not names_code(config.loss):
        values = {"loss": optax.softmax_cross_entropy_with_integer_labels(logits, labels)}
    else:
        values = {"loss": jax.vmap(own_loss)(logits, batch)}
    if label_type == "float":
        errors = jnp.abs(logits - labels)
        return values | {"absolute": errors.mean(axis=1), "squared": (errors**2).mean(axis=1)}
    if label_type == "multi":
        said, true = logits > 0, labels >= 0.5
        return values | {"said": said, "true": true, "hits": said & true}
    order = jax.lax.top_k(logits, min(5, logits.shape[-1]))[1]
    hits = (order == labels[:, None]) & jnp.isfinite(logits).all(axis=1, keepdims=True)
    of_class = labels[:, None] == jnp.arange(logits.shape[-1])
    values |= {"class_count": of_class, "class_right": of_class & hits[:, :1]}
    return values | {"top1": hits[:, 0], "top5": hits.any(axis=1)}


def from_sums(sums: Mapping[str, Any], count: int) -> dict[str, float]:
    means = {name: sums[name] / max(count, 1) for name in sums}
    if "squared" in sums:
        figures = {"rmse": np.sqrt(means["squared"]), "mae": means["absolute"]}
    elif "hits" in sums:
        hits, said, true = sums["hits"], sums["said"], sums["true"]
        occurring = (said + true) > 0
        figures = {
            "f1": 2 * hits.sum() / max(said.sum() + true.sum(), 1),
            "macro_f1": (2 * hits[occurring] / (said + true)[occurring]).sum()
            / max(occurring.sum(), 1),
            "precision": hits.sum() / max(said.sum(), 1),
            "recall": hits.sum() / max(true.sum(), 1),
        }
    else:
        figures = {"top1": means["top1"], "top5": means["top5"]}
    return {f"val_{name}": float(x) for name, x in (figures | {"loss": means["loss"]}).items()}


def worst_classes(sums: Mapping[str, Any], names: Sequence[str] | None) -> dict[str, Any]:
    """The classes with the lowest top-1, of those that have a mistake. Only for class labels."""
    if "class_count" not in sums:
        return {}
    right, count = sums["class_right"], sums["class_count"]
    wrong = np.flatnonzero(right < count).tolist()
    labels = sorted(wrong, key=lambda x: (right[x] / count[x], -count[x]))
    worst = [
        {"name": names[x] if names else str(x), "right": int(right[x]), "count": int(count[x])}
        for x in labels[:_WORST_CLASSES]
    ]
    return {"val_worst_classes": worst}


def deciding(metrics: Mapping[str, Any]) -> dict[str, float]:
    """The one figure by which checkpoints are compared. Nothing, for a line of training."""
    return {name: metrics[name] for name in _SCORES if metrics.get(name) is not None}


def score(metrics: Mapping[str, Any]) -> float | None:
    """More is better."""
    scores = (_SCORES[name] * float(value) for name, value in deciding(metrics).items())
    return next((each for each in scores if np.isfinite(each)), None)


def summary(metrics: Mapping[str, Any]) -> str:
    skipped = f" ({metrics['val_skipped']} broken ones left out)" if metrics["val_skipped"] else ""
    figures = [x.format(metrics[k]) for k, x in SHOWN.items() if metrics.get(k) is not None]
    return ", ".join([*figures, f"on {metrics['val_count']} images{skipped}"])


def details(metrics: Mapping[str, Any]) -> list[str]:
    """The lines that follow the last summary."""
    parts = [
        f"{x['name']} {x['right'] / x['count']:.1%} ({x['right']} of {x['count']})"
        for x in metrics.get("val_worst_classes", ())
    ]
    return [printable(f"Worst classes: {', '.join(parts)}.")] if parts else []
