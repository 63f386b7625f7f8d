"""`model.freeze`: the arrays that training leaves as they are, as with `timm.utils.freeze`."""

import fnmatch
import functools
import itertools
from typing import Any

import jax
from jax.interpreters import partial_eval

from jaxaug.errors import InputError, suggest
from jaxaug.train.config import Config
from jaxaug.train.models import arrays
from jaxaug.train.models.model import AXIS, Model, Weights


def freeze(config: Config, model: Model, num_classes: int) -> tuple[Model, Weights]:
    """The model whose frozen BatchNorms use their stored statistics, and True for each array
    that is frozen.
    """
    shapes = arrays.shapes_of(config, model)
    names = arrays.names_of(model, shapes)
    if isinstance(patterns := config.model.freeze, list):
        frozen = _matching(patterns, names)
    else:
        head = arrays.in_head(config, shapes, num_classes, "model.freeze=true")
        frozen = jax.tree.map(lambda is_head: not is_head, head)
    if all(jax.tree.leaves(frozen.params)):
        raise InputError(
            "model.freeze leaves nothing to train. To train only the head, set it to true."
        )
    statistics = jax.tree.leaves(_chosen(frozen.batch_stats, names.batch_stats))
    layers = {layer for name in statistics for layer in _with_parents(name)}
    model = model._replace(apply=functools.partial(model.apply, frozen=layers))
    if statistics and _reads_the_batch(config, model, shapes, frozen.batch_stats):
        raise InputError(
            f"model.freeze: a frozen layer of {config.model.name} still takes statistics from the "
            "batch. Only the BatchNorm of Flax or Haiku can be made to use its stored ones. Give "
            "patterns that leave that layer out."
        )
    return model, frozen


def without(frozen: Weights | None, params: Any) -> Any:
    """The parameters that are trained. The others become None, which JAX and optax pass over."""
    if frozen is None:
        return params
    return jax.tree.map(lambda fixed, x: None if fixed else x, frozen.params, params)


def restored(frozen: Weights | None, new: Weights, old: Weights) -> Weights:
    """`new`, with the frozen arrays of `old` itself: even a mean of equal numbers is rounded."""
    if frozen is None:
        return new
    return jax.tree.map(lambda fixed, x, before: before if fixed else x, frozen, new, old)


def _matching(patterns: list[str], names: Weights) -> Weights:
    known = sorted({x for name in jax.tree.leaves(names) for x in _with_parents(name)})
    known.sort(key=lambda name: name.count("."))  # an error lists the outermost first
    matched: set[str] = set()
    for pattern in patterns:
        if not (found := fnmatch.filter(known, pattern)):
            raise InputError(
                f"model.freeze: {pattern!r} matches no layer or array. {suggest(pattern, known)}"
            )
        matched.update(found)
    return jax.tree.map(lambda name: not matched.isdisjoint(_with_parents(name)), names)


def _with_parents(name: str) -> list[str]:
    return list(itertools.accumulate(name.split("."), "{}.{}".format))


def _chosen(mask: Any, tree: Any) -> Any:
    return jax.tree.map(lambda chosen, x: x if chosen else None, mask, tree)


def _reads_the_batch(config: Config, model: Model, shapes: Weights, mask: Any) -> bool:
    """Whether, in training, the new value of any statistic in `mask` depends on the images."""

    def statistics(images: jax.Array, weights: Weights) -> Any:
        return _chosen(mask, model.apply(weights, images, True, jax.random.key(0))[1])

    trace = jax.make_jaxpr(statistics, axis_env=[(AXIS, 1)])
    program = trace(jax.eval_shape(config.blank_images), shapes).jaxpr
    return partial_eval.dce_jaxpr(program, [True] * len(program.outvars))[1][0]
