"""Tells from its header whether the quick decoders read a file exactly as Pillow would."""

import re
import struct
from typing import NamedTuple

_PNG = b"\x89PNG\r\n\x1a\n"
_PROGRESSIVE, _SCAN = 0xC2, 0xDA
_PLAIN_FRAMES = (0xC0, 0xC1, _PROGRESSIVE)  # with baseline and extended, the Huffman-coded ones
_SKIPPED_SEGMENTS = {0xC4, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)}
# EXIF's orientation tag, in either byte order, and XMP's, with any value but "upright".
_TURNED = re.compile(
    rb"\x01\x12\0[\x03\x04]\0\0\0\x01(?!\0\x01)|\x12\x01[\x03\x04]\0\x01\0\0\0(?!\x01)"
)
_TURNED_IN_XMP = re.compile(rb'tiff:Orientation(="|>)[2-8]')


class Header(NamedTuple):
    height: int
    width: int
    height_at: int = 0
    """Where a JPEG states its height. 0 for a PNG."""
    progressive: bool = False


def plain_header(data: bytes, exif: bool) -> Header | None:
    """The header of a whole, upright, 8-bit, grey or RGB JPEG or PNG. None for anything else."""
    try:
        header = _jpeg(data, exif) if data.startswith(b"\xff\xd8") else _png(data)
    except struct.error:
        return None
    return header if header and header.height and header.width else None


def _jpeg(data: bytes, exif: bool) -> Header | None:
    start, header = 2, None
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, start)
        end = start + 2 + length
        if lead != 0xFF:
            return None
        if marker == _SCAN:
            # The decoder stops at the crop's last row, so it would not notice a missing end.
            return header if data.rfind(b"\xff\xd9", end) >= 0 else None
        if marker in _PLAIN_FRAMES and not header:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, start + 4)
            if bits != 8 or channels not in (1, 3):
                return None
            header = Header(height, width, start + 5, marker == _PROGRESSIVE)
        elif marker not in _SKIPPED_SEGMENTS:
            return None
        if exif and marker == 0xE1:
            pattern = _TURNED if data.startswith(b"Exif", start + 4) else _TURNED_IN_XMP
            if pattern.search(data, start, end):
                return None
        start = end


def _png(data: bytes) -> Header | None:
    if not data.startswith(_PNG) or not data.endswith(b"IEND\xaeB`\x82"):
        return None
    width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    marked = any(mark in data for mark in (b"tRNS", b"eXIf", b"Raw profile", b"tiff:Orientation"))
    return Header(height, width) if bits == 8 and colour_type in (0, 2) and not marked else None


def without_png_metadata(data: bytes) -> bytes:
    """A PNG less its colour profile and its texts, which Pillow refuses if they are large."""
    kept, start = [data[: len(_PNG)]], len(_PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if data[start + 4 : start + 8] not in (b"iCCP", b"zTXt", b"iTXt", b"tEXt"):
            kept.append(data[start:end])
        start = end
    return b"".join(kept)
