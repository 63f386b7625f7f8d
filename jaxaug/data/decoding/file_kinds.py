"""Says what a file is that Pillow does not open."""

import io
import re
import warnings

import filetype
from PIL import TiffImagePlugin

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
