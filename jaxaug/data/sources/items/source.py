"""Rows as a source: finds the image, the label, any mask or boxes, and the other fields."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxaug.data.decoding import item_images
from jaxaug.data.decoding.bit_depth import Scale
from jaxaug.data.decoding.decode import named
from jaxaug.data.example import BrokenImage, Example, first_readable
from jaxaug.data.findings import OTHER_SPLITS, UNREAD_COLUMNS, Numbered
from jaxaug.data.sources.common.masks import Masks
from jaxaug.data.sources.common.split_names import is_split_column
from jaxaug.data.sources.items import item_fields, keypoints, paired_fields
from jaxaug.data.sources.items.boxes import Boxes, labels_key
from jaxaug.data.sources.items.labels import Labels
from jaxaug.data.sources.items.object_lists import with_boxes
from jaxaug.data.sources.items.objects import rows_of
from jaxaug.data.sources.items.rows import Item, Rows
from jaxaug.data.sources.items.splits import Split
from jaxaug.data.sources.options import ItemOptions
from jaxaug.data.sources.source import Reading, Source, codes_of
from jaxaug.data.storage.paths import ids_of_files
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import InputError, brief, check_choice, suggest

_TRIED = 16  # the first rows, which tell the fields and their shapes
_IMAGE_KEYS = ("image", "img", "jpg", "png", "video", "frames", "path", "file_name", "x")
_LABEL_KEYS = ("label", "labels", "cls", "class", "target", "y")


class Items(Source):
    """A data set of your own, or one of PyTorch's, Hugging Face's or Grain's.

    Args:
        source: A dict of arrays, or anything with `__len__` and `__getitem__`, which several
            threads call at once. An item is (image, label), or a dict.

    Example:
        >>> len(jaxaug.data.Items({"image": np.zeros((5, 8, 8, 3), "uint8"), "label": range(5)}))
        5
    """

    options: ItemOptions
    takes_path = False
    _image: str = ""
    _label: str | None = None
    _mask: str | None = None
    _root: str | None = None
    _keypoints: keypoints.Keypoints | None = None

    def rows_in(self, source: Any) -> Rows:
        return rows_of(source)

    def open(self, source: Any) -> None:
        options, findings = self.options, self.findings
        self._rows = rows = self.rows_in(source)
        if not len(rows):
            return
        tried = _first_items(rows)
        categories = rows.class_names, rows.category_ids
        if (flat := with_boxes(rows, tried, options)) is not rows:
            self._rows, rows, tried = flat, flat, _first_items(flat)
            box_format = options.box_format or flat.box_format
            options = options.model_copy(update={"box_format": box_format})
        later = _later_items(rows, tried, options)
        self._keys = dict.fromkeys(key for item in tried + later for key in item)
        keys = [key for key in self._keys if isinstance(key, str)]
        kinds = paired_fields.named_by(options, keys, rows.title)
        self._find_parts(rows, [key for key in keys if key not in kinds], tried + later)
        parts = {self._image, self._label, self._mask, self._box_labels, "boxes", *kinds}
        self._split = Split(rows, tried, [key for key in keys if key not in parts], options)
        self.takes_split |= bool(self._split.key)
        findings.pass_over(OTHER_SPLITS, Numbered(f"{rows.title}, row", self._split.left_out))
        if self._split.rows is not rows:
            self._rows = self._split.rows
            tried = _first_items(self._rows)
        tried += later
        self._look_at_images([item.get(self._image) for item in tried], rows.folder)
        options = options.model_copy(update={"root": self._root})
        self.paired = {
            name: paired_fields.measured(name, kind, tried, self._image, self._root, rows.title)
            for name, kind in kinds.items()
        }
        if keypoints.POINTS in keys and keypoints.POINTS not in parts and _is_wanted(options):
            self._keypoints = points = keypoints.Keypoints(
                rows.title, tried, options, "boxes" in keys
            )
            self.keypoint_count, self.keypoints_per_box = points.count, points.per_box
            parts |= set(keypoints.KEYS)
            others = options.fields and [key for key in options.fields if key not in keypoints.KEYS]
            options = options.model_copy(update={"fields": others})

        def labels(key: str, label_type: str | None = None) -> Labels:
            """From all the rows, so that every split has the same classes."""
            values = [item.get(key) for item in tried]
            return Labels(rows, key, values, options, findings, label_type)

        self._boxes = None
        if "boxes" in keys:
            own = labels(self._box_labels, "class") if self._box_labels else None
            self._boxes = Boxes(options, self._box_labels, own)
            self.max_boxes, self.class_names = self._boxes.most, own.class_names if own else None
        fields = item_fields.Tried(rows.title, tried, self._image, options)
        if self._label:
            fields.check_label(self._label)
            self._labels = own = labels(self._label)
            self.label_type, self.label_form, self.class_names = own.type, own.form, own.class_names
        if categories[1] and self._boxes and self.class_names == categories[0]:
            self.category_ids = list(categories[1])
        self.fields = fields.layout({*parts, *self._set_aside()})
        unread = [key for key in keys if key not in (*parts, *self.fields, self._split.key)]
        findings.pass_over(UNREAD_COLUMNS, [f"{rows.title}, {key!r}" for key in unread])

    def _find_parts(self, rows: Rows, keys: list[str], tried: list[Item]) -> None:
        """Which fields are the image, the mask, the label and the boxes' labels."""
        options = self.options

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
        pictures = [key for key in pictures if key != self._mask]
        image = find("image_feature", given, _IMAGE_KEYS[:4], pictures)
        if not (image := image or find("image_feature", None, _IMAGE_KEYS, [])):
            hint = suggest("image", keys)
            raise InputError(f"{rows.title} has no field 'image'. Set image_feature. {hint}")
        self._image, self._label = image, None
        self._box_labels = labels_key(tried, options) if "boxes" in keys else None
        if options.label_type not in ("none", "boxes"):
            taken = (image, self._mask, self._box_labels)
            usual = [key for key in (*rows.label_keys, *_LABEL_KEYS) if key not in taken]
            typed = [key for key in rows.keys_of_type("ClassLabel") if key not in taken]
            typed = [key for key in typed if not is_split_column(key, ())]
            given_label = options.label_feature or options.label_column
            self._label = find("label_feature", given_label, usual, typed)
            if options.label_type and not self._label:
                raise InputError(
                    f"{rows.title} has no labels of label_type={options.label_type!r}. Set "
                    f"label_feature to one of {brief(keys)}.{rows.no_label_hint}"
                )
        self.has_labels, self.has_masks = bool(self._label), bool(self._mask)

    def _look_at_images(self, values: list[Any], folder: str | None) -> None:
        paths = [path for value in values if (path := item_images.path_of(value))]
        self._are_paths, self._root = len(paths) == len(values), self.options.root
        if paths and not self._root and not any(map(os.path.exists, paths)):
            self._root = folder
        if self._image in ("video", "frames") or any(map(item_images.is_clip, values)):
            sized = (x for x in values if item_images.is_clip(x) or getattr(x, "ndim", 0) == 3)
            self.clip_lengths = frozenset(filter(None, map(len, sized))) or frozenset([1])

    def prepare(self, reading: Reading) -> None:
        # These hold the rows and not `self`, or the rows would last until a garbage collection.
        self._rows = rows = self._rows.reader(reading)
        options, root, clip = reading.options, self._root, bool(self.clip_lengths)
        image, mask = self._image, self._mask or ""

        def colors(index: int) -> Iterator[np.ndarray]:
            return item_images.stored_colors(rows[index].get(image), clip, options)

        self._pictures = item_images.Pictures(options, Scale(len(rows), colors), root)
        self._read_mask = Masks(len(rows), lambda i: rows[i].get(mask), options, self.options, root)

    def _set_aside(self) -> list[str]:
        """The usual fields that the user's options have replaced, or turned off."""
        options = self.options
        replaced = {
            "image": options.image_feature or options.path_column,
            "mask": options.mask_feature,
            "label": self._label or options.label_type == "boxes",
        }
        unwanted = _LABEL_KEYS if options.label_type == "none" else ()
        return [*unwanted, *(key for key, option in replaced.items() if option)]

    def __len__(self) -> int:
        return len(self._rows)

    def name(self, index: int) -> str:
        return self._rows.name(index)

    def label_codes(self) -> np.ndarray:
        column = self._rows.column(self._label) if self._label else None
        return super().label_codes() if column is None else codes_of(column, self._labels)

    def file_ids(self) -> np.ndarray | None:
        if len(self) and self._are_paths and (column := self._rows.column(self._image)) is not None:
            paths = [path for value in column if (path := item_images.path_of(value))]
            if len(paths) == len(column):
                return ids_of_files(os.path.join(self._root or "", path) for path in paths)
        return self._rows.file_ids()

    def extent(self, index: int) -> Extent | None:
        return self._rows.extent(index)

    def read(self, index: int) -> Example:
        item = self._rows[index]
        try:
            if not item.keys() <= self._keys.keys():
                self._check_late_keys(item)
            self._split.check(item)
            return self._example(item, index)
        except InputError as error:
            raise named(error, self.name(index)) from None

    def _example(self, item: Item, index: int) -> Example:
        image: Any = item.get(self._image)
        example = Example(image, self._labels(item.get(self._label)) if self._label else 0)
        if self.fields:
            forms = self.fields.items()
            fields = {key: item_fields.checked(key, item.get(key), x) for key, x in forms}
            example = example._replace(fields=fields)
        if self._boxes:
            example = self._boxes.added_to(example, item)
        if self._keypoints:
            example = self._keypoints.added_to(example, item)
        if self._mask:
            draw = functools.partial(self._read_mask, item.get(self._mask), self.name(index))
            example = example._replace(mask=draw)
        if self.paired:
            example = paired_fields.added_to(example, item, self.paired, self._pictures)
        if self.clip_lengths:
            frames = item_images.Frames(image, self._pictures)
            return example._replace(image=frames[0](), frames=frames)
        if type(image) is bytes:
            return example
        pixels = self._pictures.image_of(image, example)
        return Example._make((pixels, *example[1:]))  # `_replace` is slow enough to show on CIFAR

    def _check_late_keys(self, item: Item) -> None:
        """Refuses what the first items did not have, unless the options leave it out."""
        aside = self._set_aside()
        for key, value in item.items():
            if key == keypoints.VISIBLE and self._keypoints:
                continue
            if key in self._keys or key in aside or item_fields.is_harmless(key, [value]):
                continue
            if key in ("boxes", "box_labels") and not self._boxes:
                cure = "Set max_boxes, to say that the source has boxes."
            elif key == "mask":
                cure = "Give every item a mask, or set mask_feature='mask' and on_error='skip'."
            elif key in _LABEL_KEYS and not self._label:
                cure = "Give every item a label, or set label_type='none' to go without."
            elif key == "box_labels" or is_split_column(key, ()):
                cure = "Give it to every item."
            elif self.options.fields is None:
                cure = item_fields.LEAVE_OUT
            else:
                continue
            raise InputError(f"it has {key!r}, which the first items lack. {cure}")


def _is_wanted(options: ItemOptions) -> bool:
    """Like any other field, keypoints are left out by `fields` that do not name them."""
    return options.fields is None or keypoints.POINTS in options.fields


def _first_items(rows: Rows) -> list[Item]:
    return first_readable(rows.__getitem__, rows.name, len(rows), _TRIED)


def _later_items(rows: Rows, first: list[Item], options: ItemOptions) -> list[Item]:
    """Those with fields that the `first` lack: all in a list, and any that an option promises."""
    later = rows.with_new_keys({key for item in first for key in item})
    promised = {"boxes": options.max_boxes, "mask": options.mask_feature == "mask"}
    for key in filter(promised.__getitem__, promised):
        if not any(key in item for item in first + later):
            later += itertools.islice(_items_with(rows, key), 1)
    return later


def _items_with(rows: Rows, key: str) -> Iterator[Item]:
    for index in range(len(rows)):
        with contextlib.suppress(BrokenImage):
            if key in (item := rows[index]):
                yield item
