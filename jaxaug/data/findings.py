"""What is wrong in a source, gathered so that `check` can list all of it."""

from jaxaug.errors import InputError


class Findings:
    """A reader that refuses an entry leaves it out and goes on. Many threads may add at once."""

    def __init__(self) -> None:
        self.refused: dict[str, str] = {}
        """The reason for each refusal, by the place, such as a file and a line."""

    def refuse(self, place: str, reason: str) -> None:
        earlier = self.refused.get(place)
        self.refused[place] = f"{earlier} {reason}" if earlier else reason

    def enforce(self) -> None:
        """Raises the first refusal."""
        for place, reason in self.refused.items():
            rest = len(self.refused) - 1
            more = f" There are {rest} more problems: `jaxaug check` lists them." if rest else ""
            told = place + reason[2:] if reason.startswith("it ") else f"{place}: {reason}"
            raise InputError(told + more)
