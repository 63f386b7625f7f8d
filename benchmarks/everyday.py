"""Everyday transforms and pipelines beside Albumentations: python benchmarks/everyday.py

Both run on one core, and a lead is Albumentations' CPU time over jaxaug's.
"""

import os
import statistics
from argparse import Namespace
from typing import Any

import everyday_cases
import jax
import jax.numpy as jnp
import numpy as np
from device_peers import albumentations
from programs import compiled, ours, photos
from timing import Contender, arguments, in_processes, print_setting, race

import jaxaug

GROUPS = {x: getattr(everyday_cases, x) for x in ("common", "pipelines", "others", "ported")}


def one_by_one(transform: Any, batch: dict[str, np.ndarray]) -> Contender:
    """As a PyTorch loader's worker calls it, with the stacking that makes a batch."""
    samples = [
        dict(zip(batch, fields, strict=True)) for fields in zip(*batch.values(), strict=True)
    ]
    return lambda: len(np.stack([transform(**sample)["image"] for sample in samples]))


def shift_lead(options: Namespace) -> float:
    """DrQ's shift of three stacked frames, against the few lines that its users write."""

    def by_hand(key: jax.Array, frames: jax.Array) -> jax.Array:
        padded = jnp.pad(frames, ((0, 0), (4, 4), (4, 4), (0, 0)), "edge")
        corners = jax.random.randint(key, (len(frames), 2), 0, 9)
        return jax.vmap(lambda x, at: jax.lax.dynamic_slice(x, (*at, 0), (84, 84, 9)))(
            padded, corners
        )

    frames = np.tile(photos(options.images, 256, 84), 3)
    programs = {"ours": ours(jaxaug.RandomCrop(84, padding=4, fill="edge"), frames)}
    programs["theirs"] = compiled(by_hand, frames)
    rates = race({k: x.contender for k, x in programs.items()}, options.rounds, options.seconds)
    return rates["ours"].ratio(rates["theirs"])


def one_process(options: Namespace) -> dict[str, float]:
    if hasattr(os, "sched_setaffinity"):  # before XLA counts the cores for its threads
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    peer, figures = albumentations(), {}
    for side in options.sides:
        images = photos(options.images, options.batch_size, side)
        for group in options.only:
            leads = []
            for name, case in GROUPS[group](side).items():
                program = ours(case.ours, batch := case.batch(images))
                theirs = one_by_one(case.theirs(peer), batch)
                both = {"ours": program.contender, "theirs": theirs}
                rates = race(both, options.rounds, options.seconds)
                leads.append(rates["ours"].ratio(rates["theirs"]))
                figures[f"{side}, {name}: lead"] = leads[-1]
                figures[f"{side}, {name}: µs"] = 1e6 / rates["ours"].median("cpu")
                if group == "pipelines":
                    figures[f"{side}, {name}: s to compile"] = program.tracing + program.compiling
            figures[f"{side}, {group}: geometric mean"] = statistics.geometric_mean(leads)
    return figures | {"RandomCrop(84, padding=4), 9 channels: lead": shift_lead(options)}


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sides", nargs="+", type=int, default=[224, 256, 512])
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--processes", type=int, default=3)
    parser.set_defaults(batch_size=32, rounds=5, seconds=0.04)
    os.environ["JAX_PLATFORMS"] = "cpu"
    print_setting("jax", "albumentations", "opencv-python-headless")
    in_processes(one_process, parser.parse_args())
