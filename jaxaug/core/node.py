"""A transform as the engine sees it. Only code in jaxaug calls or overrides the private members.

It has two halves: `_sample`, which sees no pixels, and `_apply`, which sees no random generator.
"""

import enum
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxaug.core import keys
from jaxaug.core.context import Context
from jaxaug.core.rng import Rng
from jaxaug.errors import InputError, InputTypeError
from jaxaug.ops.checks import summary
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import Kernel
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.warp import MatrixWarp

Params = Any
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
    READS_TARGETS = enum.auto()
    """Has `_suited(params, size, fields, targets)`: params that suit the fields in `_reads`."""
    CUTS_ON_GRID = enum.auto()
    """Its random cuts fall on the pixel edges of the smallest field, and so depend on that."""
    SETS_CHANNELS = enum.auto()
    MAKES_VIEWS = enum.auto()
    MIXES = enum.auto()
    """Works on a batch's images together: a `BatchTransform`."""


TO_FLOAT = Trait.LEAVES_RANGE | Trait.TO_UNIT_RANGE
TAKE_SEVERAL = ("Chain", "OneOf", "SomeOf", "RandomOrder", "Views")


class Step(NamedTuple):
    """One thing that an image got."""

    name: str
    strength: dict[str, Any]
    """The params, as floats or lists of them."""

    def __str__(self) -> str:
        values = ", ".join(f"{name}={_short(value)}" for name, value in self.strength.items())
        return f"{self.name}({values})" if values else self.name


def _short(value: Any) -> str:
    if not isinstance(value, list):
        return f"{value:.3g}"
    return f"[{', '.join([*map(_short, value[:4]), *['...'] * (len(value) > 4)])}]"


class Node:
    _traits: Any = Trait.NEEDS_RANGE
    _targets: Any = None
    """The `Targets` that it is called with, unless the caller says otherwise."""
    _fuses_as: Any = None
    """Neighbours of one kind make a pass: "geometry" by `_moves`, "color" by `_recolored`."""
    _at_any_scale: Any = False
    """Whether its colours, or its mix, mean the same on a larger or smaller copy of the image."""

    @property
    def name(self) -> str:
        """What errors and `explain` call it."""
        return type(self).__name__

    def output_size(self, size: Size) -> Size:
        """The (height, width) that it makes of an image of that (height, width)."""
        return size

    @property
    def _steps(self) -> tuple[Any, ...]:
        """The transforms that run one after another: a chain's members, or this one alone."""
        return (self,)

    def _sample(self, rng: Rng) -> Params:
        return ()

    @property
    def _draws(self) -> bool:
        """Whether its result may depend on the key."""
        return type(self)._sample is not Node._sample or Trait.MAKES_VIEWS in self._traits

    @functools.cached_property
    def _uniform_count(self) -> int:
        def used() -> jax.Array:
            self._sample(rng := Rng(jax.random.key(0)))
            return jnp.zeros(rng._used)

        return jax.eval_shape(used).size

    def _params_for(self, key: jax.Array) -> Params:
        return self._sample(Rng(key, keys.uniforms(key, self._uniform_count)))

    def _by_step(self, params: Params) -> tuple[Params, ...]:
        """Splits params into those of each of `_steps`."""
        return (params,)

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        raise InputTypeError(f"{self.name} must derive from GeometricTransform or ColorTransform.")

    def _kernel(self, warp: MatrixWarp | None) -> Kernel | None:
        """The pass that it shares with the other options of a switch, if any.

        `_numbers(params, image)` then gives what that kernel reads. `warp` has the interpolation
        and fill of the policy that it stands in.
        """
        return None

    def _by_channel(self, image: Pixels) -> bool:
        """Whether its kernel cannot take all of this image's channels at once."""
        return False

    def _as_views(self, cropped: bool) -> tuple[Any, list[tuple[Any, int]]]:
        """For one that `MAKES_VIEWS`: what the image gets first, if anything, and each transform
        with its number of views. `cropped` says that the loader has made the views already."""
        raise NotImplementedError

    def _carries(self, target: str) -> bool:
        """Whether a target of that name, such as "boxes", can go through it."""
        return Trait.MOVES_PIXELS not in self._traits

    def _moves(self, params: Params, size: Size) -> list[Move]:
        """Where it takes the positions of an image of that (height, width), step by step."""
        return []

    def _describe(self, params: Params, size: Size) -> list[Step]:
        """What params, as NumPy arrays, do to an image of that (height, width)."""
        return [Step(self.name, {})]


def shared_targets(members: Iterable[Node]) -> Any:
    """The `Targets` that any of them have. They hold for the whole of a call."""
    found = {member._targets for member in members} - {None}
    if len(found) > 1:
        raise InputError("These chains have different targets. Give them the same, or only one.")
    return next(iter(found), None)


def check_transform(owner: str, value: Any) -> Any:
    """Refuses all but a transform, with the cure for the usual slips."""
    if isinstance(value, Node):
        return value
    if isinstance(value, type) and issubclass(value, Node):
        problem = f"the class {value.__name__}; call it: {value.__name__}()"
    elif isinstance(value, list | tuple) and owner in TAKE_SEVERAL:
        problem = f"a {type(value).__name__}; write {owner}(a, b), or {owner}(*transforms)"
    elif isinstance(value, list | tuple):
        problem = f"a {type(value).__name__}; make it one with jaxaug.Chain(*transforms)"
    elif type(value).__module__.startswith(("torch", "albumentations")):
        problem = f"another library's {type(value).__name__}; pass it through jaxaug.convert"
    elif callable(value):
        name = getattr(value, "__name__", "f")
        problem = f"a bare function; wrap f(image, key, policy) as jaxaug.Layer({name})"
    else:
        problem = summary(value)
    raise InputTypeError(f"{owner} takes transforms, but got {problem}.")


def check_option(owner: str, value: Any) -> Any:
    """Refuses a transform that cannot be left out for some images."""
    option = check_transform(owner, value)
    if option._traits & (TO_FLOAT | Trait.READS_TARGETS | Trait.SETS_CHANNELS | Trait.MAKES_VIEWS):
        name = "Normalize" if Trait.LEAVES_RANGE in option._traits else option.name
        raise InputError(
            f"{owner} cannot hold {name}, which must reach every image: put it directly in a Chain."
        )
    if Trait.MIXES in option._traits:
        raise InputError(
            f"{owner} chooses for one image at a time, so it cannot hold a batch mix. Use the "
            "mix's own p, or MixUpCutMix to switch between the two."
        )
    return option
