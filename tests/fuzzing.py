"""Feeds mutated input to every reader, which must give a result or an `InputError`.

test_fuzzing.py takes a few seeds. `make fuzz` runs this file, which takes seeds for some minutes.
"""

import argparse
import contextlib
import copy
import faulthandler
import inspect
import io
import itertools
import json
import logging
import os
import random
import resource
import struct
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from PIL import Image
from support import encoded, noise, small_coco, touch_images

import jaxaug
from jaxaug.data.batching.plan import Plan
from jaxaug.data.options import SizedOptions
from jaxaug.data.sources.kinds import open_source, source_options, with_source_options
from jaxaug.data.sources.tfrecords import record_files
from jaxaug.data.sources.tfrecords import source as records
from jaxaug.data.sources.tfrecords.protobuf import serialize
from jaxaug.pipeline.augment_list import TYPES
from jaxaug.train.config import load_config

ODD_VALUES = [None, True, -1, 0, 1, 3, 0.5, -0.0, 1e9, 1e300, 2**31, 2**63, 10**40, float("nan")]
ODD_VALUES += [float("inf"), "", "1", "-7", "nan", "x", "\0", "\x1b", "\ud800", "../..", "x" * 5000]
ODD_VALUES += [
    [],
    [[]],
    [None],
    [1, 2],
    [0] * 4,
    ["a", 1],
    {},
    {"type": 1},
    {"start": 0, "end": []},
]
ODD_BYTES = [b"\0", b"\xff", b"\xff" * 9, b"\x80", b"\x7f\xff\xff\xff", b"\xff\xd9", b"\xff\xc0"]
ODD_BYTES += [x.encode() for x in ('"', "\n", "\r", ",", ";", "\t", " ", "\\", "-", "9" * 30, "²")]
ODD_BYTES += [x.encode() for x in ("[", "{", "&a ", "*a", "!!", ": ", "? ", "<<: ", "sep=\n", "~x")]


def mutated_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = int(len(data) * rng.random() ** rng.choice([1, 3]))  # headers get more
        end = start + rng.choice([0, 1, 1, 2, 8, len(data)])
        piece = data[rng.randrange(len(data) + 1) :][: rng.randrange(40)]
        data = (
            data[:start]
            + rng.choice([b"", piece, rng.randbytes(1), *rng.sample(ODD_BYTES, 2)])
            + data[end:]
        )
    return data


def mutated_tree(tree, rng):
    tree = copy.deepcopy(tree)
    for _ in range(rng.choice([1, 1, 2])):
        places, nodes = [], [tree]
        for node in nodes:
            for key in node if isinstance(node, dict) else range(len(node)):
                places.append((node, key))
                nodes += [node[key]] * isinstance(node[key], dict | list)
        if not places:
            break
        (node, key), (other, its_key) = rng.choice(places), rng.choice(places)
        node[key] = copy.deepcopy(rng.choice([other[its_key], *rng.sample(ODD_VALUES, 6)]))
        if rng.random() < 0.1:
            del node[key]
    return tree


def mutated_json(tree, rng):
    if rng.random() < 0.75:
        return json.dumps(mutated_tree(tree, rng)).encode()
    return mutated_bytes(json.dumps(tree).encode(), rng)


def read_all(source, rng, **options):
    """By `check`, and as a loader's threads do. What `check` finds sound must load."""
    options |= {"threads": 1, "max_pixels": 10**6}
    report = jaxaug.data.check(source, **options)
    assert all(line.isascii() <= line.isprintable() for line in str(report).split("\n"))
    checked = with_source_options(SizedOptions)(size=8, **options)
    try:
        opened = open_source(source, source_options(checked))
        opened.findings.enforce(checked.on_error)
        training = rng.random() < 0.5
        assembler = Plan(checked, training, rng.randrange(99), 8, 0, 1, None).assembler(opened)
        chunk = {k: np.empty((8, *shape), kind) for k, (shape, kind) in assembler.layout().items()}
        assembler(chunk, np.arange(8))
    except jaxaug.InputError as error:
        assert report.broken, f"check missed: {error}"
        raise


def coco(folder, rng):
    content = small_coco()
    if rng.random() < 0.5:
        content["annotations"][1]["segmentation"]["counts"] = mutated_bytes(b"P14ln0", rng).decode(
            "latin1"
        )
    (folder / "set.json").write_bytes(mutated_json(content, rng))
    read_all(folder / "set.json", rng, masks=rng.random() < 0.7, keypoints=rng.random() < 0.5)


