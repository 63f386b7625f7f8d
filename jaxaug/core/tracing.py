"""What JAX knows of the pmap or shard_map around a call. Most of it has no public name.

Where a version of JAX hides a fact, these functions answer that it is unknown, so that the caller
refuses and does not guess.
"""

import operator
from collections.abc import Hashable, Iterator
from typing import Any

import jax
from jax import lax

from jaxaug._util.versions import enclosing_traces

_MAPS = ("pmap", "shard_map")
_BRANCHES = ("cond", "switch", "while_cond", "while_body", "while_loop")


def is_unnamed(axis: Hashable) -> bool:
    """Whether it is the axis of a pmap that was given no `axis_name`."""
    return axis == "_internal_pmap_axis_name" or type(axis).__name__ == "_TempAxisName"


def varying_axes(array: Any) -> frozenset[Hashable]:
    """The axes along which shard_map's types say that the devices' values may differ."""
    kind: Any = jax.typeof(array)
    return frozenset(kind.mat.varying if hasattr(kind, "mat") else getattr(kind, "vma", ()))


def has_types(axis: Hashable) -> bool:
    """Whether `varying_axes` knows this axis: not under pmap, or with `check_vma=False`."""
    return axis in varying_axes(lax.axis_index(axis))


def is_in_a_branch() -> bool:
    """Whether some devices may skip this code, so that a collective here could wait for ever."""
    traces = list(enclosing_traces())
    kinds = set(map(_traced_for, traces))
    # In jax 0.5, a jit or a loop does not know what it stands in.
    hidden = hasattr(traces[-1], "frame") and not hasattr(traces[-1], "parent_trace")
    return bool(kinds.intersection(_BRANCHES)) or (hidden and kinds.isdisjoint(_MAPS))


def comes_from_a_mapped_argument(array: Any) -> bool | None:
    """Whether it was computed from an argument that the innermost pmap splits.

    None if that is hidden, as it is behind the arguments of an inner jit or scan.
    """
    while isinstance(array, jax.core.Tracer) and not hasattr(array._trace, "frame"):
        inner = getattr(array, "primal" if hasattr(array, "primal") else "val", None)  # grad, vmap
        if not isinstance(inner, jax.core.Tracer):
            return None
        array = inner
    if _traced_for(getattr(array, "_trace", None)) not in _MAPS:
        return None
    # pmap gives each device a slice of length 1, and squeezes it before the function sees it.
    return "squeeze" in _first_steps(array)


def _traced_for(trace: Any) -> str | None:
    return getattr(getattr(getattr(trace, "frame", None), "debug_info", None), "traced_for", None)


def _first_steps(tracer: Any) -> Iterator[str]:
    """The name of each traced operation that the value depends on, and that reads an argument."""
    if hasattr(tracer, "parent"):
        step_of, inputs = lambda x: getattr(x, "parent", None), operator.attrgetter("in_tracers")
    else:  # before jax 0.7.1, only the frame knows what made a value
        frame = tracer._trace.frame
        makers = {id(value): step for step in frame.eqns for value in step.outvars}
        step_of, inputs = lambda x: makers.get(id(x)), operator.attrgetter("invars")
        tracer = frame.tracer_to_var[id(tracer)]
    waiting, seen = [tracer], set()
    while waiting:
        step = step_of(waiting.pop())
        if step is not None and id(step) not in seen:
            seen.add(id(step))
            waiting += inputs(step)
            if inputs(step) and step_of(inputs(step)[0]) is None:
                yield step.primitive.name
