"""A box as its corners, for NumPy on the host and for JAX on the device."""

from typing import Any


def in_order(boxes: Any) -> Any:
    """(..., 4) boxes given by any two opposite corners, as left, top, right, bottom."""
    xp, first, second = boxes.__array_namespace__(), boxes[..., :2], boxes[..., 2:]
    return xp.concat([xp.minimum(first, second), xp.maximum(first, second)], axis=-1)


def as_corners(boxes: Any, box_format: str) -> Any:
    """(..., 4) boxes of "xyxy", "xywh" or "cxcywh" as two opposite corners."""
    xp, first, second = boxes.__array_namespace__(), boxes[..., :2], boxes[..., 2:]
    if box_format == "cxcywh":
        first = first - second / 2
    return xp.concat([first, second if box_format == "xyxy" else first + second], axis=-1)
