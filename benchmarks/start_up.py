"""Time and memory to the first batch of an ImageNet-sized source: python benchmarks/start_up.py

The 1,281,167 entries are tiny images, in 1,024 TFRecord shards and in a list. Linux only.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from timing import print_table

import jaxaug

ENTRIES, SHARDS = 1_281_167, 1024


def first_batch(source: str, start_step: int) -> None:
    """Runs in a new process. Prints seconds, and the resident megabytes then and 100 steps on."""

    def megabytes() -> str:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return f"{pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.0f}"

    start = time.perf_counter()
    loader = jaxaug.data.load(source, batch_size=256, size=32, training=True, start_step=start_step)
    batches = iter(loader)
    next(batches)
    figures = [f"{time.perf_counter() - start:.1f}", megabytes()]
    for _ in range(100):
        next(batches)
    print(*figures, megabytes())


def main() -> None:
    from jaxaug.data.batching.tf_setup import tf
    from jaxaug.data.sources.tfrecords import protobuf
    from jaxaug.data.sources.tfrecords import source as records

    jpeg = io.BytesIO()
    Image.new("L", (8, 8)).save(jpeg, "JPEG", optimize=True)
    record = protobuf.serialize({records.IMAGE: [jpeg.getvalue()], records.LABEL: [0]})
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JAXAUG_CACHE_DIR"] = f"{folder}/cache"
        compiling = "import jaxaug; jaxaug.data.wait_until_compiled()"
        subprocess.run([sys.executable, "-c", compiling], check=True)
        with tf.io.TFRecordWriter(f"{folder}/one") as writer:
            writer.write(record)
        framed = Path(folder, "one").read_bytes()
        for shard in range(SHARDS):
            Path(folder, f"train-{shard:05}").write_bytes(
                framed * len(range(shard, ENTRIES, SHARDS))
            )
        name = "n01440764_10026_and_its_folder.JPEG"
        Path(folder, name).write_bytes(jpeg.getvalue())
        Path(folder, "list.txt").write_text("".join(f"{name} {i % 1000}\n" for i in range(ENTRIES)))
        cases = {
            "one shard, for comparison": ("train-00000", 0),
            "TFRecords, building the index": ("train-*", 0),
            "TFRecords": ("train-*", 0),
            "TFRecords, at step 450,000": ("train-*", 450_000),
            "a list, at step 450,000": ("list.txt", 450_000),
        }
        rows = []
        for title, (source, step) in cases.items():
            command = [sys.executable, __file__, f"{folder}/{source}", str(step)]
            rows.append([title, *subprocess.check_output(command, text=True).split()])
    print_table(["source", "seconds, with imports", "MB", "MB 100 steps on"], rows)


if __name__ == "__main__":
    os.environ["NO_GCE_CHECK"] = "true"
    if len(sys.argv) > 1:
        first_batch(sys.argv[1], int(sys.argv[2]))
    else:
        main()
