"""Calls the libjpeg-turbo that Pillow has loaded.

libjpeg reports an error by calling a handler that must not return. C programs leave that by
`longjmp`, and so does this, through three tiny functions that are written in LLVM's terms.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from PIL import features

from jaxaug.data.native import system
from jaxaug.data.native.compiling import jitable
from jaxaug.data.native.system import address_of, external, intrinsic, new_matrix, words_at

# Before version 3, skipping rows and columns has faults.
_VERSION = int((features.version_feature("libjpeg_turbo") or "0").partition(".")[0])
LIBRARY = system.library_of("PIL._imaging", "jpeg_crop_scanline") if _VERSION >= 3 else None

# One block of memory holds libjpeg's two structs, the jump buffer and a few values. The places are
# in bytes. Those within the structs are the same in every version, on a 64-bit processor.
_OUT_COLOR_SPACE, _SCALE_DOWN_BY, _OUTPUT_WIDTH = 64, 72, 136
_ERRORS, _JUMP, _WARNED, _ROW, _LEFT, _WIDTH, _BLOCK = 1024, 1536, 2048, 2056, 2064, 2068, 2072
_FIRST_PARAMETER = _ERRORS + 44  # of the last error's message
_RGB = 2
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_SETJMP, _LONGJMP = system.symbol(system.LIBC, "_setjmp"), system.symbol(system.LIBC, "_longjmp")


def _declared(module: Any, name: str, result: Any, *arguments: Any) -> Any:
    return cgutils.get_or_insert_function(module, ir.FunctionType(result, arguments), name)


def _defined(module: Any, name: str, result: Any, *arguments: Any) -> tuple[Any, Any]:
    """A new function of `module`, and a builder for its body."""
    function = ir.Function(module, ir.FunctionType(result, arguments), module.get_unique_name(name))
    function.linkage = "internal"
    function.attributes.add("noinline")
    return function, ir.IRBuilder(function.append_basic_block())


def guarded(name: str, kind: Any = _I32, block_second: bool = False) -> Any:
    """libjpeg's function, with a block and two integers. It gives -1 after an error.

    `kind` is its result's. With `block_second`, libjpeg gets the first two the other way round.
    """
    linked = system.symbol(LIBRARY, name)

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        module = builder.module
        guard, code = _defined(module, f"guarded_{name}", _I64, _I64, _I64, _I64)
        setjmp = _declared(module, _SETJMP, _I32, _I64)
        setjmp.attributes.add("returns_twice")
        jumped = code.call(setjmp, [code.add(guard.args[0], _I64(_JUMP))])
        with code.if_then(code.icmp_signed("!=", jumped, _I32(0))):
            code.ret(_I64(-1))
        passed = [guard.args[i] for i in ((1, 0, 2) if block_second else (0, 1, 2))]
        code.ret(code.zext(code.call(_declared(module, linked, kind, *[_I64] * 3), passed), _I64))
        block = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.call(guard, [builder.ptrtoint(block, _I64), *arguments[1:]])

    return intrinsic(lambda _, block, x, y: (types.intp(block, types.intp, types.intp), write))


@intrinsic
def _handlers(_: Any) -> Any:
    """The addresses of what libjpeg calls for an error, and for a warning. Neither prints."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        module, void = builder.module, ir.VoidType()
        fail, code = _defined(module, "fail", void, _I64)
        longjmp = _declared(module, _LONGJMP, void, _I64, _I32)
        code.call(longjmp, [code.add(fail.args[0], _I64(_JUMP)), _I32(1)])
        code.ret_void()
        note, code = _defined(module, "note", void, _I64, _I32)
        with code.if_then(code.icmp_signed("<", note.args[1], _I32(0))):  # the rest is tracing
            code.store(
                _I64(1), code.inttoptr(code.add(note.args[0], _I64(_WARNED)), _I64.as_pointer())
            )
        code.ret_void()
        addresses = [builder.ptrtoint(function, _I64) for function in (fail, note)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.intp, 2)(), write


_standard_errors = external(LIBRARY, "jpeg_std_error", types.intp, 1)
_create, destroy = guarded("jpeg_CreateDecompress"), guarded("jpeg_destroy")
_source, _read_header = guarded("jpeg_mem_src"), guarded("jpeg_read_header")
_start, _keep_columns = guarded("jpeg_start_decompress"), guarded("jpeg_crop_scanline")
_skip_rows, _read_rows = guarded("jpeg_skip_scanlines"), guarded("jpeg_read_scanlines")


@jitable
def new_block() -> np.ndarray:
    """Zeros, but for the handlers of errors and warnings."""
    block = np.empty((_BLOCK // 8,), np.int64)
    system.memset(address_of(block), 0, _BLOCK)
    block[0] = _standard_errors(address_of(block) + _ERRORS)
    block[_ERRORS // 8], block[_ERRORS // 8 + 1] = _handlers()
    return block


@jitable
def last_parameter(block: np.ndarray) -> int:
    """Of an error's message. That for a wrong version or size of a struct tells the right one."""
    return words_at(address_of(block), _BLOCK // 4)[_FIRST_PARAMETER // 4]


@jitable
def opened(block: np.ndarray, data: np.ndarray) -> bool:
    """Makes a new block the decoder of `data`, and reads the header. It must be destroyed."""
    _create(block, 0, 0)
    version = last_parameter(block)
    _create(block, version, 0)
    size = last_parameter(block)
    fine = size <= _ERRORS and _create(block, version, size) >= 0
    fine = fine and _source(block, address_of(data), len(data)) >= 0
    return fine and _read_header(block, 1, 0) == 1


@jitable
def decompress(
    data: np.ndarray, top: int, bottom: int, left: int, right: int, shrink: int
) -> tuple[np.ndarray, Any, bool]:
    """Those rows of a JPEG at 1/shrink of its size, with at least those columns.

    Gives the pixels, or none after an error; their first column; and whether libjpeg warned.
    """
    block = new_block()
    words, start = words_at(address_of(block), _BLOCK // 4), address_of(block)
    fine = opened(block, data)
    words[_OUT_COLOR_SPACE // 4], words[_SCALE_DOWN_BY // 4] = _RGB, shrink
    words[_LEFT // 4], words[_WIDTH // 4] = left, right - left
    fine = fine and _start(block, 0, 0) == 1
    fine = fine and _keep_columns(block, start + _LEFT, start + _WIDTH) >= 0
    fine = fine and (top == 0 or _skip_rows(block, top, 0) == top)
    pixels = new_matrix(bottom - top if fine else 0, 3 * words[_OUTPUT_WIDTH // 4])
    for y in range(len(pixels)):
        block[_ROW // 8] = address_of(pixels) + y * pixels.shape[1]
        fine = fine and _read_rows(block, start + _ROW, 1) == 1
    destroy(block, 0, 0)
    return pixels if fine else new_matrix(0, 0), np.intp(words[_LEFT // 4]), block[_WARNED // 8] > 0
