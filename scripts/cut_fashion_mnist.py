"""Cuts the quickstart's data from Fashion-MNIST's four idx files.

apt-get install dataset-fashion-mnist
python scripts/cut_fashion_mnist.py /usr/share/datasets/fashion-mnist NEW_FOLDER
"""

import gzip
import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from jaxaug.data.pack import write_shards
from jaxaug.data.sources.pack.source import FORMAT_VERSION, Manifest
from jaxaug.data.sources.tfrecords import protobuf
from jaxaug.data.sources.tfrecords import source as records

CLASSES = [
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
]


def cut(source: Path, prefix: str, per_class: int, out: Path) -> None:
    """The first `per_class` images of each class, as lossless PNG, in a packed folder."""

    def read(name: str, header: int) -> np.ndarray:
        data = gzip.decompress((source / f"{prefix}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    kept = [np.flatnonzero(labels == label)[:per_class] for label in range(len(CLASSES))]

    def record(index: int) -> bytes:
        png = io.BytesIO()
        Image.fromarray(images[index]).save(png, "PNG", optimize=True)
        return protobuf.serialize(
            {records.IMAGE: [png.getvalue()], records.LABEL: [int(labels[index])]}
        )

    out.mkdir(parents=True)
    shards = write_shards(map(record, np.sort(np.concatenate(kept))), out, 1 << 30)
    Manifest(
        format_version=FORMAT_VERSION,
        num_examples=shards[0].records,
        class_names=CLASSES,
        class_counts=list(map(len, kept)),
        max_boxes=None,
        shards=shards,
        skipped={},
        settings={},
    ).write(out)


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    cut(source, "train", 400, out / "train")
    cut(source, "t10k", 100, out / "test")
