"""Checks and times each strategy on this machine's device: python benchmarks/accelerator.py

It needs no TensorFlow and no data. It says whether "auto" chose well, and exits with 1 if any
strategy's pixels are not the CPU's.
"""

import sys
from argparse import Namespace

import everyday_cases
import jax
import numpy as np
from device_stage import POLICIES
from kernels import kernels
from programs import ours, photos
from timing import arguments, figure, print_setting, print_table, race

import jaxaug as ja
from jaxaug._util.shipped import shipped_folder
from jaxaug.core.run import AUTO, STRATEGIES

CHECKED = {
    "RandAugment": POLICIES["RandAugment torchvision"],
    "RandomLayers": POLICIES["RandomLayers"],
    "crop, rotate, jitter": ja.Chain(
        ja.RandomResizedCrop(192),
        ja.Rotate(),
        ja.ColorJitter(0.2, 0.2, 0.2, 0.05, random_order=False),
    ),
}
_CLOSE = 1.1  # a lead smaller than this may be noise


def strategies(name: str, transform: ja.Transform, batch: np.ndarray, options: Namespace) -> bool:
    """Prints their table. Returns whether each has 99.9% of its values within 1 of the CPU's."""
    key, chosen = jax.random.key(0), AUTO.get(jax.default_backend(), AUTO["default"])
    programs = {s: ours(transform, batch, strategy=s) for s in STRATEGIES if s != "auto"}
    with jax.default_device(jax.devices("cpu")[0]):
        right = np.int32(ja.augment_batch(jax.random.key(0), batch, transform, strategy="map"))
    shares = {s: np.mean(abs(np.int32(p.run(key)) - right) <= 1) for s, p in programs.items()}
    timed = race({s: p.contender for s, p in programs.items()}, options.rounds, options.seconds)
    rates = {s: rate.median("wall") for s, rate in timed.items()}
    rows = [[s, f"{shares[s]:.3%}", figure(rates[s]), *p.costs()] for s, p in programs.items()]
    header = "within 1 level of the CPU", "per second", "trace + compile (s)", "temp. memory"
    print_table([name, *header], rows)
    best = max(rates, key=rates.__getitem__)
    lead = rates[best] / rates[chosen]
    verdict = "a good choice" if lead < _CLOSE else f'but "{best}" is {lead:.1f}x as fast'
    print(f'"auto" is "{chosen}" here, {verdict}.\n', flush=True)
    return min(shares.values()) >= 0.999


def everyday(options: Namespace, singles: bool) -> None:
    """The pipelines of everyday.py and, with `singles`, the transforms that they are made of."""
    images, rows = photos(options.images, options.batch_size, 256), []
    cases = everyday_cases.pipelines(256) | (everyday_cases.common(256) if singles else {})
    plain = ours(ja.Normalize(), images).contender
    for name, case in cases.items():
        program = ours(case.ours, case.batch(images))
        rates = race({"own": program.contender, "plain": plain}, options.rounds, options.seconds)
        passes = rates["plain"].over(rates["own"], "wall")
        rows.append([name, figure(rates["own"].median("wall")), passes, *program.costs()])
    header = "per second", "cost against Normalize", "trace + compile (s)", "temp. memory"
    print_table(["256x256", *header], rows)


def details(batch: np.ndarray, options: Namespace) -> None:
    from train_step import train_step  # only this needs Flax

    kernels(options)
    # Floats take other kernels' paths: planes in place of packed words.
    variants = {dtype: batch.astype(dtype) for dtype in ("uint8", "bfloat16", "float32")}
    contenders = {k: ours(ja.RandAugment(), pixels).contender for k, pixels in variants.items()}
    rates = race(contenders, options.rounds, options.seconds)
    print_table(["RandAugment on", "per second"], [[k, r.cells()[1]] for k, r in rates.items()])
    train_step(options)


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--all", action="store_true", help="also kernels, dtypes and a train step")
    parser.set_defaults(batch_size=32 if jax.default_backend() == "cpu" else 256, rounds=3)
    options = parser.parse_args()
    options.images = options.images or shipped_folder() / "photos"
    print(jax.devices()[0].device_kind)
    print_setting("jax")
    batch = photos(options.images, options.batch_size, 224)
    right = [strategies(name, transform, batch, options) for name, transform in CHECKED.items()]
    everyday(options, singles=options.all or jax.default_backend() != "cpu")
    if options.all:
        details(batch, options)
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
