"""Small shards of each kind, in which image n is tagged n, and a way to rewrite one unseen."""

import io
import os
import shutil
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
from support import encoded, tagged, write_records

import jaxaug


def picture(number):
    """Of one size in bytes, whatever the number."""
    return encoded(tagged(number), "BMP")


def as_tar(path, labels):
    with tarfile.open(path, "w") as tar:
        for n, label in enumerate(labels):
            for name, data in {f"{n}.bmp": picture(n), f"{n}.cls": b"%d" % label}.items():
                (member := tarfile.TarInfo(name)).size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return path


def as_parquet(path, labels, group_rows=4):
    table = pa.table({"image": list(map(picture, range(len(labels)))), "label": list(labels)})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, path, row_group_size=group_rows, **plain)
    return path


def as_records(path, labels):
    """Of JPEGs, which compiled code reads."""
    images = ([encoded(tagged(n), "JPEG")] for n in range(len(labels)))
    pairs = zip(images, labels, strict=True)
    return write_records(path, [{"image/encoded": x, "image/class/label": [y]} for x, y in pairs])


def as_pack(path, labels):
    items = [(tagged(n), label) for n, label in enumerate(labels)]
    jaxaug.data.pack(items, path, mode="raw", num_classes=50)
    return path


def overwrite(old, new):
    """Copies a file or a folder over another of the same size, and keeps the other's times."""
    if old.is_dir():
        for file in old.glob("*.tfrecord"):
            overwrite(file, new / file.name)
        return
    before = old.stat()
    assert before.st_size == new.stat().st_size and old.read_bytes() != new.read_bytes()
    shutil.copyfile(new, old)
    os.utime(old, ns=(before.st_atime_ns, before.st_mtime_ns))
