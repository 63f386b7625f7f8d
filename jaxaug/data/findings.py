"""What a source refuses or leaves out, gathered so that `check` can list all of it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxaug.errors import InputError, warn

HIDDEN = "are hidden, or the system's own"
NO_IMAGES = "are no images, or in no class"
OTHER_SPLITS = "are in other splits"
UNREAD_COLUMNS = "are columns or fields that are not asked for"


class Numbered(NamedTuple):
    """Many rows or lines of one file, which get their names only when `check` asks."""

    start: str
    numbers: np.ndarray

    def names(self) -> Iterator[str]:
        return (f"{self.start} {number}" for number in self.numbers.tolist())


class Findings:
    """A reader that refuses an entry leaves it out and goes on. Many threads may add at once."""

    def __init__(self) -> None:
        self.refused: dict[str, str] = {}
        """The reason for each refusal, by the place, such as a file and a line."""
        self.lost: dict[str, str] = {}
        """Likewise for pictures that are no example, which `on_error="skip"` goes without."""
        self.broken: dict[str, str] = {}
        """Likewise for examples that it would skip when it came to them."""
        self._harmless: list[tuple[str, list[str] | Numbered]] = []

    def pass_over(self, reason: str, names: list[str] | Numbered) -> None:
        """Notes files, rows or members that are rightly left out. `reason` follows their count."""
        self._harmless.append((reason, names))

    def harmless(self) -> dict[str, list[str]]:
        by_reason: dict[str, list[str]] = {}
        for reason, names in self._harmless:
            named = names.names() if isinstance(names, Numbered) else names
            by_reason.setdefault(reason, []).extend(named)
        return {reason: names for reason, names in by_reason.items() if names}

    def refuse(self, place: str, reason: str) -> None:
        earlier = self.refused.get(place)
        self.refused[place] = f"{earlier} {reason}" if earlier else reason

    def add(self, other: "Findings") -> None:
        self.refused |= other.refused
        self.lost |= other.lost
        self.broken |= other.broken
        self._harmless += other._harmless

    def unforgiven(self, on_error: str) -> dict[str, str]:
        """All that stops a loader. Warns of the pictures that are lost otherwise."""
        if on_error != "skip":
            cure = " Or set on_error to 'skip'."
            return self.refused | {k: x + cure for k, x in (self.lost | self.broken).items()}
        for place, reason in self.lost.items():
            warn(f"Skipped {place}: {reason}")
        return dict(self.refused)

    def enforce(self, on_error: str | None = None) -> None:
        """Raises the first refusal. What `on_error` decides is left open without it."""
        refused = self.unforgiven(on_error) if on_error else self.refused
        for place, reason in refused.items():
            rest = len(refused) - 1
            more = f" There are {rest} more problems: `jaxaug check` lists them." if rest else ""
            told = place + reason[2:] if reason.startswith("it ") else f"{place}: {reason}"
            raise InputError(told + more)
