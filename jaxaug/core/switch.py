"""Dispatch: each image's layer is chosen by `lax.switch`, in two steps.

Under vmap a switch runs every branch. So the first switch, over the layers, yields only a few
numbers, and the second, over the few kernels that the layers share, touches the pixels.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxaug.core import keys
from jaxaug.core.compiled import compiled
from jaxaug.core.context import Context
from jaxaug.core.kernel_layer import LAYER_UNIFORMS, MAGNITUDE, STDDEV, KernelLayer, LayerRng
from jaxaug.core.node import Params, Step, Trait, shared_targets
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Transform
from jaxaug.errors import InputError
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.gpu_kernels import joined
from jaxaug.ops.indexing import entry, varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import NUMBERS, Keep, Kernel
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.warp import BICUBIC, MatrixWarp

CHOICE_UNIFORMS = 4
"""How many uniforms a round gets for choosing, ahead of those of its layer."""
ROUND_UNIFORMS = CHOICE_UNIFORMS + LAYER_UNIFORMS


class Choice(NamedTuple):
    """What a `Switch` picks for one image. Each field is a number, or one for each round."""

    option: jax.Array
    applied: jax.Array | bool = True
    magnitude: Scalar = MAGNITUDE
    stddev: Scalar = STDDEV


class Round(NamedTuple):
    """The params of a `Switch`, with a leading axis over its rounds."""

    option: jax.Array
    """The index into the options; their number means that the round is skipped."""
    layer_params: jax.Array
    """Of the chosen option, if it is a `KernelLayer`."""
    own_params: dict[int, Params]
    """Of each other option, by its index."""
    bicubic: jax.Array
    """What the interpolation "random" means in this round: bicubic, or else bilinear."""

    def params_of(self, option: int) -> Params:
        return self.own_params.get(option, self.layer_params)


class Switch(Transform):
    """Gives an image one of `_options`, or none, in each of `_rounds` rounds."""

    _options: Any = ()
    _rounds: Any = 1
    _warp: MatrixWarp | None = None
    """A policy's interpolation and fill, which its options take over."""

    def _choose(self, uniforms: jax.Array) -> Choice:
        """`uniforms` is (CHOICE_UNIFORMS, rounds)."""
        raise NotImplementedError

    @property
    def _kernels(self) -> tuple[Kernel | None, ...]:
        """Each option's. A warp that takes any 3x3 matrix serves the affine layers too."""
        kernels = [option._kernel(self._warp) for option in self._options]
        wide = [kernel for kernel in kernels if getattr(kernel, "projective", False)]
        widened = {dataclasses.replace(kernel, projective=False): kernel for kernel in wide}
        return tuple(widened.get(kernel, kernel) for kernel in kernels)

    @property
    def _traits(self) -> Trait:
        return functools.reduce(Trait.__or__, (o._traits for o in self._options), Trait.NONE)

    @property
    def _at_any_scale(self) -> bool:
        return all(option._at_any_scale for option in self._options)

    @property
    def _targets(self) -> Any:
        return shared_targets(self._options)

    def _sample(self, rng: Rng) -> Params:
        return self._sample_rounds(rng.uniform(shape=(self._rounds, ROUND_UNIFORMS)), rng.key())

    def _sample_rounds(self, uniforms: jax.Array, key: jax.Array) -> Round:
        """`uniforms` is (rounds, ROUND_UNIFORMS). `key` is for the options that are no layers."""
        options, by_round = dict(enumerate(self._options)), keys.split(key, self._rounds)
        others = [i for i, option in options.items() if not isinstance(option, KernelLayer)]
        own = {i: jax.vmap(options[i]._params_for)(by_round) for i in others}
        choice = self._choose(uniforms[:, :CHOICE_UNIFORMS].T)
        option = jnp.where(choice.applied, choice.option, len(options)).astype(jnp.int32)

        def chosen_params(index: jax.Array, *state: Any) -> jax.Array:
            zeros = jnp.zeros(LAYER_UNIFORMS, jnp.float32)
            rows = [zeros if i in own else o._vector(LayerRng(*state)) for i, o in options.items()]
            return lax.select_n(index, *rows, zeros)

        levels = (jnp.broadcast_to(jnp.float32(v), option.shape) for v in choice[2:])
        params = jax.vmap(chosen_params)(option, uniforms[:, CHOICE_UNIFORMS:], *levels)
        # No layer reads the last uniform. In jax 0.7, an index of -1 under vmap would be a gather.
        return Round(option, params, own, uniforms[:, ROUND_UNIFORMS - 1] < 0.5)

    def _apply(self, params: Round, image: Pixels, context: Context) -> Pixels:
        pairs = zip(self._options, self._kernels, strict=True)
        kernels = tuple(None if option._by_channel(image) else kernel for option, kernel in pairs)
        # Under a jit of its own, so that it is traced once for all rounds.
        one_round = compiled(_apply_round, self._options, kernels, context)
        image = varying_like(image, params.option)
        if context.branches and self._rounds > 1:  # a loop: the kernels are compiled once
            return lax.scan(lambda image, each: (one_round(each, image), None), image, params)[0]
        for each in unstacked(params, self._rounds):
            image = one_round(each, image)
        return image

    def _carries(self, target: str) -> bool:
        return all(option._carries(target) for option in self._options)

    def _moves(self, params: Round, size: Size) -> list[Move]:
        rounds, kernels = unstacked(params, self._rounds), self._kernels
        return [m for each in rounds for m in _round_moves(self._options, kernels, each, size)]

    def _describe(self, params: Round, size: Size) -> list[Step]:
        steps = []
        for each in unstacked(params, self._rounds):
            if (index := int(each.option)) < len(self._options):
                coin = {"bicubic": float(each.bicubic)} if _is_random(self._kernels[index]) else {}
                done = self._options[index]._describe(each.params_of(index), size)
                steps += [Step(name, values | coin) for name, values in done]
        return steps


