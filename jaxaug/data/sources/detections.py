"""Image files with boxes, and perhaps keypoints and masks, whichever format listed them."""

from collections.abc import Callable

import numpy as np

from jaxaug.corners import in_order
from jaxaug.data.findings import Findings
from jaxaug.data.sources.base import Example, Paths, Source, is_dropped, read_file

_MAX_BOXES = 100  # COCO's own images have at most 93
_OVERHANG = 0.1  # of a side; labelling tools allow a little


class Detections(Source):
    has_labels = False

    def __init__(
        self,
        paths: Paths,
        sizes: np.ndarray,
        objects: np.ndarray,
        class_names: list[str],
        max_boxes: int | None,
        findings: Findings,
        keypoints: np.ndarray | None = None,
        draw_mask: Callable[[int], np.ndarray] | None = None,
    ) -> None:
        """Takes each image's (height, width), and a row for each object.

        A row is its image's index, its label and two opposite corners, in pixels. `keypoints` are
        (objects, points, 3), in pixels too.
        """
        self._paths, self._sizes, self._draw_mask = paths, sizes, draw_mask
        self.class_names, self.has_masks = class_names, draw_mask is not None
        by_image = np.argsort(objects[:, 0], kind="stable")
        owners, self._labels = objects[by_image, :2].astype(np.int32).T
        self._starts = np.searchsorted(owners, np.arange(len(paths) + 1))
        given = objects[by_image, 2:] / np.tile(sizes[owners, ::-1], 2)
        self._boxes = in_order(given)
        if keypoints is not None:
            self._keypoints, self.keypoint_count = keypoints[by_image], keypoints.shape[1]
        self.max_boxes, counts = max_boxes or _MAX_BOXES, np.diff(self._starts)
        if counts.max(initial=0) > self.max_boxes:
            findings.refuse(
                self.name(int(counts.argmax())),
                f"it has {counts.max()} boxes: raise max_boxes, now {self.max_boxes}, to that.",
            )
        dropped = is_dropped(self._boxes)
        over = np.any(np.abs(self._boxes - 0.5) > 0.5 + _OVERHANG, axis=1) & ~dropped
        for what, found in {
            "have a negative width or height, and are put in order": (given != self._boxes).any(1),
            "have no area inside their image, and are dropped": dropped,
            "reach far over their image's edge, and are clipped. Is their format another": over,
        }.items():
            if found.any():
                first, end = self.name(owners[found.argmax()]), "?" if found is over else "."
                findings.doubt(what, f"{found.sum()} boxes, the first on {first}, {what}{end}")

    def __len__(self) -> int:
        return len(self._paths)

    def name(self, index: int) -> str:
        return self._paths[index]

    def read(self, index: int) -> Example:
        rows, (height, width) = slice(*self._starts[index : index + 2]), self._sizes[index].tolist()
        image = read_file(self._paths[index])
        example = Example(image, 0, self._boxes[rows], self._labels[rows], (height, width))
        if self.keypoint_count:  # they name pixels, whose centres are at halves
            centres = self._keypoints[rows] + np.array([0.5, 0.5, 0])
            example = example._replace(keypoints=centres / [width, height, 1])
        if draw := self._draw_mask:
            example = example._replace(mask=lambda: draw(index))
        return example
