"""Fused chains beside augmax and Albumentations: python benchmarks/chains.py"""

from argparse import Namespace

import jax
from device_peers import albumentations_chain, has
from programs import clock, compiled, ours, photos
from timing import arguments, print_setting, print_table, race

import jaxaug as ja


def chains(options: Namespace) -> None:
    batch = photos(options.images, options.batch_size, 256)
    chain = ja.Chain(
        ja.RandomCrop(224),
        ja.HorizontalFlip(),
        ja.Rotate(30),
        ja.ColorJitter(0.2, 0.2, 0.2, 0.05, random_order=False),
    )
    contenders = {"jaxaug": ours(chain, batch).contender}
    if has("augmax"):
        import augmax as am

        # Its colour transforms take floats only. It is timed both ways that it can take a batch.
        steps = am.RandomCrop(224, 224), am.HorizontalFlip(), am.Rotate(), am.ByteToFloat()
        theirs = am.Chain(*steps, am.ColorJitter(0.2, 0.2, 0.2, 0.05, p=1))
        ways = {
            "augmax under vmap": jax.vmap(theirs),
            "augmax under lax.map": lambda *all_: jax.lax.map(lambda one: theirs(*one), all_),
        }
        for name, way in ways.items():
            contenders[name] = compiled(
                lambda key, images, way=way: way(jax.random.split(key, len(images)), images), batch
            ).contender
    rates = race(contenders | albumentations_chain(batch), options.rounds, options.seconds)
    rows = [[name, *r.cells(), rates["jaxaug"].over(r, clock())] for name, r in rates.items()]
    print_table(
        ["crop, flip, rotate, jitter", "per CPU-second", "per second", "jaxaug's lead"], rows
    )

    batch = photos(options.images, options.batch_size, 224)
    five = (
        ja.HorizontalFlip(),
        ja.Translate(9, 9),
        ja.RandomAffine(5, 0.1, 0.1, 5, interpolation="bilinear", fill=128),
        ja.VerticalFlip(),
    )
    cases = {
        "Rotate": ja.Rotate(),
        "with two flips, Translate, RandomAffine": ja.Chain(ja.Rotate(), *five),
    }
    contenders = {name: ours(transform, batch).contender for name, transform in cases.items()}
    rates = race(contenders, 2 * options.rounds, options.seconds)
    rows = [[name, *r.cells(), rates["Rotate"].over(r, clock())] for name, r in rates.items()]
    print_table(["geometric transforms", "per CPU-second", "per second", "cost"], rows)


if __name__ == "__main__":
    chosen = arguments(__doc__).parse_args()
    print_setting("jax", "augmax", "albumentations")
    chains(chosen)
