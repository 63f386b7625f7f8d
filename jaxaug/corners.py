"""Puts a box's corners in order, for NumPy on the host and for JAX on the device."""

from typing import Any


def in_order(boxes: Any) -> Any:
    """(..., 4) boxes given by any two opposite corners, as left, top, right, bottom."""
    xp, first, second = boxes.__array_namespace__(), boxes[..., :2], boxes[..., 2:]
    return xp.concat([xp.minimum(first, second), xp.maximum(first, second)], axis=-1)
