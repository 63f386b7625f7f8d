"""What a pack keeps for `with_origin`: COCO's ids, and each photo's size before it was shrunk."""

from typing import Any, Self

import msgspec
import numpy as np

from jaxaug.config.schema import Schema
from jaxaug.data.example import TEXT, BrokenImage, Example
from jaxaug.data.sources.source import Source

FEATURE = "image/origin"
"""JSON of the height, the width and the id."""
_Entry = tuple[int, int, int | str | None]


class Origin(Schema):
    """It lies in the manifest's settings, so that earlier releases still read the pack."""

    sizes_known: bool
    shrunk: bool
    text_ids: bool | None
    """None without ids."""
    category_ids: list[Any] | None

    @classmethod
    def of(cls, source: Source, shrunk: bool, draft: bool) -> Self | None:
        """None where the stored images tell all. A draft is decoded without its full size."""
        origin = cls(
            sizes_known=not (source.origin_lost or (shrunk and draft)),
            shrunk=shrunk or source.has_shrunk_images,
            text_ids=source.image_id_form and source.image_id_form == TEXT,
            category_ids=source.category_ids,
        )
        return origin if origin.shrunk or source.image_id_form or source.category_ids else None


def encode(example: Example, size: tuple[int, ...]) -> bytes:
    return msgspec.json.encode([*(example.original_size or size), example.image_id])


def added_to(example: Example, data: np.ndarray | None) -> Example:
    try:
        height, width, image_id = msgspec.json.decode(b"" if data is None else data, type=_Entry)
    except (msgspec.DecodeError, UnicodeError):
        raise BrokenImage(f"the record lacks {FEATURE!r}, or it is damaged") from None
    return example._replace(original_size=(height, width), image_id=image_id)
