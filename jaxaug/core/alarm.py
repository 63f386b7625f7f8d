"""Raises an error from inside a compiled step, and calls the host only when it does."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.sharding import AbstractMesh, AxisType, PartitionSpec

from jaxaug._util.versions import axes_of, has_backend, mesh_of, register_lowering, shard_map
from jaxaug.core.compiled import compiled
from jaxaug.errors import InputError

# A primitive, since only its lowering learns that the program is being exported, and since under
# vmap a plain `lax.cond` would call the host at every step.
_alarm = Primitive("jaxaug_alarm")


def raise_if(faults: Sequence[jax.Array], messages: Sequence[str]) -> jax.Array:
    """Raises the message of the first true fault as the step runs, and returns whether any is.

    The caller's result must depend on that answer, or the check is dropped as dead code. An
    exported program cannot call the host, so there the answer is all that happens.
    """
    flags = jnp.stack(faults)
    return compiled(_sounded, tuple(messages), mesh_of(flags))(flags)


def _sounded(messages: tuple[str, ...], mesh: AbstractMesh, flags: jax.Array) -> jax.Array:
    ring = functools.partial(_alarm.bind, messages=messages)
    if free := set(mesh.axis_names) - set(axes_of(mesh, AxisType.Manual)):
        ring = _on_every_device(ring, mesh, free)
    return ring(flags).any()


def _on_every_device(ring: Any, mesh: AbstractMesh, axes: set[Any]) -> Any:
    """Left alone, one device would call the host and fail, and the others would wait for it."""
    return shard_map(ring, mesh, PartitionSpec(), PartitionSpec(), axes)


def _raise(messages: tuple[str, ...], flags: Any) -> np.ndarray:
    raised = np.asarray(flags).reshape(-1, len(messages)).any(axis=0)
    if raised.any():
        raise InputError(messages[int(raised.argmax())])
    return np.asarray(flags)


def _lowered(context: Any, flags: Any, *, messages: tuple[str, ...]) -> Any:
    # An export cannot call the host, and neither can a program lowered for another platform.
    module = context.module_context
    if module.lowering_parameters.for_export or not has_backend(module):
        return [flags]

    def ring(flags: jax.Array) -> jax.Array:
        form = jax.ShapeDtypeStruct(flags.shape, flags.dtype)
        return flags | jax.pure_callback(functools.partial(_raise, messages), form, flags)

    def checked(flags: jax.Array) -> jax.Array:
        return lax.cond(flags.any(), ring, lambda flags: flags, flags)

    # With jit's in_shardings alone, nothing before the lowering knows of several devices.
    count = getattr(module.axis_context, "num_devices", 1)
    if count > 1:
        checked = _on_every_device(checked, AbstractMesh((count,), ("all",)), {"all"})
    return mlir.lower_fun(checked, multiple_results=False)(context, flags)


def _batched(arrays: Any, axes: Any, *, messages: tuple[str, ...]) -> tuple[jax.Array, int]:
    return _alarm.bind(jnp.moveaxis(arrays[0], axes[0], 0), messages=messages), 0


_alarm.def_impl(lambda flags, messages: jnp.asarray(_raise(messages, flags)))
_alarm.def_abstract_eval(lambda flags, messages: flags)
batching.primitive_batchers[_alarm] = _batched
register_lowering(_alarm, _lowered)
