"""Any image file as pixels, by Pillow: for what native/ and pngs.py leave, and for whole images."""

import contextlib
import io
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps

from jaxaug.data import depth, pngs, stored_pixels
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import BrokenImage, Example, Source, check_pixels
from jaxaug.data.unreadable import why_unreadable

# Damaged metadata does not make a picture unusable, and Pillow's warning names no file.
warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF", UserWarning, r"PIL\.")
_KEPT_MODES = ("L", "LA", "RGB", "RGBA")


def decode_example(
    source: Source, index: int, example: Example, options: SourceOptions, longest: int | None = None
) -> np.ndarray:
    """An example's whole image. What is doubtful about it goes to the source's findings.

    A JPEG whose longer side is four times `longest` or more comes shrunk to that, from a draft.
    """

    def doubt(kind: str, sentence: str) -> None:
        if kind in ("turned", "sideways"):
            # Of a photo on its side, the annotated size tells which way it was seen.
            if not (len(example.boxes) or example.mask) or (kind == "sideways" and example.size):
                return
            kind = "exif"
        source.findings.doubt(kind, f"{source.name(index)} {sentence}")

    image = example.image
    return decode_any(image, options, doubt, longest) if isinstance(image, bytes) else image


def decode_any(
    data: bytes,
    options: SourceOptions,
    doubt: depth.Doubt = lambda kind, sentence: None,
    longest: int | None = None,
) -> np.ndarray:
    """The whole of any file that Pillow opens, as (H, W, 3) uint8 unless `keep_pixels` is set."""
    if not data:
        raise BrokenImage("the file is empty")
    try:
        with failing_as_broken(data):
            if options.keep_pixels and (stored := stored_pixels.decode(data, options)) is not None:
                return stored_pixels.for_devices(stored)
            image = open_image(data)
            if longest and image.format in ("JPEG", "MPO") and max(image.size) >= 4 * longest:
                check_pixels(image.height, image.width, options)
                image = _drafted(image, longest)
            deep_colour = depth.is_deep_colour(image)
            pixels = _pixels(image, options, doubt)
            if deep_colour and options.pixel_range:
                depth.read_low_bytes(image := open_image(data))
                pixels = pixels.astype(np.uint16) << 8 | _pixels(image, options, doubt)
            elif deep_colour:
                depth.doubt_if_dim(int(pixels.max()) << 8 | 255, doubt)
            return _finished(pixels, options, doubt)
    except BrokenImage as error:
        if "MAX_TEXT" in str(error) and len(bare := pngs.without_metadata(data)) < len(data):
            return decode_any(bare, options, doubt)  # a large colour profile, which is not used
        raise


def _drafted(image: Image.Image, longest: int) -> Image.Image:
    width, height = (max(1, round(side * longest / max(image.size))) for side in image.size)
    draft = image.draft(None, (2 * width, 2 * height))  # its last row and column may be partial
    return image.resize((width, height), Image.Resampling.BICUBIC, draft and draft[1])


def decode_opened(image: Image.Image, options: SourceOptions, doubt: depth.Doubt) -> np.ndarray:
    """As `decode_any`, for a Pillow image of the user's."""
    with failing_as_broken(image):
        return _finished(_pixels(image, options, doubt), options, doubt)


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


def _finished(pixels: np.ndarray, options: SourceOptions, doubt: depth.Doubt) -> np.ndarray:
    if options.keep_pixels:
        return stored_pixels.for_devices(np.atleast_3d(pixels))
    if pixels.dtype != np.uint8:
        pixels = depth.to_levels(pixels, options.pixel_range, doubt)
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=-1)


def _pixels(image: Image.Image, options: SourceOptions, doubt: depth.Doubt) -> np.ndarray:
    """RGB without alpha, or the values of a deep grey image, which convert() would clip."""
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
    as_it_is = depth.is_deep_grey(image) or (options.keep_pixels and image.mode in _KEPT_MODES)
    return np.asarray(image if as_it_is else image.convert("RGB"))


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
