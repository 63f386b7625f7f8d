"""An item's list of objects as "boxes" and "box_labels".

torchvision's CocoDetection, VOCDetection and Kitti give such lists, and Hugging Face's detection
sets have them under "objects".
"""

import copy
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from jaxaug.data.example import BrokenImage
from jaxaug.data.sources.items.rows import Item, Rows
from jaxaug.data.sources.options import ItemOptions
from jaxaug.data.sources.source import Reading
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import InputError, brief

_BOXES = ("bbox", "bboxes", "boxes", "bndbox")
_CLASSES = ("category", "category_id", "categories", "label", "labels", "class", "name", "type")
_FORMAT_OF = {"category_id": "xywh", "bndbox": "xyxy", "rotation_y": "xyxy"}  # COCO, VOC, KITTI


def with_boxes(rows: Rows, tried: Sequence[Item], options: ItemOptions) -> Rows:
    """`rows` themselves, unless they have such a list and the options do not leave it out."""
    asked = options.label_type == "boxes" or options.box_format or options.max_boxes
    if any("boxes" in item for item in tried) or not (asked or options.fields is None):
        return rows
    for item in tried:
        for key, value in item.items():
            if names := _columns(value).keys():
                # A dict of lists is Hugging Face's form, whose sets have boxes of every format.
                known = _FORMAT_OF.keys() & names if _columns(value) is not value else set()
                own = _FORMAT_OF[min(known)] if known else None
                if not (own or options.box_format):
                    raise InputError(
                        f"{rows.title} has boxes in {key!r}. Set box_format to what their numbers "
                        "are: 'xyxy', 'xywh' or 'cxcywh'. To go without them, set fields."
                    )
                return _WithBoxes(rows, key, next(filter(names.__contains__, _CLASSES), None), own)
    return rows


def _columns(value: Any) -> Mapping[str, Any]:
    """A list of values for each property of the objects. Empty for anything that has no boxes."""
    if isinstance(value, Mapping) and "object" in value:
        value = value["object"]
    if isinstance(value, list | tuple) and value and all(isinstance(x, Mapping) for x in value):
        value = {name: [each.get(name) for each in value] for name in value[0]}
    return value if isinstance(value, Mapping) and value.keys() & _BOXES else {}


class _WithBoxes(Rows):
    def __init__(self, rows: Rows, key: str, classes: str | None, box_format: str | None) -> None:
        self._rows, self._key, self._classes, self.box_format = rows, key, classes, box_format
        self.title, self.class_names, self.folder = rows.title, rows.class_names, rows.folder
        self.label_keys = rows.label_keys
        self.features = {**rows.features, "box_labels": rows.feature(key).get(classes or "")}
        self._label_of = {own: label for label, own in enumerate(rows.category_ids)}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Item:
        return self._flat(self._rows[index])

    def name(self, index: int) -> str:
        return self._rows.name(index)

    def column(self, key: str) -> Sequence[Any] | None:
        if key != "box_labels":
            return self._rows.column(key)
        values = self._rows.column(self._key)
        return values and [self._flat({self._key: x}).get(key) for x in values]

    def with_new_keys(self, known: Set[Any]) -> list[Item]:
        return list(map(self._flat, self._rows.with_new_keys({*known, self._key})))

    def file_ids(self) -> np.ndarray | None:
        return self._rows.file_ids()

    def extent(self, index: int) -> Extent | None:
        return self._rows.extent(index)

    def reader(self, reading: Reading) -> Rows:
        own = copy.copy(self)
        own._rows = self._rows.reader(reading)
        return own

    def _flat(self, item: Item) -> Item:
        """As in a COCO file, a crowd gives no box, and what else an object has is not read."""
        columns, flat = _columns(given := item.get(self._key)), dict(item)
        flat.pop(self._key, None)
        try:
            if not columns and given and not (isinstance(given, Mapping) and "object" in given):
                raise ValueError
            boxes: Any = next((columns[name] for name in _BOXES if name in columns), [])
            crowds = columns.get("iscrowd") or [False] * len(boxes)
            kept = [place for place in range(len(boxes)) if not crowds[place]]
            flat["boxes"] = [_corners(boxes[place]) for place in kept]
            if self._classes:
                labels = [columns[self._classes][place] for place in kept]
                flat["box_labels"] = [self._label_of.get(x, x) for x in labels]
        except (LookupError, TypeError, ValueError):
            raise BrokenImage(f"its {self._key!r} is no list of objects: {brief(given)}") from None
        return flat


def _corners(box: Any) -> Any:
    if not isinstance(box, Mapping):
        return box
    left, top, right, bottom = (float(box[name]) for name in ("xmin", "ymin", "xmax", "ymax"))
    return [max(left - 1, 0), max(top - 1, 0), right, bottom]  # VOC counts pixels from 1
