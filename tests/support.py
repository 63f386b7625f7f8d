"""Helpers that several test modules share."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return path


def load_photos(paths, size):
    return np.stack([np.asarray(Image.open(p).convert("RGB").resize(size[::-1])) for p in paths])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, np.float64) - np.asarray(b, np.float64))


def share_within(a, b, levels):
    return float(np.mean(difference(a, b) <= levels))


def assert_matches(kind, ours, reference):
    """The project's tolerances against Pillow, by the kind of op."""
    if kind == "warp":
        assert np.mean(difference(ours, reference).max(axis=-1) <= 2) >= 0.98
    else:
        assert difference(ours, reference).max() <= {"exact": 0, "blend": 1}[kind]


def assert_share(hits, share):
    """The share of true values is within 4 sigma of `share`."""
    hits = np.asarray(hits)
    assert abs(hits.mean() - share) <= 4 * np.sqrt(share * (1 - share) / hits.size)


def equations(jaxpr):
    """Every equation of a jaxpr, and of those nested in it."""
    for equation in jaxpr.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple | list) else [value]:
                inner = getattr(inner, "jaxpr", inner)
                if hasattr(inner, "eqns"):
                    yield from equations(inner)


def draws(transform, count=20_000):
    """`count` draws of a transform, as NumPy arrays with a leading axis."""
    import jax

    keys = jax.random.split(jax.random.key(0), count)
    return jax.device_get(jax.jit(jax.vmap(transform.draw))(keys))
