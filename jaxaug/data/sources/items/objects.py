"""The user's own objects as rows: arrays, and anything with `__len__` and `__getitem__`."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from PIL import Image

from jaxaug.data.decoding.item_images import path_of
from jaxaug.data.example import BrokenImage
from jaxaug.data.sources.items.boxes import states_its_format
from jaxaug.data.sources.items.rows import Rows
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


def _as_dict(item: Any) -> Mapping[str, Any]:
    """An item is a dict, (image, label), (image, mask), (image, a dict), or an image alone."""
    if isinstance(item, dict):
        return {"image": item} if item.keys() <= {"bytes", "path"} else item
    if not isinstance(item, tuple | list):
        return item if isinstance(item, Mapping) else {"image": item}
    if len(item) != 2:
        if hasattr(item, "_asdict"):
            return item._asdict()
        raise BrokenImage(f"it has {len(item)} parts. An item is (image, label), or a dict")
    image, target = item
    if isinstance(target, int):
        return {"image": image, "label": target}
    if isinstance(target, Mapping):  # as torchvision's detection models take it
        renamed = {"labels": "box_labels"} if "boxes" in target else {}
        fields: Any = {renamed.get(key, key): x for key, x in target.items()}
        return {"image": image, **fields}
    if states_its_format(target):
        return {"image": image, "boxes": target}
    is_mask = isinstance(target, Image.Image) or getattr(target, "ndim", 0) > 1
    return {"image": image, "mask" if is_mask else "label": target}


def _raised(error: Exception) -> BrokenImage:
    broken = BrokenImage(f"reading it raised {type(error).__name__}: {reason_of(error)}")
    broken.__cause__ = error
    return broken


class _Indexed(Rows):
    def __init__(self, data: Any) -> None:
        self._data, self._length, self.title = data, len(data), f"the {type(data).__name__}"
        self._in_memory = isinstance(data, list | tuple)
        names = getattr(data, "class_names", None)
        names = getattr(data, "classes", None) if names is None else names  # torchvision's
        # torchvision's target_transform may give other labels than `classes` and `targets` tell.
        self._own_labels = getattr(data, "target_transform", None) is None
        if self._own_labels and isinstance(names, list | tuple):
            self.class_names = [str(name) for name in names]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Mapping[str, Any]:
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
            targets: Any = getattr(self._data, "targets", None) if self._own_labels else None
            fits = key == "label" and hasattr(targets, "__len__") and len(targets) == len(self)
            return (targets.tolist() if hasattr(targets, "tolist") else targets) if fits else None

        def value(item: Any) -> Any:
            try:
                return _as_dict(item).get(key)
            except BrokenImage:
                return None

        return [value(item) for item in self._data]

    def with_new_keys(self, known: Set[Any]) -> list[Mapping[str, Any]]:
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

    def __getitem__(self, index: int) -> Mapping[str, Any]:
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
