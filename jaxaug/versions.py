"""All that differs between the versions of JAX and Flax that jaxaug supports."""

import contextlib
import importlib
from collections.abc import Iterator
from importlib import metadata

import jax

from jaxaug.errors import MissingPackage

_JAX_WITHOUT_A_FLAX = "0.12.2"  # pyproject.toml stays below it

reshard = (
    getattr(jax.sharding, "reshard", None)
    or importlib.import_module("jax.experimental.shard").reshard  # its home in jax 0.7
)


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