def unstacked(params: Params, count: int) -> list[Params]:
    """Params with a leading axis of `count`, as a list."""
    return [jax.tree.map(lambda x, i=i: x[i], params) for i in range(count)]


def _is_random(kernel: Kernel | None) -> bool:
    return isinstance(kernel, MatrixWarp) and kernel.interpolation == "random"


def _apply_round(
    options: Sequence[Any], kernels: Sequence[Any], context: Context, params: Round, image: Pixels
) -> Pixels:
    measured, own = image, [i for i, kernel in enumerate(kernels) if kernel is None]
    if context.strategy == "vmap" and image.packed:
        # Fused into this round's statistics, the round before would be worked out twice.
        image = lax.optimization_barrier(image)
        # A GPU takes the statistics of bytes more quickly.
        measured = Pixels.of(context.unpacked(image), image.max_value, pack=False)
        kernels = joined(kernels)
    kernels = [*kernels, Keep()]  # for a round that is skipped
    shared = list(dict.fromkeys([Keep(), *filter(None, kernels)]))

    def plan(index: int) -> jax.Array:
        numbers = jnp.zeros(NUMBERS, jnp.float32)
        if index < len(options) and index not in own:
            _check_size(options[index], image.size, options[index].output_size(image.size))
            numbers = options[index]._numbers(params.params_of(index), measured)
        if _is_random(kernels[index]):
            numbers = jnp.where(np.arange(NUMBERS) == BICUBIC, params.bicubic, numbers)
        return varying_like(numbers, image.data)

    def as_branch(work: Any, index: int, *operands: Any) -> Any:
        """Under vmap every branch runs anyway, and a user's code runs ahead of the switch: there,
        within shard_map, JAX fails on a branch that holds an array which all devices share."""
        if context.strategy != "vmap" or index not in params.own_params:
            return functools.partial(work, index)
        unchosen = functools.partial(jnp.where, params.option != index)
        result = work(index, *jax.tree.map(unchosen, lax.stop_gradient(operands), operands))
        return lambda *_: result

    numbers = lax.switch(params.option, [as_branch(plan, i) for i in range(len(kernels))])

    # The shared kernels come first, and then the options that are passes of their own.
    places = [shared.index(k) if k else len(shared) + own.index(i) for i, k in enumerate(kernels)]
    branch = entry(np.array(places, np.int32), params.option)

    def run_shared(index: int, image: Pixels) -> Pixels:
        return shared[index].under(context.strategy)(image, jnp.where(branch == index, numbers, 0))

    def run_own(index: int, image: Pixels) -> Pixels:
        result = options[index]._apply(params.params_of(index), image, context)
        _check_size(options[index], image.size, result.size)
        return result

    branches = [functools.partial(run_shared, i) for i in range(len(shared))]
    return lax.switch(branch, branches + [as_branch(run_own, i, image) for i in own], image)


def _round_moves(
    options: Sequence[Any], kernels: Sequence[Any], params: Round, size: Size
) -> list[Move]:
    """The moves of every option, active if the round chose it. Layers share one for each kernel."""
    plans: dict[Kernel, tuple[Any, Any]] = {}
    moves = []
    for i, (option, kernel) in enumerate(zip(options, kernels, strict=True)):
        chosen = params.option == i
        if i in params.own_params:
            _check_size(option, size, option.output_size(size))
            for move in option._moves(params.own_params[i], size):
                moves += [dataclasses.replace(move, fill=(kernel or move).fill).when(chosen)]
        elif kernel.moves_pixels:
            active, others = plans.get(kernel, (False, 0))
            numbers = option.op.numbers_at(size, list(params.layer_params))
            plans[kernel] = active | chosen, jnp.where(chosen, numbers, others)
    return moves + [k.move(size, numbers).when(active) for k, (active, numbers) in plans.items()]


def _check_size(option: Transform, before: Size, after: Size) -> None:
    if after != before:
        raise InputError(
            f"{option.name} changes the size from {before} to {after}, so every image must get "
            "it: put it directly in a Chain."
        )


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
