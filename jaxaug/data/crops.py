"""What is cut from each image: one output, or several views. native/windows.py has the crops."""

import functools
from typing import Any, NamedTuple

import numpy as np

from jaxaug.data.native import jobs
from jaxaug.data.options import LoaderOptions, View
from jaxaug.data.tf_setup import tf

RANDOM = ("random_resized", "random_clamped", "distorted_box")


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


class Output(NamedTuple):
    size: tuple[int, int]
    options: LoaderOptions
    training: bool

    @property
    def crop(self) -> str:
        return self.options.crop or ("random_resized" if self.training else "resize_center")

    def row(self) -> tuple[Any, ...]:
        """For a table of `jobs.VIEW`."""
        options = self.options
        return (
            *(0, *self.size, options.channels),
            *(jobs.CROPS.index(self.crop), jobs.FILTERS.index(options.interpolation)),
            *(self.training, options.crop_first, options.fallback == "center"),
            *(options.padding, options.fill, options.antialias),
            *(*options.area, *options.aspect, options.crop_fraction),
        )

    def distorted_boxes(self, sizes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """TensorFlow's windows for (N, 2) sizes. It gives the whole image when no box fits."""
        options, seeds = self.options, (uniforms[:, :2] * 2**31).astype(np.int32)
        limits = options.min_object_covered, options.aspect, options.area, options.max_attempts
        return _sampler(*limits)(tf.constant(sizes, tf.int32), tf.constant(seeds)).numpy()


def outputs_of(options: LoaderOptions, size: tuple[int, int], training: bool) -> list[Output]:
    """One for each view, in their order."""
    outputs = []
    for view in options.views or [View()]:
        own = view.model_dump(exclude={"count", "size"}, exclude_none=True)
        outputs += [
            Output(view.size or size, options.model_copy(update=own), training)
        ] * view.count
    return outputs


@functools.lru_cache(64)
def _sampler(covered: float, aspect: Any, area: Any, attempts: int) -> Any:
    """A graph for many images, since each call from Python costs more than a draw."""

    def one(size_and_seed: Any) -> Any:
        size, seed = size_and_seed
        begin, extent, _ = tf.raw_ops.StatelessSampleDistortedBoundingBox(
            image_size=tf.concat([size, [3]], 0),
            bounding_boxes=[[[0.0, 0.0, 1.0, 1.0]]],
            min_object_covered=covered,
            seed=seed,
            aspect_ratio_range=aspect,
            area_range=area,
            max_attempts=attempts,
        )
        return tf.concat([begin[:2], extent[:2]], 0)

    def many(sizes: Any, seeds: Any) -> Any:
        return tf.map_fn(one, (sizes, seeds), parallel_iterations=1, fn_output_signature=tf.int32)

    with tf.init_scope():
        pairs = tf.TensorSpec([None, 2], tf.int32)
        return tf.function(many, autograph=False).get_concrete_function(pairs, pairs)
