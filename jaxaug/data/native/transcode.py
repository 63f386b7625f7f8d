"""Writes a JPEG's coefficients again, with a restart marker after each tile, as jpegtran does.

No well-kept package does that without a compiler or a system library.
"""

import numba
import numpy as np
from llvmlite import ir

from jaxaug.data.native import libjpeg
from jaxaug.data.native.compiling import compiled
from jaxaug.data.native.jpeg_header import header_of
from jaxaug.data.native.libjpeg import guarded, last_parameter
from jaxaug.data.native.system import LIBC, address_of, external, words_at

# By libjpeg's version: the size of its encoder's struct on a 64-bit processor, and the places of
# optimize_coding and restart_interval in it, all in bytes.
_OLD_VERSION, _OLD_PLACES, _NEW_PLACES = 62, (520, 264, 280), (584, 296, 316)

_create, _write_to = guarded("jpeg_CreateCompress"), guarded("jpeg_mem_dest")
_read = guarded("jpeg_read_coefficients", ir.IntType(64))
_copy_settings = guarded("jpeg_copy_critical_parameters", block_second=True)
_write, _finish = guarded("jpeg_write_coefficients"), guarded("jpeg_finish_compress")
_free = external(LIBC, "free", numba.void, 1)


@compiled(numba.intp(numba.uint8[::1].copy(readonly=True), numba.uint8[::1]))
def transcode(data: np.ndarray, out: np.ndarray) -> int:
    """The length of the new file in `out`, which has optimised tables and no metadata.

    0 if it does not fit, or if the loader would not decode the file by tiles.
    """
    if not header_of(data).height:
        return 0
    decoder, encoder = libjpeg.new_block(), libjpeg.new_block()
    _create(encoder, 0, 0)
    version = last_parameter(encoder)
    size, optimize, interval = _OLD_PLACES if version == _OLD_VERSION else _NEW_PLACES
    result = np.array([address_of(out), len(out)])  # libjpeg changes both
    fine = _create(encoder, version, size) >= 0 and libjpeg.opened(decoder, data)
    coefficients = _read(decoder, 0, 0) if fine else 0
    fine = coefficients > 0 and _copy_settings(encoder, address_of(decoder), 0) >= 0
    words = words_at(address_of(encoder), size // 4)
    words[optimize // 4] = words[interval // 4] = 1
    fine = fine and _write_to(encoder, address_of(result), address_of(result) + 8) >= 0
    fine = fine and _write(encoder, coefficients, 0) >= 0 and _finish(encoder, 0, 0) >= 0
    libjpeg.destroy(encoder, 0, 0)
    libjpeg.destroy(decoder, 0, 0)
    if result[0] != address_of(out):  # it has moved on to a larger buffer of its own
        _free(result[0])
        return 0
    return result[1] if fine else 0
