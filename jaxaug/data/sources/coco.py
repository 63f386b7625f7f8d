"""A COCO detection JSON file and its images."""

import functools
import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle

from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import IGNORED, BrokenImage, Example, Paths, Source, read_file
from jaxaug.errors import InputError, check_choice
from jaxaug.files import read_text

_MAX_BOXES = 100  # COCO's own images have at most 93

Region = tuple[int, Any]
"""A mask's value, and COCO's polygons or run lengths."""


class Coco(Source):
    """Classes are the categories in the order of their ids. Crowds get no box."""

    has_labels = False

    def __init__(
        self, path: str, options: SourceOptions, class_names: Sequence[str] | None
    ) -> None:
        try:
            content = json.loads(read_text(path))
            images = content["images"]
            categories = {c["id"]: c["name"] for c in content["categories"]}
            self.class_names = list(class_names or (categories[i] for i in sorted(categories)))
            for name in categories.values():
                check_choice(f"category in {path}:", name, self.class_names)
            label_of = {i: self.class_names.index(name) for i, name in categories.items()}
            index_of = {image["id"]: index for index, image in enumerate(images)}
            annotations = content.get("annotations", [])
            objects = [a for a in annotations if not a.get("iscrowd")]
            rows = [
                (index_of[a["image_id"]], label_of[a["category_id"]], *a["bbox"]) for a in objects
            ]
            points = [np.reshape(a["keypoints"], (-1, 3)) for a in objects if options.keypoints]
            self._regions: list[list[Region]] = [[] for _ in images if options.masks]
            if options.masks:  # the largest first, so that what is in front of it stays
                for a in sorted(annotations, key=lambda a: (-a.get("iscrowd", 0), -_area(a))):
                    value = IGNORED if a.get("iscrowd") else label_of[a["category_id"]] + 1
                    self._regions[index_of[a["image_id"]]].append((value, a["segmentation"]))
            keypoints = np.array(points, np.float32)
            table = np.array(rows, np.float64).reshape(len(rows), 6)
            self._sizes = np.array([(image["height"], image["width"]) for image in images], int)
            names = [image["file_name"] for image in images]
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not a COCO detection file: {problem}.") from None

        if options.masks and len(self.class_names) >= IGNORED:
            raise InputError(
                f"{path} has {len(self.class_names)} classes; masks hold {IGNORED - 1}."
            )
        by_image = np.argsort(table[:, 0], kind="stable")
        self._table, self.has_masks = table[by_image], options.masks
        if len(keypoints):
            self._keypoints, self.keypoint_count = keypoints[by_image], keypoints.shape[1]
        self._starts = np.searchsorted(self._table[:, 0], np.arange(len(images) + 1))
        self._paths = Paths(options.root or _image_folder(path, names), names)
        self.max_boxes = options.max_boxes or _MAX_BOXES
        counts = np.diff(self._starts)
        if len(images) and counts.max() > self.max_boxes:
            raise InputError(
                f"{self.name(int(counts.argmax()))} has {counts.max()} boxes: "
                f"raise max_boxes, now {self.max_boxes}, to that."
            )

    def __len__(self) -> int:
        return len(self._paths)

    def name(self, index: int) -> str:
        return self._paths[index]

    def read(self, index: int) -> Example:
        rows = self._table[self._starts[index] : self._starts[index + 1]]
        height, width = self._sizes[index].tolist()
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]) / ([width, height] * 2)
        labels = rows[:, 1].astype(np.int32)
        example = Example(read_file(self._paths[index]), 0, boxes, labels, (height, width))
        if self.keypoint_count:
            points = self._keypoints[self._starts[index] : self._starts[index + 1]]
            # COCO's keypoints name pixels, whose centres are at halves.
            example = example._replace(
                keypoints=(points + np.array([0.5, 0.5, 0])) / [width, height, 1]
            )
        if self.has_masks:
            draw = functools.partial(_class_map, self._regions[index], height, width)
            example = example._replace(mask=draw)
        return example


def _area(annotation: dict[str, Any]) -> float:
    return annotation.get("area") or annotation["bbox"][2] * annotation["bbox"][3]


def _class_map(regions: list[Region], height: int, width: int) -> np.ndarray:
    """0 for the background, and elsewhere a label plus 1."""
    mask = np.zeros((height, width), np.uint8, order="F")  # as pycocotools decodes
    for value, shape in regions:
        try:
            if isinstance(shape, list):  # polygons; one of two points would be read as a box
                polygons = [polygon for polygon in shape if len(polygon) > 4]
                if not polygons:
                    continue
                shape = rle.merge(rle.frPyObjects(polygons, height, width))
            elif isinstance(shape["counts"], list):
                shape = rle.frPyObjects(shape, height, width)
            mask[rle.decode(shape).view(bool)] = value
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise BrokenImage(f"a segmentation of it cannot be drawn: {error}") from None
    return mask


def _image_folder(path: str, names: list[str]) -> str:
    """Looks beside the file, and where COCO's archives unpack: ../val2017 for *_val2017.json."""
    here = os.path.dirname(path)
    split = os.path.splitext(os.path.basename(path))[0].rpartition("_")[2]
    folders = [os.path.join(here, *parts) for parts in ((), ("images",), ("..", split))]
    for folder in folders:
        if not names or any(os.path.exists(os.path.join(folder, name)) for name in names[:100]):
            return folder
    raise InputError(f"{path} lists {names[0]}, which is not beside it. Set root to its folder.")
