"""Memory for batches, used again once nothing refers to it.

A new array of a batch's size comes from the system, which clears each page when it is first
touched. For raw pixels that costs more than reading them.
"""

import collections
import math
import weakref
from typing import Any

import numpy as np

_ALIGNMENT = 64  # at which TensorFlow takes an array over without a copy
_SPARE = 2


class Arrays:
    """Gives empty arrays of one shape and dtype. Many threads may ask at once."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, dtype
        self._spare = collections.deque[memoryview](maxlen=_SPARE)

    def take(self) -> np.ndarray:
        if np.dtype(self._dtype) == object:  # text, or files
            return np.full(self._shape, "", object)
        try:
            memory = self._spare.pop()
        except IndexError:
            size = math.prod(self._shape) * np.dtype(self._dtype).itemsize
            block = np.empty(size + _ALIGNMENT, np.uint8)
            memory = block[-block.ctypes.data % _ALIGNMENT :][:size].data
        # Every view made later refers to `flat`: NumPy looks no further than a foreign buffer.
        flat = np.frombuffer(memory, self._dtype)
        weakref.finalize(flat, self._spare.append, memory).atexit = False
        return flat.reshape(self._shape)


def keep_freed_blocks() -> None:
    """Stops glibc from giving the system back the memory of each few files that were read.

    It keeps twice the size of the largest block that has been freed, and counts up to 32 MB.
    """
    np.empty(16 << 20, np.uint8)
