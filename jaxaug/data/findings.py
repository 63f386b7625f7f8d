"""What is wrong in a source, gathered so that `check` can list all of it."""

from jaxaug.errors import InputError, warn


class Findings:
    """A reader that refuses an entry leaves it out and goes on. Many threads may add at once."""

    def __init__(self) -> None:
        self.refused: dict[str, str] = {}
        """The reason for each refusal, by the place, such as a file and a line."""
        self.lost: dict[str, str] = {}
        """Likewise for pictures that are no example, which `on_error="skip"` goes without."""
        self.broken: dict[str, str] = {}
        """Likewise for examples that it would skip when it came to them."""

    def refuse(self, place: str, reason: str) -> None:
        earlier = self.refused.get(place)
        self.refused[place] = f"{earlier} {reason}" if earlier else reason

    def add(self, other: "Findings") -> None:
        self.refused |= other.refused
        self.lost |= other.lost
        self.broken |= other.broken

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
