"""The C functions and the raw memory that compiled code uses. An address is a plain integer."""

import ctypes
import importlib
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import extending, types
from numba.core import cgutils

from jaxaug.data.native.compiling import jitable

intrinsic: Any = extending.intrinsic  # its annotation wants the first argument from the caller
LIBC = ctypes.CDLL(None)


def library_of(module: str, function: str) -> ctypes.CDLL | None:
    """What an extension module is linked with, if `function` is found there."""
    try:
        library = ctypes.CDLL(importlib.import_module(module).__file__)
    except (ImportError, OSError, AttributeError):
        return None
    return library if hasattr(library, function) else None


def symbol(library: ctypes.CDLL | None, name: str) -> str:
    """A name for a function, which machine code from the cache is linked by in each process.

    Without a library it stands for a function that must not be called.
    """
    function = getattr(library, name) if library else LIBC.abort
    binding.add_symbol(f"jaxaug_{name}", ctypes.cast(function, ctypes.c_void_p).value)
    return f"jaxaug_{name}"


def external(library: ctypes.CDLL | None, name: str, result: Any, arguments: int) -> Any:
    """A function whose arguments are all integers or addresses."""
    return types.ExternalFunction(symbol(library, name), result(*[types.intp] * arguments))


memcpy = external(LIBC, "memcpy", types.intp, 3)
memset = external(LIBC, "memset", types.intp, 3)
memchr = external(LIBC, "memchr", types.intp, 3)


@intrinsic
def address_of(_: Any, array: Any) -> Any:
    """This keeps no array alive: Numba frees one after the last line that names it."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, cgutils.intp_t)

    return types.intp(array), write


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.intp), write


@jitable
def bytes_at(address: int, length: int) -> np.ndarray:
    return numba.carray(_pointer(address), (length,), np.uint8)


@jitable
def words_at(address: int, length: int) -> np.ndarray:
    return numba.carray(_pointer(address), (length,), np.uint32)


@jitable
def matrix_at(address: int, rows: int, columns: int) -> np.ndarray:
    return numba.carray(_pointer(address), (rows, columns), np.uint8)


@jitable
def new_bytes(length: int) -> np.ndarray:
    """One place for each kind of `np.empty`, since Numba is slow to compile it."""
    return np.empty((length,), np.uint8)


@jitable
def new_matrix(rows: int, columns: int) -> np.ndarray:
    return np.empty((rows, columns), np.uint8)
