"""Pixels of 16 or 32 bits, or floats, as 8-bit levels, on one scale for a whole source."""

import threading
from collections.abc import Callable, Iterable

import numpy as np

from jaxaug.data.example import BrokenImage, spread_over
from jaxaug.errors import InputError

Ends = tuple[float, float]
"""The values of black and white."""

DIMMEST_PEAK = 2**14
"""Of 16-bit pixels. A camera of up to 14 bits stays under it."""
# For each kind of number: the usual values of white, each with the lowest peak that shows it.
_WHITES = {
    "uint16": {65535: DIMMEST_PEAK},
    "float": {255: 64},
    "narrow": {255: 2},
    "wide": {255: 2, 65535: DIMMEST_PEAK},
}


class Scale:
    """Which value is white in a source. It looks at the source only once an image needs that.

    `stored` gives an example's colours as they are stored. With no arguments, an image is alone.
    """

    def __init__(
        self, length: int = 0, stored: Callable[[int], Iterable[np.ndarray]] = lambda index: ()
    ) -> None:
        self._length, self._stored = length, stored
        self._peaks: dict[str, float] = {}
        self._lock = threading.Lock()

    def to_levels(self, values: np.ndarray, ends: Ends | None) -> np.ndarray:
        """As uint8. An error starts with "it"."""
        if values.dtype == np.uint8:
            return values
        if values.dtype == bool:
            return values * np.uint8(255)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise BrokenImage(f"it has {_described(values)}, and some are NaN or infinite")
        if ends:
            return stretched(values, ends)
        return (values >> 8 if self._white(values) == 65535 else values).astype(np.uint8)

    def _white(self, values: np.ndarray) -> int:
        kind, lowest, highest = _kind(values), values.min().item(), values.max().item()
        if lowest == highest == 0:  # black on any scale
            return 255
        peak = highest
        if len(_WHITES[kind]) > 1:  # the image must not choose between two scales on its own
            peak = max(self._peak(kind), min(highest, 255))
        elif not _white_for(kind, highest):
            peak = max(self._peak(kind), highest)
        white = _white_for(kind, peak)
        if white and lowest >= 0 and highest <= white:
            return white
        others = f", where other images are of 0 to {white}" if white and lowest >= 0 else ""
        raise InputError(
            f"it has {_described(values)} from {lowest:g} to {highest:g}{others}. Set pixel_range "
            f"to the values of black and white{_example(lowest, max(peak, highest))}."
        )

    def _peak(self, kind: str) -> float:
        """Of the sample's floats, or of its whole numbers. It stops at one that settles `kind`."""
        with self._lock:
            if kind not in self._peaks:
                peak = 0.0
                for values in spread_over(self._length, self._stored):
                    if values.dtype != np.uint8 and (values.dtype.kind == "f") == (kind == "float"):
                        peak = max(peak, float(values[np.isfinite(values)].max(initial=0)))
                    if peak >= max(_WHITES[kind].values()):
                        break
                self._peaks[kind] = peak
            return self._peaks[kind]


def stretched(values: np.ndarray, ends: Ends) -> np.ndarray:
    """As uint8. Values beyond the ends are clipped."""
    levels = (values.astype(np.float64) - ends[0]) * (255 / (ends[1] - ends[0]))
    return levels.clip(0, 255).round().astype(np.uint8)


def _kind(values: np.ndarray) -> str:
    if values.dtype.kind == "f":
        return "float"
    if values.itemsize > 2:
        return "wide"
    return "uint16" if values.dtype.kind == "u" else "narrow"


def _white_for(kind: str, peak: float) -> int | None:
    return next((white for white, least in _WHITES[kind].items() if least <= peak <= white), None)


def _described(values: np.ndarray) -> str:
    return f"{8 * values.itemsize}-bit {'float' if values.dtype.kind == 'f' else 'integer'} pixels"


def _example(lowest: float, peak: float) -> str:
    if lowest < 0 or peak > 65535:
        return ""
    white = next(white for bits in (1, 8, 10, 12, 14, 16) if peak <= (white := 2**bits - 1))
    return f", such as [0, {white}]"
