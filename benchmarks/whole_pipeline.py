"""From files to an augmented, normalised batch, on all cores: python benchmarks/whole_pipeline.py

Each does a random-resized crop to 224, a flip, torchvision's RandAugment, and float32 output.
"""

import itertools
import os
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from device_peers import has
from PIL import Image
from timing import Rates, arguments, photo_paths, print_setting, print_table

import jaxaug
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD

BATCH, CORES = 64, os.cpu_count() or 1
_READY = 2 * CORES + 3  # no loader here keeps more batches ready than this


def ours(source: Path) -> Iterator[Any]:
    jaxaug.data.wait_until_compiled()
    loader = jaxaug.data.load(source, batch_size=BATCH, size=224, training=True)
    chain = jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.RandAugment(), jaxaug.Normalize())
    step = jax.pmap(
        lambda n, x: jaxaug.augment_batch(jax.random.key(n), x, chain), in_axes=(None, 0)
    )
    for number, batch in enumerate(jaxaug.prefetch(loader)):
        yield jax.block_until_ready(step(number, batch))


class _Photos:
    def __init__(self, paths: list[Path]) -> None:
        import torch
        from torchvision.transforms import v2

        steps = v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.RandAugment()
        ending = v2.PILToTensor(), v2.ToDtype(torch.float32, scale=True)
        normalize = v2.Normalize(IMAGENET_MEAN, IMAGENET_STD, inplace=True)
        self._paths, self._transform = paths, v2.Compose([*steps, *ending, normalize])

    def __len__(self) -> int:
        return 10**7

    def __getitem__(self, index: int) -> Any:
        return self._transform(Image.open(self._paths[index % len(self._paths)]).convert("RGB"))


def data_loader(paths: list[Path]) -> Iterator[Any]:
    from torch.utils.data import DataLoader

    return iter(DataLoader(_Photos(paths), BATCH, num_workers=CORES))


def dali(paths: list[Path]) -> Iterator[Any]:
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.auto_aug.rand_augment import rand_augment

    @pipeline_def(enable_conditionals=True)
    def graph() -> Any:
        files, _ = fn.readers.file(files=list(map(str, paths)), random_shuffle=True)
        images = fn.decoders.image_random_crop(files, random_area=(0.08, 1))
        images = fn.flip(fn.resize(images, size=(224, 224)), horizontal=fn.random.coin_flip())
        images = rand_augment(images, 2, 9, shape=(224, 224), interp_type=types.INTERP_NN)
        mean, std = ([255 * v for v in values] for values in (IMAGENET_MEAN, IMAGENET_STD))
        return fn.crop_mirror_normalize(images, mean=mean, std=std, output_layout="HWC")

    pipeline = graph(batch_size=BATCH, num_threads=CORES, device_id=None)
    return iter(pipeline.run, None)


def _rate(batches: Iterator[Any]) -> float:
    """Images a second, once what was kept ready is used up. Workers' time shows only so."""
    for _ in itertools.islice(batches, _READY):
        pass
    start, count = time.perf_counter(), 0
    while count % CORES or time.perf_counter() - start < 2:  # workers deliver in bursts
        next(batches)
        count += 1
    rate = count * BATCH / (time.perf_counter() - start)
    time.sleep(_READY * BATCH / rate)  # until it has stopped reading ahead
    return rate


def whole_pipeline(options: Namespace) -> dict[str, Rates]:
    """Call it first: the DataLoader forks, which is not safe once JAX has started its threads."""
    paths = [path.resolve() for path in photo_paths(options.images)]
    peers = {"PyTorch DataLoader, JPEG files": data_loader(paths)} if has("torchvision") else {}
    if has("nvidia.dali"):
        peers["DALI on the CPU, JPEG files"] = dali(paths)
    with tempfile.TemporaryDirectory() as scratch:
        listing = Path(scratch, "list.txt")
        listing.write_text("".join(f"{path}\t0\n" for path in paths * 5))
        streams = {"jaxaug, JPEG files": ours(listing)}
        jaxaug.data.pack(listing, Path(scratch, "exact"))
        streams["jaxaug, an exact pack"] = ours(Path(scratch, "exact"))
        for mode in ("jpg", "raw"):
            jaxaug.data.pack(listing, Path(scratch, mode), mode=mode, max_resolution=320)
            streams[f"jaxaug, packed at 320, {mode}"] = ours(Path(scratch, mode))
        streams |= peers
        rounds = [[_rate(stream) for stream in streams.values()] for _ in range(options.rounds)]
    columns = map(list, zip(*rounds, strict=True))
    rates = {name: Rates(each, each) for name, each in zip(streams, columns, strict=True)}
    base = next(iter(peers), "jaxaug, JPEG files")
    rows = [[name, rate.cells()[0], rate.over(rates[base])] for name, rate in rates.items()]
    print_table(["whole pipeline", "per second", f"against {base}"], rows)
    return rates


if __name__ == "__main__":
    chosen = arguments(__doc__).parse_args()
    print_setting("jax", "tensorflow", "torchvision", "nvidia-dali-cuda120")
    whole_pipeline(chosen)