def lists(folder, rng):
    text = rng.choice(
        [
            'Birds\npath,label,note\na.png,duck,"a, b"\nsub/b.png,swan,\na.png,duck,x\n',
            "a.png 1\nsub/b.png 0\n",
            "id;class;xmin\na;1;3\nsub\\b;2,0;4\n",
        ]
    )
    (folder / "set.csv").write_bytes(mutated_bytes(text.encode(), rng))
    read_all(folder / "set.csv", rng, num_classes=rng.choice([None, 3]))


def framed(payload):
    length = struct.pack("<Q", len(payload))
    return length + record_files.checksum(length) + payload + record_files.checksum(payload)


def payloads():
    box = {f"image/object/bbox/{name}": [0.2 * i] for i, name in enumerate(records.CORNERS)}
    box |= {"image/object/class/label": [1], records.LABEL: [2]}
    box |= {records.HEIGHT: [2], records.WIDTH: [3]}
    raw = {records.IMAGE: [bytes(18)], records.FORMAT: [records.RAW]}
    return [serialize(box | x) for x in (raw, {records.IMAGE: [encoded(noise(2, 3, 3))]})]


def protobuf(folder, rng):
    (folder / "r").write_bytes(framed(mutated_bytes(rng.choice(payloads()), rng)))
    read_all(folder / "r", rng, max_boxes=rng.choice([None, 2]))


def framing(folder, rng):
    (folder / "f").write_bytes(mutated_bytes(b"".join(map(framed, payloads())), rng))
    read_all(folder / "f", rng)


def indexes(folder, rng):
    """Whatever the index says, the shard is sound."""
    parts = [framed(payload) for payload in payloads() * 2]
    (folder / "i").write_bytes(b"".join(parts))
    bounds = [0, *itertools.accumulate(map(len, parts))]
    bounds[rng.randrange(1, 4)] += rng.choice([0, 0, 1, -1, len(parts[0]), -(10**6)])
    text = "".join(f"{a} {b - a}\n" for a, b in itertools.pairwise(bounds)).encode()
    (folder / "i.idx").write_bytes(mutated_bytes(text, rng) if rng.random() < 0.5 else text)
    assert len(jaxaug.data.check(folder / "i", threads=1).sizes) == 4


def manifests(folder, rng):
    (pack := folder / "pack").mkdir(exist_ok=True)
    (pack / "s.tfrecord").write_bytes(data := b"".join(map(framed, payloads())))
    content = {"format_version": 1, "num_examples": 2, "class_names": list("abc"), "max_boxes": 2}
    content |= {"shards": [{"file": "s.tfrecord", "records": 2, "bytes": len(data)}]}
    content |= {"class_counts": [0, 0, 2], "skipped": {}, "settings": {}}
    (pack / "jaxaug-pack.json").write_bytes(mutated_json(content, rng))
    read_all(pack, rng)


