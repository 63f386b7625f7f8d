"""A COCO detection JSON file and its images. Crowds get no box."""

import array
import collections
import functools
import json
import os
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np

from jaxaug._util import limits
from jaxaug._util.box_formats import as_corners
from jaxaug.data.example import IGNORED, NO_INSTANCE, NUMBER, TEXT, Example
from jaxaug.data.findings import Findings, Numbered
from jaxaug.data.sources.coco import json_schema, segmentations
from jaxaug.data.sources.coco.json_schema import Annotation, Category, Entries, Image, same_id
from jaxaug.data.sources.common import finding_files
from jaxaug.data.sources.common.box_table import BoxTable
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.options import KEYPOINTS, BoxFormat, MaskRoot, Root
from jaxaug.data.sources.place import Place
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, brief, suggest

ById = dict[Any, int]
_LEFT = re.compile(r"(left)|(?<![a-z])l(?![a-z])")
_REFUSED = -1
"""In place of the index or the label of an entry that is refused, so that it is told only once."""


class CocoOptions(Root, BoxFormat, MaskRoot):
    masks: bool | Literal["instances"] = False
    """True draws the segmentations as a "mask": each class's label plus 1, and 255 on crowds.
    "instances" draws them as "instances": k + 1 for box k, and -1 on crowds."""
    keypoints: Annotated[bool, KEYPOINTS] = False
    """Adds "keypoints" and "keypoint_visible" to each batch."""


class Coco(Files):
    """Boxes, masks and keypoints in COCO's format.

    Args:
        source: The JSON file. Without `root`, its images are beside it, in images/, or where COCO's
            own archives put them.

    Example:
        >>> jaxaug.data.Coco("coco/train.json", root="coco/images", masks=True).class_names
        ['cat', 'dog']
    """

    options: CocoOptions
    file_endings = (".json",)

    @classmethod
    def classes_at(cls, path: str, options: CocoOptions) -> list[str]:
        entries = Entries(path, "categories", json_schema.read_categories(path), Findings())
        return _classes(entries, None)[0]

    def find_files(self, place: Place) -> None:
        path, options, findings = place.path, self.options, self.findings
        self.has_masks = self.masks_show_classes = options.masks is True
        self.has_instances = options.masks == "instances"
        if self.has_masks and (options.mask_root or options.mask_colours is not None):
            raise InputError("masks=True draws the masks: leave out mask_root and mask_colours.")
        content = json_schema.read_file(path)
        categories = Entries(path, "categories", content.categories, findings)
        names, label_of = _classes(categories, options.class_names)
        if self.has_masks and len(names) >= IGNORED:
            raise InputError(f"{path} has {len(names)} classes; masks hold {IGNORED - 1}.")
        listed = Entries(path, "images", content.images, findings)
        places, images, index_of = _images(listed, options)
        objects = _Objects(images, index_of, label_of, options)
        annotations = Entries(path, "annotations", content.annotations or [], findings)
        crowds = list[int]()
        for number, annotation in annotations.read(Annotation):
            try:
                objects.add(number, annotation)
                crowds += [number] if annotation.iscrowd and not options.masks else []
            except InputError as error:
                annotations.refuse(number, str(error))
        findings.pass_over("are crowds", Numbered(f"{path}, annotation", np.array(crowds)))
        table = objects.table(path, findings)
        paths = _paths(path, [image.file_name for image in images], options, findings)
        for index, earlier in _repeated_files(paths, table):
            reason = f"file_name {paths[index]!r} is also that of id {brief(images[earlier].id)}"
            listed.refuse(places[index], f"{reason}, with other boxes.")
        sizes = np.array([(image.height, image.width) for image in images], int).reshape(-1, 2)
        boxes = BoxTable(paths, sizes, table, options, findings, objects.keypoints())
        self.take_boxes(boxes, names)
        self._regions = objects.regions()
        self.category_ids = _category_ids(categories, label_of, len(names))
        self._ids = [_as_written(image.id) for image in images]
        fit = all(isinstance(own, int) and abs(own) < 2**31 for own in self._ids)
        self.image_id_form = NUMBER if fit else TEXT  # JAX has 32 bits
        self.flip_pairs = _flip_pairs(categories) if self.keypoint_count else ()

    def read(self, index: int) -> Example:
        example, regions = super().read(index), self._regions.get(index, ())
        example = example._replace(image_id=self._ids[index])
        if not (self.options.masks and example.size):
            return example
        draw = functools.partial(segmentations.class_map, regions, *example.size)
        if self.has_instances:
            return example._replace(instances=functools.partial(draw, np.int32))
        return example._replace(mask=draw)


