"""A fixed sample of a source, which answers a question about the whole of it.

The sample depends only on the source's length, so every thread, host and restart gets one answer.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from jaxaug.data.example import BrokenImage
from jaxaug.errors import InputError

_PLACES, _NEIGHBOURS = 16, 8  # neighbours, since a table is read a group of rows at a time
T = TypeVar("T")


def spread_over(length: int, read: Callable[[int], Iterable[T]]) -> Iterator[T]:
    """All that `read` gives for up to 128 examples. The loader meets bad ones in their turn."""
    starts = np.linspace(0, max(length - _NEIGHBOURS, 0), _PLACES).astype(int)
    indices = np.unique(starts[:, None] + np.arange(_NEIGHBOURS))
    for index in indices[indices < length].tolist():
        with contextlib.suppress(BrokenImage, InputError):
            yield from read(index)


def some_frames(frames: Sequence[T]) -> list[T]:
    """Those that stand for a clip in the sample. The first alone may be dark."""
    return [frames[i] for i in sorted({0, len(frames) // 2, len(frames) - 1}) if len(frames)]
