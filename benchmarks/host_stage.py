"""Files to 224x224 random-resized crops, beside torchvision and FFCV where they are installed.

python benchmarks/host_stage.py

Every loader gets one worker, where each is at its best per CPU-second.
"""

import importlib.util
import itertools
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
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

SIZE, SIDE, QUALITY, FILES = 224, 320, 90, 768
PHONE = 4000, 3000
TURNS = {"original": 1024, "jpg": 6144, "raw": 18432, "phone": 32}
"""The images in one turn. For FFCV that is an epoch, long enough to hide the cost of its start."""


def listed(paths: list[Path], folder: Path, name: str = "list.txt") -> Path:
    (folder / name).write_text("".join(f"{path.resolve()}\t0\n" for path in paths))
    return folder / name


def ours(source: Path, images: int, batch: int, threads: int = 1, **options: Any) -> Contender:
    options |= {"batch_size": batch, "size": SIZE, "training": True, "threads": threads}
    jaxaug.data.wait_until_compiled()
    stream, batches = iter(jaxaug.data.load(source, **options)), max(1, images // batch)

    def contender() -> int:
        count = sum(len(batch["label"]) for batch in itertools.islice(stream, batches))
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


def phone_photos(paths: list[Path], folder: Path, count: int = 8) -> list[Path]:
    """Mosaics of the photos, unscaled, which have at least as much detail as a phone's."""
    photos, files = itertools.cycle(paths), [folder / f"{n}.jpg" for n in range(count)]
    for file in files:
        mosaic = Image.new("RGB", PHONE)
        for corner in itertools.product(range(0, PHONE[0], 330), range(0, PHONE[1], 300)):
            mosaic.paste(Image.open(next(photos)), corner)
        mosaic.save(file, quality=QUALITY)
    return files


def draft_differences(listing: Path, count: int) -> dict[str, float]:
    options: Any = {"batch_size": count, "size": SIZE, "training": True}
    draft, full = (next(iter(jaxaug.data.load(listing, draft=x, **options))) for x in (True, False))
    levels = np.abs(draft["image"].astype(np.int16) - full["image"])
    return {
        "draft: mean difference in levels": float(levels.mean()),
        "draft: 99% of the values are within": float(np.quantile(levels, 0.99)),
    }


def packed(listing: Path, mode: str) -> Path:
    settings = {"mode": mode, "max_resolution": SIDE, "jpeg_quality": QUALITY}
    jaxaug.data.pack(listing, listing.with_name(mode), **settings)
    return listing.with_name(mode)


def one_process(options: Namespace) -> dict[str, float]:
    photos, batch, figures = photo_paths(options.images), options.batch_size, {}
    paths = list(itertools.islice(itertools.cycle(photos), FILES))

    def compare(title: str, contenders: dict[str, Contender]) -> None:
        rates = race(contenders, options.rounds, 1.0)
        figures[f"{title}: per CPU-second"] = (first := rates.pop("jaxaug")).median("cpu")
        for name, rate in rates.items():
            figures[f"{title}: lead over {name}"] = first.ratio(rate)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        modes = [mode for mode in ("jpg", "raw") if mode in options.only]
        # FFCV's writer forks, so it goes before TensorFlow has started its threads.
        peers = {mode: ffcv_peer(paths, mode, folder / f"{mode}.beton", batch) for mode in modes}
        listing = listed(paths, folder)
        if "original" in options.only:
            rivals = torchvision_peers(paths[: 2 * len(photos)], batch)
            files = ours(listing, TURNS["original"], batch)
            compare("original JPEGs", {"jaxaug": files, **rivals})
            jaxaug.data.pack(listing, folder / "exact")
            exact = ours(folder / "exact", TURNS["original"], batch)
            compare("an exact pack", {"jaxaug": exact, "jaxaug on the files": files, **rivals})
        for mode, rivals in peers.items():
            own = ours(packed(listing, mode), TURNS[mode], batch)
            compare(f"packed at {SIDE}, {mode}", {"jaxaug": own, **rivals})
        if "phone" in options.only:
            large = phone_photos(photos, folder)
            arguments = listed(large, folder, "large.txt"), TURNS["phone"], len(large)
            contenders = {"jaxaug": ours(*arguments, draft=True), "no draft": ours(*arguments)}
            compare("12 megapixels, draft", contenders | torchvision_peers(large, batch))
            figures |= draft_differences(arguments[0], 32)
    return figures


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=TURNS, default=list(TURNS))
    parser.add_argument("--processes", type=int, default=5)
    parser.set_defaults(batch_size=256, rounds=3)
    print_setting("tensorflow", "torchvision", "pillow", "ffcv")
    in_processes(one_process, parser.parse_args())


if __name__ == "__main__":
    main()
