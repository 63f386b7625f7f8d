"""Several sources as one."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from jaxaug.data.example import IGNORED, NUMBER, TEXT, Example
from jaxaug.data.sources.common import class_names
from jaxaug.data.sources.kinds import open_unchecked
from jaxaug.data.sources.options import ClassOrder
from jaxaug.data.sources.source import UNKNOWN, Reading, Source
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import InputError, InputTypeError, brief

# What the parts must agree in, by the words for it in an error.
_ALIKE = {
    "kind of label (see label_type)": lambda x: x.label_type if x.has_labels else "none",
    "names for a label's numbers": lambda x: x.label_type == "float" and x.class_names,
    "boxes": lambda x: bool(x.max_boxes),
    "masks": lambda x: x.has_masks,
    "instances": lambda x: x.has_instances,
    "keypoints": lambda x: (x.keypoint_count, [*x.flip_pairs]),
    "keypoints for each box": lambda x: bool(x.keypoint_count and x.keypoints_per_box),
    "images and dense maps": lambda x: dict(x.paired),
    "clips": lambda x: bool(x.clip_lengths),
    "fields (see fields)": lambda x: dict(x.fields),
}


class MixtureOptions(ClassOrder):
    weights: list[Annotated[float, Field(ge=0)]] | None = None
    """Each source's share of the draws in training, at any scale. By default every example is
    drawn equally often. Evaluation reads each example once."""


class Mixture(Source):
    """Several sources in given shares, with their classes joined by name.

    If one source has all the classes, they keep its order. Otherwise they are sorted.

    Args:
        source: A list of sources, or of anything else that `load` takes.

    Example:
        >>> folder = jaxaug.data.ImageFolder("imagenet/train")
        >>> listed = jaxaug.data.ImageList("labels.csv", root="photos", label_column="species")
        >>> jaxaug.data.Mixture([folder, listed], weights=[0.7, 0.3]).class_names
        ['cat', 'class0', 'class1', 'class2', 'dog']
    """

    options: MixtureOptions
    takes_path = False

    def open(self, source: Sequence[Any]) -> None:
        if not isinstance(source, list | tuple) or not source:
            raise InputTypeError(f"Mixture takes a list of sources, got {brief(source)}.")
        weights, split = self.options.weights, self.options._usual_split
        if weights is not None and (len(weights) != len(source) or not any(weights)):
            wanted = f"one number for each of the {len(source)} sources, and not all 0"
            raise InputError(f"weights needs {wanted}; got {brief(weights)}.")
        self._parts = parts = [open_unchecked(part, {}, split) for part in source]
        self.title, self.given = f"the mixture of {', '.join(x.title for x in parts)}", parts
        self._firsts = [0, *itertools.accumulate(map(len, parts))]
        ranges = itertools.starmap(range, itertools.pairwise(self._firsts))
        self.shares = list(zip(ranges, weights or (), strict=False))
        for part in parts:
            self.findings.add(part.findings)
            self.takes_split |= part.takes_split and not getattr(part.options, "split", None)
            self.is_remote |= part.is_remote
            self.has_shrunk_images |= part.has_shrunk_images
            self.origin_lost = self.origin_lost or part.origin_lost
            self.clip_lengths |= part.clip_lengths
            self.max_boxes = max(self.max_boxes or 0, part.max_boxes or 0) or None
        for (what, of), part in itertools.product(_ALIKE.items(), parts):
            if of(part) != of(parts[0]) and not self.findings.refused:
                raise InputError(
                    f"The sources of a Mixture differ in their {what}: {parts[0].title} has "
                    f"{brief(of(parts[0]))}, and {part.title} has {brief(of(part))}."
                )
        for name in ("has_labels", "label_type", "label_form", "fields", "has_masks"):
            setattr(self, name, getattr(parts[0], name))
        for name in (
            "has_instances",
            "paired",
            "keypoint_count",
            "keypoints_per_box",
            "flip_pairs",
        ):
            setattr(self, name, getattr(parts[0], name))
        self.class_names = self._joined_classes()
        self.masks_show_classes = all(part.masks_show_classes for part in parts)
        self._labels = [self._labels_for(part) for part in parts]
        if self.label_type == "multi":
            self.label_form = (len(self.class_names or ()),), np.float32
        if forms := {part.image_id_form for part in parts} - {None}:
            self.image_id_form = TEXT if TEXT in forms else NUMBER
        self.category_ids = self._joined_category_ids()

    def _joined_category_ids(self) -> list[Any] | None:
        """A class to which two parts give different ids has none."""
        found: list[set[Any]] = [set() for _ in self.class_names or ()]
        for part, labels in zip(self._parts, self._labels, strict=True):
            for label, own in enumerate(part.category_ids or ()):
                found[label if labels is None else labels[label]] |= {own} - {None}
        return [ids.pop() if len(ids) == 1 else None for ids in found] if any(found) else None

    def _joined_classes(self) -> list[str] | None:
        options, lists = self.options, [part.class_names or [] for part in self._parts]
        if options.class_names or self.label_type in ("float", "text"):
            return options.class_names or lists[0] or None
        names = set(itertools.chain(*lists))
        pairs = zip(self._parts, lists, strict=True)
        nameless = [x for x, own in pairs if own == class_names.numbered_classes(len(own))]
        if len(nameless) == len(lists) and (options.num_classes or not all(lists)):
            return class_names.numbered_classes(options.num_classes or 0) or None
        if nameless and not all(map(str.isdecimal, names)):
            raise InputError(
                f"{nameless[0].title} has only numbers for its classes, so they cannot be joined "
                "with the others' by name. Give that source its class_names."
            )
        whole = next((own for own in lists if set(own) == names and not options.class_order), None)
        return whole or class_names.in_order(names, self.title, options, self.findings)

    def _labels_for(self, part: Source) -> np.ndarray | None:
        """The mixture's label for each of a part's own. None where they are the same."""
        own, names = part.class_names, self.class_names
        if not own or not names or not (labels := class_names.renumbering(part.title, own, names)):
            return None
        if self.label_type == "float" or len(set(own)) < len(own) or len(set(names)) < len(names):
            raise InputError(f"Give {part.title} the mixture's class_names, so that they match.")
        can_follow = part.masks_show_classes and len(names) < IGNORED
        if part.has_masks and part.max_boxes and not can_follow:
            raise InputError(
                f"The masks of {part.title} cannot follow its boxes to the mixture's classes. "
                "Give every source the same classes."
            )
        return np.array(labels, np.int32)

    def prepare(self, reading: Reading) -> None:
        if reading.block:
            raise InputError("read_block is for one source. `jaxaug pack` makes one of a Mixture.")
        self._parts = [part.reader(reading) for part in self._parts]

    def objection(self, name: str, value: Any) -> str | None:
        of_parts = [part.objection(name, value) for part in self._parts]
        followed = None in (super().objection(name, value), *of_parts)
        return None if followed else "; and ".join(map(str, of_parts))

    def __len__(self) -> int:
        return self._firsts[-1]

    def _locate(self, index: int) -> tuple[int, int]:
        part = bisect.bisect_right(self._firsts, index) - 1
        return part, index - self._firsts[part]

    def name(self, index: int) -> str:
        part, place = self._locate(index)
        return self._parts[part].name(place)

    def read(self, index: int) -> Example:
        part, place = self._locate(index)
        example, labels = self._parts[part].read(place), self._labels[part]
        count = len(self.class_names or ())
        has_class = self.has_labels and self.label_type == "class"
        if labels is None:
            for label in (*[example.label] * has_class, *example.box_labels.tolist()):
                class_names.check_label(label, count, 0, lambda: self.name(index))
            if self.label_type != "multi":
                return example
            labels = np.arange(len(example.label))
        if self.label_type == "multi":
            hot = np.bincount(labels, example.label, count)
            return example._replace(label=hot.astype(np.float32))
        if (draw := example.mask) and self._parts[part].masks_show_classes:
            values = np.array([0, *labels + 1, *[IGNORED] * (IGNORED - len(labels))], np.uint8)
            example = example._replace(mask=lambda: values[draw()])
        label = int(labels[example.label]) if has_class else example.label
        return example._replace(label=label, box_labels=labels[example.box_labels])

    def extent(self, index: int) -> Extent | None:
        part, place = self._locate(index)
        return self._parts[part].extent(place)

    def label_codes(self) -> np.ndarray:
        codes = [part.label_codes() for part in self._parts]
        for number, labels in enumerate(self._labels):
            if labels is not None and self.label_type == "class":
                codes[number] = np.append(labels, np.int32(UNKNOWN))[codes[number]]
        return np.concatenate(codes)

    def file_ids(self) -> np.ndarray | None:
        return self._joined_ids([part.file_ids() for part in self._parts])

    def mask_ids(self) -> np.ndarray | None:
        return self._joined_ids([part.mask_ids() for part in self._parts])

    def _joined_ids(self, ids: list[np.ndarray | None]) -> np.ndarray | None:
        """The examples of a part that cannot tell its files get ids that no other has."""
        if all(own is None for own in ids):
            return None
        fresh, pairs = np.random.default_rng().integers, zip(ids, self._parts, strict=True)
        return np.concatenate([fresh(2**63, size=len(x)) if i is None else i for i, x in pairs])
