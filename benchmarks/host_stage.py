"""Files to 224x224 random-resized crops, beside torchvision and FFCV where they are installed.

python benchmarks/host_stage.py

Every loader gets one worker, where each is at its best per CPU-second.
"""

import importlib.util
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from timing import (
    Contender,
    arguments,
    photo_paths,
    print_setting,
    print_table,
    race,
    wait_until_idle,
)

import jaxaug

SIZE, SIDE, QUALITY, FILES = 224, 320, 90, 768
TURNS = {"original": 1024, "jpg": 6144, "raw": 18432}
"""The images in one turn. For FFCV that is an epoch, long enough to hide the cost of its start."""


def ours(source: Path, images: int, batch: int, threads: int | None = 1) -> Contender:
    loader = jaxaug.data.load(source, batch_size=batch, size=SIZE, training=True, threads=threads)
    stream, batches = iter(loader), max(1, images // batch)

    def contender() -> int:
        count = sum(len(batch["image"]) for batch in itertools.islice(stream, batches))
        wait_until_idle()  # its reading ahead is charged to it, and not to the next in turn
        return count

    return contender


def torchvision_peers(paths: list[Path], batch: int) -> dict[str, Contender]:
    if not importlib.util.find_spec("torchvision"):
        return {}
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    crop, to_tensor = v2.RandomResizedCrop(SIZE, antialias=True), v2.PILToTensor()

    def batches(read: Callable[[Path], torch.Tensor]) -> Contender:
        groups = [paths[i : i + batch] for i in range(0, len(paths), batch)]
        return lambda: sum(len(torch.stack([read(path) for path in group])) for group in groups)

    return {
        "torchvision on tensors": batches(lambda p: crop(io.decode_image(str(p), "RGB"))),
        "torchvision on Pillow": batches(lambda p: to_tensor(crop(Image.open(p).convert("RGB")))),
    }


def ffcv_peer(paths: list[Path], mode: str, file: Path, batch: int) -> dict[str, Contender]:
    if not importlib.util.find_spec("ffcv"):
        return {}
    from ffcv.fields import IntField, RGBImageField
    from ffcv.fields.decoders import RandomResizedCropRGBImageDecoder
    from ffcv.loader import Loader, OrderOption
    from ffcv.writer import DatasetWriter

    photos = {path: Image.open(path).convert("RGB") for path in set(paths)}
    field = RGBImageField(write_mode=mode, max_resolution=SIDE, jpeg_quality=QUALITY)
    writer = DatasetWriter(str(file), {"image": field, "label": IntField()}, num_workers=2)
    writer.from_indexed_dataset([(photos[path], 0) for path in paths])
    pipelines = {"image": [RandomResizedCropRGBImageDecoder((SIZE, SIZE))]}
    epoch = np.arange(TURNS[mode]) % len(paths)
    loader = Loader(
        str(file), batch, 1, order=OrderOption.RANDOM, indices=epoch, pipelines=pipelines
    )
    return {"FFCV": lambda: sum(len(images) for images, _ in loader)}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", help="run the cases whose title has this in it")
    options = parser.parse_args()
    photos, batch = photo_paths(options.images), options.batch_size
    paths = list(itertools.islice(itertools.cycle(photos), FILES))
    print_setting("tensorflow", "torchvision", "pillow", "ffcv")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # FFCV's writer forks, so it goes before TensorFlow has started its threads.
        peers = {
            mode: ffcv_peer(paths, mode, folder / f"{mode}.beton", batch) for mode in ("jpg", "raw")
        }
        listing = folder / "list.txt"
        listing.write_text("".join(f"{path.resolve()}\t0\n" for path in paths))
        cases = {
            "original JPEGs": (
                listing,
                TURNS["original"],
                torchvision_peers(paths[: 2 * len(photos)], batch),
            )
        }
        for mode, rivals in peers.items():
            settings = {"mode": mode, "max_resolution": SIDE, "jpeg_quality": QUALITY}
            jaxaug.data.pack(listing, folder / mode, **settings)
            cases[f"packed at {SIDE}, {mode}"] = folder / mode, TURNS[mode], rivals
        for title, (source, images, rivals) in cases.items():
            if options.only and options.only not in title:
                continue
            contenders = {"jaxaug": ours(source, images, batch), **rivals}
            contenders["jaxaug, all cores"] = ours(source, images, batch, None)
            rates = race(contenders, options.rounds, 1.0)
            rows = [
                [name, *rate.cells(), rates["jaxaug"].over(rate)] for name, rate in rates.items()
            ]
            print_table([title, "per CPU-second", "per second", "jaxaug's lead"], rows)


if __name__ == "__main__":
    main()
