"""Reads a job's file or record. Any trouble gives no bytes."""

import os
from typing import Any

import numpy as np
from numba import types

from jaxaug.data.native import features, system
from jaxaug.data.native.compiling import jitable
from jaxaug.data.native.jobs import FILE, NO_LABEL
from jaxaug.data.native.system import LIBC, address_of, bytes_at, external, new_bytes

_HEAD, _TAIL = 12, 4  # of a TFRecord: a length and its checksum, and the payload's checksum
_LONGEST_PATH, _LONGEST_FILE = 4096, 1 << 30
_WITHOUT_WAITING = os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC  # else a pipe waits for its writer
_SLASH, _END = ord("/"), os.SEEK_END
_R, _A, _W = b"raw"

CRC_LIBRARY = system.library_of("google_crc32c._crc32c", "crc32c_value")
_crc32c = external(CRC_LIBRARY, "crc32c_value", types.uint32, 2)
_strlen = external(LIBC, "strlen", types.intp, 1)
_open = external(LIBC, "open", types.intc, 2)
_lseek = external(LIBC, "lseek", types.intp, 3)
_pread = external(LIBC, "pread", types.intp, 4)
_close = external(LIBC, "close", types.intc, 1)


@jitable
def read(job: Any, folder: np.ndarray) -> np.ndarray:
    """A whole file, or the part of it that is a record."""
    name, path = bytes_at(job.address, _strlen(job.address) + 1), new_bytes(_LONGEST_PATH)
    before = 0 if name[0] == _SLASH else len(folder)
    if before + len(name) > len(path):
        return path[:0]
    system.memcpy(address_of(path), address_of(folder), before)
    system.memcpy(address_of(path) + before, job.address, len(name))
    job.reading = 1
    data, descriptor = path[:0], _open(address_of(path), _WITHOUT_WAITING)
    if descriptor >= 0:
        # A pipe cannot seek, and a device has the length 0.
        length = _lseek(descriptor, 0, _END) if job.kind == FILE else job.length
        if 0 < length <= _LONGEST_FILE:
            whole = new_bytes(length)
            if _pread(descriptor, address_of(whole), length, job.offset) == length:
                data = whole
        _close(descriptor)
    job.reading = 0
    return data


@jitable
def image_in(record: np.ndarray, job: Any, table: np.ndarray) -> np.ndarray:
    """Checks a record, and sets the job's label. Only raw pixels set its size too."""
    end = len(record) - _TAIL
    if end <= _HEAD:
        return record[:0]
    payload, stored = record[_HEAD:end], 0
    for i in range(_TAIL):
        stored |= record[end + i] << 8 * i
    crc = np.intp(_crc32c(address_of(payload), len(payload)))
    if ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF != stored:
        return record[:0]
    found = np.empty((len(table), 2), np.int64)
    if not features.find(payload, table, found) or found[0, 1] < 0:
        return record[:0]
    image, at = payload[found[0, 0] : found[0, 1]], found[1, 0]
    job.label = found[2, 0] if found[2, 1] == 0 else NO_LABEL
    if found[1, 1] == at + 3 and (payload[at], payload[at + 1], payload[at + 2]) == (_R, _A, _W):
        height, width = found[3, 0], found[4, 0]
        if not (0 < height < 2**30 and 0 < width < 2**30 and height * width * 3 == len(image)):
            return record[:0]
        job.height, job.width = height, width
    return image
