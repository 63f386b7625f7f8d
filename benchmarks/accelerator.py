"""Checks and times the device stage on a GPU or TPU: python benchmarks/accelerator.py

It needs no TensorFlow. It exits with 1 if the accelerator's pixels are not the CPU's.
"""

import functools
import sys

import jax
import numpy as np
from device_stage import POLICIES, rand_augment
from kernels import kernels
from programs import ours, photos
from timing import arguments, print_setting, print_table, race
from train_step import train_step

import jaxaug as ja

CHECKED = {
    **{name: POLICIES[name] for name in ("RandAugment torchvision", "RandomLayers")},
    "fused chain": ja.Chain(ja.RandomResizedCrop(192), ja.Rotate(), ja.ColorJitter()),
}


def agree(batch: np.ndarray) -> bool:
    """Whether "auto" here is within 1 level of "map" on the CPU, on 99.9% of the values."""
    shares = {}
    for name, transform in CHECKED.items():
        run = functools.partial(ja.augment_batch, transform=transform)
        here = np.asarray(run(jax.random.key(0), batch), np.int32)
        with jax.default_device(jax.devices("cpu")[0]):
            there = np.asarray(run(jax.random.key(0), batch, strategy="map"), np.int32)
        shares[name] = np.mean(np.abs(here - there) <= 1)
    print_table(
        ["transform", "within 1 level of the CPU"], [[k, f"{v:.3%}"] for k, v in shares.items()]
    )
    return min(shares.values()) >= 0.999


def main() -> int:
    parser = arguments(__doc__)
    parser.set_defaults(batch_size=256)
    options = parser.parse_args()
    print(jax.devices()[0].device_kind)
    print_setting("jax")
    batch = photos(options.images, options.batch_size, 224)
    right = agree(batch[:32])
    for interpolation in ("nearest", "bilinear"):
        rand_augment(options, interpolation)
    kernels(options)
    # Floats take other kernels' paths: planes in place of packed words.
    variants = {dtype: batch.astype(dtype) for dtype in ("uint8", "bfloat16", "float32")}
    contenders = {k: ours(ja.RandAugment(), pixels).contender for k, pixels in variants.items()}
    rates = race(contenders, options.rounds, options.seconds)
    print_table(["RandAugment on", "per second"], [[k, r.cells()[1]] for k, r in rates.items()])
    train_step(options)
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
