"""RandAugment's cost by batch, side, rounds and list: python benchmarks/growth.py"""

import dataclasses
from argparse import Namespace

from programs import clock, ours, photos
from timing import arguments, print_setting, print_table, race

import jaxaug

TABLE = jaxaug.RandAugment()._options


def _list_of(count: int) -> jaxaug.Transform:
    """torchvision's layers, with renamed copies at the end. Each is weighted to keep the mix."""
    if count < len(TABLE):
        return jaxaug.RandAugment(layers=["Rotate", "Brightness", "Equalize"][:count])
    originals = [TABLE[i % len(TABLE)] for i in range(count)]
    layers = [dataclasses.replace(x, title=f"{x.name}{i}") for i, x in enumerate(originals)]
    return jaxaug.RandAugment(layers=layers, weights=[1 / originals.count(x) for x in originals])


def growth(options: Namespace) -> None:
    usual, policy = options.batch_size, jaxaug.RandAugment()
    cases = {
        "usual": (policy, usual, 224),
        **{f"batch {count}": (policy, count, 224) for count in (8, 100, 1024)},
        **{f"side {side}": (policy, usual, side) for side in (32, 128, 512)},
        **{f"num_ops {count}": (jaxaug.RandAugment(count), usual, 224) for count in (1, 4)},
        **{f"a list of {count}": (_list_of(count), usual, 224) for count in (3, 30)},
    }
    programs = {
        name: ours(transform, photos(options.images, count, side))
        for name, (transform, count, side) in cases.items()
    }
    rates = race({k: p.contender for k, p in programs.items()}, options.rounds, options.seconds)
    rows = [
        [
            f"batch {usual}, side 224, num_ops 2, a list of 14" if name == "usual" else name,
            rate.cells()[0],
            rates["usual"].over(rate, clock()),
            f"{1e9 / rate.median(clock()) / cases[name][2] ** 2:.3g}",
            programs[name].costs()[0],
        ]
        for name, rate in rates.items()
    ]
    header = "case", "per CPU-second", "cost an image", "nanoseconds a pixel", "trace + compile (s)"
    print_table(header, rows)


if __name__ == "__main__":
    chosen = arguments(__doc__).parse_args()
    print_setting("jax")
    growth(chosen)
