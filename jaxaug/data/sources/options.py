"""The options that several sources share. Each one's docstring is shown with its source's."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from jaxaug._util import limits
from jaxaug.config.schema import Schema

ALL = "all"
"""The `split` that takes every row."""


@dataclasses.dataclass(frozen=True)
class Needs:
    """Marks an option that a source can follow only if its data has something."""

    is_met: Callable[[Any], object]
    """Takes the opened source."""
    lack: str


def _folder(path: object) -> str:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a zero byte.")
    return str(path)


Folder = Annotated[str, pydantic.BeforeValidator(_folder)]
Names = Annotated[list[str], pydantic.BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
BOXES = Needs(lambda source: source.max_boxes, "has no boxes")
MASKS = Needs(lambda source: source.has_masks, "gives no masks. For mask files, set mask_root")
KEYPOINTS = Needs(lambda source: source.keypoint_count, "gives no keypoints")
_SPLITS = Needs(
    lambda source: source.takes_split or source.options.split == ALL,
    "has no splits. Give that split's own source, or hold a part out with val_fraction",
)


class SourceOptions(Schema):
    model_config = pydantic.ConfigDict(use_attribute_docstrings=True)

    class_names: list[str] | None = None
    """The classes in label order. By default, a validation split has those of the training split
    beside it, as val/ has those of train/. For any other, pass the training split's."""
    num_classes: Annotated[int, Field(ge=1, le=limits.CLASSES)] | None = None
    """How many classes there are. Labels that are numbers are checked against it."""
    label_type: Literal["class", "multi", "float", "text", "boxes", "none"] | None = None
    """One "class" for each image, several ("multi"), numbers ("float"), "text", "boxes" or "none".
    Stating "class" also accepts labels that would be refused as doubtful."""
    _usual_split: str = "train"

    def for_split(self, usual_split: str, **changes: Any) -> Self:
        """A copy. `usual_split` is taken from data with several, unless the user has named one."""
        copy = self.model_copy(update=changes)
        copy._usual_split = usual_split
        return copy


class ClassOrder(SourceOptions):
    class_order: Literal["text", "number"] | None = None
    """Sorts class names as "text", so that 10 is before 2, or by the "number"s in them. By default
    they sort as numbers if all are whole numbers, and as text otherwise."""


class LabelOffset(SourceOptions):
    label_offset: int = 0
    """Subtracted from each stored label. Set it to 1 for labels that count from 1."""


class Splits(SourceOptions):
    split: Annotated[str | None, _SPLITS] = None
    """The split to take from data that has several. By default "train", and "val" in a loader with
    `training=False`. "all" takes every row of a table."""

    @property
    def wanted_split(self) -> str:
        return self.split or self._usual_split


class Root(SourceOptions):
    root: Folder | None = None
    """The folder that the images' paths start from."""


class MaskRoot(SourceOptions):
    mask_root: Folder | None = None
    """A folder that has each image's mask under the image's name. Adds "mask" to each batch."""
    mask_suffix: Annotated[str, MASKS] = ""
    """What a mask's name has after its image's, such as "_mask"."""


class MaxBoxes(SourceOptions):
    max_boxes: Annotated[int | None, Field(ge=1, le=limits.BOXES), BOXES] = None
    """The most boxes that an image may have, by default 100. Each image's are padded to that."""


class BoxFormat(MaxBoxes):
    box_format: Annotated[Literal["xyxy", "xywh", "cxcywh"] | None, BOXES] = None
    """What a stored box's four numbers are, if not the format's usual ones. Batches have "xyxy"."""


class TableOptions(ClassOrder, LabelOffset, Splits, Root, BoxFormat):
    path_column: str | None = None
    """The name of the column that has the images' paths."""
    label_column: str | list[str] | None = None
    """The name of the label column. A list file may have several, for "multi" and "float"."""
    fields: Names | None = None
    """The other columns to pass on to the batch: by default none of a list file, and all of any
    other table. A column that lies on the image, or cannot be batched, must be left out."""
    box_units: Annotated[Literal["pixels", "fractions"], BOXES] = "pixels"
    """Whether stored boxes are in "pixels", or in "fractions" of the image's sides."""


class FeatureNames(LabelOffset):
    image_feature: str | None = None
    """The name of the image in a record or an item."""
    label_feature: str | None = None
    """The name of the label in a record or an item."""


class ItemOptions(TableOptions, FeatureNames):
    mask_feature: str | None = None
    """The name of the mask in an item, if it is not "mask"."""
