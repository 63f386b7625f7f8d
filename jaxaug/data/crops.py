"""The crops: which part of an image goes where on the output. No pixels are touched here."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxaug import resizing
from jaxaug.data.options import LoaderOptions
from jaxaug.data.tf_setup import tf
from jaxaug.resizing import PLAIN

_TRIES = 10

NextUniform = Callable[[], float]
"""Gives the next random number in [0, 1)."""


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    def of(self, image: np.ndarray) -> np.ndarray:
        """A view of that part of `image`."""
        return image[self.top : self.top + self.height, self.left : self.left + self.width]


class Placement(NamedTuple):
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
    """Chooses placements for outputs of one size. Each crop is the method of its name."""

    size: tuple[int, int]
    options: LoaderOptions
    training: bool

    @functools.cached_property
    def kind(self) -> str:
        return self.options.crop or ("random_resized" if self.training else "resize_center")

    def __call__(self, height: int, width: int, rng: NextUniform) -> Placement:
        return getattr(self, self.kind)(height, width, rng)

    def random_resized(self, height: int, width: int, rng: NextUniform) -> Placement:
        """torchvision's RandomResizedCrop."""
        (narrowest, widest), (least, most) = self.options.aspect, self.options.area
        size = height, width
        for _ in range(_TRIES):
            area, aspect = least + (most - least) * rng(), narrowest * (widest / narrowest) ** rng()
            rows, columns = resizing.window_sides(size, area, aspect, PLAIN)
            if resizing.fits(size, rows, columns):
                top = resizing.up_to(height - rows, rng(), PLAIN)
                left = resizing.up_to(width - columns, rng(), PLAIN)
                return self._filling(Box(top, left, rows, columns))
        return self._filling(Box(*resizing.central_window(size, self.options.aspect, PLAIN)))

    def distorted_box(self, height: int, width: int, rng: NextUniform) -> Placement:
        """TensorFlow's sampler, which gives the whole image when no box fits."""
        begin, extent, _ = tf.raw_ops.StatelessSampleDistortedBoundingBox(
            image_size=[height, width, 3],
            bounding_boxes=[[[0.0, 0.0, 1.0, 1.0]]],
            min_object_covered=self.options.min_object_covered,
            seed=[int(rng() * 2**31), int(rng() * 2**31)],
            aspect_ratio_range=self.options.aspect,
            area_range=self.options.area,
            max_attempts=self.options.max_attempts,
        )
        window = Box(*begin.numpy()[:2].tolist(), *extent.numpy()[:2].tolist())
        if window == (0, 0, height, width) and self.options.fallback == "center":
            return self.resize_center(height, width, rng)
        return self._filling(window)

    def resize_center(self, height: int, width: int, rng: NextUniform) -> Placement:
        """Resizes until the image covers size / crop_fraction, then takes the centre."""
        if self.options.crop_first:
            scale = self.options.crop_fraction * min(height / self.size[0], width / self.size[1])
            rows, columns = (max(1, int(side * scale + 1e-6)) for side in self.size)
            top, left = (height - rows + 1) // 2, (width - columns + 1) // 2
            return self._filling(Box(top, left, rows, columns))
        rows, columns = (math.floor(side / self.options.crop_fraction) for side in self.size)
        if rows * width >= columns * height:
            columns = rows * width // height
        else:
            rows = columns * height // width
        top, left = round((rows - self.size[0]) / 2), round((columns - self.size[1]) / 2)
        return Placement(Box(0, 0, height, width), Box(-top, -left, rows, columns))

    def fixed(self, height: int, width: int, rng: NextUniform) -> Placement:
        """No resampling: anywhere in the padded image in training, else the centre."""
        spans = []
        for side, wanted in zip((height, width), self.size, strict=True):
            spare = side - wanted
            start = round(spare / 2) if spare >= 0 else -(-spare // 2)
            if self.training:
                # Padding so wide that the output could miss the image is cut back.
                padding = min(self.options.padding, min(side, wanted) - 1)
                offset = resizing.up_to(abs(spare) + 2 * padding, rng(), PLAIN)
                start = min(spare, 0) - padding + offset
            first = max(start, 0)
            spans.append((first, first - start, min(start + wanted, side) - first))
        (top, to_top, rows), (left, to_left, columns) = spans
        return Placement(Box(top, left, rows, columns), Box(to_top, to_left, rows, columns))

    def letterbox(self, height: int, width: int, rng: NextUniform) -> Placement:
        """The whole image at its own aspect, centred, with the rest filled."""
        target = resizing.letterbox((height, width), self.size)
        return Placement(Box(0, 0, height, width), Box(*target))

    def stretch(self, height: int, width: int, rng: NextUniform) -> Placement:
        """The whole image, at the output's aspect."""
        return self._filling(Box(0, 0, height, width))

    def _filling(self, window: Box) -> Placement:
        return Placement(window, self._whole)

    @functools.cached_property
    def _whole(self) -> Box:
        return Box(0, 0, *self.size)
