"""Each kernel against a plain copy of the same bytes: python benchmarks/kernels.py"""

from argparse import Namespace

from programs import clock, compiled, ours, photos
from timing import arguments, figure, print_setting, print_table, race

import jaxaug
from jaxaug import layers


def _warp(interpolation: str) -> jaxaug.Transform:
    return jaxaug.RandAugment(1, layers=["Rotate"], interpolation=interpolation)


KERNELS = {
    "mirror": layers.flipX,
    "erase": layers.cutout,
    "arithmetic": layers.brightness,
    "arithmetic, with the extremes": layers.auto_contrast,
    "saturation": layers.color_degen,
    "sharpen": layers.sharpness,
    "equalize": layers.equalize,
    **{f"warp, {kind}": _warp(kind) for kind in ("nearest", "bilinear", "bicubic")},
}


def kernels(options: Namespace) -> None:
    batch = photos(options.images, options.batch_size, 224)
    contenders = {
        "copy": compiled(lambda key, rows: ~rows, batch.reshape(len(batch), -1)).contender
    }
    contenders |= {name: ours(layer, batch).contender for name, layer in KERNELS.items()}
    rates = race(contenders, options.rounds, options.seconds / 2)
    rows = [
        [name, figure(1e6 / rate.median(clock())), rates["copy"].over(rate, clock())]
        for name, rate in rates.items()
    ]
    print_table(["kernel", "microseconds an image", "against the copy"], rows)


if __name__ == "__main__":
    chosen = arguments(__doc__).parse_args()
    print_setting("jax")
    kernels(chosen)
