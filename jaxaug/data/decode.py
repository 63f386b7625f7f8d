"""Any image file as pixels, by Pillow: for what native/ and pngs.py leave, and for whole images."""

import contextlib
import functools
import io
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import Image

from jaxaug.data import alpha, pillow_pixels, pngs, stored_pixels
from jaxaug.data.depth import Scale
from jaxaug.data.options import SourceOptions
from jaxaug.data.orientation import as_stored, as_wanted, orientation_of
from jaxaug.data.pillow_pixels import Layers
from jaxaug.data.sources.base import BrokenImage, Example, Source, check_pixels
from jaxaug.data.spread import some_frames
from jaxaug.data.unreadable import why_unreadable
from jaxaug.errors import InputError

# Damaged metadata does not make a picture unusable, and Pillow's warning names no file.
warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF", UserWarning, r"PIL\.")


class Decoder:
    """Decodes the files of one source, all on one scale. Many threads may call it at once."""

    def __init__(self, source: Source, options: SourceOptions) -> None:
        self._source, self._options = source, options
        self._scale = Scale(len(source), functools.partial(_deep_colours, source, options))

    def __call__(self, index: int, example: Example, longest: int | None = None) -> np.ndarray:
        """An example's whole image. `longest` is as for `decode_any`."""
        if not isinstance(example.image, bytes):
            return example.image
        try:
            return decode_any(example.image, self._options, self._scale, example, longest)
        except InputError as error:
            raise named(error, self._source.name(index)) from None


def named(error: InputError, name: str) -> InputError:
    """Puts an example's name in place of the "it" that an error starts with."""
    text = str(error)
    return InputError(name + text.removeprefix("it")) if text.startswith("it ") else error


def decode_any(
    data: bytes,
    options: SourceOptions,
    scale: Scale | None = None,
    example: Example | None = None,
    longest: int | None = None,
) -> np.ndarray:
    """The whole of any file that Pillow opens, as (H, W, 3) uint8 unless `keep_pixels` is set.

    A sound file that needs an option raises an `InputError` that starts with "it". A JPEG whose
    longer side is four times `longest` or more comes shrunk to that, from a draft.
    """
    if not data:
        raise BrokenImage("the file is empty")
    with failing_as_broken(data):
        layers, orientation = _stored(data, options, longest)
    return as_wanted(finished(layers, options, scale or Scale()), orientation, options, example)


def opened_layers(image: Image.Image, options: SourceOptions) -> tuple[Layers, int]:
    """Of a Pillow image of the user's, with the EXIF orientation that is still to be applied."""
    with failing_as_broken(image):
        check_pixels(image.height, image.width, options)
        if options.keep_pixels:
            return Layers(pillow_pixels.as_it_is(image)), orientation_of(image)
        return pillow_pixels.layers_of(image), orientation_of(image)


def finished(layers: Layers, options: SourceOptions, scale: Scale) -> np.ndarray:
    if options.keep_pixels:
        return stored_pixels.for_devices(layers.colours)
    levels = scale.to_levels(layers.colours, options.pixel_range)
    return alpha.laid_over(levels, layers.alpha, options.background)


def _stored(data: bytes, options: SourceOptions, longest: int | None) -> tuple[Layers, int]:
    """A file's pixels the way up that they are stored, and its EXIF orientation."""
    try:
        return _read(data, options, longest)
    except ValueError as error:
        if "MAX_TEXT" not in str(error):
            raise
        return _read(pngs.without_metadata(data), options, longest)  # a large colour profile


def _read(data: bytes, options: SourceOptions, longest: int | None) -> tuple[Layers, int]:
    if options.keep_pixels and (tiff := stored_pixels.tiff(data, options)):
        return Layers(tiff[0]), tiff[1]
    if options.keep_pixels and (png := stored_pixels.deep_png(data, options)) is not None:
        return Layers(png), orientation_of(open_image(data)) if pngs.may_be_turned(data) else 1
    image = open_image(data)
    check_pixels(image.height, image.width, options)
    if longest and image.format in ("JPEG", "MPO") and max(image.size) >= 4 * longest:
        return opened_layers(_drafted(image, longest), options)[0], orientation_of(image)
    # Pillow turns a TIFF as it loads it, and then forgets the tag.
    applied = orientation_of(image) if image.format == "TIFF" else 1
    if not options.keep_pixels:
        again = functools.partial(open_image, data)
        layers = pillow_pixels.layers_of_file(image, again, exact=bool(options.pixel_range))
    else:
        layers = Layers(pillow_pixels.as_it_is(image))
    if applied == 1:
        return layers, orientation_of(image)
    opacity = None if layers.alpha is None else as_stored(layers.alpha, applied)
    return Layers(as_stored(layers.colours, applied), opacity), applied


def _deep_colours(source: Source, options: SourceOptions, index: int) -> Iterator[np.ndarray]:
    example = source.read(index)
    for data in [frame() for frame in some_frames(example.frames)] or [example.image]:
        if isinstance(data, bytes):
            with failing_as_broken(data):
                deep = pillow_pixels.is_deep(open_image(data)) and _stored(data, options, None)
            if deep:
                yield deep[0].colours


def _drafted(image: Image.Image, longest: int) -> Image.Image:
    width, height = (max(1, round(side * longest / max(image.size))) for side in image.size)
    draft = image.draft(None, (2 * width, 2 * height))  # its last row and column may be partial
    return image.resize((width, height), Image.Resampling.BICUBIC, draft and draft[1])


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


def open_image(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data))
    except Image.DecompressionBombError:
        # Pillow's limit is a global, and below a 200-megapixel phone's. `max_pixels` rules here.
        for factory, accepts in Image.OPEN.values():
            if accepts and accepts(data[:16]) is True:
                return factory(io.BytesIO(data), "")
        raise
