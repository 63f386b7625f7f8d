"""The base of the sources whose images are files of their own."""

import os
from collections.abc import Sequence

import numpy as np

from jaxaug.data.example import Example
from jaxaug.data.native.jobs import FILE, Stored
from jaxaug.data.sources.common.box_table import BoxTable
from jaxaug.data.sources.common.mask_files import mask_files
from jaxaug.data.sources.common.masks import Masks
from jaxaug.data.sources.options import MaskRoot
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Reading, Source
from jaxaug.data.storage.filesystem import read_file
from jaxaug.data.storage.paths import Paths, ids_of_files


class Files(Source):
    """Image files, each with a class or with boxes, and with a mask if `mask_root` is set."""

    options: MaskRoot
    _boxes: BoxTable | None = None
    _masks: Paths | None = None

    def find_files(self, place: Place) -> None:
        """Calls `take_files` or `take_boxes`."""
        raise NotImplementedError

    def take_files(
        self,
        paths: Paths,
        labels: Sequence[int] | np.ndarray | None = None,
        class_names: list[str] | None = None,
    ) -> None:
        self.paths, self.class_names, self.has_labels = paths, class_names, labels is not None
        self._labels = np.array(np.zeros(len(paths)) if labels is None else labels, np.int32)

    def take_boxes(self, boxes: BoxTable, class_names: list[str]) -> None:
        self.take_files(boxes.paths, None, class_names)
        self._boxes, self.max_boxes, self.keypoint_count = boxes, boxes.most, boxes.keypoint_count

    def open(self, source: Place) -> None:
        self.find_files(source)
        if self.options.mask_root:
            self._masks = mask_files(self.paths, self.options, self.findings)
            self.has_masks, self.masks_show_classes = True, False

    def prepare(self, reading: Reading) -> None:
        super().prepare(reading)
        if self._masks:
            self._read_mask = Masks(
                len(self), self._masks.__getitem__, reading.options, self.options
            )

    def __len__(self) -> int:
        return len(self.paths)

    def name(self, index: int) -> str:
        return self.paths[index]

    def read(self, index: int) -> Example:
        example = Example(read_file(path := self.paths[index]), int(self._labels[index]))
        if self._boxes:
            example = self._boxes.added_to(example, index)
        if self._masks:
            mask, read = self._masks[index], self._read_mask
            return example._replace(mask=lambda: read(mask, path), mask_name=f"its mask {mask}")
        return example

    def stored(self, indices: np.ndarray) -> Stored | None:
        if self.has_targets or self.fields or self.label_type != "class":
            return None
        folder = os.fsencode(os.path.join(self.paths.root, ""))
        return Stored(FILE, self.paths.addresses(indices), folder)

    def stored_labels(self, indices: np.ndarray, found: np.ndarray) -> np.ndarray:
        return self._labels[indices]

    def label_codes(self) -> np.ndarray:
        return self._labels

    def file_ids(self) -> np.ndarray:
        return ids_of_files(self.paths)

    def mask_ids(self) -> np.ndarray | None:
        return ids_of_files(self._masks) if self._masks else None
