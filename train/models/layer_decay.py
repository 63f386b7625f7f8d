"""`optimizer.layer_decay`: each parameter's share of the learning rate, by timm's layers."""

import re
from typing import Any

import jax

from jaxaug.config.imports import names_code
from jaxaug.train.config import Config
from jaxaug.train.models import arrays
from jaxaug.train.models.model import Model, Weights

# A ResNet's block in Flax, the same in Haiku, and a ViT's block.
_BLOCK = re.compile(r"layer(\d+)\.(\d+)|res_net\.block_group_(\d+)\.block_(\d+)|block(\d+)")
_HEAD = ("fc.", "pre_logits.", "res_net.logits.")
_ARRAYS_IN_A_LAYER = 12


def rate_scales(config: Config, model: Model, num_classes: int) -> Any:
    """A number in the place of each parameter: 1 for the head, and less for each layer below."""
    shapes = arrays.shapes_of(config, model)
    if names_code(config.model.name):
        depths = _in_order_of_use(config, model, shapes, num_classes)
    else:
        depths = _by_block(jax.tree.leaves(arrays.names_of(model, shapes).params))
    decay = config.optimizer.layer_decay or 1
    scales = [decay ** (max(depths) - depth) for depth in depths]
    return jax.tree.unflatten(jax.tree.structure(shapes.params), scales)


def _by_block(names: list[str]) -> list[int]:
    """timm's `group_matcher`: the stem, each block, and the head."""
    matches = {name: match for name in names if (match := _BLOCK.match(name))}
    numbers = {name: tuple(map(int, filter(None, x.groups()))) for name, x in matches.items()}
    blocks = sorted(set(numbers.values()))

    def depth(name: str) -> int:
        if name in numbers:
            return 1 + blocks.index(numbers[name])
        if name.startswith("norm."):  # a ViT's last norm goes with its last block
            return len(blocks)
        return len(blocks) + 1 if name.startswith(_HEAD) else 0

    return [depth(name) for name in names]


def _in_order_of_use(config: Config, model: Model, shapes: Weights, num_classes: int) -> list[int]:
    """timm's rule for a model that names no blocks: a layer for every 12 arrays, then the head.

    timm goes by the order of definition, which JAX loses when it sorts a dict's keys.
    """
    head = arrays.in_head(config, shapes, num_classes, "optimizer.layer_decay").params
    trace = jax.make_jaxpr(lambda weights: model.apply(weights, config.blank_images(), False))
    program = trace(shapes).jaxpr
    inputs = zip(program.invars, jax.tree.leaves(head), strict=False)  # the statistics follow
    is_head = {id(variable): flag for variable, flag in inputs}
    used = [id(variable) for equation in program.eqns for variable in equation.invars]
    trunk = [x for x in dict.fromkeys([*used, *is_head]) if is_head.get(x) is False]
    depths = {x: place // _ARRAYS_IN_A_LAYER for place, x in enumerate(trunk)}
    top = max(depths.values(), default=-1) + 1
    return [depths.get(x, top) for x in is_head]
