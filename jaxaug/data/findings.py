"""What is wrong or doubtful in a source, gathered so that `check` can list all of it."""

from jaxaug.errors import InputError, warn


class Findings:
    """A reader that refuses an entry leaves it out and goes on. Many threads may add at once."""

    def __init__(self) -> None:
        self.refused: dict[str, str] = {}
        """The reason for each refusal, by the place, such as a file and a line."""
        self.doubts: dict[str, str] = {}
        """The first message of each kind."""
        self._logging = False

    def refuse(self, place: str, reason: str) -> None:
        earlier = self.refused.get(place)
        self.refused[place] = f"{earlier} {reason}" if earlier else reason

    def doubt(self, kind: str, message: str) -> None:
        """For input that has a documented reading, but may well mean something else."""
        if self.doubts.setdefault(kind, message) is message and self._logging:
            warn(message)

    def enforce(self) -> None:
        """Raises the first refusal. Otherwise logs the doubts, and each new kind from now on."""
        for place, reason in self.refused.items():
            rest = len(self.refused) - 1
            more = f" There are {rest} more problems: `jaxaug check` lists them." if rest else ""
            told = place + reason[2:] if reason.startswith("it ") else f"{place}: {reason}"
            raise InputError(told + more)
        self._logging = True
        for message in self.doubts.values():
            warn(message)
