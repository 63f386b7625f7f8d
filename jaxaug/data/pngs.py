"""Plain PNGs, which TensorFlow decodes many at a time, outside Python's lock."""

import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxaug.data.tf_setup import tf

_PNG = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2


def _header(data: bytes) -> tuple[int, ...]:
    """A PNG's width, height, bits and colour type, or zeros."""
    is_png = data.startswith(_PNG) and len(data) > 26
    return struct.unpack_from(">IIBB", data, 16) if is_png else (0, 0, 0, 0)


def plain_size(data: bytes) -> tuple[int, int] | None:
    """Of a whole, upright, 8-bit, grey or RGB PNG, which TensorFlow reads as Pillow would."""
    width, height, bits, colour_type = _header(data)
    whole = height and width and data.endswith(b"IEND\xaeB`\x82")
    if not (whole and bits == 8 and colour_type in (_GREY, _RGB)):
        return None
    return None if b"tRNS" in data or may_be_turned(data) else (height, width)


def may_be_turned(data: bytes) -> bool:
    """False for a PNG that surely has no EXIF orientation."""
    return b"eXIf" in data or b"Raw profile" in data or b"tiff:Orientation" in data


def deep_size(data: bytes) -> tuple[int, int] | None:
    """Of a 16-bit PNG with more than one channel."""
    width, height, bits, colour_type = _header(data)
    return (height, width) if bits == 16 and colour_type != _GREY else None


def decode(files: Sequence[bytes]) -> list[np.ndarray | None]:
    """Each plain PNG as RGB, or None where TensorFlow refuses one."""
    if not files:
        return []
    try:
        flat = _decoder()(tf.constant(files))
    except tf.errors.OpError:
        return [None] if len(files) == 1 else [decode([file])[0] for file in files]
    sizes = [_header(file)[1::-1] for file in files]
    ends = np.cumsum([3 * height * width for height, width in sizes])
    parts = np.split(np.asarray(memoryview(flat)), ends[:-1])  # .numpy() would copy
    return [part.reshape(*size, 3) for part, size in zip(parts, sizes, strict=True)]


@functools.cache
def _decoder() -> Any:
    """A graph from files to their pixels, end to end in one vector."""

    def many(files: Any) -> Any:
        def one(i: Any, parts: Any) -> Any:
            return i + 1, parts.write(i, tf.reshape(tf.io.decode_png(files[i], 3), [-1]))

        count = tf.size(files)
        empty = tf.TensorArray(tf.uint8, count, element_shape=[None], infer_shape=False)
        return tf.while_loop(lambda i, _: i < count, one, (0, empty), parallel_iterations=1)[
            1
        ].concat()

    with tf.init_scope():
        return tf.function(many, autograph=False).get_concrete_function(
            tf.TensorSpec([None], tf.string)
        )


def without_metadata(data: bytes) -> bytes:
    """A PNG less its colour profile and its texts, which Pillow refuses if they are large."""
    kept, start = [data[: len(_PNG)]], len(_PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if data[start + 4 : start + 8] not in (b"iCCP", b"zTXt", b"iTXt", b"tEXt"):
            kept.append(data[start:end])
        start = end
    return b"".join(kept)
