"""The work that TensorFlow does for a batch, many images in one call and outside Python's lock."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.decoding import png
from jaxaug.data.options import LoaderOptions


def decode_pngs(files: Sequence[bytes]) -> list[np.ndarray | None]:
    """Each plain PNG as RGB, or None where TensorFlow refuses one."""
    if not files:
        return []
    try:
        flat = _png_decoder()(tf.constant(files))
    except tf.errors.OpError:
        return [None] if len(files) == 1 else [decode_pngs([file])[0] for file in files]
    sizes = [png.header(file)[1::-1] for file in files]
    ends = np.cumsum([3 * height * width for height, width in sizes])
    parts = np.split(np.asarray(memoryview(flat)), ends[:-1])  # .numpy() would copy
    return [part.reshape(*size, 3) for part, size in zip(parts, sizes, strict=True)]


@functools.cache
def _png_decoder() -> Any:
    """A graph from files to their pixels, end to end in one vector."""

    def many(files: Any) -> Any:
        def one(i: Any, parts: Any) -> Any:
            return i + 1, parts.write(i, tf.reshape(tf.io.decode_png(files[i], 3), [-1]))

        count = tf.size(files)
        empty = tf.TensorArray(tf.uint8, count, element_shape=[None], infer_shape=False)
        _, parts = tf.while_loop(lambda i, _: i < count, one, (0, empty), parallel_iterations=1)
        return parts.concat()

    return _graph(many, tf.TensorSpec([None], tf.string))


def distorted_boxes(options: LoaderOptions, sizes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """TensorFlow's windows for (N, 2) sizes. It gives the whole image when no box fits."""
    seeds = (uniforms[:, :2] * 2**31).astype(np.int32)
    limits = options.min_object_covered, options.aspect, options.area, options.max_attempts
    return _sampler(*limits)(tf.constant(sizes, tf.int32), tf.constant(seeds)).numpy()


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

    return _graph(many, *[tf.TensorSpec([None, 2], tf.int32)] * 2)


def _graph(function: Any, *inputs: Any) -> Any:
    with tf.init_scope():
        return tf.function(function, autograph=False).get_concrete_function(*inputs)
