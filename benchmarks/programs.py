"""Our own contenders: compiled programs, and the photos that they run on."""

import functools
import itertools
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image, ImageOps
from timing import Contender, photo_paths

import jaxaug


def clock() -> str:
    """A CPU is judged by CPU-seconds, and an accelerator by seconds."""
    return "cpu" if jax.default_backend() == "cpu" else "wall"


@functools.cache
def photos(folder: Path | None, count: int, side: int) -> np.ndarray:
    paths = photo_paths(folder)[:count]
    fitted = [ImageOps.fit(Image.open(path).convert("RGB"), (side, side)) for path in paths]
    return np.stack(list(itertools.islice(itertools.cycle(fitted), count)))


class Program(NamedTuple):
    run: Callable[[jax.Array], Any]
    """The result for a key."""
    contender: Contender
    tracing: float
    compiling: float
    """In seconds."""
    memory: float
    """Temporary, in units of the batch."""

    def costs(self) -> list[str]:
        return [f"{self.tracing:.1f} + {self.compiling:.1f}", f"{self.memory:.1f}x"]


def compiled(augment: Callable[[jax.Array, Any], Any], batch: Any) -> Program:
    """`augment(key, batch)`, compiled from nothing, and given a fresh key at each call."""
    images, fresh = jax.device_put(batch), itertools.cycle(_keys())
    pixels = batch["image"] if isinstance(batch, dict) else batch
    start = time.perf_counter()
    lowered = jax.jit(augment).lower(next(fresh), images)
    traced = time.perf_counter()
    program = lowered.compile()
    seconds = traced - start, time.perf_counter() - traced

    def run(key: jax.Array) -> Any:
        return program(key, images)

    @functools.cache
    def ahead() -> int:
        """An accelerator is given work ahead, as a training loop gives it, to hide the launch."""
        if clock() == "cpu":
            return 1
        calls = timeit.repeat(lambda: jax.block_until_ready(run(next(fresh))), repeat=2, number=1)
        return max(1, min(32, int(0.1 / min(calls))))  # a slow strategy must not take minutes

    def contender() -> int:
        jax.block_until_ready([run(next(fresh)) for _ in range(ahead())])
        return ahead() * len(pixels)

    memory = program.memory_analysis().temp_size_in_bytes / pixels.nbytes
    return Program(run, contender, *seconds, memory)


def ours(transform: jaxaug.Transform, batch: Any, **options: Any) -> Program:
    return compiled(functools.partial(jaxaug.augment_batch, transform=transform, **options), batch)


@functools.cache
def _keys() -> list[jax.Array]:
    return list(jax.random.split(jax.random.key(0), 1024))
