"""A path or a glob that names a source."""

import functools
import os
from collections.abc import Collection

from jaxaug.data.example import IMAGE_SUFFIXES
from jaxaug.data.storage import filesystem
from jaxaug.errors import InputError


class Place(os.PathLike[str]):
    """A glob is matched only once, however many kinds of source look at it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.expanduser(path)
        if "\0" in self.path:
            raise InputError(f"A path cannot hold a zero byte: {self.path}.")
        self.is_folder = os.path.isdir(self.path)

    def __fspath__(self) -> str:
        return self.path

    def is_file(self, *endings: str) -> bool:
        return self.path.lower().endswith(endings) and os.path.isfile(self.path)

    def matches(self, *endings: str) -> list[str]:
        """The files that it names, with one of those endings if any is given."""
        return [path for path in self._files if path.lower().endswith(endings or "")]

    def shards(self, *endings: str) -> list[str]:
        """As `matches`, for a source that needs some. If none has such an ending, it gives all."""
        if self.is_folder:
            raise InputError(f"{self.path} is a folder. Give a file, or a glob such as 'train-*'.")
        if not self._files:
            raise filesystem.nothing_at(self.path)
        return self.matches(*endings) or self._files

    def others(self, used: Collection[str]) -> list[str]:
        """The files that it names besides."""
        return sorted(set(self._all).difference(used))

    @functools.cached_property
    def _files(self) -> list[str]:
        return [path for path in self._all if not path.endswith((".idx", ".json"))]

    @functools.cached_property
    def _all(self) -> list[str]:
        return filesystem.matching(self.path, self.path.lower().endswith(IMAGE_SUFFIXES))
