"""What ten views cost on the host, and DINO's recipe from files: python benchmarks/views.py"""

import itertools
import tempfile
from argparse import Namespace
from pathlib import Path

import jax
from dino import dino_views
from host_stage import listed, ours
from PIL import Image
from timing import (
    Contender,
    arguments,
    in_processes,
    photo_paths,
    print_setting,
    race,
    wait_until_idle,
)

import jaxaug
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD

RECIPE = jaxaug.DINO()


def our_recipe(listing: Path, batch_size: int) -> Contender:
    jaxaug.data.wait_until_compiled()
    options = {"batch_size": batch_size, "training": True, "threads": 1, **RECIPE.loader_options}
    batches, chain = (
        enumerate(jaxaug.data.load(listing, **options)),
        jaxaug.Chain(RECIPE, jaxaug.Normalize()),
    )
    step = jax.jit(lambda n, batch: jaxaug.augment_batch(jax.random.key(n), batch, chain))

    def contender() -> int:
        for number, batch in itertools.islice(batches, 4):
            jax.block_until_ready(step(number, batch))
        wait_until_idle()
        return 4 * batch_size

    return contender


def their_recipe(paths: list[Path], batch_size: int) -> Contender:
    import torch
    from torchvision import transforms as t

    torch.set_num_threads(1)
    views, photos = dino_views(), itertools.cycle(paths)
    finish = t.Compose([t.ToTensor(), t.Normalize(IMAGENET_MEAN, IMAGENET_STD)])

    def contender() -> int:
        opened = (Image.open(path).convert("RGB") for path in itertools.islice(photos, batch_size))
        rows = [list(map(finish, views(photo))) for photo in opened]
        return len(next(iter([torch.stack(view) for view in zip(*rows, strict=True)])))

    return contender


def one_process(options: Namespace) -> dict[str, float]:
    paths, size = photo_paths(options.images), options.batch_size
    with tempfile.TemporaryDirectory() as scratch:
        listing, views = listed(paths, Path(scratch)), RECIPE.loader_options["views"]
        contenders = {
            "one": ours(listing, 8 * size, size),
            "ten": ours(listing, 8 * size, size, views=views),
            "one, bicubic": ours(listing, 8 * size, size, interpolation="bicubic"),
            "ten, bicubic": ours(listing, 8 * size, size, views=views, interpolation="bicubic"),
            "ours": our_recipe(listing, size),
            "theirs": their_recipe(paths, size),
        }
        rates = race(contenders, options.rounds, options.seconds)
    return {
        "2 views of 224 and 8 of 96, as a multiple of the cost of 1": rates["one"].ratio(
            rates["ten"]
        ),
        "the same, bicubic": rates["one, bicubic"].ratio(rates["ten, bicubic"]),
        "DINO's recipe, photos per CPU-second": rates["ours"].median("cpu"),
        "the same in torchvision on Pillow": rates["theirs"].median("cpu"),
        "jaxaug's lead": rates["ours"].ratio(rates["theirs"]),
    }


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--processes", type=int, default=5)
    print_setting("jax", "torchvision", "pillow")
    in_processes(one_process, parser.parse_args())
