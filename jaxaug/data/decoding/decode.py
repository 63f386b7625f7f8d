"""Any image file as pixels, by Pillow: whole images, and what the quicker decoders leave."""

import contextlib
import functools
import io
import re
import warnings
from collections.abc import Iterator

import filetype
import numpy as np
from PIL import Image, TiffImagePlugin

from jaxaug.data.decoding import all_channels, pillow_pixels, png
from jaxaug.data.decoding.bit_depth import Scale
from jaxaug.data.decoding.orientation import as_stored, as_wanted, orientation_of
from jaxaug.data.decoding.pillow_pixels import Layers
from jaxaug.data.example import BrokenImage, Example, check_pixels, some_frames
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError

# Damaged metadata does not make a picture unusable, and Pillow's warning names no file.
warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF", UserWarning, r"PIL\.")
_ADVICE = {
    "heic": "Convert it to JPEG, or call pillow_heif.register_heif_opener() first",
    "avif": "It needs Pillow 11.3 or newer",
}
_UNKNOWN_TO_FILETYPE = {
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL image",
    rb"v/1\x01": "an OpenEXR image",
    rb"\x93NUMPY": "a NumPy array",
    rb"version https://git-lfs": "a Git LFS pointer. Run git lfs pull",
    rb"\s*<": "text, such as a web page or an SVG drawing",
}
_BITS, _CHANNELS, _SAMPLE_FORMAT = 258, 277, 339  # TIFF's tags


class Decoder:
    """Decodes the files of one source, all on one scale. Many threads may call it at once."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._scale = Scale(len(source), functools.partial(_deep_colors, source, options))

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
    options: ReadOptions,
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
        layers, orientation = stored_layers(data, options, longest)
    return as_wanted(finished(layers, options, scale or Scale()), orientation, options, example)


def opened_layers(image: Image.Image, options: ReadOptions) -> tuple[Layers, int]:
    """Of a Pillow image of the user's, with the EXIF orientation that is still to be applied."""
    with failing_as_broken(image):
        check_pixels(image.height, image.width, options)
        if options.keep_pixels:
            return Layers(pillow_pixels.as_it_is(image)), orientation_of(image)
        return pillow_pixels.layers_of(image), orientation_of(image)


def finished(layers: Layers, options: ReadOptions, scale: Scale) -> np.ndarray:
    if options.keep_pixels:
        return all_channels.for_devices(layers.colors)
    levels = scale.to_levels(layers.colors, options.pixel_range)
    return pillow_pixels.laid_over(levels, layers.alpha, options.background)


def stored_layers(data: bytes, options: ReadOptions, longest: int | None) -> tuple[Layers, int]:
    """A file's pixels the way up that they are stored, and its EXIF orientation."""
    try:
        return _read(data, options, longest)
    except ValueError as error:
        if "MAX_TEXT" not in str(error):
            raise
        return _read(png.without_metadata(data), options, longest)  # a large colour profile


def _read(data: bytes, options: ReadOptions, longest: int | None) -> tuple[Layers, int]:
    if options.keep_pixels and (tiff := all_channels.read_tiff(data, options)):
        return Layers(tiff[0]), tiff[1]
    if options.keep_pixels and (deep := all_channels.deep_png(data, options)) is not None:
        return Layers(deep), orientation_of(open_image(data)) if png.may_be_turned(data) else 1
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
    return Layers(as_stored(layers.colors, applied), opacity), applied


def _deep_colors(source: Source, options: ReadOptions, index: int) -> Iterator[np.ndarray]:
    example = source.read(index)
    for data in [frame() for frame in some_frames(example.frames)] or [example.image]:
        if isinstance(data, bytes):
            with failing_as_broken(data):
                deep = pillow_pixels.is_deep(open_image(data)) and stored_layers(
                    data, options, None
                )
            if deep:
                yield deep[0].colors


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


def why_unreadable(data: bytes) -> str:
    kinds = (kind for start, kind in _UNKNOWN_TO_FILETYPE.items() if re.match(start, data))
    if not (kind := next(kinds, None) or _tiff_kind(data)) and (found := filetype.guess(data)):
        advice = _ADVICE.get(found.extension, "Save it as a sound JPEG or PNG")
        kind = f"a {found.extension.upper()} file ({found.mime}). {advice}"
    return "not an image in a format that Pillow reads" + (f": it is {kind}" if kind else "")


def _tiff_kind(data: bytes) -> str | None:
    try:
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8])
        (file := io.BytesIO(data)).seek(tags.next)
        with warnings.catch_warnings(action="ignore"):
            tags.load(file)
        number = "float" if 3 in tags.get(_SAMPLE_FORMAT, ()) else "integer"
        return f"a TIFF with {tags.get(_CHANNELS, 1)} channels of {tags[_BITS][0]}-bit {number}s"
    except Exception:  # no TIFF, or a damaged one
        return None
