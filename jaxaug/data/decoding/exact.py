"""What an exact pack stores for an image: the quickest bytes that decode to the same pixels."""

import contextlib
import io
from collections.abc import Iterator

import numpy as np
from PIL import Image

from jaxaug.data.decoding import pillow_pixels
from jaxaug.data.decoding.decode import decode_any, open_image
from jaxaug.data.decoding.orientation import TAG, orientation_of
from jaxaug.data.example import BrokenImage, Example
from jaxaug.data.options import ReadOptions
from jaxaug.errors import InputError

_LARGEST_RAW = 200_000  # bytes. Above it the space counts for more than a PNG's decoding
_START, _METADATA = b"\xff\xd8", b"\xff\xe1"


def exact_file(example: Example, pixels: np.ndarray, max_pixels: int) -> tuple[bytes, str] | None:
    """A file that gives `pixels` with no option set, and its format. None for raw pixels.

    Each form is decoded and compared, so one that an option has changed is stored as it came out.
    """
    options = ReadOptions(max_pixels=max_pixels)
    as_read = example._replace(size=pixels.shape[:2] if len(example.boxes) else None)
    for data, kind in _forms(example.image) if isinstance(example.image, bytes) else ():
        with contextlib.suppress(BrokenImage, InputError):
            if np.array_equal(decode_any(data, options, example=as_read), pixels):
                return data, kind
    if pixels.nbytes <= _LARGEST_RAW:
        return None
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue(), "png"


def _forms(data: bytes) -> Iterator[tuple[bytes, str]]:
    """The best first. A deep file has none: its levels depend on the other files of its source."""
    try:
        image = open_image(data)
    except (OSError, ValueError):
        return
    if data.startswith(_START) and (tiled := with_tiles(data)):
        yield tiled, "jpeg"
        if (orientation := orientation_of(image)) > 1:
            (exif := Image.Exif())[TAG] = orientation
            note = exif.tobytes()
            yield _START + _METADATA + (len(note) + 2).to_bytes(2) + note + tiled[2:], "jpeg"
    if not pillow_pixels.is_deep(image):
        yield data, (image.format or "").lower()


def with_tiles(data: bytes) -> bytes:
    """A JPEG with restart markers and optimised tables. Empty if that would double its size."""
    from jaxaug.data.native import libjpeg  # which imports Numba
    from jaxaug.data.native.transcode import transcode

    if not libjpeg.LIBRARY:
        return b""
    out = np.empty(2 * len(data) + 4096, np.uint8)
    return out[: transcode.wait()(np.frombuffer(data, np.uint8), out)].tobytes()
