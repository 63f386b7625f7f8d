"""The crops: which part of an image goes where on the output. No pixels are touched here."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxaug.data.options import LoaderOptions
from jaxaug.data.tf_setup import tf

_TRIES = 10

Dice = Callable[[], float]
"""Gives the next random number in [0, 1)."""


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    def of(self, image: np.ndarray) -> np.ndarray:
        """A view of that part of `image`."""
        return image[self.top : self.top + self.height, self.left : self.left + self.width]


class Cut(NamedTuple):
    """`window` of the image is resized onto `target` of the output, which it may overhang."""

    window: Box
    target: Box

    def move(self, boxes: np.ndarray) -> np.ndarray:
        """Takes (N, 4) xyxy boxes from the image's pixels to the output's, inside the window."""
        top, left, height, width = self.window
        corners = np.clip(boxes.reshape(-1, 2, 2), [left, top], [left + width, top + height])
        return self.move_points(corners)[0].reshape(-1, 4)

    def move_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where (..., 2) points of the image lie on the output, and which are in the window."""
        window, target = self
        shares = (points - [window.left, window.top]) / [window.width, window.height]
        inside = np.all((shares >= 0) & (shares <= 1), axis=-1)
        return shares * [target.width, target.height] + [target.left, target.top], inside


@dataclasses.dataclass(frozen=True)
class Cropper:
    """Chooses cuts for outputs of one size. Each crop is the method of its name."""

    size: tuple[int, int]
    options: LoaderOptions
    training: bool

    @functools.cached_property
    def kind(self) -> str:
        return self.options.crop or ("random_resized" if self.training else "resize_center")

    def __call__(self, height: int, width: int, dice: Dice) -> Cut:
        return getattr(self, self.kind)(height, width, dice)

    def random_resized(self, height: int, width: int, dice: Dice) -> Cut:
        """torchvision's RandomResizedCrop."""
        (narrowest, widest), (least, most) = self.options.aspect, self.options.area
        for _ in range(_TRIES):
            area = height * width * (least + (most - least) * dice())
            aspect = narrowest * (widest / narrowest) ** dice()
            rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = _up_to(height - rows, dice), _up_to(width - columns, dice)
                return self._filling(Box(top, left, rows, columns))
        rows = max(1, min(height, round(width / narrowest)))
        columns = max(1, min(width, round(height * widest)))
        return self._filling(Box((height - rows) // 2, (width - columns) // 2, rows, columns))

    def distorted_box(self, height: int, width: int, dice: Dice) -> Cut:
        """TensorFlow's sampler as the Flax example calls it, with its centre crop on failure."""
        begin, extent, _ = tf.raw_ops.StatelessSampleDistortedBoundingBox(
            image_size=[height, width, 3],
            bounding_boxes=[[[0.0, 0.0, 1.0, 1.0]]],
            min_object_covered=0.1,
            seed=[_up_to(2**31 - 1, dice), _up_to(2**31 - 1, dice)],
            aspect_ratio_range=self.options.aspect,
            area_range=self.options.area,
            max_attempts=_TRIES,
        )
        window = Box(*begin.numpy()[:2].tolist(), *extent.numpy()[:2].tolist())
        if window == (0, 0, height, width):
            return self.resize_center(height, width, dice)
        return self._filling(window)

    def resize_center(self, height: int, width: int, dice: Dice) -> Cut:
        """Resizes until the image covers size / crop_fraction, then takes the centre."""
        rows, columns = (math.floor(side / self.options.crop_fraction) for side in self.size)
        if rows * width >= columns * height:
            columns = rows * width // height
        else:
            rows = columns * height // width
        top, left = round((rows - self.size[0]) / 2), round((columns - self.size[1]) / 2)
        return Cut(Box(0, 0, height, width), Box(-top, -left, rows, columns))

    def fixed(self, height: int, width: int, dice: Dice) -> Cut:
        """No resampling: anywhere in the padded image in training, else the centre."""
        spans = []
        for side, wanted in zip((height, width), self.size, strict=True):
            spare = side - wanted
            start = round(spare / 2) if spare >= 0 else -(-spare // 2)
            if self.training:
                # Padding so wide that the output could miss the image is cut back.
                padding = min(self.options.padding, min(side, wanted) - 1)
                start = min(spare, 0) - padding + _up_to(abs(spare) + 2 * padding, dice)
            first = max(start, 0)
            spans.append((first, first - start, min(start + wanted, side) - first))
        (top, to_top, rows), (left, to_left, columns) = spans
        return Cut(Box(top, left, rows, columns), Box(to_top, to_left, rows, columns))

    def letterbox(self, height: int, width: int, dice: Dice) -> Cut:
        """The whole image at its own aspect, centred, with the rest filled."""
        scale = min(self.size[0] / height, self.size[1] / width)
        rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
        top, left = (self.size[0] - rows) // 2, (self.size[1] - columns) // 2
        return Cut(Box(0, 0, height, width), Box(top, left, rows, columns))

    def _filling(self, window: Box) -> Cut:
        return Cut(window, self._whole)

    @functools.cached_property
    def _whole(self) -> Box:
        return Box(0, 0, *self.size)


def _up_to(highest: int, dice: Dice) -> int:
    return int(dice() * (highest + 1))