def _as_written(own: Any) -> int | str:
    """pycocotools tells 7 from "7", but not from 7.0."""
    if isinstance(own, float):
        return int(own) if own.is_integer() else str(own)
    return own


def _category_ids(categories: Entries, label_of: ById, count: int) -> list[Any]:
    id_of = {label_of[same_id(x.id)]: _as_written(x.id) for _, x in categories.read(Category)}
    return [id_of.get(label) for label in range(count)]


def _flip_pairs(categories: Entries) -> list[tuple[int, int]]:
    """By the keypoints' names, such as left_eye and right_eye, where all categories agree."""
    found = set()
    for _, category in categories.read(Category):
        if isinstance(category.keypoints, list) and category.keypoints:
            names = [str(name).lower() for name in category.keypoints]
            mirrored = (_LEFT.sub(lambda x: "right" if x[1] else "r", name) for name in names)
            pairs = ((i, names.index(x)) for i, x in enumerate(mirrored) if x in names)
            found.add(tuple(pair for pair in pairs if pair[0] != pair[1]))
    return list(found.pop()) if len(found) == 1 else []


def _classes(entries: Entries, given: Sequence[str] | None) -> tuple[list[str], ById]:
    """The class names, in the order of the ids unless they are given, and each id's label."""
    name_of, place_of = dict[Any, str](), dict[Any, int]()
    for place, category in entries.read(Category):
        own, name = same_id(category.id), str(category.name).strip()
        if name_of.setdefault(own, name) != name:
            entries.refuse(place, f"{name!r} has the id of {name_of[own]!r}.")
        place_of[own] = place
    ids = sorted(name_of, key=lambda own: (isinstance(own, str), own))
    names, label_of = [name_of[own] for own in ids], dict.fromkeys(entries.refused_ids, _REFUSED)
    given = given and [name.strip() for name in given]
    if given is None or list(given) == names:
        return names, label_of | {own: label for label, own in enumerate(ids)}
    labels, counts = {name: label for label, name in enumerate(given)}, collections.Counter(given)
    for own, name in name_of.items():
        label_of[own] = labels[name] if counts[name] == 1 else _REFUSED
        if counts[name] > 1:
            entries.refuse(place_of[own], f"the name {name!r} is twice in class_names.")
        elif not counts[name]:
            entries.refuse(place_of[own], f"unknown class {name!r}. {suggest(name, given)}")
    return list(given), label_of


def _images(entries: Entries, options: CocoOptions) -> tuple[list[int], list[Image], ById]:
    """The sound entries' places in the file, those entries, and each id's index among them."""
    places, images, index_of = list[int](), list[Image](), dict[Any, int]()
    for place, image in entries.read(Image):
        if (earlier := index_of.get(own := same_id(image.id))) is not None:
            first = images[earlier].file_name
            entries.refuse(place, f"{image.file_name!r} has the id of {first!r}.")
        elif options.masks and image.height * image.width >= 2**31:  # pycocotools counts in int32
            entries.refuse(place, "its height and width are too large for a mask.")
        else:
            index_of[own] = len(images)
            places.append(place)
            images.append(image)
    return places, images, dict.fromkeys(entries.refused_ids, _REFUSED) | index_of


