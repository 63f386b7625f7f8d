"""The user's own objects as rows: arrays, and anything with `__len__` and `__getitem__`."""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from PIL import Image

from jaxaug._util import limits
from jaxaug.data.decoding.item_images import path_of
from jaxaug.data.example import IMAGE_SUFFIXES, BrokenImage, spread_over
from jaxaug.data.sources.items.boxes import states_its_format
from jaxaug.data.sources.items.rows import Item, Rows
from jaxaug.data.sources.source import Source
from jaxaug.data.storage.paths import ids_of_files
from jaxaug.errors import InputError, InputTypeError, brief, reason_of


def rows_of(source: Any) -> Rows:
    kind, first = type(source).__name__, source[0] if type(source) is list and source else None
    if isinstance(first, Source) or (isinstance(first, str | os.PathLike) and os.path.isdir(first)):
        raise InputError("A list holds items. For several sources, give jaxaug.data.Mixture(list).")
    shapes = [getattr(part, "shape", ()) for part in source[:3]] if type(source) is tuple else []
    if len(shapes) == 2 and len(shapes[0]) > 2 and shapes[0] != shapes[1] and len(shapes[1]) < 3:
        source = {"image": source[0], "label": source[1]}
    elif list(map(len, shapes)) == [4, 3]:
        source = {"image": source[0], "mask": source[1]}
    if hasattr(source, "iloc"):  # a pandas table, whose [] takes a column's name
        source = {str(name): values.to_numpy() for name, values in source.items()}
    datasets = sys.modules.get("datasets")
    splits: Any = source if isinstance(source, getattr(datasets, "DatasetDict", ())) else None
    if splits is not None:
        names = ", ".join(map(str, splits))
        raise InputError(f"The {kind} holds splits ({names}): give one of them.")
    if isinstance(source, getattr(datasets, "Dataset", ())):
        return _HuggingFace(source, datasets)
    if isinstance(source, Mapping):
        return _Columns(source)
    if isinstance(source, bytes) or not all(hasattr(source, x) for x in ("__len__", "__getitem__")):
        streaming = " One that only iterates cannot be shuffled or resumed."
        raise InputTypeError(
            "source must be a path, a dict of arrays, or an object with __len__ and __getitem__; "
            f"got {brief(source)}.{streaming * hasattr(source, '__iter__')}"
        )
    return _Indexed(source)


def _as_dict(item: Any) -> Item:
    """An item is a dict, an image alone, or an image and parts that each show what they are."""
    if isinstance(item, dict):
        return {"image": item} if item.keys() <= {"bytes", "path"} else item
    if not isinstance(item, tuple | list):
        return item if isinstance(item, Mapping) else {"image": item}
    if len(item) == 2 and type(item[1]) is int:
        return {"image": item[0], "label": item[1]}
    if len(item) != 2 and hasattr(item, "_asdict"):
        return item._asdict()
    fields, parts = {"image": item[0] if item else None}, item[1:]
    if len(parts) == 1 and isinstance(parts[0], tuple) and any(map(_is_mask, parts[0])):
        parts = parts[0]  # as torchvision gives several target_types
    for part in parts:
        is_name = isinstance(part, str | os.PathLike) and len(parts) > 1
        if is_name and ("label" in fields or os.fspath(part).lower().endswith(IMAGE_SUFFIXES)):
            own: Item = {"name": os.fspath(part)}
        else:
            own = _fields_of(part)
        for key in own.keys() & fields.keys():
            raise BrokenImage(f"it has {len(item)} parts, two of them a {key}. Give a dict instead")
        fields |= own
    return fields


def _fields_of(part: Any) -> Item:
    if isinstance(part, Mapping):  # as torchvision's detection models take it
        renamed: Any = {"labels": "box_labels"} if "boxes" in part else {}
        return {renamed.get(key, key): x for key, x in part.items()}
    if states_its_format(part):
        return {"boxes": part}
    return {"mask" if _is_mask(part) else "label": part}


def _is_mask(part: Any) -> bool:
    return isinstance(part, Image.Image) or getattr(part, "ndim", 0) > 1


def _class_names(data: Any) -> list[str] | None:
    """`class_to_idx` says most, unless its keys are only other names for the `classes`."""
    names = getattr(data, "class_names", None)
    names = getattr(data, "classes", None) if names is None else names  # torchvision's
    names = list(map(str, names)) if isinstance(names, list | tuple) else None
    stated = getattr(data, "class_to_idx", None)
    if not isinstance(stated, Mapping) or not stated:
        return names
    if not all(hasattr(x, "__index__") and 0 <= x < limits.CLASSES for x in stated.values()):
        raise InputError(f"class_to_idx must give each class's label, got {brief(stated)}.")
    by_label = {int(label): str(name) for name, label in reversed(list(stated.items()))}
    if names and len(names) == len(by_label) and not set(names) & set(map(str, stated)):
        return names
    return [by_label.get(label, str(label)) for label in range(max(by_label) + 1)]


