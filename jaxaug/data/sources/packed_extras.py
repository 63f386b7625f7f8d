"""What format 2 adds to a pack's records: masks, keypoints, other labels and other fields."""

import functools
import io
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeInt

from jaxaug import limits
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import masks
from jaxaug.data.sources.base import TEXT, BrokenImage, Example, Form, Source
from jaxaug.data.sources.record_files import RecordFiles
from jaxaug.data.sources.records import Records
from jaxaug.data.sources.wire import BYTES, Finder
from jaxaug.errors import InputError
from jaxaug.schema import Schema

_MASK, _KEYPOINTS, _LABEL, _FIELD = "image/mask", "image/object/keypoints", "label", "field/"


class Stored(Schema):
    """A field is stored as its little-endian bytes, or as UTF-8."""

    shape: list[NonNegativeInt]
    dtype: Annotated[str, Field(pattern=r"^(text|bool|u?int(8|16|32|64)|float(16|32|64))$")]

    @classmethod
    def of(cls, form: Form) -> Self:
        return cls(shape=list(form[0]), dtype="text" if form == TEXT else np.dtype(form[1]).name)

    @property
    def form(self) -> Form:
        return TEXT if self.dtype == "text" else (tuple(self.shape), np.dtype(self.dtype).type)

    def encode(self, value: Any) -> bytes:
        if self.dtype == "text":
            return value.encode(errors="surrogatepass")
        return np.asarray(value, np.dtype(self.dtype).newbyteorder("<")).tobytes()

    def decode(self, data: np.ndarray | None, name: str) -> Any:
        try:
            if data is not None and self.dtype == "text":
                return data.tobytes().decode(errors="surrogatepass")
            if data is not None:
                return data.view(np.dtype(self.dtype).newbyteorder("<")).reshape(self.shape)
        except ValueError:
            pass
        raise BrokenImage(f"the record lacks {name!r}, or it is not as the manifest says")


class Extras(Schema):
    label_type: Literal["class", "multi", "float", "text", "none"]
    label: Stored | None
    """None for a class, which is stored as in format 1."""
    masks: bool
    keypoints: Annotated[int, Field(ge=0, le=limits.KEYPOINTS)]
    fields: dict[str, Stored]

    @classmethod
    def of(cls, source: Source) -> Self | None:
        """None where format 1 holds all that the source has."""
        label_type: Any = source.label_type if source.has_labels else "none"
        plain = label_type == "class" or (label_type == "none" and source.max_boxes)
        if plain and not (source.has_masks or source.keypoint_count or source.fields):
            return None
        return cls(
            label_type=label_type,
            label=None if label_type in ("class", "none") else Stored.of(source.label_form),
            masks=source.has_masks,
            keypoints=source.keypoint_count,
            fields={name: Stored.of(form) for name, form in source.fields.items()},
        )

    def features(
        self, example: Example, original: tuple[int, int], size: tuple[int, int]
    ) -> dict[str, list[bytes]]:
        """For an example whose image has been resized from `original` to `size`."""
        values = {_FIELD + key: x.encode(example.fields[key]) for key, x in self.fields.items()}
        if self.label:
            values[_LABEL] = self.label.encode(example.label)
        if self.keypoints:
            values[_KEYPOINTS] = self._points(len(example.boxes)).encode(example.keypoints)
        if self.masks:
            mask = Image.fromarray(example.drawn_mask(*original))
            mask.resize(size[::-1], Image.Resampling.NEAREST).save(file := io.BytesIO(), "PNG")
            values[_MASK] = file.getvalue()
        return {name: [value] for name, value in values.items()}

    def _points(self, boxes: int) -> Stored:
        return Stored(shape=[boxes, self.keypoints, 3], dtype="float64")


class ExtraRecords(Records):
    def __init__(
        self,
        files: RecordFiles,
        own: SourceOptions,
        class_names: Sequence[str] | None,
        renumbering: Sequence[int] | None,
        extras: Extras,
        options: SourceOptions,
    ) -> None:
        """`own` describes the records, and `options` are the user's."""
        if extras.label_type != "class":
            own = own.model_copy(update={"label_type": "none"})
        super().__init__(files, own, class_names, renumbering)
        self._extras, self._wanted = extras, options
        self.has_masks, self.keypoint_count = extras.masks, extras.keypoints
        wanted = extras.fields if options.fields is None else options.fields
        self.fields = {key: x.form for key, x in extras.fields.items() if key in wanted}
        self._label = None if options.label_type == "none" else extras.label
        if self._label:
            self.label_type, self.label_form = extras.label_type, self._label.form
            if renumbering and extras.label_type == "multi":
                self.label_form = (len(class_names or ()),), np.float32
            elif renumbering or len(class_names or ()) not in (0, math.prod(self._label.shape)):
                raise InputError(f"class_names are not those of the labels in {files.name(0)}.")
        self.has_labels = self.has_labels or bool(self._label)
        names = (_MASK, _KEYPOINTS, _LABEL, *(_FIELD + key for key in self.fields))
        self._find_extras = Finder(*((name, BYTES) for name in names))

    def stored(self, indices: np.ndarray) -> None:
        return None

    def example_in(self, record: np.ndarray, index: int) -> Example:
        example, extras = super().example_in(record, index), self._extras
        mask, points, label, *values = self._find_extras(record)
        pairs = zip(self.fields, values, strict=True)
        changes: dict[str, Any] = {"fields": {k: extras.fields[k].decode(x, k) for k, x in pairs}}
        if self._label:
            changes["label"] = self._label.decode(label, _LABEL)
            if self._renumbering:
                changes["label"] = np.bincount(
                    self._renumbering, changes["label"], self.label_form[0][0]
                )
        if extras.keypoints:
            changes["keypoints"] = extras._points(len(example.boxes)).decode(points, _KEYPOINTS)
        if extras.masks:
            data = None if mask is None else mask.tobytes()
            changes["mask"] = functools.partial(masks.mask_of, data, self._wanted)
        return example._replace(**changes)
