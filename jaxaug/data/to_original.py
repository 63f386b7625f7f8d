"""`to_original`: undoes the loader's crop, for a model's boxes, keypoints and masks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxaug.data.example import IGNORED, NO_INSTANCE
from jaxaug.errors import InputError, InputTypeError, brief, check_choice, check_count

_MAPS = ("mask", "instances", "dense")
_UNCHANGED = ("scores", "labels", "box_labels", "box_valid", "keypoint_visible")
_SHAPES = {
    "boxes": "(..., 4)",
    "keypoints": "(..., 2), or (..., 3) with a score",
    "mask": "(H, W) whole numbers or booleans. Take the argmax of logits, or give them as 'dense'",
    "instances": "(H, W) whole numbers",
    "dense": "(H, W) or (H, W, C)",
}


def to_original(
    batch: Mapping[str, Any], predictions: Mapping[str, Any], *, view: int | None = None
) -> list[dict[str, Any]]:
    """Takes predictions from a batch's pixels back to those of each photo.

    It undoes the loader's crop, and no transform of the device stage: `invert_batch` does that.
    It gives a dict of NumPy arrays for each row. Those of a padding row are empty.

    Args:
        batch: A batch of a loader that has `with_origin=True`, before or after `prefetch`.
        predictions: Arrays with the batch's leading axes. "boxes" (xyxy) and "keypoints" are in
            the batch's pixels, and boxes are clipped to the photo. "mask", "instances" and "dense"
            cover the batch's image, at any resolution. Where the crop did not show the photo, they
            become 255, -1 and NaN. "scores", "labels", "box_labels", "box_valid" and
            "keypoint_visible" are only split into rows.
        view: For a loader with `views`, the number of the view that the predictions are for.

    Example:
        >>> options = {"batch_size": 2, "size": 64, "training": False, "with_origin": True}
        >>> batch = next(iter(jaxaug.data.load("coco/train.json", **options)))
        >>> jaxaug.data.to_original(batch, {"boxes": batch["boxes"]})[0]["boxes"][0].tolist()
        [4.0, 8.0, 20.0, 28.0]
    """
    if not isinstance(batch, Mapping) or not {"placement", "original_size"} <= batch.keys():
        raise InputError("to_original needs a batch from a loader that has with_origin=True.")
    if not isinstance(predictions, Mapping):
        wanted = "a dict, such as {'boxes': boxes}"
        raise InputTypeError(f"predictions must be {wanted}; got {brief(predictions)}.")
    sizes = np.asarray(batch["original_size"])
    rows = {name: _rows(name, values, sizes.shape[:-1]) for name, values in predictions.items()}
    placements, results = _placements(batch, view), []
    for row, size in enumerate(sizes.reshape(-1, 2).tolist()):
        own = {name: values[row] for name, values in rows.items()}
        if all(size):
            low, high, output = placements[row].reshape(3, 2)
            photo = _Photo(low, high, output, np.array(size[::-1]))
            results.append({name: photo.back(name, values) for name, values in own.items()})
        else:
            results.append({name: x[:0] if x.ndim else x for name, x in own.items()})
    return results


def _placements(batch: Mapping[str, Any], view: int | None) -> np.ndarray:
    given, image = batch["placement"], batch.get("image", batch.get("video"))
    if isinstance(given, tuple | list):
        view = check_count("For a batch with views, view", view, 0, len(given) - 1)
        given, image = given[view], batch["views"][view] if "views" in batch else None
    elif view is not None:
        raise InputError(f"view={view!r} cannot be followed: the batch has no views.")
    placements = np.asarray(given, np.float64).reshape(-1, 6)
    shape, size = tuple(getattr(image, "shape", ())), tuple(map(int, placements[:, 4:].max(0)))
    if shape and all(size) and size not in (shape[-3:-1], shape[-2:]):
        raise InputError(
            f"The batch's images have the shape {shape}, but the loader gave them the size {size}. "
            "Undo the transform with jaxaug.invert_batch, and pass the loader's own batch."
        )
    return placements


def _rows(name: str, given: Any, lead: tuple[int, ...]) -> np.ndarray:
    """Checks one prediction, and gives it a single axis of rows."""
    check_choice("prediction", name, (*_SHAPES, *_UNCHANGED))
    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"{name!r} must be one array. Pad its rows to one length.") from None
    own, kind = values.shape[len(lead) :], values.dtype.kind
    if values.shape[: len(lead)] != lead:
        raise InputError(f"{name!r} has the shape {values.shape}, but the batch's rows are {lead}.")
    fits = {
        "boxes": own[-1:] == (4,),
        "keypoints": own[-1:] in ((2,), (3,)),
        "mask": len(own) == 2 and all(own) and kind in "biu",
        "instances": len(own) == 2 and all(own) and kind in "iu",
        "dense": len(own) in (2, 3) and all(own),
    }
    if not fits.get(name, True):
        raise InputError(
            f"{name!r} is {values.dtype} of shape {values.shape}. Each row must be {_SHAPES[name]}."
        )
    return values.reshape(int(np.prod(lead)), *own)


class _Photo(NamedTuple):
    low: np.ndarray
    """The (x, y) of its top left corner on the output."""
    high: np.ndarray
    output: np.ndarray
    """The output's (height, width)."""
    sides: np.ndarray
    """Its own (width, height)."""

    def back(self, name: str, values: np.ndarray) -> np.ndarray:
        if name in _UNCHANGED:
            return values
        if name in _MAPS:
            return self._map(name, values)
        values, scale = values.astype(np.float64), self.sides / (self.high - self.low)
        if name == "keypoints":
            values[..., :2] = (values[..., :2] - self.low) * scale
            return values.astype(np.float32)
        corners = ((values.reshape(-1, 2) - self.low) * scale).clip(0, self.sides)
        return corners.reshape(values.shape).astype(np.float32)

    def _map(self, name: str, values: np.ndarray) -> np.ndarray:
        (height, width), (rows, columns) = self.output, values.shape[:2]
        if abs(rows * width - columns * height) >= max(height, width):  # a stride may round up
            raise InputError(
                f"{name!r} has rows of shape {values.shape}, which do not start with the "
                f"proportions of the batch's images, ({height:g}, {width:g})."
            )
        fill: Any = {"mask": IGNORED, "instances": NO_INSTANCE, "dense": np.nan}[name]
        if name == "dense":
            values = values.astype(np.float32)
        elif values.dtype == bool:
            fill = False
        else:
            values = values.astype(np.result_type(values, np.min_scalar_type(fill)))
        for axis in (0, 1):
            low, high, side = self.low[1 - axis], self.high[1 - axis], self.sides[1 - axis]
            shares = (low + (np.arange(side) + 0.5) * (high - low) / side) / self.output[axis]
            values = _sampled(values.swapaxes(0, axis), shares, fill).swapaxes(0, axis)
        return np.ascontiguousarray(values)


def _sampled(values: np.ndarray, shares: np.ndarray, fill: Any) -> np.ndarray:
    """At those shares of the first axis. Floats are interpolated, and other values are copied."""
    places, last = shares * len(values), len(values) - 1
    if values.dtype.kind == "f":
        places = (places - 0.5).clip(0, last)
        before, after = (values[side(places).astype(int)] for side in (np.floor, np.ceil))
        weights = (places % 1).astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
        result = before + (after - before) * weights
    else:
        result = values[places.clip(0, last).astype(int)]
    result[(shares < 0) | (shares > 1)] = fill
    return result
