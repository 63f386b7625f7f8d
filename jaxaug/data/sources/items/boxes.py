"""An item's boxes, in the format that they state or that the options give."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxaug._util.box_formats import as_corners, in_order
from jaxaug.data.decoding.item_images import as_array
from jaxaug.data.example import BrokenImage, Example
from jaxaug.data.sources.common.box_table import MAX_BOXES
from jaxaug.data.sources.items.labels import Labels
from jaxaug.data.sources.options import ItemOptions
from jaxaug.errors import InputError

_FORMATS = ("xyxy", "xywh", "cxcywh")


def states_its_format(value: Any) -> bool:
    """As torchvision's `tv_tensors.BoundingBoxes` does."""
    return hasattr(value, "canvas_size") and hasattr(value, "format")


def labels_key(tried: Sequence[Mapping[str, Any]], options: ItemOptions) -> str | None:
    """The field with a class for each box: "box_labels", or torchvision's "labels"."""
    if any("box_labels" in item for item in tried):
        return "box_labels"
    if "labels" in (options.label_feature, options.label_column):
        return None
    pairs = [(item.get("boxes"), item["labels"]) for item in tried if "labels" in item]
    fits = all(_count(boxes) == _count(labels) for boxes, labels in pairs)
    return "labels" if pairs and fits else None


def _count(value: Any) -> int | None:
    if value is None:
        return 0
    return len(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0 else None


class Boxes:
    """An item with no boxes is background. An error starts with "it"."""

    def __init__(self, options: ItemOptions, key: str | None, labels: Labels | None) -> None:
        self._options, self._key, self._labels = options, key, labels
        self.most = options.max_boxes or MAX_BOXES

    def added_to(self, example: Example, item: Mapping[str, Any]) -> Example:
        given = item.get("boxes")
        boxes = self._corners(given) if _count(given) != 0 else np.zeros((0, 4))
        labels = [0] * len(boxes)
        if self._key and self._labels:
            stored = () if item.get(self._key) is None else item[self._key]
            labels = [self._labels.number(label) for label in np.ravel(np.asarray(stored)).tolist()]
        if len(labels) != len(boxes):
            raise BrokenImage(f"it has {len(boxes)} boxes, but {len(labels)} labels for them")
        canvas: Any = getattr(given, "canvas_size", None)
        return example._replace(
            boxes=boxes,
            box_labels=np.array(labels, np.int32),
            boxes_in_pixels=self._options.box_units == "pixels",
            size=(int(canvas[0]), int(canvas[1])) if canvas else None,
        )

    def _corners(self, value: Any) -> np.ndarray:
        box_format, given = self._format(value), as_array(value, "'boxes'")
        if given.size and (given.ndim != 2 or given.shape[1] != 4 or not np.isfinite(given).all()):
            raise BrokenImage(f"its boxes are not (N, 4) finite numbers: they are {given.shape}")
        boxes = as_corners(given.reshape(-1, 4).astype(float), box_format or "xyxy")
        if len(boxes) > self.most:
            raise InputError(f"it has {len(boxes)} boxes, over max_boxes={self.most}.")
        in_pixels, reach = self._options.box_units == "pixels", np.abs(boxes).max(initial=0)
        if (0 < reach <= 1 and np.any(boxes % 1)) if in_pixels else reach > 2:
            raise InputError(f"it has boxes that reach {reach:g}: set box_units to their units.")
        if not box_format and np.any(boxes[:, 2:] < boxes[:, :2]):
            raise InputError(
                "it has a box with a negative side, if its boxes are corners. Set box_format to "
                "'xywh' or 'cxcywh', or to 'xyxy' for corners in any order."
            )
        return in_order(boxes)

    def _format(self, value: Any) -> str | None:
        wanted = self._options.box_format
        if not states_its_format(value):
            return wanted
        stated = str(getattr(value.format, "name", value.format)).lower()
        if stated not in _FORMATS:
            raise InputError(f"it has boxes of the format {stated.upper()}. Convert them to XYXY.")
        if wanted not in (None, stated):
            raise InputError(
                f"it has boxes that state the format {stated.upper()}, but box_format is "
                f"{wanted!r}. Leave box_format out."
            )
        return stated
