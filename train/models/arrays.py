"""What a model's arrays are called, and which of them make its head."""

from collections.abc import Iterable
from typing import Any

import jax

from jaxaug.errors import InputError
from jaxaug.train.config import Config
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import Model, Weights, dotted


def shapes_of(config: Config, model: Model) -> Weights:
    return jax.eval_shape(lambda: model.init(jax.random.key(0), config.blank_images()))


def names_of(model: Model, weights: Weights) -> Weights:
    """Each array's name in its place, such as "layer1.0.bn1.mean"."""

    def named(tree: Any, skipped: int) -> Any:
        return jax.tree.map_with_path(lambda path, _: _dotted(path[skipped:]), tree)

    return Weights(named(weights.params, 0), named(weights.batch_stats, model.has_collections))


def head_axes(config: Config, weights: Weights, num_classes: int) -> list[list[int] | None]:
    """For each leaf, its axes of classes. None if its shape does not depend on their number."""
    wider = build_model(config.model, num_classes + 1, config.policy)
    shapes = {path: x.shape for path, x in jax.tree.leaves_with_path(shapes_of(config, wider))}

    def axes(path: Any, leaf: Any) -> list[int] | None:
        if shapes.get(path) == leaf.shape:
            return None
        lengths = enumerate(zip(leaf.shape, shapes.get(path, ()), strict=False))
        return [axis for axis, pair in lengths if pair == (num_classes, num_classes + 1)]

    return [axes(*each) for each in jax.tree.leaves_with_path(weights)]


def in_head(config: Config, weights: Weights, num_classes: int, option: str) -> Weights:
    """True for each array of the head. Refuses the `option` that asks, if there is no head."""
    found = [axes is not None for axes in head_axes(config, weights, num_classes)]
    if not any(found):
        raise InputError(
            f"{option} needs the model's head, but no array of {config.model.name} has a shape "
            "that depends on num_classes."
        )
    return jax.tree.unflatten(jax.tree.structure(weights), found)


def _dotted(path: Iterable[Any]) -> str:
    return dotted(jax.tree_util.keystr((key,), simple=True) for key in path)
