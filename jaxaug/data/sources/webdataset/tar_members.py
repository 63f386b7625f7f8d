"""Lists a tar file's members. `tarfile` does it too, but takes minutes for a million."""

import re
import threading
import zlib
from collections.abc import Iterator

from jaxaug.data.storage import filesystem
from jaxaug.errors import InputError, brief

_BLOCK = 512
_END = bytes(_BLOCK)
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_READ_BYTES = {False: 16 << 10, True: 4 << 20}  # at once, by whether the file is remote
_LARGEST_MEMBER, _LARGEST_NOTE = 1 << 30, 1 << 20
_FILES, _FOLDERS, _NOTES = b"0\x007", b"5DV", b"xXLKg"  # a header's types
_PAX_KEYS = re.compile(rb"(?:^|\n)\d+ (path|size|GNU\.sparse\.\w+)=(.*)")


def members(path: str, size: int, stop: threading.Event) -> Iterator[tuple[str, int, int]]:
    """The name, offset and length of each file. An `InputError` does not repeat the path."""
    step, window, start = _READ_BYTES[filesystem.is_remote(path)], b"", 0

    def read(offset: int, length: int) -> bytes:
        nonlocal window, start
        if offset + length > start + len(window):
            if stop.is_set():
                raise InputError("its scan was stopped.")
            window, start = filesystem.read_part(path, min(offset, size), max(step, length)), offset
        return window[offset - start : offset - start + length]

    if read(0, _BLOCK).startswith(_COMPRESSED) and not _is_header(read(0, _BLOCK)):
        raise InputError("it is compressed. Unpack it to a plain .tar, to allow random access.")
    place, stated = 0, dict[bytes, bytes]()  # what the notes ahead of a member say of it
    while (header := read(place, _BLOCK)) != _END:
        try:
            if not _is_header(header):
                raise ValueError
            kind = header[156]
            length = int(stated[b"size"]) if b"size" in stated else _number(header[124:136])
            if length < 0 or (kind in _NOTES and length > _LARGEST_NOTE):
                raise ValueError
        except ValueError:
            what = "damaged or cut short" if place else "no tar file, or is damaged"
            raise InputError(f"it is {what} at byte {place}.") from None
        place += _BLOCK
        if kind in b"xX":
            stated |= _PAX_KEYS.findall(read(place, length))
        elif kind == ord("L"):
            stated[b"path"] = read(place, length).rstrip(b"\0")
        elif kind not in _NOTES:
            name = (stated.pop(b"path", None) or _name(header)).decode(errors="surrogateescape")
            stated.pop(b"size", None)
            if kind in _FILES and not stated and length < _LARGEST_MEMBER:
                yield name, place, length
            elif kind not in _FOLDERS:
                raise InputError(f"its member {brief(name)} is a link, sparse or over 1 GiB.")
        place += -(-length // _BLOCK) * _BLOCK


def _is_header(block: bytes) -> bool:
    """Its checksum is the sum of its other bytes, which Adler-32 has in its lower half."""
    try:
        stored = _number(block[148:156])
    except ValueError:
        return False
    total = (zlib.adler32(block) & 0xFFFF) - 1 - sum(block[148:156]) + 8 * ord(" ")
    return len(block) == _BLOCK and (total - stored) % 65521 == 0


def _number(field: bytes) -> int:
    if field[:1] == b"\x80":  # GNU's form for large ones
        return int.from_bytes(field[1:])
    return int(field.partition(b"\0")[0].strip() or b"0", 8)


def _name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    folder = header[345:500].partition(b"\0")[0] if header[257:263] == b"ustar\0" else b""
    return folder + b"/" + name if folder else name