def _raised(error: Exception) -> BrokenImage:
    broken = BrokenImage(f"reading it raised {type(error).__name__}: {reason_of(error)}")
    broken.__cause__ = error
    return broken


class _Indexed(Rows):
    def __init__(self, data: Any) -> None:
        self._data, self._length, self.title = data, len(data), f"the {type(data).__name__}"
        self._in_memory = isinstance(data, list | tuple)
        # torchvision's target_transform may give other labels than `classes` and `targets` tell.
        self._own_labels = getattr(data, "target_transform", None) is None
        self.class_names = _class_names(data) if self._own_labels else None
        categories = getattr(getattr(data, "coco", None), "cats", None)  # as CocoDetection has
        if self._own_labels and isinstance(categories, dict) and not self.class_names:
            self.category_ids = sorted(categories)
            self.class_names = [str(categories[own]["name"]) for own in self.category_ids]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Item:
        try:
            item = self._data[index]
        except Exception as error:  # the user's code may raise anything
            raise _raised(error) from error
        return _as_dict(item)

    def name(self, index: int) -> str:
        image = self._data[index] if self._in_memory else None
        if isinstance(image, tuple | list | dict) and image:
            image = image.get("image") if isinstance(image, dict) else image[0]
        return _with_path(super().name(index), image)

    def column(self, key: str) -> Sequence[Any] | None:
        if not self._in_memory:
            return self._targets if key == "label" and self._own_labels else None

        def value(item: Any) -> Any:
            try:
                return _as_dict(item).get(key)
            except BrokenImage:
                return None

        return [value(item) for item in self._data]

    @functools.cached_property
    def _targets(self) -> Sequence[Any] | None:
        """torchvision's list of all labels, unless a subclass gives its items other ones."""
        targets: Any = getattr(self._data, "targets", None)
        if not hasattr(targets, "__len__") or len(targets) != len(self):
            return None
        targets = targets.tolist() if hasattr(targets, "tolist") else targets
        pairs: Any = spread_over(len(self), lambda i: [(self[i].get("label"), targets[i])])
        return targets if all(np.array_equal(*pair) for pair in pairs) else None

    def with_new_keys(self, known: Set[Any]) -> list[Item]:
        found, known = [], set(known)
        for given in self._data if self._in_memory else ():
            with contextlib.suppress(BrokenImage):
                if not (item := _as_dict(given)).keys() <= known:
                    found.append(item)
                    known |= item.keys()
        return found

    def file_ids(self) -> np.ndarray | None:
        samples = getattr(self._data, "samples", None)  # as torchvision's ImageFolder has
        if not isinstance(samples, list) or len(samples) != len(self):
            return None
        paths = [path_of(sample[0]) if isinstance(sample, tuple) else None for sample in samples]
        files = [path for path in paths if path and (os.path.isabs(path) or os.path.exists(path))]
        return ids_of_files(files) if len(files) == len(self) else None


def _with_path(name: str, image: Any) -> str:
    return f"{os.fspath(image)} ({name})" if isinstance(image, str | os.PathLike) else name


class _Columns(Rows):
    title = "the arrays"

    def __init__(self, columns: Mapping[str, Any]) -> None:
        # Once: an npz file reads a whole array at each look-up.
        self._columns = {str(key): columns[key] for key in columns}
        lengths = {}
        for key, values in self._columns.items():
            single = np.isscalar(values) or getattr(values, "ndim", 1) == 0
            if single or not hasattr(values, "__len__"):
                raise InputTypeError(
                    f"{key!r} needs a value for each example, got {brief(values)}."
                )
            lengths[key] = len(values)
            if hasattr(values, "iloc") or hasattr(values, "devices"):  # pandas' and JAX's
                self._columns[key] = np.asarray(values)
        if len(set(lengths.values())) > 1:
            raise InputError(f"The arrays differ in length: {brief(lengths)}.")
        self._length = next(iter(lengths.values()), 0)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Item:
        try:
            return {key: values[index] for key, values in self._columns.items()}
        except Exception as error:  # a column may be the user's own class
            raise _raised(error) from error

    def name(self, index: int) -> str:
        images = self._columns.get("image")
        listed = isinstance(images, list | tuple | np.ndarray)
        return _with_path(super().name(index), images[index] if listed else None)  # type: ignore[index]

    def column(self, key: str) -> Sequence[Any]:
        values = self._columns[key]
        return values.tolist() if hasattr(values, "tolist") else values


class _HuggingFace(_Indexed):
    """Its images are taken undecoded, unless the user has set a transform that wants them."""

    def __init__(self, data: Any, datasets: Any) -> None:
        self._plain = data.format["type"] != "custom"
        if self._plain:
            self.features, data = data.features.to_dict(), data.with_format(None)
            for key, feature in data.features.items():
                if isinstance(feature, datasets.Image):
                    data = data.cast_column(key, datasets.Image(decode=False))
        else:
            self.features = {k: v for k, v in data.features.to_dict().items() if "names" in v}
        super().__init__(data)

    def column(self, key: str) -> Sequence[Any] | None:
        return self._data.with_format("arrow")[key][:].to_pylist() if self._plain else None