def images(folder, rng):
    (exif := Image.Exif())[0x0112] = rng.choice([1, 1, 6])
    kind, options = rng.choice([("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {})])
    options |= {"restart_marker_blocks": rng.choice([0, 1, 3])}
    options |= {"exif": exif} if rng.random() < 0.5 else {}
    (folder / "one/x").mkdir(parents=True, exist_ok=True)
    data = encoded(noise(48, 80, *rng.choice([(), (3,)])), kind, **options)
    (folder / "one/x/a.jpg").write_bytes(mutated_bytes(data, rng))
    read_all(folder / "one", rng, draft=rng.random() < 0.5, exif=rng.random() < 0.9)


def kept_pixels(folder, rng):
    pixels, file = np.uint16(noise(9, 7, rng.choice([1, 3, 5]))), io.BytesIO()
    options = {"planarconfig": "contig"} if pixels.shape[2] > 1 else {}
    tifffile.imwrite(
        file, pixels, photometric="minisblack", compression=rng.choice([None, "zlib"]), **options
    )
    read_all([mutated_bytes(file.getvalue(), rng)], rng, keep_pixels=True)


def configs(folder, rng):
    name = rng.choice(sorted(TYPES))
    entry = {"type": name}
    for option in inspect.signature(TYPES[name]).parameters.values():
        if option.default is option.empty or rng.random() < 0.15:
            entry[option.name] = rng.choice([4, *rng.sample(ODD_VALUES, 2)])
    content = {"data": {"size": [8, 8], "area": [0.1, 1]}, "normalize": {"mean": [0.5]}}
    content |= {"targets": {"flip_pairs": [[0, 1]], "box_format": "xywh"}, "train": {"steps": 1}}
    text = mutated_json(content | {"extends": "quickstart", "augment": ["flipX"]}, rng)
    (folder / "c.yaml").write_bytes(
        text if rng.random() < 0.5 else json.dumps({"augment": [entry]}).encode()
    )
    change = mutated_bytes(b"augment.0.p=0.5", rng).decode(errors="surrogateescape")
    load_config(folder / "c.yaml", [change] * (rng.random() < 0.2))


def other_lists(folder, rng):
    label_type, text = rng.choice(
        [
            (
                "boxes",
                "path,width,height,class,x1,y1,x2,y2\na.png,32,32,x,1,2,9,9\nsub/b.png,,,,,,,",
            ),
            ("boxes", "a.png 1 2 9 9 x\nsub/b.png 3 4 5 6 y\n"),
            ("multi", "file;tags\na.png;x|y\nsub/b.png;['y']\n"),
            ("float", "a.png,0.5,2\nsub/b.png,1e3,-4\n"),
            ("text", 'path,caption\na.png,"a, b"\n'),
        ]
    )
    (folder / "set.csv").write_bytes(mutated_bytes(text.encode(), rng))
    read_all(folder / "set.csv", rng, label_type=label_type)


def yolo_and_voc(folder, rng):
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    size = "<size><width>32</width><height>32</height></size>"
    files = {
        "data.yaml": json.dumps({"path": ".", "train": ["sub"], "nc": 2, "names": ["x", "y"]}),
        "sub/b.txt": "1 0.5 0.5 0.2 0.2\n0 0 0 0.5 0 0.5 0.5\n",
        "sub/b.xml": f"<annotation>{size}<object><name>x</name>{box}</object></annotation>",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    data = files[name := rng.choice(list(files))].encode()
    data = mutated_json(json.loads(data), rng) if name == "data.yaml" else mutated_bytes(data, rng)
    if b"../.." not in data:  # which would list whatever lies around the folder
        (folder / name).write_bytes(data)
        read_all(folder / ("sub" if name.endswith("xml") else "data.yaml"), rng)


def tars_and_parquet(folder, rng):
    image, file, is_tar = encoded(noise(2, 3, 3)), io.BytesIO(), rng.random() < 0.5
    if is_tar:
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, data in {"a.png": image, "a.cls": b"1", "a.json": b'{"x": 2}'}.items():
                member = tarfile.TarInfo(name)
                member.size, member.mtime = len(data), 0.5
                tar.addfile(member, io.BytesIO(data))
    else:
        notes = {"info": {"features": {"label": {"names": ["x", "y"], "_type": "ClassLabel"}}}}
        table = pa.table({"image": [{"bytes": image, "path": "a"}], "label": [1], "x": [[2.0]]})
        pq.write_table(
            table.replace_schema_metadata({"huggingface": mutated_json(notes, rng)}), file
        )
    data = bytearray(file.getvalue()[:7168] if is_tar else file.getvalue())
    for _ in range(rng.choice([0, 1, 3])):
        data[rng.choice([i for i, byte in enumerate(data) if byte])] = rng.randrange(256)
    (path := folder / f"{rng.random()}.{'tar' if is_tar else 'parquet'}").write_bytes(data)
    try:
        read_all(path, rng)
    finally:
        path.unlink()


def items(folder, rng):
    item = {
        "label": 1,
        "boxes": [[0, 0, 2, 2]],
        "box_labels": [0],
        "x": [1.5],
        "mask": [[0, 1]] * 2,
    }
    sources = mutated_tree([item | {"image": [[0, 9]] * 2} for _ in range(2)], rng)
    read_all(sources, rng)


READERS = [coco, lists, protobuf, framing, indexes, manifests, images, configs]
READERS += [other_lists, yolo_and_voc, tars_and_parquet, items, kept_pixels]


def takes(reader, folder, seed):
    """Whether the input of that seed gave a result, and not an `InputError`."""
    with contextlib.suppress(jaxaug.InputError):
        try:
            reader(folder, random.Random(seed))
        except Exception as error:
            error.add_note(f"The reader was {reader.__name__}, and the seed {seed}.")
            raise
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1000, help="the first")
    parser.add_argument("--only", nargs="+", choices=[reader.__name__ for reader in READERS])
    arguments = parser.parse_args()
    readers = [x for x in READERS if not arguments.only or x.__name__ in arguments.only]
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    logging.getLogger("jaxaug").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAXAUG_CACHE_DIR"] = scratch
        folder = touch_images(Path(scratch), "a.png", "sub/b.png")
        for reader in readers:
            end, results = time.monotonic() + 60 * arguments.minutes / len(readers), []
            while time.monotonic() < end:
                results.append(takes(reader, folder, arguments.seed + len(results)))
            print(f"{reader.__name__}: {len(results)} inputs, {sum(results)} read", flush=True)


if __name__ == "__main__":
    main()
