"""Dispatch: each image's layer is chosen by `lax.switch`, in two steps.

Under vmap a switch runs every branch. So the first switch, over the layers, yields only a few
numbers, and the second, over the few kernels that the layers share, touches the pixels.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.gpu_kernels import joined
from jaxaug.ops.indexing import entry, running_sums, varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import NUMBERS, Keep, Kernel
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.base import Context, Draw, Step, Trait, Transform, spare_key
from jaxaug.transforms.compiled import compiled
from jaxaug.transforms.layer import SLOTS, Dice, KernelLayer

CHOICE_SLOTS = 4
"""How many random numbers a round gets for choosing, apart from those of its layer."""
ROUND_SLOTS = CHOICE_SLOTS + SLOTS


class Choice(NamedTuple):
    """What a `Switch` picks for one image. Each field is a number, or one for each round."""

    option: jax.Array
    applied: jax.Array | bool = True
    magnitude: Scalar = Dice.magnitude
    stddev: Scalar = Dice.stddev


class Round(NamedTuple):
    """The draw of a `Switch`, with a leading axis over its rounds."""

    option: jax.Array
    """The index into the options; their number means that the round is skipped."""
    strength: jax.Array
    own: dict[int, Draw]
    """By index, the draws of the options that are kernels of their own."""


class Switch(Transform):
    """Gives an image one of `options`, or none, in each of `rounds` rounds."""

    @property
    def options(self) -> tuple[Transform, ...]:
        raise NotImplementedError

    @property
    def rounds(self) -> int:
        return 1

    def choose(self, noise: jax.Array) -> Choice:
        """`noise` is (CHOICE_SLOTS, rounds), uniform in [0, 1)."""
        raise NotImplementedError

    @property
    def traits(self) -> Trait:
        return functools.reduce(Trait.__or__, (o.traits for o in self.options), Trait.NONE)

    @property
    def slots(self) -> int:
        return self.rounds * ROUND_SLOTS

    def roll(self, noise: jax.Array, key: jax.Array) -> Draw:
        return self.draw_from(noise.reshape(self.rounds, ROUND_SLOTS), spare_key(key))

    def draw_from(self, noise: jax.Array, key: jax.Array) -> Round:
        """`noise` is (rounds, ROUND_SLOTS). `key` is only for options that draw for themselves."""
        options = self.options
        own = [i for i, option in enumerate(options) if not isinstance(option, KernelLayer)]
        own_keys = jax.random.split(key, self.rounds)
        choice = self.choose(noise[:, :CHOICE_SLOTS].T)
        option = jnp.where(choice.applied, choice.option, len(options)).astype(jnp.int32)

        def strength(index: jax.Array, *dice: Any) -> jax.Array:
            rows = [
                o.strength(Dice(*dice)) if isinstance(o, KernelLayer) else jnp.zeros(SLOTS, "f4")
                for o in options
            ]
            return lax.select_n(index, *rows, jnp.zeros(SLOTS, "f4"))

        levels = (jnp.broadcast_to(jnp.float32(v), option.shape) for v in choice[2:])
        strengths = jax.vmap(strength)(option, noise[:, CHOICE_SLOTS:], *levels)
        return Round(option, strengths, {i: jax.vmap(options[i].draw)(own_keys) for i in own})

    def apply(self, draw: Round, image: Pixels, context: Context) -> Pixels:
        one_round = compiled(apply_round, self.options, context)  # traced once for all rounds
        image = varying_like(image, draw.option)
        if context.branches and self.rounds > 1:  # a loop: the kernels are compiled once
            return lax.scan(lambda image, drawn: (one_round(drawn, image), None), image, draw)[0]
        for i in range(self.rounds):
            image = one_round(jax.tree.map(lambda x, i=i: x[i], draw), image)
        return image

    def carries(self, target: str) -> bool:
        return all(option.carries(target) for option in self.options)

    def moves(self, draw: Round, size: Size) -> list[Move]:
        rounds = (jax.tree.map(lambda x, i=i: x[i], draw) for i in range(self.rounds))
        return [move for drawn in rounds for move in _round_moves(self.options, drawn, size)]

    def describe(self, draw: Round, size: tuple[int, int]) -> list[Step]:
        steps = []
        for i, index in enumerate(draw.option.tolist()):
            if index < len(self.options):
                own = jax.tree.map(lambda x, i=i: x[i], draw.own.get(index, draw.strength))
                steps += self.options[index].describe(own, size)
        return steps


def apply_round(
    options: Sequence[Transform], context: Context, drawn: Round, image: Pixels
) -> Pixels:
    """Applies the option that one round drew."""
    layers = {i: o for i, o in enumerate(options) if isinstance(o, KernelLayer)}
    kernel_of = {i: layer.op.kernel for i, layer in layers.items()}
    measured = image
    if context.strategy == "vmap" and image.packed:
        # Fused into this round's statistics, the round before would be worked out twice.
        image = lax.optimization_barrier(image)
        # A GPU takes the statistics of bytes more quickly.
        measured = Pixels.of(context.unpacked(image), image.white, pack=False)
        kernel_of = dict(zip(kernel_of, joined(list(kernel_of.values())), strict=True))
    kernels = list(dict.fromkeys([Keep(), *kernel_of.values()]))

    def plan(index: int) -> jax.Array:
        numbers = jnp.zeros(NUMBERS, jnp.float32)
        if index in layers:
            numbers = layers[index].op.numbers(measured, list(drawn.strength))
        return varying_like(numbers, image.data)

    plans = [functools.partial(plan, i) for i in range(len(options) + 1)]
    numbers = lax.switch(drawn.option, plans)

    # The shared kernels come first, from the one that a skipped round takes; then the options' own.
    branch_of = np.zeros(len(options) + 1, np.int32)
    for i, kernel in kernel_of.items():
        branch_of[i] = kernels.index(kernel)
    branch_of[list(drawn.own)] = len(kernels) + np.arange(len(drawn.own))
    branch = entry(branch_of, drawn.option)

    def shared(index: int, kernel: Kernel, image: Pixels) -> Pixels:
        return kernel.under(context.strategy)(image, jnp.where(branch == index, numbers, 0))

    def own(index: int, image: Pixels) -> Pixels:
        result = options[index].apply(drawn.own[index], image, context)
        _check_size(options[index], image.size, result.size)
        return result

    branches = [functools.partial(shared, i, kernel) for i, kernel in enumerate(kernels)]
    branches += [functools.partial(own, i) for i in drawn.own]
    return lax.switch(branch, branches, image)


def _round_moves(options: Sequence[Transform], drawn: Round, size: Size) -> list[Move]:
    """A move for each kernel that moves pixels, active if the round chose one of its layers."""
    plans: dict[Kernel, tuple[Any, Any]] = {}
    moves = []
    for i, option in enumerate(options):
        chosen = drawn.option == i
        if not isinstance(option, KernelLayer):
            _check_size(option, size, option.size_after(size))
            moves += [move.when(chosen) for move in option.moves(drawn.own[i], size)]
        elif option.only_moves:
            active, others = plans.get(option.op.kernel, (False, 0))
            numbers = option.op.numbers_at(size, list(drawn.strength))
            plans[option.op.kernel] = active | chosen, jnp.where(chosen, numbers, others)
    return moves + [k.move(size, numbers).when(active) for k, (active, numbers) in plans.items()]


def _check_size(option: Transform, before: Size, after: Size) -> None:
    if after != before:
        raise InputError(
            f"{option.name} changes the size from {before} to {after}, so every image must get "
            "it: put it directly in a Chain."
        )


def pick(
    uniform: jax.Array, count: int, weights: Sequence[Scalar] | jax.Array | None = None
) -> jax.Array:
    """Turns numbers in [0, 1) into indices below `count`, equally likely or by `weights`."""
    if weights is None:
        return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)
    edges, total = jnp.split(running_sums(jnp.array(weights, jnp.float32)), [count - 1])
    edges = lax.expand_dims(edges / total, range(uniform.ndim))
    return jnp.sum(uniform[..., None] >= edges, axis=-1, dtype=jnp.int32)


def pick_distinct(uniform: jax.Array, weights: Sequence[Scalar]) -> jax.Array:
    """`pick` for each round in turn, without replacement."""
    left, picked = jnp.array(weights, jnp.float32), []
    for number in uniform:
        picked.append(pick(number, len(weights), left))
        left = jnp.where(jnp.arange(len(weights)) == picked[-1], 0, left)
    return jnp.array(picked, jnp.int32)


def check_weights(weights: Sequence[Scalar] | None, count: int) -> tuple[Scalar, ...] | None:
    """Returns `weights` as a tuple: one for each of `count` options, not negative, not all 0."""
    if weights is None:
        return None
    if not isinstance(weights, list | tuple) and getattr(weights, "ndim", 0) != 1:
        raise InputError(f"weights must be a list of {count} numbers, got {weights!r}.")
    if len(weights) != count:
        raise InputError(f"Got {len(weights)} weights for {count} transforms.")
    checked = tuple(check_scalar("A weight", weight, 0) for weight in weights)
    if all(isinstance(weight, float) and weight == 0 for weight in checked):
        raise InputError("At least one weight must be above 0.")
    return checked
