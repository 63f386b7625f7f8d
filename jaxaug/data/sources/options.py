"""The options that several sources share. Each one's docstring is shown with its source's."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import pydantic
from PIL import ImageColor
from pydantic import Field

from jaxaug._util import limits
from jaxaug.config.schema import Schema
from jaxaug.data.options import Color, Level
from jaxaug.errors import brief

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


def _color_table(given: Any) -> dict[str, int] | bool | None:
    """Each class's number by its colour, written as "#rrggbb"."""
    if given is None or given is False:
        return given
    given = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(given, list | tuple | Mapping) or not given:
        raise ValueError(f"give a list of colours, or a dict of them; got {brief(given)}.")
    table: dict[str, int] = {}
    for pair in given.items() if isinstance(given, Mapping) else enumerate(given):
        color_first = isinstance(given, Mapping) and isinstance(pair[1], numbers.Integral)
        number, color = pair[::-1] if color_first else pair
        color = ImageColor.getrgb(color) if isinstance(color, str) else color
        try:
            number, name = _LEVEL(number), "#{:02x}{:02x}{:02x}".format(*_COLOR(color))
        except pydantic.ValidationError:
            raise ValueError(f"{brief(pair)} is no class and colour, each of 0 to 255.") from None
        if table.setdefault(name, number) != number:
            raise ValueError(f"{name} is the colour of two classes.")
    return table


_LEVEL: Any = pydantic.TypeAdapter(Level).validate_python
_COLOR: Any = pydantic.TypeAdapter(Color).validate_python
Folder = Annotated[str, pydantic.BeforeValidator(_folder)]
Names = Annotated[list[str], pydantic.BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
BOXES = Needs(lambda source: source.max_boxes, "has no boxes")
MASKS = Needs(lambda source: source.has_masks, "gives no masks. For mask files, set mask_root")
_MASK_FILES = Needs(lambda source: source.options.mask_root, "has no mask_root")
KEYPOINTS = Needs(lambda source: source.keypoint_count, "gives no keypoints")
_POSITIONS = Needs(lambda source: source.max_boxes or source.keypoint_count, "has no boxes")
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


class MaskColors(SourceOptions):
    mask_colours: Annotated[Any, pydantic.AfterValidator(_color_table), MASKS] = None
    """For masks in colour: each class's colour in label order, as (red, green, blue), "#ff0000" or
    a grey level. Or a dict from colours to classes, in which 255 ignores a colour. False takes the
    stored numbers as they are, whatever the masks look like."""


class MaskRoot(MaskColors):
    mask_root: Folder | None = None
    """A folder that has each image's mask under the image's name. Adds "mask" to each batch."""
    mask_suffix: Annotated[str, _MASK_FILES] = ""
    """What a mask's name ends with before its extension, such as "_mask"."""
    image_suffix: Annotated[str, _MASK_FILES] = ""
    """What an image's name ends with, and its mask's does not, such as "_leftImg8bit"."""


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
    box_units: Annotated[Literal["pixels", "fractions"], _POSITIONS] = "pixels"
    """Whether stored boxes and keypoints are in "pixels", or "fractions" of the image's sides."""


class FeatureNames(LabelOffset):
    image_feature: str | None = None
    """The name of the image in a record or an item."""
    label_feature: str | None = None
    """The name of the label in a record or an item."""


class ItemOptions(TableOptions, FeatureNames, MaskColors):
    mask_feature: str | None = None
    """The name of the mask in an item, if it is not "mask"."""
    images: Names | None = None
    """The names of more pictures in an item, which get the image's crop. Each may be larger or
    smaller than the image by a whole factor, and stays so."""
    dense: Names | None = None
    """The names of maps of numbers in an item, such as depth. They get the image's crop, may have
    another scale as `images` may, and come as float32."""
    nearest: Names | None = None
    """The names of dense maps whose values are copied and not interpolated, so that holes do not
    bleed."""
