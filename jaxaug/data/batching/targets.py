"""An example's boxes, keypoints and mask, as they lie on its crop."""

import functools

import numpy as np

from jaxaug.data.crops import Placement
from jaxaug.data.example import IGNORED, NO_INSTANCE, Example, Layout
from jaxaug.data.sources.source import Source

# Boxes come as shares of the image, in float32. One that only touches the crop may overlap it by
# this share, and would otherwise stay as a box with no area.
_ROUNDING = 1e-6


def layout(source: Source, size: tuple[int, int]) -> Layout:
    fields: Layout = {}
    if count := source.max_boxes:
        fields["boxes"] = ((count, 4), np.float32)
        fields["box_labels"] = ((count,), np.int32)
        fields["box_valid"] = ((count,), np.bool_)
    if source.keypoint_count:
        points = (count or 0,) * source.keypoints_per_box + (source.keypoint_count,)
        fields["keypoints"] = ((*points, 2), np.float32)
        fields["keypoint_visible"] = (points, np.bool_)
    if source.has_masks:
        fields["mask"] = (size, np.uint8)
    if source.has_instances:
        fields["instances"] = (size, np.int32)
    return fields


def drawn_once(example: Example) -> Example:
    """So that all its views share the work."""
    if example.mask:
        example = example._replace(mask=functools.cache(example.mask))
    if example.instances:
        example = example._replace(instances=functools.cache(example.instances))
    return example


def on_crop(
    example: Example, original: tuple[int, int], placed: Placement, size: tuple[int, int]
) -> dict[str, np.ndarray]:
    """The fields of `layout`, unpadded. An object whose box is cut away is left out."""
    sides = np.array(original[::-1])
    boxes = np.clip(placed.move(example.boxes * np.tile(sides, 2)), 0, size[::-1] * 2)
    zoomed = max(original[i] * placed.target[2 + i] / placed.window[2 + i] for i in (0, 1))
    kept = np.all(boxes[:, 2:] - boxes[:, :2] > _ROUNDING * zoomed, axis=1)
    fields = {"boxes": boxes, "box_labels": example.box_labels, "box_valid": kept}
    fields = {name: values[kept] for name, values in fields.items()}
    if example.keypoints is not None:
        points, inside = placed.move_points(example.keypoints[..., :2] * sides)
        inside &= np.all((points >= 0) & (points <= size[::-1]), axis=-1)
        visible = inside & (example.keypoints[..., 2] > 0)
        rows = kept if points.ndim == 3 else slice(None)
        fields |= {"keypoints": points[rows], "keypoint_visible": visible[rows]}
    if example.mask:
        fields["mask"] = nearest(example.drawn_mask(*original), placed, size, IGNORED)
    if example.instances:
        # An object that has lost its box is no background. The last entry is read for -1.
        numbers = np.r_[0, np.where(kept, kept.cumsum(), NO_INSTANCE), NO_INSTANCE]
        fields["instances"] = numbers[nearest(example.instances(), placed, size, NO_INSTANCE)]
    return fields


def nearest(values: np.ndarray, placed: Placement, size: tuple[int, ...], fill: int) -> np.ndarray:
    """The crop of a map whose values are only copied."""
    window = placed.window.of(values)
    shares = [(np.arange(size[i]) + 0.5 - placed.target[i]) / placed.target[2 + i] for i in (0, 1)]
    rows, columns = (
        np.clip(np.floor(share * side), -1, side).astype(int) + 1
        for share, side in zip(shares, window.shape[:2], strict=True)
    )
    border = [(1, 1)] * 2 + [(0, 0)] * (window.ndim - 2)
    return np.pad(window, border, constant_values=fill)[rows][:, columns]
