"""Decodes as little of a JPEG as gives the pixels of a window, exactly as they are in the whole."""

import numpy as np

from jaxaug.data.native.compiling import jitable
from jaxaug.data.native.jpeg_header import Header
from jaxaug.data.native.libjpeg import decompress
from jaxaug.data.native.system import address_of, memchr, memcpy, new_bytes, new_matrix

_FIRST_RESTART, _END = 0xD0, 0xD9
# Colour is interpolated between neighbours, and not at all in a picture that is only a sliver.
_MARGIN, _NARROWEST = 2, 16
_SMOOTHED = 64  # missing scans are made up for from blocks this many pixels away


@jitable
def decode(
    data: np.ndarray, header: Header, top: int, bottom: int, left: int, right: int, shrink: int
) -> tuple[np.ndarray, int, int]:
    """Pixels that cover those edges of the upright image, at 1/shrink of its size.

    Also gives where their top and left lie in that image. An error gives no pixels.
    """
    swapped, stored = header.orientation >= 5, header.orientation
    upside_down = stored == 3 or stored == 4 or stored == 6 or stored == 7
    mirrored = stored == 2 or stored == 3 or stored == 7 or stored == 8
    if swapped:
        top, bottom, left, right = left, right, top, bottom
    if upside_down:
        top, bottom = header.height - bottom, header.height - top
    if mirrored:
        left, right = header.width - right, header.width - left
    top, bottom = top // shrink, _up(bottom, shrink)
    left, right = left // shrink, _up(right, shrink)
    pixels = _window(data, header, top, bottom, left, right, shrink)
    y = header.height - bottom * shrink if upside_down else top * shrink
    x = header.width - right * shrink if mirrored else left * shrink
    if stored > 1 and len(pixels):
        pixels = _turned(pixels, swapped, upside_down, mirrored)
    return (pixels, x, y) if swapped else (pixels, y, x)


@jitable
def _window(
    data: np.ndarray, header: Header, top: int, bottom: int, left: int, right: int, shrink: int
) -> np.ndarray:
    """The edges are in the stored image, after it is shrunk."""
    width = _up(header.width, shrink)
    first = max(0, min(left - _MARGIN, width - _NARROWEST))
    end = min(width, max(right + _MARGIN, first + _NARROWEST))
    if not header.one_scan:
        # Every scan is decoded before the first row comes, so the file is said to end sooner.
        short = new_bytes(len(data))
        memcpy(address_of(short), address_of(data), len(data))
        rows = min(header.height, bottom * shrink + _SMOOTHED)
        _set_size(short, header, rows, header.width)
        first, end = max(0, first - _SMOOTHED), min(width, end + _SMOOTHED)
        pixels, start, _ = decompress(short, top, bottom, first, end, shrink)
        return pixels[:, 3 * (left - start) : 3 * (right - start)]
    edges = max(top - 1, 0) * shrink, (bottom + 1) * shrink, first * shrink, end * shrink
    tiles, y, x = _tiles(data, header, *edges)
    if len(tiles):
        y, x = y // shrink, x // shrink
        pixels, start, warned = decompress(tiles, top - y, bottom - y, first - x, end - x, shrink)
        if len(pixels) and not warned:  # how damage spreads depends on the tiles before
            return pixels[:, 3 * (left - x - start) : 3 * (right - x - start)]
    pixels, start, _ = decompress(data, top, bottom, first, end, shrink)
    return pixels[:, 3 * (left - start) : 3 * (right - start)]


@jitable
def _tiles(
    data: np.ndarray, header: Header, top: int, bottom: int, left: int, right: int
) -> tuple[np.ndarray, int, int]:
    """A smaller JPEG of the tiles within those edges, and its top and left; or no bytes.

    A tile is the blocks between two restart markers, which owe nothing to those before them.
    """
    blocks, interval = _up(header.width, header.block_width), header.restart_interval
    if not interval or blocks % interval:
        return data[:0], 0, 0
    tall, wide, across = header.block_height, header.block_width * interval, blocks // interval
    rows = _up(header.height, tall)
    first_row, end_row = top // tall, min(_up(bottom, tall), rows)
    first, end = left // wide, min(_up(right, wide), across)
    out, start = new_bytes(len(data)), header.data_at
    memcpy(address_of(out), address_of(data), start)
    length, kept = start, 0
    for row in range(end_row):
        for column in range(across):
            marker = _next_marker(data, start)
            tile = row * across + column
            expected = _END if tile == rows * across - 1 else _FIRST_RESTART + tile % 8
            if marker < 0 or data[marker + 1] != expected:
                return data[:0], 0, 0
            if row >= first_row and first <= column < end:
                memcpy(address_of(out) + length, address_of(data) + start, marker + 2 - start)
                length += marker + 2 - start
                out[length - 1] = _FIRST_RESTART + kept % 8
                kept += 1
            start = marker + 2
    out[length - 1] = _END
    y, x = first_row * tall, first * wide
    rows = min(end_row * tall, header.height) - y
    _set_size(out, header, rows, min(end * wide, header.width) - x)
    return out[:length], y, x


@jitable
def _next_marker(data: np.ndarray, start: int) -> int:
    """-1 if there is none. Among coded data, 0xFF with a zero after it is no marker."""
    while start < len(data) - 1:
        found = memchr(address_of(data) + start, 0xFF, len(data) - 1 - start)
        if not found:
            break
        start = found - address_of(data) + 2
        if data[start - 1]:
            return start - 2
    return -1


@jitable
def _set_size(data: np.ndarray, header: Header, height: int, width: int) -> None:
    for i in range(4):
        data[header.size_at + i] = (height << 16 | width) >> 8 * (3 - i) & 0xFF


@jitable
def _turned(pixels: np.ndarray, swapped: bool, upside_down: bool, mirrored: bool) -> np.ndarray:
    height, width = len(pixels), pixels.shape[1] // 3
    out = new_matrix(width, 3 * height) if swapped else new_matrix(height, 3 * width)
    for i in range(len(out)):
        for j in range(out.shape[1] // 3):
            y, x = (j, i) if swapped else (i, j)
            y, x = height - 1 - y if upside_down else y, width - 1 - x if mirrored else x
            for channel in range(3):
                out[i, 3 * j + channel] = pixels[y, 3 * x + channel]
    return out


@jitable
def _up(number: int, divisor: int) -> int:
    return (number + divisor - 1) // divisor