class _Objects:
    """Gathers the annotations, in arrays that grow."""

    def __init__(
        self, images: list[Image], index_of: ById, label_of: ById, options: CocoOptions
    ) -> None:
        self._images, self._index_of, self._label_of = images, index_of, label_of
        self._options, self._rows = options, array.array("d")
        self._points, self._point_counts = array.array("f"), array.array("i")
        self._count_of_label: dict[int, int] = {}
        self._regions = collections.defaultdict[int, list[Any]](list)
        self._any_outlined, self._box_counts = False, [0] * len(images)

    def add(self, place: int, annotation: Annotation) -> None:
        if annotation.iscrowd and not self._options.masks:
            return
        index = _looked_up("image_id", annotation.image_id, self._index_of, "images")
        label = _looked_up("category_id", annotation.category_id, self._label_of, "categories")
        if _REFUSED in (index, label):
            return
        box = (0, 0, 0, 0) if annotation.iscrowd else json_schema.BOX(annotation.bbox)
        if self._options.masks:
            self._add_region(place, annotation, index, label, box)
        if not annotation.iscrowd:
            if self._options.keypoints:
                self._add_points(json_schema.KEYPOINTS(annotation.keypoints) or [], label)
            self._rows.extend((index, label, *box))
            self._box_counts[index] += 1

    def _add_region(
        self, place: int, annotation: Annotation, index: int, label: int, box: Sequence[float]
    ) -> None:
        """An object with no outline is not background, so its box is unknown ground, as a crowd."""
        image, shape = self._images[index], bytes(annotation.segmentation)
        outlined = bool(len(segmentations.checked_shape(shape, image.height, image.width)))
        self._any_outlined |= outlined
        if not outlined:
            corners = self._corners(np.array(box, float)).reshape(2, 2)
            (x0, y0), (x1, y1) = corners.clip(0, [image.width, image.height]).tolist()
            shape = json.dumps([[x0, y0, x1, y0, x1, y1, x0, y1]]).encode()
        unknown = bool(annotation.iscrowd) or not outlined
        rank = -unknown, -(json_schema.AREA(annotation.area) or abs(box[2] * box[3])), place
        value = IGNORED if unknown else label + 1
        if self._options.masks == "instances":
            value = NO_INSTANCE if unknown else self._box_counts[index] + 1
        self._regions[index].append((rank, value, shape))

    def _corners(self, boxes: np.ndarray) -> np.ndarray:
        return as_corners(boxes, self._options.box_format or "xywh")

    def _add_points(self, values: list[float | None], label: int) -> None:
        count, rest = divmod(len(values), 3)
        if rest or count > limits.KEYPOINTS or any(not 0 <= (v or 0) <= 3 for v in values[2::3]):
            wanted = f"x, y and a visibility of 0 to 2, for up to {limits.KEYPOINTS} points"
            raise InputError(f"keypoints must be {wanted}; got {brief(values)}.")
        if count and (usual := self._count_of_label.setdefault(label, count)) != count:
            raise InputError(f"keypoints has {count} points, but others of its category {usual}.")
        if None in values:
            if any(values[i + 2] and None in values[i : i + 2] for i in range(0, len(values), 3)):
                raise InputError("keypoints has null for a visible point.")
            values = [value or 0 for value in values]
        self._points.extend(values)  # type: ignore[arg-type]
        self._point_counts.append(count)

    def table(self, path: str, findings: Findings) -> np.ndarray:
        """A row for each box, as `BoxTable` takes them. Also looks at the file as a whole."""
        table = np.frombuffer(self._rows).reshape(-1, 6)
        table[:, 2:] = self._corners(table[:, 2:])
        if len(table) and np.abs(table[:, 2:]).max() <= 1.5 and np.any(table[:, 2:] % 1):
            findings.refuse(path, "every bbox is within a pixel: give pixels, not shares of 0..1.")
        if self._options.masks and not self._any_outlined and not findings.refused:
            findings.refuse(path, "masks are asked for, but no annotation has a segmentation.")
        return table

    def regions(self) -> dict[int, list[segmentations.Region]]:
        """By image. The largest come first, so that what is in front of them stays."""
        return {i: [region[1:] for region in sorted(own)] for i, own in self._regions.items()}

    def keypoints(self) -> np.ndarray | None:
        """An object with fewer points than the most, or none, gets points that are not visible."""
        counts = np.frombuffer(self._point_counts, np.int32)
        if not counts.any():
            return None
        points = np.zeros((len(counts), counts.max(), 3), np.float32)
        given = np.arange(counts.max()) < counts[:, None]
        points[given] = np.frombuffer(self._points, np.float32).reshape(-1, 3)
        return points


def _looked_up(field: str, value: Any, known: dict[Any, int], among: str) -> int:
    if (found := known.get(same_id(value))) is None:
        raise InputError(f"{field} {brief(value)} is the id of none of the {among}.")
    return found


def _paths(path: str, names: list[str], options: CocoOptions, findings: Findings) -> Paths:
    """Looks beside the file, and where COCO's archives unpack: ../val2017 for *_val2017.json."""
    here = os.path.dirname(path)
    split = os.path.splitext(os.path.basename(path))[0].rpartition("_")[2]
    near = [os.path.join(here, *parts) for parts in ((), ("images",), ("..", split))]
    roots, tried = [options.root] if options.root else near, names[: finding_files.TRIED]
    root, locate = finding_files.locator(path, tried, roots, bool(options.root), findings)
    return Paths(root, map(locate, names))


def _repeated_files(paths: Paths, table: np.ndarray) -> list[tuple[int, int]]:
    """Images with the file of an earlier one. With the same boxes, that only repeats it."""
    first_of: dict[str, int] = {}
    pairs = [(i, first_of.setdefault(paths[i], i)) for i in range(len(paths))]
    pairs = [(index, first) for index, first in pairs if index != first]
    boxes = collections.defaultdict[int, list[Any]](list)
    for index, *row in table[np.isin(table[:, 0], pairs)].tolist():
        boxes[index].append(row)
    return [(index, first) for index, first in pairs if boxes[index] != boxes[first]]
