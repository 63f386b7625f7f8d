"""Parquet's and tar's speed against a folder of the same photos: python benchmarks/sources.py

With --million, it times their start instead, on a million tiny images. Linux only.
"""

import io
import itertools
import multiprocessing
import os
import resource
import statistics
import tarfile
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from timing import arguments, photo_paths, print_setting, print_table, race

import jaxaug

SOURCES = {
    "Parquet, uncompressed": "none-*.parquet",
    "Parquet, Snappy": "snappy-*.parquet",
    "tar": "*.tar",
}
LEAST_BYTES = 300 << 20  # more than the loader keeps of Parquet in memory


def write_shards(folder: Path, photos: Sequence[bytes], shards: int) -> None:
    """Each shard has all of `photos`. Parquet is in Hugging Face's row groups of 100."""
    images = [{"bytes": photo, "path": f"{n}.jpg"} for n, photo in enumerate(photos)]
    table = pa.table({"image": images, "label": [n % 10 for n in range(len(photos))]})
    for kind in ("none", "snappy"):
        options = {"compression": kind, "use_dictionary": False}
        pq.write_table(table, folder / f"{kind}-0.parquet", 100, **options)
    with tarfile.open(folder / "shard-0.tar", "w") as tar:
        for n, photo in enumerate(photos):
            for ending, data in (("jpg", photo), ("cls", b"%d" % (n % 10))):
                member = tarfile.TarInfo(f"{n:08}.{ending}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    for path, shard in itertools.product(list(folder.glob("*-0.*")), range(1, shards)):
        os.link(path, path.with_name(path.name.replace("-0", f"-{shard}")))


def leads(folder: Path, options: Namespace) -> list[float]:
    """Each source's rate per CPU-second over the folder's, after the warm-up."""

    def batches(source: str) -> Iterator[int]:
        settings = {"batch_size": options.batch_size, "threads": 1, "prefetch": 0}
        loader = jaxaug.data.load(folder / source, size=224, training=True, **settings)
        return (len(batch["label"]) for batch in loader)

    jaxaug.data.wait_until_compiled()
    streams = {source: batches(source) for source in ("images", *SOURCES.values())}
    for stream in streams.values():
        sum(itertools.islice(stream, options.warm_up))
    contenders = {source: stream.__next__ for source, stream in streams.items()}
    rates = race(contenders, options.rounds, options.seconds)
    return [rates[source].ratio(rates["images"]) for source in SOURCES.values()]


def start(source: Path) -> list[str]:
    """Seconds to the first batch of 256, and the process's peak megabytes 20 batches on."""
    jaxaug.data.wait_until_compiled()
    load, began = jaxaug.data.load, time.perf_counter()
    batches = iter(load(source, batch_size=256, size=32, training=True, num_classes=10))
    next(batches)
    seconds = time.perf_counter() - began
    list(itertools.islice(batches, 20))
    return [f"{seconds:.1f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:,.0f}"]


def speeds(folder: Path, pool: ProcessPoolExecutor, options: Namespace) -> None:
    paths = photo_paths(options.images)
    photos = [path.read_bytes() for path in paths]
    shards = LEAST_BYTES // sum(map(len, photos)) + 1
    write_shards(folder, photos, shards)
    for shard, (n, photo) in itertools.product(range(shards), enumerate(photos)):
        (path := folder / f"images/class{n % 10}/{shard}-{n}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(photo)
    runs = [pool.submit(leads, folder, options).result() for _ in range(options.processes)]
    cells = (
        f"{statistics.median(x):.2f}x ({min(x):.2f} to {max(x):.2f})"
        for x in zip(*runs, strict=True)
    )
    print_table(["source", "of the folder's speed"], list(zip(SOURCES, cells, strict=True)))


def starts(folder: Path, pool: ProcessPoolExecutor) -> None:
    Image.new("L", (8, 8)).save(jpeg := io.BytesIO(), "JPEG")
    write_shards(folder, [jpeg.getvalue()] * 10_000, 100)
    for path in folder.glob("*.tar"):  # or all would share one index
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(data)
    cases = {
        "one shard, for comparison": "shard-0.tar",
        "Parquet": "snappy-*.parquet",
        "tar": "*.tar",
    }
    rows = [
        [
            title,
            *pool.submit(start, folder / source).result(),
            *pool.submit(start, folder / source).result(),
        ]
        for title, source in cases.items()
    ]
    print_table(["source", "first start (s)", "MB", "later start (s)", "MB"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--processes", type=int, default=5)
    parser.add_argument("--warm-up", type=int, default=10, help="batches")
    parser.add_argument("--million", action="store_true")
    options, spawning = parser.parse_args(), multiprocessing.get_context("spawn")
    print_setting("pyarrow")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool,
    ):
        os.environ["JAXAUG_CACHE_DIR"] = f"{folder}/cache"
        starts(Path(folder), pool) if options.million else speeds(Path(folder), pool, options)


if __name__ == "__main__":
    main()
