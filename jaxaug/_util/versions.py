"""All that differs between the versions of JAX and Flax that jaxaug supports."""

import contextlib
import importlib
import inspect
import signal
from collections.abc import Callable, Collection, Hashable, Iterator
from importlib import metadata
from typing import Any

import jax
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, AxisType

from jaxaug.errors import MissingPackage

_JAX_WITHOUT_A_FLAX = "0.12.2"  # pyproject.toml stays below it
SHARDS_BYTE_CASTS = jax.__version_info__ >= (0, 7)
"""An earlier XLA may gather a sharded batch to cast between four bytes and a word."""

reshard = (
    getattr(jax.sharding, "reshard", None)
    or importlib.import_module("jax.experimental.shard").reshard  # its home up to jax 0.7
)


def axes_of(mesh: AbstractMesh, kind: AxisType) -> tuple[Hashable, ...]:
    kinds = zip(mesh.axis_names, mesh.axis_types, strict=True)
    return tuple(name for name, own in kinds if own == kind)


def shard_map(
    work: Callable[..., Any],
    mesh: AbstractMesh,
    in_specs: Any,
    out_specs: Any,
    axes: Collection[Hashable],
    checked: bool = True,
) -> Callable[..., Any]:
    """`jax.shard_map` over those `axes` of the mesh."""
    if hasattr(jax, "shard_map"):
        specs = {"in_specs": in_specs, "out_specs": out_specs}
        return jax.shard_map(work, mesh=mesh, axis_names=set(axes), check_vma=checked, **specs)
    # Before jax 0.6.1. Its check has no rule for a loop or a primitive of ours.
    earlier = importlib.import_module("jax.experimental.shard_map").shard_map
    others = frozenset(mesh.axis_names) - {*axes, *axes_of(mesh, AxisType.Manual)}
    return earlier(work, mesh, in_specs, out_specs, check_rep=False, auto=others)


def register_lowering(primitive: Any, rule: Callable[..., Any]) -> None:
    """For a rule that must run for each program. Before jax 0.7.1, every rule did."""
    caches = "cacheable" in inspect.signature(mlir.register_lowering).parameters
    options: Any = {"cacheable": False} if caches else {}
    mlir.register_lowering(primitive, rule, **options)


def has_backend(module: Any) -> bool:
    """Whether a program is being lowered for a platform that is present."""
    if "optional" in inspect.signature(module.get_backend).parameters:
        return module.get_backend(optional=True) is not None
    return module.backend is not None


def _pmap_is_a_shard_map() -> bool:
    """It is from jax 0.8 on, where an option could still undo that."""
    return getattr(jax.config, "jax_pmap_shmap_merge", jax.__version_info__ >= (0, 8))


def enclosing_traces() -> Iterator[Any]:
    """JAX's trace for each jit, vmap, pmap and so on around this call, from the inside out."""
    trace = importlib.import_module("jax._src.core").trace_ctx.trace
    while trace is not None:
        yield trace
        trace = getattr(trace, "parent_trace", None)


def device_axes() -> dict[Hashable, int]:
    """The axes of the enclosing pmaps and shard_maps, from the outside in, with their sizes."""
    mesh = jax.sharding.get_abstract_mesh()
    if _pmap_is_a_shard_map():
        return {name: mesh.shape[name] for name in axes_of(mesh, AxisType.Manual)}
    # Before jax 0.8, pmap is no shard_map, and its axis is listed with those of named vmaps.
    named = importlib.import_module("jax._src.core").get_axis_env().axis_sizes
    vmaps = {trace.axis_data.name for trace in enclosing_traces() if hasattr(trace, "axis_data")}
    return {name: size for name, size in named.items() if name not in vmaps}


def mesh_of(array: jax.Array) -> AbstractMesh:
    """The mesh that a traced array lies on, which may be empty."""
    mesh = jax.typeof(array).sharding.mesh
    # Before jax 0.8, a device's share under pmap still names the mesh of the whole array.
    old_pmap = not _pmap_is_a_shard_map() and not axes_of(mesh, AxisType.Explicit)
    if old_pmap and device_axes().keys() - set(axes_of(mesh, AxisType.Manual)):
        return AbstractMesh((), ())
    return mesh


def join_processes(**arguments: Any) -> None:
    """`jax.distributed.initialize`, without letting its preemption service take SIGTERM."""
    if hasattr(jax.config, "jax_enable_preemption_service"):
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(**arguments)
    else:
        jax.distributed.initialize(**arguments)
        with contextlib.suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)


def shared_store() -> Any:
    """The key-value store of `jax.distributed`'s coordinator, which has no public name."""
    return importlib.import_module("jax._src.distributed").global_state.client


@contextlib.contextmanager
def importing_flax() -> Iterator[None]:
    """Turns a failed import of Flax, which sets no upper limit on JAX, into a line with the cure.

    Each Flax does name the oldest JAX that it takes, so the newest one that pip allows beside a
    given JAX works with it.
    """
    try:
        yield
    except (ImportError, AttributeError) as error:
        cure = f"pip install --upgrade flax jax=={jax.__version__}"
        if jax.__version_info__ >= tuple(map(int, _JAX_WITHOUT_A_FLAX.split("."))):
            cure = f"pip install --upgrade flax 'jax<{_JAX_WITHOUT_A_FLAX}'"
        try:
            problem = f"flax {metadata.version('flax')} does not import with jax {jax.__version__}"
        except metadata.PackageNotFoundError:
            problem = "Flax is not installed"
        raise MissingPackage(f"{problem}. Run: {cure}") from error
