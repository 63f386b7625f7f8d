"""Random geometric transforms."""

import dataclasses

from jaxaug.transforms import layers
from jaxaug.transforms.base import Transform
from jaxaug.transforms.compose import RandomApply


@dataclasses.dataclass(frozen=True)
class HorizontalFlip(RandomApply):
    """Mirrors each image left to right with probability `p`."""

    transform: Transform = dataclasses.field(default=layers.flipX, init=False, repr=False)
