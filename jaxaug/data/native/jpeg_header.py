"""Tells from its markers whether libjpeg alone reads a file exactly as Pillow would."""

from typing import Any, NamedTuple

import numpy as np

from jaxaug.data.native.compiling import checked, jitable

_BASELINE, _PROGRESSIVE = 0xC0, 0xC2  # these and the one between are the Huffman-coded frames
_HUFFMAN, _END, _SCAN, _QUANTIZERS, _RESTARTS, _COMMENT = 0xC4, 0xD9, 0xDA, 0xDB, 0xDD, 0xFE
_FIRST_RESTART = 0xD0  # of eight
_LONGEST_SIDE = 65_500  # that libjpeg takes
_STRETCH = 1024  # bytes that are searched for a marker with no branch
_METADATA, _ORIENTATION, _SHORT = 0xE1, 0x0112, 3
_EXIF, _XMP_ORIENTATION = (np.frombuffer(x, np.uint8) for x in (b"Exif\0\0", b"tiff:Orientation"))
_LITTLE_ENDIAN, _BIG_ENDIAN, _EQUALS, _TWO, _EIGHT = b"IM=28"


class Header(NamedTuple):
    height: int
    """As stored. 0 for a file that is not a whole, 8-bit, grey or RGB JPEG."""
    width: int
    orientation: int
    """EXIF's 1 to 8, or 0 where it takes Pillow to tell."""
    size_at: int
    """Where the file states its height, and then its width."""
    data_at: int
    one_scan: int
    """1 if the first scan is the only one."""
    block_height: int
    """Of the smallest tile that is coded as one, with all channels (an MCU)."""
    block_width: int
    restart_interval: int
    """In such blocks, or 0."""


@checked
def header_of(data: np.ndarray) -> Header:
    unusual = Header(0, 0, 0, 0, 0, 0, 0, 0, 0)
    if len(data) < 4 or _number(data, 0, 2, True) != 0xFFD8:
        return unusual
    start, frame, orientation, interval, has_exif = 2, 0, 1, 0, False
    while True:
        if start + 4 > len(data) or data[start] != 0xFF:
            return unusual
        marker, end = data[start + 1], start + 2 + _number(data, start + 2, 2, True)
        if not start + 4 <= end < len(data):
            return unusual
        segment = data[start + 4 : end]
        if marker == _SCAN:
            break
        if _BASELINE <= marker <= _PROGRESSIVE and not frame:
            if len(segment) < 6 or segment[0] != 8 or len(segment) < 6 + 3 * segment[5]:
                return unusual
            frame = start + 4
        elif marker == _RESTARTS and len(segment) == 2:
            interval = _number(segment, 0, 2, True)
        elif marker == _METADATA and _has(segment, 0, _EXIF):
            orientation = _orientation(segment[len(_EXIF) :]) if orientation and not has_exif else 0
            has_exif = True
        elif marker == _METADATA:
            orientation = 0 if _is_turned_in_xmp(segment) else orientation
        elif not _is_table_or_note(marker):
            return unusual
        start = end
    if not frame or not len(segment):
        return unusual
    height, width = _number(data, frame + 1, 2, True), _number(data, frame + 3, 2, True)
    channels, tall, wide = data[frame + 5], 1, 1
    if not width or max(height, width) > _LONGEST_SIDE or not (channels == 1 or channels == 3):
        return unusual
    for i in range(3 if channels == 3 else 0):
        sampling: Any = np.intp(data[frame + 7 + 3 * i])
        tall, wide = max(tall, sampling & 15), max(wide, sampling >> 4)
    one_scan = int(data[frame - 3] != _PROGRESSIVE and segment[0] == channels)
    if not _ends_well(data, end, one_scan):
        return unusual
    return Header(
        height, width, orientation, frame + 1, end, one_scan, 8 * tall, 8 * wide, interval
    )


@checked
def _ends_well(data: np.ndarray, start: int, one_scan: int) -> bool:
    """Whether the markers after the first scan's header lead to the end of the image.

    Decoding leaves out what a crop does not need, so it would miss damage there. In coded data,
    libjpeg only warns of wrong codes and restart markers. Its errors come from other markers, or
    from a missing end, and finding those takes no decoding.
    """
    while True:
        start = _end_of_coded_data(data, start)
        if start < 0:
            return False
        marker = data[start + 1]
        if marker == _END:
            return True
        expected = marker in (_SCAN, _RESTARTS) or _is_table_or_note(marker)
        if one_scan or not expected or start + 4 > len(data):
            return False
        start += 2 + _number(data, start + 2, 2, True)


@jitable
def _end_of_coded_data(data: np.ndarray, start: int) -> int:
    """Where the next marker lies that is no restart marker, or -1."""
    for first in range(start, len(data) - 1, _STRETCH):
        part, found = data[first : first + _STRETCH + 1], False
        for i in range(len(part) - 1):  # with no way out, this loop is vectorised
            found |= _is_marker(part[i], part[i + 1])
        for i in range(len(part) - 1 if found else 0):
            if _is_marker(part[i], part[i + 1]):
                return first + i
    return -1


@jitable
def _is_marker(byte: int, after: int) -> bool:
    """0xFF is a coded byte before a zero, and padding before another 0xFF."""
    return (byte == 0xFF) & (after != 0) & (after != 0xFF) & (after & 0xF8 != _FIRST_RESTART)


@jitable
def _is_table_or_note(marker: int) -> bool:
    return marker >> 4 == 0xE or marker in (_HUFFMAN, _QUANTIZERS, _COMMENT)


@checked
def _orientation(tiff: np.ndarray) -> int:
    """From the first directory of EXIF's data."""
    if len(tiff) < 8 or tiff[0] != tiff[1] or tiff[0] not in (_LITTLE_ENDIAN, _BIG_ENDIAN):
        return 0
    big = tiff[0] == _BIG_ENDIAN
    first, orientation = _number(tiff, 4, 4, big) + 2, 1
    if _number(tiff, 2, 2, big) != 42 or first > len(tiff):
        return 0
    end = first + 12 * _number(tiff, first - 2, 2, big)
    if end > len(tiff):
        return 0
    for entry in range(first, end, 12):
        if _number(tiff, entry, 2, big) == _ORIENTATION:
            if _number(tiff, entry + 2, 2, big) != _SHORT or _number(tiff, entry + 4, 4, big) != 1:
                return 0
            orientation = _number(tiff, entry + 8, 2, big)
    return orientation if 1 <= orientation <= 8 else 1


@checked
def _is_turned_in_xmp(text: np.ndarray) -> bool:
    for start in range(len(text) - len(_XMP_ORIENTATION) - 2):
        if text[start] == _XMP_ORIENTATION[0] and _has(text, start, _XMP_ORIENTATION):
            after = start + len(_XMP_ORIENTATION)  # there follows ="6" or >6<
            if _TWO <= text[after + (2 if text[after] == _EQUALS else 1)] <= _EIGHT:
                return True
    return False


@checked
def _has(data: np.ndarray, start: int, text: np.ndarray) -> bool:
    same = 0
    while same < min(len(text), len(data) - start) and data[start + same] == text[same]:
        same += 1
    return same == len(text)


@checked
def _number(data: np.ndarray, start: int, length: int, big_endian: bool) -> int:
    number = 0
    for i in range(length):
        number = number << 8 | data[start + (i if big_endian else length - 1 - i)]
    return number
