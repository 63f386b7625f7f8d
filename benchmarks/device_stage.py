"""The device stage beside its peers: python benchmarks/device_stage.py [--policies]

It needs no TensorFlow, and runs on whatever device JAX has.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from baseline import run_every_layer
from device_peers import TIMM_SPEC, policy_peers, rand_augment_peers
from PIL import Image, ImageOps
from timing import Contender, photo_paths, print_setting, print_table, race

import jaxaug

POLICIES = {
    "RandAugment torchvision": jaxaug.RandAugment(),
    "RandAugment timm": jaxaug.RandAugment.from_timm(TIMM_SPEC),
    "RandAugment big_vision": jaxaug.RandAugment(preset="big_vision"),
    "RandAugment keras_cv": jaxaug.RandAugment(preset="keras_cv"),
    "TrivialAugmentWide": jaxaug.TrivialAugmentWide(),
    "AutoAugment": jaxaug.AutoAugment(),
    "AugMix": jaxaug.AugMix(),
    "ThreeAugment": jaxaug.ThreeAugment(),
    "RandomLayers": jaxaug.RandomLayers(),
}


class Program(NamedTuple):
    contender: Contender
    costs: list[str]
    """Seconds to trace and to compile, and temporary memory in units of the batch."""


def compiled(augment: Callable[[jax.Array, jax.Array], jax.Array], batch: np.ndarray) -> Program:
    jax.clear_caches()
    images, keys = jax.device_put(batch), list(jax.random.split(jax.random.key(0), 4096))
    start = time.perf_counter()
    lowered = jax.jit(augment).lower(keys[0], images)
    traced = time.perf_counter()
    program = lowered.compile()
    seconds = f"{traced - start:.1f} + {time.perf_counter() - traced:.1f}"
    memory = program.memory_analysis().temp_size_in_bytes / batch.nbytes
    fresh = itertools.cycle(keys)
    # An accelerator is given work ahead, as a training loop gives it, to hide the launch.
    ahead = 1 if jax.default_backend() == "cpu" else 32

    def contender() -> int:
        jax.block_until_ready([program(next(fresh), images) for _ in range(ahead)])
        return ahead * len(batch)

    return Program(contender, [seconds, f"{memory:.1f}x"])


def rand_augment(batch: np.ndarray, interpolation: str, rounds: int, seconds: float) -> None:
    transform = jaxaug.RandAugment(interpolation=interpolation)
    on_cpu = jax.default_backend() == "cpu"
    ours = functools.partial(jaxaug.augment_batch, transform=transform)
    other = "vmap" if on_cpu else "map"
    programs = {
        "jaxaug": compiled(ours, batch),
        f'jaxaug, "{other}"': compiled(functools.partial(ours, strategy=other), batch),
        "every layer": compiled(functools.partial(run_every_layer, transform=transform), batch),
    }
    contenders = {name: program.contender for name, program in programs.items()}
    rates = race(contenders | rand_augment_peers(batch, interpolation), rounds, seconds)
    clock = "cpu" if on_cpu else "wall"
    rows = [
        [name, *rate.cells(), rates["jaxaug"].over(rate, clock)]
        + (programs[name].costs if name in programs else ["", ""])
        for name, rate in rates.items()
    ]
    header = [
        "per CPU-second",
        "per second",
        "jaxaug's lead",
        "trace + compile (s)",
        "temp. memory",
    ]
    print_table([f"RandAugment, {interpolation}", *header], rows)


def policies(batch: np.ndarray, rounds: int, seconds: float) -> None:
    peers, rows = policy_peers(batch), []
    clock = "cpu" if jax.default_backend() == "cpu" else "wall"
    for name, transform in POLICIES.items():
        program = compiled(functools.partial(jaxaug.augment_batch, transform=transform), batch)
        peer = {"peer": peers[name][1]} if name in peers else {}
        rates = race({"ours": program.contender, **peer}, rounds, seconds)
        versus = ["none", "", ""]
        if peer:
            versus = [
                peers[name][0],
                rates["peer"].cells()[0],
                rates["ours"].over(rates["peer"], clock),
            ]
        rows.append([name, rates["ours"].cells()[0], program.costs[0], *versus])
    print_table(
        ["policy", "per CPU-second", "trace + compile (s)", "peer", "its rate", "lead"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, help="a folder of JPEG photos")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each contender's turn")
    parser.add_argument("--policies", action="store_true", help="every policy beside its library")
    options = parser.parse_args()
    paths = itertools.islice(itertools.cycle(photo_paths(options.images)), options.batch_size)
    size = options.size, options.size
    batch = np.stack([ImageOps.fit(Image.open(path).convert("RGB"), size) for path in paths])
    print(f"{jax.devices()[0].device_kind}, a batch of {batch.shape}")
    print_setting("jax", "torchvision", "pillow", "timm", "keras-cv")
    if options.policies:
        policies(batch, options.rounds, options.seconds)
    else:
        for interpolation in ("nearest", "bilinear"):
            rand_augment(batch, interpolation, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
