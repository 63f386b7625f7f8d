"""An item's "keypoints": a fixed number for the image, or for each of its boxes."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxaug._util import limits
from jaxaug.data.decoding.item_images import as_array
from jaxaug.data.example import BrokenImage, Example
from jaxaug.data.sources.items.item_fields import LEAVE_OUT
from jaxaug.data.sources.items.rows import Item
from jaxaug.data.sources.options import ItemOptions
from jaxaug.errors import InputError

KEYS = POINTS, VISIBLE = "keypoints", "keypoint_visible"


class Keypoints:
    """An item that has none gets points that are not visible. An error starts with "it"."""

    def __init__(
        self, title: str, tried: Sequence[Item], options: ItemOptions, boxes: bool
    ) -> None:
        self._in_pixels, shape = options.box_units == "pixels", tuple[int, ...]()
        for item in tried:
            with contextlib.suppress(BrokenImage):  # the loader meets it in its turn
                shape = shape or _shape_of(item.get(POINTS))
        self.count, self.per_box = shape[-2] if len(shape) > 1 else 0, len(shape) != 2
        fits = len(shape) in (2, 2 + boxes) and shape[-1] in (2, 3)
        if shape and not (fits and self.count <= limits.KEYPOINTS):
            raise InputError(
                f"{title} has 'keypoints' of shape {shape}. They must be (points, 2), or (boxes, "
                f"points, 2) beside 'boxes', with up to {limits.KEYPOINTS} points. A third column "
                f"may say which are visible. {LEAVE_OUT}"
            )

    def added_to(self, example: Example, item: Item) -> Example:
        given = item.get(POINTS)
        shape = _shape_of(given)
        if not self.count:
            if shape:
                raise InputError(f"it has 'keypoints', which the first items lack. {LEAVE_OUT}")
            return example
        wanted = (len(example.boxes),) * self.per_box + (self.count,)
        points = np.zeros((*wanted, 3))
        if shape:
            if shape not in ((*wanted, 2), (*wanted, 3)):
                raise BrokenImage(
                    f"its keypoints have the shape {shape}, and not {(*wanted, 2)}. Write NaN for "
                    "a point that is missing"
                )
            points[..., 2], points[..., : shape[-1]] = 1, as_array(given, repr(POINTS))
            self._check(points, item.get(VISIBLE))
        canvas: Any = getattr(given, "canvas_size", None)
        size = (int(canvas[0]), int(canvas[1])) if canvas else example.size
        return example._replace(keypoints=points, boxes_in_pixels=self._in_pixels, size=size)

    def _check(self, points: np.ndarray, visible: Any) -> None:
        """Also hides the points that are missing, or that `visible` hides."""
        points[~np.isfinite(points).all(axis=-1)] = 0
        if not np.isin(points[..., 2], (0, 1, 2)).all():
            raise InputError(
                "it has keypoints whose third column is no visibility of 0, 1 or 2. Give a depth "
                "or a score as a field of its own."
            )
        if visible is not None:
            if (flags := as_array(visible, repr(VISIBLE))).shape != points.shape[:-1]:
                raise BrokenImage(f"its {VISIBLE!r} is {flags.shape}, not {points.shape[:-1]}")
            points[..., 2] *= flags > 0
        seen = points[points[..., 2] > 0, :2]
        reach = np.abs(seen).max(initial=0)
        if (reach <= 1 and np.any(seen % 1)) if self._in_pixels else reach > 2:
            raise InputError(
                f"it has keypoints that reach {reach:g}: set box_units to their units."
            )


def _shape_of(value: Any) -> tuple[int, ...]:
    """Empty where there are no points."""
    points = as_array([] if value is None else value, repr(POINTS))
    return (points.shape or (1,)) if points.size else ()
