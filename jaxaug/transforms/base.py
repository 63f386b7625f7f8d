"""What a transform is: a draw, which sees no pixels, and its application, which sees no key."""

import dataclasses
import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jmp

from jaxaug.errors import InputError, InputTypeError
from jaxaug.ops.checks import summary
from jaxaug.ops.indexing import varying_like
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import Strategy
from jaxaug.ops.pixels import Pixels
from jaxaug.transforms.targets import Fields, Targets

Draw = Any
"""A small pytree of arrays: all that is random about one image."""


class Trait(enum.Flag):
    """What a transform does, as far as its neighbours and the batch's targets must know."""

    NONE = 0
    NEEDS_RANGE = enum.auto()
    """Reads or writes levels of 0..255, so it cannot follow `Normalize`."""
    LEAVES_RANGE = enum.auto()
    MOVES_PIXELS = enum.auto()
    RESAMPLES = enum.auto()
    """Looks up each pixel at a position that it works out."""
    TO_UNIT_RANGE = enum.auto()
    """Makes floats of 0..1."""
    AIMS = enum.auto()
    """Its draw depends on the boxes, as they are at its place in the chain."""
    MIXES = enum.auto()
    """Works on a batch's images and labels together: a `BatchTransform`."""


class Step(NamedTuple):
    """One thing that an image got, and how strongly."""

    name: str
    strength: dict[str, float]

    def __str__(self) -> str:
        values = ", ".join(f"{unit}={value:.3g}" for unit, value in self.strength.items())
        return f"{self.name}({values})" if values else self.name


@dataclasses.dataclass(frozen=True)
class Context:
    """How a transform is being run."""

    policy: jmp.Policy | None = None
    strategy: Strategy = "single"

    @property
    def branches(self) -> bool:
        """Whether heavy work runs one image at a time, with real branches and cheap loops."""
        return self.strategy in ("map", "tpu")

    def unpacked(self, image: Pixels) -> jax.Array:
        """The (H, W, C) array, in the quickest way that is safe."""
        return image.array(cast=self.strategy != "single")

    def float_dtype(self, given: Any) -> Any:
        """The dtype that float pixels have between layers, for an input of dtype `given`."""
        if self.policy is not None:
            return self.policy.compute_dtype
        return given if jnp.issubdtype(given, jnp.floating) else jnp.float32

    def apart(
        self, work: Callable[[Pixels], Pixels], image: Pixels, draw: Draw, size: Size | None = None
    ) -> Pixels:
        """Runs one pass, whose result has `size` if not the image's, apart from its neighbours.

        On a CPU, XLA would fuse neighbouring passes into one loop that takes four times as long.
        A branch stops it: one that is always taken, which XLA cannot know. On a GPU it would
        repeat the pass for each reader of its result, and a barrier is enough.
        """
        if self.strategy == "vmap":
            return jax.lax.optimization_barrier(work(image))
        if self.strategy != "map":
            return work(image)
        image = varying_like(image, draw)
        corner = image.data[(0,) * image.data.ndim]
        shape = (*(size or image.size), *image.data.shape[2:])

        def never(image: Pixels) -> Pixels:
            return image.with_data(jnp.zeros_like(image.data, shape=shape))

        return jax.lax.cond((corner != 1) | (corner != 2), work, never, image)


