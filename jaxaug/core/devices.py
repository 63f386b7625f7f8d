"""Gives each device under pmap or shard_map its own draws, unless they hold the same images."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxaug._util.versions import device_axes
from jaxaug.core import tracing
from jaxaug.core.node import Node
from jaxaug.errors import InputError

AxisName = Hashable | None


class Split(NamedTuple):
    """How the global batch is split over the devices."""

    axes: Hashable = ()
    """The name of a mapped axis, or a tuple of them."""
    compares_keys: bool = False
    """A device that has a key of its own then counts its images from 0."""

    def first_index(self, key: jax.Array, count: int) -> jax.Array | int:
        """The number that this device folds into `key` for the first of its `count` images."""
        if self.axes == ():
            return 0
        first = first_index(self.axes, count)
        return jnp.where(self._shares(key), first, 0) if self.compares_keys else first

    def key_of_one(self, key: jax.Array) -> jax.Array:
        """The key of a device's only image: the one that it would get in the global batch."""
        if self.axes == ():
            return key
        own = jax.random.fold_in(key, first_index(self.axes, 1))
        if not self.compares_keys:
            return own
        data = jnp.where(self._shares(key), jax.random.key_data(own), jax.random.key_data(key))
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(key))

    def _shares(self, key: jax.Array) -> jax.Array:
        """Whether another device has the same key."""
        data = jax.random.key_data(key)
        return (lax.all_gather(data, self.axes) == data[None]).all(axis=1).sum() > 1


def split_of(axis_name: AxisName, key: jax.Array, batch: Any, transform: Node) -> Split:
    """The split that the caller stated or, with None, the one that the images show."""
    if axis_name is not None:
        return Split(tuple(axis_name) if isinstance(axis_name, list) else axis_name)
    if not any(step._draws for step in transform._steps):
        return Split()
    wide = [axis for axis, size in device_axes().items() if size > 1]
    traced = [x for x in jax.tree.leaves(batch) if isinstance(x, jax.core.Tracer)]
    if not wide or not traced:  # a constant is the same on all devices
        return Split()
    if all(map(tracing.has_types, wide)):
        varying = frozenset().union(*map(tracing.varying_axes, traced))
        axes = tuple(axis for axis in wide if axis in varying)
        may_differ = bool(tracing.varying_axes(key) & set(axes))
    else:
        axes = _untyped_axes(wide, traced)
        may_differ = isinstance(key, jax.core.Tracer)
        may_differ = may_differ and tracing.comes_from_a_mapped_argument(key) is not False
    return Split(axes, may_differ and not tracing.is_in_a_branch())


def _untyped_axes(wide: list[Hashable], traced: list[Any]) -> tuple[Hashable, ...]:
    if len(device_axes()) == 1:
        mapped = set(map(tracing.comes_from_a_mapped_argument, traced))
        if True in mapped:
            return (wide[0],)
        # No collective can name such an axis, so it is no model's.
        if tracing.is_unnamed(wide[0]):
            return () if mapped == {False} else (wide[0],)
    names = ", ".join("an unnamed pmap" if tracing.is_unnamed(x) else repr(x) for x in wide)
    raise InputError(
        f"Cannot tell whether the devices along {names} hold different images. Pass axis_name= "
        "with the axis that the batch is split over, or axis_name=() if there is none."
    )


def first_index(axis_name: AxisName, count: int) -> jax.Array:
    """Where this device's `count` images start in the global batch."""
    try:
        return lax.axis_index(axis_name) * count
    except NameError:
        raise InputError(
            f"axis_name={axis_name!r} is not the axis of an enclosing pmap or shard_map."
        ) from None
