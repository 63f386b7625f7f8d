"""The options of `ImageList`."""

from typing import Annotated, Literal

from pydantic import Field

from jaxaug.data.sources.options import BOXES, MaskRoot, Names, Needs, TableOptions

_SEVERAL = Needs(lambda source: source.label_type == "multi", "has no label_type='multi'")
Given = list[str] | None
"""The class names, where the user or another split has fixed them."""


class ListOptions(TableOptions, MaskRoot):
    label_separator: Annotated[str | None, Field(min_length=1), _SEVERAL] = None
    """For "multi": what stands between the labels in one cell."""
    box_columns: Annotated[Names | None, BOXES] = None
    """For "boxes": the four columns of a box, or the one that has all four numbers."""
    box_origin: Annotated[Literal[0, 1] | None, BOXES] = None
    """The number of the first pixel, by default 0."""
