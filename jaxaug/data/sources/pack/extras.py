"""What format 2 adds to a pack's records: masks, keypoints, other labels and other fields."""

import io
from typing import Annotated, Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeInt

from jaxaug._util import limits
from jaxaug.config.schema import Schema
from jaxaug.data.example import TEXT, BrokenImage, Example, Form
from jaxaug.data.sources.source import Source

MASK, KEYPOINTS, LABEL, FIELD = "image/mask", "image/object/keypoints", "label", "field/"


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
        values = {FIELD + key: x.encode(example.fields[key]) for key, x in self.fields.items()}
        if self.label:
            values[LABEL] = self.label.encode(example.label)
        if self.keypoints:
            values[KEYPOINTS] = self.points(len(example.boxes)).encode(example.keypoints)
        if self.masks:
            mask = Image.fromarray(example.drawn_mask(*original))
            mask.resize(size[::-1], Image.Resampling.NEAREST).save(file := io.BytesIO(), "PNG")
            values[MASK] = file.getvalue()
        return {name: [value] for name, value in values.items()}

    def points(self, boxes: int) -> Stored:
        return Stored(shape=[boxes, self.keypoints, 3], dtype="float64")
