"""The fields of `with_origin`, which say where each row of a batch came from."""

import numpy as np

from jaxaug.data.example import Layout
from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError

PLACEMENT_FORM = (6,), np.float32


def layout(source: Source) -> Layout:
    """All but "placement", of which each view has its own."""
    if source.origin_lost:
        raise InputError(f"with_origin cannot be followed: {source.origin_lost}.")
    fields: Layout = {"original_size": ((2,), np.int32)}
    fields |= {"image_id": source.image_id_form} if source.image_id_form else {}
    for name in sorted(source.fields.keys() & {*fields, "placement"}):
        raise InputError(
            f"with_origin adds {name!r}, and {source.title} has a field of that name. Set fields "
            "to the others."
        )
    return fields


def placement(sizes: np.ndarray, crops: np.ndarray, output: tuple[int, int]) -> np.ndarray:
    """Each whole photo's xyxy corners on the output, and then the output's height and width.

    `sizes` are (..., 2), and `crops` are (..., 8): a window and its target.
    """
    start, sides, target, resized = np.split(crops, 4, axis=-1)
    scale = resized / np.maximum(sides, 1)
    low = target - start * scale
    parts = low[..., ::-1], (low + sizes * scale)[..., ::-1], np.broadcast_to(output, low.shape)
    return np.concatenate(parts, axis=-1)
