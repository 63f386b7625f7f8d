"""Bytes to RGB pixels: plain JPEG by libjpeg-turbo, plain PNG by TensorFlow, the rest by Pillow."""

import contextlib
import functools
import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from PIL import Image, ImageOps

from jaxaug.data import depth
from jaxaug.data.crops import Box
from jaxaug.data.headers import Header, without_png_metadata
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import BrokenImage, Example, Source
from jaxaug.data.tf_setup import tf
from jaxaug.data.unreadable import why_unreadable

_UNWRITTEN = bytes(range(7, 250, 16))


class Job(NamedTuple):
    data: bytes
    header: Header
    window: Box


def decode_jpeg(job: Job) -> np.ndarray | None:
    """The window of a plain JPEG, or None where libjpeg-turbo cannot give it.

    The decoder is told that the image ends with the window, and so passes over the rest.
    """
    data, (height, width, height_at, progressive), window = job
    # Colour is interpolated between rows, and missing scans are made up for from blocks nearby.
    rows = min(height, window.top + window.height + (64 if progressive else 2))
    short = bytearray(data)
    short[height_at : height_at + 2] = rows.to_bytes(2, "big")
    # Once it has forgiven the bytes that are left over, simplejpeg may forgive a fatal error too.
    # The decoder has finished only if it has written over the end of the last row.
    memory, mark = np.empty(rows * width * 3, np.uint8).data, _UNWRITTEN[: width * 3]
    memory[-len(mark) :] = mark
    try:
        pixels = simplejpeg.decode_jpeg(short, buffer=memory, strict=False)
    except ValueError:
        return None
    return None if memory[-len(mark) :] == mark else window.of(pixels)


def decode_pngs(jobs: Sequence[Job]) -> list[np.ndarray | None]:
    """The window of each plain PNG, or None where TensorFlow refuses one."""
    if not jobs:
        return []
    files, _, windows = zip(*jobs, strict=True)
    try:
        flat = _png_decoder()(tf.constant(files), tf.constant(np.array(windows, np.int32)))
    except tf.errors.OpError:
        return [None] if len(jobs) == 1 else [decode_pngs([job])[0] for job in jobs]
    ends = np.cumsum([window.height * window.width * 3 for window in windows])
    parts = np.split(np.asarray(memoryview(flat)), ends[:-1])  # .numpy() would copy
    return [part.reshape(*window[2:], 3) for part, window in zip(parts, windows, strict=True)]


@functools.cache
def _png_decoder() -> Any:
    """A graph from files and windows to their pixels, end to end in one vector."""

    def one(data: Any, window: Any) -> Any:
        start, extent = [window[0], window[1], 0], [window[2], window[3], 3]
        return tf.reshape(tf.slice(tf.io.decode_png(data, 3), start, extent), [-1])

    def many(files: Any, windows: Any) -> Any:
        count = tf.size(files)
        _, parts = tf.while_loop(
            lambda i, parts: i < count,
            lambda i, parts: (i + 1, parts.write(i, one(files[i], windows[i]))),
            (0, tf.TensorArray(tf.uint8, count, element_shape=[None], infer_shape=False)),
            parallel_iterations=1,
        )
        return parts.concat()

    with tf.init_scope():
        return tf.function(many, autograph=False).get_concrete_function(
            tf.TensorSpec([None], tf.string), tf.TensorSpec([None, 4], tf.int32)
        )


def check_pixels(height: int, width: int, options: SourceOptions) -> None:
    if height * width > options.max_pixels:
        raise BrokenImage(
            f"its header claims {width}x{height} pixels, over max_pixels={options.max_pixels}"
        )


def decode_example(
    source: Source, index: int, example: Example, options: SourceOptions
) -> np.ndarray:
    """An example's whole image. What is doubtful about it goes to the source's findings."""

    def doubt(kind: str, sentence: str) -> None:
        if kind in ("turned", "sideways"):
            # Of a photo on its side, the annotated size tells which way it was seen.
            if not (len(example.boxes) or example.mask) or (kind == "sideways" and example.size):
                return
            kind = "exif"
        source.findings.doubt(kind, f"{source.name(index)} {sentence}")

    image = example.image
    return decode_any(image, options, doubt) if isinstance(image, bytes) else image


def decode_any(
    data: bytes, options: SourceOptions, doubt: depth.Doubt = lambda kind, sentence: None
) -> np.ndarray:
    """The whole of any file that Pillow opens, as (H, W, 3) uint8. Alpha is dropped."""
    if not data:
        raise BrokenImage("the file is empty")
    try:
        with failing_as_broken(data):
            image = open_image(data)
            deep_colour = depth.is_deep_colour(image)
            pixels = _pixels(image, options, doubt)
            if deep_colour and options.pixel_range:
                depth.read_low_bytes(image := open_image(data))
                pixels = pixels.astype(np.uint16) << 8 | _pixels(image, options, doubt)
            elif deep_colour:
                depth.doubt_if_dim(int(pixels.max()) << 8 | 255, doubt)
            return _as_rgb(pixels, options, doubt)
    except BrokenImage as error:
        if "MAX_TEXT" in str(error) and len(bare := without_png_metadata(data)) < len(data):
            return decode_any(bare, options, doubt)  # a large colour profile, which is not used
        raise


def decode_opened(image: Image.Image, options: SourceOptions, doubt: depth.Doubt) -> np.ndarray:
    """As `decode_any`, for a Pillow image of the user's."""
    with failing_as_broken(image):
        return _as_rgb(_pixels(image, options, doubt), options, doubt)


@contextlib.contextmanager
def failing_as_broken(given: bytes | Image.Image) -> Iterator[None]:
    try:
        yield
    except BrokenImage:
        raise
    except Exception as error:  # Pillow's decoders raise a dozen kinds on damaged files
        if isinstance(error, Image.UnidentifiedImageError) and isinstance(given, bytes):
            raise BrokenImage(why_unreadable(given)) from None
        raise BrokenImage(f"cannot be decoded: {error}") from None


def _as_rgb(pixels: np.ndarray, options: SourceOptions, doubt: depth.Doubt) -> np.ndarray:
    if pixels.dtype != np.uint8:
        pixels = depth.to_levels(pixels, options.pixel_range, doubt)
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=-1)


def _pixels(image: Image.Image, options: SourceOptions, doubt: depth.Doubt) -> np.ndarray:
    """RGB, or the values of a deep grey image, which convert() would clip."""
    check_pixels(image.height, image.width, options)
    image.load()
    if options.exif and (turned := upright(image)) is not image:
        doubt(
            "turned" if turned.size == image.size else "sideways",
            "is turned or mirrored by its EXIF orientation, and its boxes or mask are taken as "
            "drawn after that. If they were drawn on the stored pixels, set exif=False.",
        )
        image = turned
    if "transparency" in image.info:  # convert() would apply it, or warn
        image = image.copy()
        del image.info["transparency"]
    return np.asarray(image if depth.is_deep_grey(image) else image.convert("RGB"))


def open_image(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data))
    except Image.DecompressionBombError:
        # Pillow's limit is a global, and below a 200-megapixel phone's. `max_pixels` rules here.
        for factory, accepts in Image.OPEN.values():
            if accepts and accepts(data[:16]) is True:
                return factory(io.BytesIO(data), "")
        raise


def upright(image: Image.Image) -> Image.Image:
    try:
        return (
            ImageOps.exif_transpose(image) if image.getexif().get(0x0112) in range(2, 9) else image
        )
    except Exception:  # damaged metadata does not make the picture unusable
        return image
