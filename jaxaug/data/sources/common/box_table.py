"""The boxes and keypoints of image files, whichever format listed them."""

import os

import numpy as np

from jaxaug._util import limits
from jaxaug._util.box_formats import in_order
from jaxaug._util.files import read_text
from jaxaug.data.example import Example
from jaxaug.data.findings import Findings
from jaxaug.data.sources.options import BoxFormat
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError

MAX_BOXES = 100  # COCO's own images have at most 93
_OVERHANG = 0.1  # of a side; labelling tools allow a little
_ODD_SHARE = 0.2


def check_label_file(path: str) -> None:
    """For a file with one image's boxes. An error starts with "it"."""
    if not os.path.isfile(path):
        raise InputError("it is missing, or is no regular file.")
    if os.path.getsize(path) > limits.LABEL_FILE_BYTES:
        raise InputError(f"it is over the limit of {limits.LABEL_FILE_BYTES >> 20} MiB.")


def read_label_file(path: str, findings: Findings) -> str:
    """Nothing, if it is refused."""
    try:
        check_label_file(path)
        return read_text(path)
    except InputError as error:
        findings.refuse(path, str(error))
        return ""


class BoxTable:
    def __init__(
        self,
        paths: Paths,
        sizes: np.ndarray,
        objects: np.ndarray,
        options: BoxFormat,
        findings: Findings,
        keypoints: np.ndarray | None = None,
        shares: bool = False,
    ) -> None:
        """Takes each image's (height, width), or zeros if unknown, and a row for each object.

        A row is its image's index, its label and two opposite corners. `keypoints` are (objects,
        points, 3). Both are in pixels, or with `shares` in shares of the sides.
        """
        self.paths, self.sizes, self._shares = paths, sizes, shares
        self.keypoint_count = 0 if keypoints is None else keypoints.shape[1]
        by_image = np.argsort(objects[:, 0], kind="stable")
        owners, self._labels = objects[by_image, :2].astype(np.int32).T
        self._starts = np.searchsorted(owners, np.arange(len(paths) + 1))
        sides = np.tile(sizes[owners, ::-1], 2)
        given = objects[by_image, 2:] / (1 if shares else np.maximum(sides, 1))
        measured = shares | sides.all(axis=1)  # the others are looked at when they are read
        self._boxes = in_order(given)
        if keypoints is not None:
            self._keypoints = keypoints[by_image]
        self.most, counts = options.max_boxes or MAX_BOXES, np.diff(self._starts)
        if counts.max(initial=0) > self.most:
            findings.refuse(
                paths[int(counts.argmax())],
                f"it has {counts.max()} boxes: raise max_boxes, now {self.most}, to that.",
            )
        # A few odd boxes are slips of the hand. Many are boxes of another format.
        over = np.any(np.abs(self._boxes - 0.5) > 0.5 + _OVERHANG, axis=1) & measured
        odd = over | (given != self._boxes).any(axis=1)
        if not options.box_format and odd.sum() > max(1, _ODD_SHARE * len(odd)):
            findings.refuse(
                paths[owners[odd.argmax()]],
                f"it has a box with a negative side or far over its edge, as {odd.sum()} of the "
                f"{len(odd)} boxes are. Set box_format to what their numbers are: 'xyxy', 'xywh' "
                "or 'cxcywh'.",
            )

    def added_to(self, example: Example, index: int) -> Example:
        rows, (height, width) = slice(*self._starts[index : index + 2]), self.sizes[index].tolist()
        size = (height, width) if height else None
        example = Example(example.image, 0, self._boxes[rows], self._labels[rows], size)
        if self._shares:
            points = self._keypoints[rows] if self.keypoint_count else None
            return example._replace(keypoints=points, size_may_be_stale=True)
        if not size:
            return example._replace(boxes_in_pixels=True)
        if self.keypoint_count:  # they name pixels, whose centres are at halves
            centres = self._keypoints[rows] + np.array([0.5, 0.5, 0])
            example = example._replace(keypoints=centres / [width, height, 1])
        return example
