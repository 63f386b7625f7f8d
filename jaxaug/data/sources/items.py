"""Rows as a source: finds the image, the label, any mask or boxes, and the other fields."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxaug.corners import as_corners, in_order
from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import item_fields, item_images, masks
from jaxaug.data.sources.base import BrokenImage, Example, Source, first_readable, is_dropped
from jaxaug.data.sources.detections import MAX_BOXES
from jaxaug.data.sources.item_labels import Labels
from jaxaug.data.sources.rows import Rows
from jaxaug.errors import InputError, check_choice, suggest

_TRIED = 16  # the first rows, which tell the fields and their shapes
_IMAGE_KEYS = ("image", "img", "jpg", "png", "video", "frames", "path", "file_name", "x")
_LABEL_KEYS = ("label", "labels", "cls", "class", "target", "y")


class Items(Source):
    def __init__(
        self,
        rows: Rows,
        options: SourceOptions,
        class_names: Sequence[str] | None,
        findings: Findings,
    ) -> None:
        self._rows, self._options, self.findings = rows, options, findings
        if not len(rows):
            return
        tried = first_readable(rows.__getitem__, rows.name, len(rows), _TRIED)
        keys = list(dict.fromkeys(key for item in tried for key in item if isinstance(key, str)))

        def find(option: str, given: Any, usual: Sequence[str], typed: list[str]) -> str | None:
            if given:
                return check_choice(f"{option} for {rows.title}:", given, keys)
            typed = [key for key in typed if key in keys]
            if len(typed) > 1 and not set(usual) & set(keys):
                raise InputError(
                    f"{rows.title} has {' and '.join(map(repr, typed))}: set {option}."
                )
            return next((key for key in (*usual, *typed) if key in keys), None)

        pictures, given = rows.keys_of_type("Image"), options.image_feature or options.path_column
        self._mask = find("mask_feature", options.mask_feature, ["mask"], [])
        image = find(
            "image_feature", given, _IMAGE_KEYS[:4], [k for k in pictures if k != self._mask]
        )
        if not (image := image or find("image_feature", None, _IMAGE_KEYS, [])):
            hint = suggest("image", keys)
            raise InputError(f"{rows.title} has no field 'image'. Set image_feature. {hint}")
        self._image, self._label, self.has_masks = image, None, bool(self._mask)
        clips: list[Any] = [item.get(image) for item in tried]
        if image in ("video", "frames") or any(map(item_images.is_clip, clips)):
            sized = (x for x in clips if item_images.is_clip(x) or getattr(x, "ndim", 0) == 3)
            self.clip_lengths = frozenset(filter(None, map(len, sized))) or frozenset([1])
        if options.label_type not in ("none", "boxes"):
            usual = [key for key in _LABEL_KEYS if key not in (*pictures, self._mask)]
            named = options.label_feature or options.label_column
            self._label = find("label_feature", named, usual, rows.keys_of_type("ClassLabel"))

        def labels(key: str, label_type: str | None = None) -> Labels:
            values = [item.get(key) for item in tried]
            return Labels(rows, key, values, options, class_names, findings, label_type)

        self.has_labels, self._box_labels = bool(self._label), None
        if "boxes" in keys:
            self.max_boxes = options.max_boxes or MAX_BOXES
            if "box_labels" in keys:
                self._box_labels = labels("box_labels", "class")
                self.class_names = self._box_labels.class_names
        if self._label:
            self._labels = own = labels(self._label)
            self.label_type, self.label_form, self.class_names = own.type, own.form, own.class_names
        unwanted = _LABEL_KEYS if options.label_type == "none" else ()
        used = {image, self._label, self._mask, "boxes", "box_labels", *unwanted}
        self.fields = item_fields.layout_of(rows.title, tried, used, options.fields, findings)

    def __len__(self) -> int:
        return len(self._rows)

    def name(self, index: int) -> str:
        return self._rows.name(index)

    def read_in_blocks(self, block: int, kept: int) -> None:
        if not self._rows.read_in_blocks(block, kept):
            super().read_in_blocks(block, kept)

    def expect_any_order(self) -> None:
        self._rows.expect_any_order()

    def known_labels(self) -> np.ndarray | None:
        if not self._label or (column := self._rows.column(self._label)) is None:
            return None
        labels = np.empty(len(column), np.int32)
        for index, value in enumerate(column):
            try:
                labels[index] = self._labels(value)
            except InputError as error:
                raise self._named(index, error) from None
        return labels

    def read(self, index: int) -> Example:
        item = self._rows[index]
        doubt = functools.partial(self._doubt, index)
        image, frames = item.get(self._image), None
        if self.clip_lengths:
            image = (frames := item_images.Frames(image, self._options, doubt))[0]()
        elif type(image) is not bytes:
            image = item_images.image_of(image, self._options, doubt)
        try:
            example = Example(image, self._labels(item.get(self._label)) if self._label else 0)
            if frames:
                example = example._replace(frames=frames)
            if self.fields:
                forms = self.fields.items()
                fields = {key: item_fields.checked(key, item.get(key), x) for key, x in forms}
                example = example._replace(fields=fields)
            if self.max_boxes:
                example = self._with_boxes(example, item, index)
        except InputError as error:
            raise self._named(index, error) from None
        if self._mask:
            draw = functools.partial(masks.mask_of, item.get(self._mask), self._options, doubt)
            example = example._replace(mask=draw)
        return example

    def _with_boxes(self, example: Example, item: Mapping[str, Any], index: int) -> Example:
        options, given = self._options, item_images.as_array(item.get("boxes"), "'boxes'")
        if given.size and (given.ndim != 2 or given.shape[1] != 4 or not np.isfinite(given).all()):
            raise BrokenImage(f"its boxes are not (N, 4) finite numbers: they are {given.shape}")
        boxes = as_corners(given.reshape(-1, 4).astype(float), options.box_format or "xyxy")
        if len(boxes) > (self.max_boxes or 0):
            raise InputError(f"it has {len(boxes)} boxes, over max_boxes={self.max_boxes}.")
        in_pixels, reach = options.box_units == "pixels", np.abs(boxes).max(initial=0)
        if (0 < reach <= 1 and np.any(boxes % 1)) if in_pixels else reach > 2:
            raise InputError(f"it has boxes that reach {reach:g}: set box_units to their units.")
        if np.any(boxes[:, 2:] < boxes[:, :2]):
            self._doubt(index, "order", "has a box with a negative side. Is box_format right?")
        if not in_pixels and is_dropped(in_order(boxes)).any():
            self.doubt_dropped(index)
        labels = [0] * len(boxes)
        if self._box_labels:
            stored = np.ravel(np.asarray(item.get("box_labels", ()))).tolist()
            labels = [self._box_labels.number(label) for label in stored]
        if len(labels) != len(boxes):
            raise BrokenImage(f"it has {len(boxes)} boxes, but {len(labels)} labels for them")
        return example._replace(
            boxes=in_order(boxes), box_labels=np.array(labels, np.int32), boxes_in_pixels=in_pixels
        )

    def _doubt(self, index: int, kind: str, sentence: str) -> None:
        if kind not in ("turned", "sideways") or self._mask or self.max_boxes:
            self.findings.doubt(kind, f"{self.name(index)} {sentence}")

    def _named(self, index: int, error: InputError) -> InputError:
        return InputError(self.name(index) + str(error).removeprefix("it"))
