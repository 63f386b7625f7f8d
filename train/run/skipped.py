"""skipped.json: the broken files that one host has met, with the reason for each."""

import contextlib
import json

import jax

from jaxaug.errors import InputError
from jaxaug.train.run import store


class SkippedFiles:
    """A log, like the others: the run goes on if it cannot be read or written."""

    def __init__(self, workdir: store.Place) -> None:
        host = jax.process_index()
        self._path = workdir / (f"skipped-{host}.json" if host else "skipped.json")
        self.reasons: dict[str, str] = {}
        with contextlib.suppress(ValueError, TypeError):
            self.reasons |= json.loads(store.read(self._path))

    def add(self, reasons: dict[str, str]) -> None:
        if reasons.copy().keys() - self.reasons.keys():  # the loader's thread adds to it
            self.reasons |= reasons
            self._write()

    def remove(self, names: list[str]) -> None:
        if names:
            self.reasons = {name: self.reasons[name] for name in self.reasons.keys() - names}
            self._write()

    def _write(self) -> None:
        with contextlib.suppress(InputError):
            store.write(self._path, json.dumps(self.reasons, indent=1).encode() + b"\n")