class Transform:
    """The base of all transforms. Subclasses are frozen dataclasses."""

    @property
    def traits(self) -> Trait:
        return Trait.NEEDS_RANGE

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def steps(self) -> tuple["Transform", ...]:
        """The transforms that run one after another: a chain's members, or this one alone."""
        return (self,)

    @property
    def slots(self) -> int:
        """How many uniform numbers `roll` takes."""
        return 0

    def draw(self, key: jax.Array) -> Draw:
        return self.roll(jax.random.uniform(key, (self.slots,), jnp.float32), key)

    def roll(self, noise: jax.Array, key: jax.Array) -> Draw:
        """Makes a draw of `slots` numbers in [0, 1) from `key`. For more, use its `spare_key`.

        A chain draws the numbers of all its steps at once, since each use of the generator adds
        half a second of compiling on a CPU.
        """
        return ()

    def step_draws(self, draw: Draw) -> tuple[Draw, ...]:
        """Splits a draw into one for each of `steps`."""
        return (draw,)

    def apply(self, draw: Draw, image: Pixels, context: Context) -> Pixels:
        raise NotImplementedError

    @property
    def only_moves(self) -> bool:
        """Whether `moves` says all that it does to the image, so that it can fuse with its like."""
        return False

    def carries(self, target: str) -> bool:
        """Whether a target of that name, such as "boxes", can go through it."""
        return Trait.MOVES_PIXELS not in self.traits

    def moves(self, draw: Draw, size: Size) -> list[Move]:
        """Where a draw takes the positions of an image of that (height, width), step by step."""
        return []

    def aim(self, draw: Draw, size: Size, boxes: jax.Array, valid: jax.Array) -> Draw:
        """For `Trait.AIMS`: the draw, given the (N, 4) xyxy boxes that reach it."""
        raise NotImplementedError

    def size_after(self, size: Size) -> Size:
        return size

    def describe(self, draw: Draw, size: tuple[int, int]) -> list[Step]:
        """What a draw, as NumPy arrays, does to an image of that (height, width)."""
        return [Step(self.name, {})]

    def __call__(
        self,
        key: jax.Array,
        sample: Any,
        *,
        policy: jmp.Policy | None = None,
        value_range: tuple[float, float] = (0, 255),
        targets: Targets | None = None,
    ) -> Any:
        """Transforms one (H, W, C) image, or a dict that has it under "image"."""
        from jaxaug.transforms.run import augment_sample  # that module is built on this one

        return augment_sample(key, sample, self, policy, value_range, targets)

    def _store(self, **fields: Any) -> None:
        """Sets fields of a frozen dataclass while it is being built."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)


class BatchTransform(Transform):
    """A transform of one device's images together, and of their labels."""

    @property
    def traits(self) -> Trait:
        return Trait.MIXES | Trait.MOVES_PIXELS

    @property
    def mixes_labels(self) -> bool:
        return True

    def agree(self, draws: Draw) -> Draw:
        """Takes the draws of a device's images, and makes equal what they must share."""
        return draws

    def mix(
        self, draws: Draw, batch: Fields, white: float | None, targets: Targets, context: Context
    ) -> Fields:
        """`draws` have been through `agree`. `white` is the stored value of full brightness."""
        raise NotImplementedError

    def apply(self, draw: Draw, image: Pixels, context: Context) -> Pixels:
        raise InputError(f"{self.name} mixes images, so it needs a batch: use augment_batch.")


def check_transform(owner: str, value: Any) -> Transform:
    """Refuses all but a `Transform`, with the cure for the usual slips."""
    if isinstance(value, Transform):
        return value
    if isinstance(value, type) and issubclass(value, Transform):
        problem = f"the class {value.__name__}; call it: {value.__name__}()"
    elif isinstance(value, list | tuple) and owner in ("Chain", "OneOf"):
        problem = f"a {type(value).__name__}; write {owner}(a, b), or {owner}(*transforms)"
    elif isinstance(value, list | tuple):
        problem = f"a {type(value).__name__}; make it one with jaxaug.Chain(*transforms)"
    elif callable(value):
        name = getattr(value, "__name__", "f")
        problem = f"a bare function; wrap f(image, key, policy) as jaxaug.Layer({name})"
    else:
        problem = summary(value)
    raise InputTypeError(f"{owner} takes transforms, but got {problem}.")


def check_option(owner: str, value: Any) -> Transform:
    """Refuses a transform that cannot be left out for some images."""
    option = check_transform(owner, value)
    if Trait.LEAVES_RANGE in option.traits:
        raise InputError(
            f"{owner} cannot hold Normalize, which must reach every image: put it in a Chain, "
            f"after {owner}."
        )
    if option.traits & (Trait.TO_UNIT_RANGE | Trait.AIMS):
        raise InputError(
            f"{owner} cannot hold {option.name}, which must reach every image: put it directly in "
            "a Chain."
        )
    if Trait.MIXES in option.traits:
        raise InputError(
            f"{owner} chooses for one image at a time, so it cannot hold a batch mix. Use the "
            "mix's own p, or MixUpCutMix to switch between the two."
        )
    return option


def spare_key(key: jax.Array) -> jax.Array:
    """A second key beside one that gives a few uniform numbers. Unused, it compiles to nothing.

    Those numbers take the generator's lowest counters, and this takes one far above them.
    """
    return jax.random.fold_in(key, 2**31 - 1)
