"""`Transform`, and what the bases with a `sample` method share."""

import collections
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import jmp
import numpy as np

from jaxaug.core import other_names
from jaxaug.core.arguments import check_key, pixels_of
from jaxaug.core.devices import AxisName, split_of
from jaxaug.core.node import Node, Step
from jaxaug.core.rng import Rng
from jaxaug.core.run import on_one_image
from jaxaug.core.scales import Grid
from jaxaug.core.targets import Targets
from jaxaug.core.written import Written
from jaxaug.errors import InputError, InputTypeError
from jaxaug.ops.checks import Scalar, check_scalar, is_certain, summary
from jaxaug.ops.moves import Size

Named = Mapping[str, Any]
"""Params as `sample` gives them: arrays by name."""


def checked(default: Any, check: Callable[..., Any], *limits: Any, **options: Any) -> Any:
    """A dataclass field that is stored as `check(name, value, *limits, **options)` gives it."""
    metadata = {"check": lambda name, value: check(name, value, *limits, **options)}
    return dataclasses.field(default=default, metadata=metadata)


def optional(check: Callable[..., Any], *limits: Any, **options: Any) -> Any:
    """As `checked`, for a field that is None unless it is given."""
    return checked(None, lambda name, x: x if x is None else check(name, x, *limits, **options))


def fixed(value: Any) -> Any:
    """In place of an inherited dataclass field: it has this value, and is no argument."""
    return dataclasses.field(default=value, init=False, repr=False)


class Transform(Node, Written):
    """The base of all transforms, which are frozen dataclasses.

    To write one, derive from `GeometricTransform`, `ColorTransform` or `BatchTransform`.

    Example:
        >>> isinstance(jaxaug.RandAugment(), jaxaug.Transform)
        True
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Sees how a transform is called, to catch calls that were copied from another library."""
        other_names.check_call(cls, args, kwargs)
        return super().__new__(cls, *args, **kwargs)

    def __call__(
        self,
        key: jax.Array,
        sample: Any,
        *,
        policy: jmp.Policy | None = None,
        axis_name: AxisName = None,
        value_range: tuple[float, float] | None = None,
        targets: Targets | None = None,
    ) -> Any:
        """Transforms one image. For a batch, `augment_batch` is many times faster than a vmap.

        Args:
            key: one JAX key, which fixes all that is random.
            sample: one (H, W, C) image, or a dict with it under "image" or a clip under "video".
            policy: a jmp policy. The result has its compute dtype.
            axis_name: the mapped axis along which devices hold different images, as for
                `augment_batch`. If they share the key, device i gets `fold_in(key, i)`.
            value_range: the values of black and white, as for `augment_batch`.
            targets: how to read and move the masks, boxes and keypoints beside the image.

        Example:
            >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
            >>> jaxaug.CenterCrop(16)(key, image).shape
            (16, 16, 3)
        """
        key = check_key(key, "transform(key, image)")
        key = split_of(axis_name, key, pixels_of(sample), self).key_of_one(key)
        return on_one_image(self, key, None, sample, policy, value_range, targets)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            if check := field.metadata.get("check"):
                vars(self)[field.name] = check(field.name, getattr(self, field.name))

    def _store(self, **fields: Any) -> None:
        """Sets fields of a frozen dataclass while it is being built."""
        vars(self).update(fields)


class SampledTransform(Transform):
    """A transform that a user may write. Its mistakes get errors that name its class."""

    def sample(self, rng: Rng) -> Named:
        """All that is random about one image, as a dict of arrays. It may be empty.

        `explain` prints the entries, but for keys and names that start with an underscore.
        """
        raise self._lacks("sample(self, rng)")

    def _sample(self, rng: Rng) -> Any:
        if "__dataclass_fields__" not in vars(self._owner_of("__init__")):
            # jit reuses the program of an equal transform, and only fields count for equality.
            raise InputTypeError(f"{self.name} must be a @dataclasses.dataclass(frozen=True).")
        params = self.sample(rng)
        if not isinstance(params, Mapping):
            raise InputTypeError(f"{self.name}.sample must return a dict, got {summary(params)}.")
        # JAX would sort a plain dict, and `explain` prints this in the order that it was written.
        pairs = ((name, self._array("sample", value)) for name, value in params.items())
        return collections.OrderedDict(pairs)

    def _call(self, method: str, params: Named, *arguments: Any) -> Any:
        try:
            return getattr(self, method)(params, *arguments)
        except KeyError as error:
            problem = f"{self.name}.{method} reads {error}, but its params are {list(params)}."
            raise InputError(problem) from error

    def _array(self, method: str, value: Any, shape: tuple[int, ...] | None = None) -> jax.Array:
        """What `method` returned, as an array that must have `shape`."""
        try:
            value = jnp.asarray(value)
            if shape in (None, value.shape):
                return value
        except (TypeError, ValueError):
            pass
        wanted = "arrays" if shape is None else f"an array of shape {shape}"
        raise InputError(f"{self.name}.{method} must return {wanted}, got {summary(value)}.")

    def _lacks(self, method: str) -> InputError:
        return InputTypeError(f"{self.name} needs a method {method}.")

    def _owner_of(self, *members: str) -> type:
        """The most derived class that defines any of `members`."""
        return next(kind for kind in type(self).__mro__ if vars(kind).keys() & members)

    def _describe(self, params: Any, size: Size) -> list[Step]:
        shown = {k: v for k, v in params.items() if not (str(k).startswith("_") or is_key(v))}
        return [Step(self.name, {k: np.asarray(v, float).tolist() for k, v in shown.items()})]


class Sampled(NamedTuple):
    """The params of a `RandomTransform`, and whether the image gets it."""

    applied: jax.Array
    params: Named
    grid: Grid = Grid(1)


@dataclasses.dataclass(frozen=True)
class RandomTransform(SampledTransform):
    """A transform that an image gets with probability `p`, which takes the first uniform."""

    p: Scalar = dataclasses.field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(p=check_scalar("p", self.p, 0, 1))

    def _sample(self, rng: Rng) -> Sampled:
        return Sampled(rng.uniform() < self.p, super()._sample(rng))

    @property
    def _always(self) -> bool:
        return is_certain(self.p)

    def _applies(self, sampled: Sampled) -> jax.Array | bool:
        """Plain True where that is known beforehand, which spares a select."""
        return self._always or sampled.applied

    def _describe(self, sampled: Sampled, size: Size) -> list[Step]:
        return super()._describe(sampled.params, size) if sampled.applied else []


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
