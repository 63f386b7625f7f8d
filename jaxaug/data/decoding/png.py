"""What the bytes of a PNG file tell before it is decoded."""

import struct

_PNG = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2


def header(data: bytes) -> tuple[int, ...]:
    """A PNG's width, height, bits and colour type, or zeros."""
    is_png = data.startswith(_PNG) and len(data) > 26
    return struct.unpack_from(">IIBB", data, 16) if is_png else (0, 0, 0, 0)


def plain_size(data: bytes) -> tuple[int, int] | None:
    """Of a whole, upright, 8-bit, grey or RGB PNG, which TensorFlow reads as Pillow would."""
    width, height, bits, color_type = header(data)
    whole = height and width and data.endswith(b"IEND\xaeB`\x82")
    if not (whole and bits == 8 and color_type in (_GREY, _RGB)):
        return None
    return None if b"tRNS" in data or may_be_turned(data) else (height, width)


def may_be_turned(data: bytes) -> bool:
    """False for a PNG that surely has no EXIF orientation."""
    return b"eXIf" in data or b"Raw profile" in data or b"tiff:Orientation" in data


def deep_size(data: bytes) -> tuple[int, int] | None:
    """Of a 16-bit PNG with more than one channel."""
    width, height, bits, color_type = header(data)
    return (height, width) if bits == 16 and color_type != _GREY else None


def without_metadata(data: bytes) -> bytes:
    """A PNG less its colour profile and its texts, which Pillow refuses if they are large."""
    kept, start = [data[: len(_PNG)]], len(_PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if data[start + 4 : start + 8] not in (b"iCCP", b"zTXt", b"iTXt", b"tEXt"):
            kept.append(data[start:end])
        start = end
    return b"".join(kept)
