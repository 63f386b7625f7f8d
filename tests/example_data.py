"""Small stand-ins for the files that the examples of the docs and the docstrings name."""

import json

from shard_files import as_parquet, as_records, as_tar
from support import encoded, tagged, touch_images, write_folder, write_tfds

ANIMALS = ["cat", "dog"]
NUMBERS = range(6)


def write_example_data(root):
    """Every source has six images."""
    for split in ("train", "val"):
        write_folder(root / "imagenet" / split, len(NUMBERS))
    (root / "cat.jpg").write_bytes(encoded(tagged(0), "JPEG"))
    for write in (_lists, _shards, _coco, _yolo, _voc):
        write(root)
    write_tfds(root / "tensorflow_datasets", "cifar10", {"train": 6, "test": 6}, 10)
    return root


def _write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def _photos(folder):
    touch_images(folder, *(f"{n}.jpg" for n in NUMBERS))


def _lists(root):
    _photos(root / "photos")
    touch_images(root / "masks", *(f"{n}.png" for n in NUMBERS), pixels=tagged(1, (32, 32))[..., 0])
    rows = (f"{n}.jpg,{ANIMALS[n % 2]},{n // 3 + 2}" for n in NUMBERS)
    _write(root / "labels.csv", "file,species,age", *rows)
    rows = (f"{n}.jpg,4,8,20,28,{ANIMALS[n % 2]}" for n in NUMBERS)
    _write(root / "boxes.csv", "file,xmin,ymin,xmax,ymax,label", *rows)
    pets = (json.dumps({"file": f"photos/{n}.jpg", "label": ANIMALS[n % 2]}) for n in NUMBERS)
    _write(root / "pets.jsonl", *pets)


def _shards(root):
    for folder in ("records", "shards", "data"):
        (root / folder).mkdir()
    for shard in range(2):
        as_records(root / "records" / f"train-{shard}", [1, 2, 3])
        as_tar(root / "shards" / f"train-{shard}.tar", [0, 1, 2])
        as_parquet(root / "data" / f"train-{shard}.parquet", [0, 1, 2])


def _coco(root):
    _photos(root / "coco" / "images")
    box = {"bbox": [4, 8, 16, 20], "segmentation": [[4, 8, 20, 8, 20, 28, 4, 28]]}
    content = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 32, "height": 32} for n in NUMBERS],
        "categories": [{"id": n + 1, "name": name} for n, name in enumerate(ANIMALS)],
        "annotations": [{"id": n, "image_id": n, "category_id": n % 2 + 1} | box for n in NUMBERS],
    }
    _write(root / "coco" / "train.json", json.dumps(content))


def _yolo(root):
    splits = ("train", "val")
    _write(root / "yolo" / "data.yaml", *(f"{x}: images/{x}" for x in splits), f"names: {ANIMALS}")
    for split in splits:
        _photos(root / "yolo" / "images" / split)
        for n in NUMBERS:
            _write(root / "yolo" / "labels" / split / f"{n}.txt", f"{n % 2} 0.5 0.5 0.4 0.6")


def _voc(root):
    _photos((folder := root / "VOC2012") / "JPEGImages")
    for n in NUMBERS:
        _write(
            folder / "Annotations" / f"{n}.xml",
            f"<annotation><filename>{n}.jpg</filename>",
            "<size><width>32</width><height>32</height></size>",
            f"<object><name>{ANIMALS[n % 2]}</name><bndbox>",
            "<xmin>4</xmin><ymin>8</ymin><xmax>20</xmax><ymax>28</ymax>",
            "</bndbox></object></annotation>",
        )
    _write(folder / "ImageSets" / "Main" / "train.txt", *NUMBERS[:4])
    _write(folder / "ImageSets" / "Main" / "val.txt", *NUMBERS[4:])
