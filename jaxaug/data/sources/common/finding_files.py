"""Finds the files that a list or an annotation file names."""

import functools
import os
import re
from collections.abc import Callable, Sequence

from jaxaug.data.example import IMAGE_SUFFIXES
from jaxaug.data.findings import Findings
from jaxaug.errors import InputError

TRIED = 100
"""How many of the first names decide how all of them are read."""

Locate = Callable[[str], str]
"""From a name as written to its path from the root. It may raise an `InputError`."""


def locator(
    place: str, names: Sequence[str], roots: Sequence[str], given: bool, findings: Findings
) -> tuple[str, Locate]:
    """The first of `roots` that has one of `names`, and the way to read each name.

    `given` says that the user has set the root. An error starts with `place`.
    """
    for root in roots:
        spelled = _speller(names, root, given)
        for locate in (spelled, _completer(spelled, root)):
            found = [x for x in map(locate, names) if os.path.isfile(os.path.join(root, x))]
            if found or not names:
                if given and found and (twin := _twin_under(root, found[0])):
                    findings.refuse(
                        place,
                        f"the full path {found[0]} is not under root, which has {twin}. Write "
                        "the paths from root, or leave root out.",
                    )
                return root, locate
    missing = os.path.join(roots[0], _speller(names, roots[0], given)(names[0]))
    raise InputError(
        f"{place}: there is no {missing}, nor any of the next files. {_cure(names[0], roots[0])}"
    )


def _twin_under(root: str, path: str) -> str | None:
    """For a full path: another file that its end names from `root`, as after a copy."""
    if not os.path.isabs(path) or path.startswith(os.path.join(os.path.abspath(root), "")):
        return None
    parts = path.split(os.sep)
    twins = (os.path.join(root, *parts[start:]) for start in range(1, len(parts)))
    return next((x for x in twins if os.path.isfile(x) and not os.path.samefile(x, path)), None)


def _speller(names: Sequence[str], root: str, given: bool) -> Locate:
    """Windows' backslashes, and a slash at the start of a path from the root."""
    rooted = given and not any(os.path.isabs(x) and os.path.exists(x) for x in names)

    @functools.cache
    def is_windows() -> bool:  # a backslash may be part of a name elsewhere
        return not any("\\" in x and os.path.exists(os.path.join(root, x)) for x in names)

    def spelled(name: str) -> str:
        if "\\" in name and is_windows():
            name = name.replace("\\", "/")
        return name.lstrip("/") if rooted else name

    return spelled


class ImageFinder:
    """Gives the names of a folder's images that have a certain stem. Each is listed once."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def __call__(self, folder: str, stem: str) -> list[str]:
        if folder not in self._folders:
            by_stem = self._folders[folder] = {}
            for name in _listed(folder):
                if name.lower().endswith(IMAGE_SUFFIXES):
                    by_stem.setdefault(name.rpartition(".")[0], []).append(name)
        return self._folders[folder].get(stem, [])


def _completer(spelled: Locate, root: str) -> Locate:
    """For names without their extension."""
    find = ImageFinder()

    def completed(name: str) -> str:
        folder, stem = os.path.split(spelled(name))
        files = find(os.path.join(root, folder), stem) or [stem]
        if len(files) > 1:
            raise InputError(f"{name!r} could be {' or '.join(files)}. Write its extension.")
        return os.path.join(folder, files[0])

    return completed


def _listed(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or os.curdir))
    except (OSError, ValueError):
        return []


def _cure(name: str, root: str) -> str:
    """Looks for the file nearby, only to say where it is."""
    parts, here = re.split(r"[/\\]", name)[-8:], root or os.curdir
    below = [os.path.join(here, entry) for entry in _listed(here)[:200]]
    for folder in (here, os.path.join(here, os.pardir), *filter(os.path.isdir, below)):
        for start in range(len(parts)):
            path = os.path.normpath(os.path.join(folder, *parts[start:]))
            stem = os.path.basename(path).lower()
            twins = (x for x in _listed(os.path.dirname(path)) if _stems(x.lower()) & _stems(stem))
            if twin := next((x for x in twins if x.lower().endswith(IMAGE_SUFFIXES)), None):
                found = os.path.join(os.path.dirname(path), twin)
                if start or os.path.basename(path) not in _stems(twin):
                    return f"There is {found}: write the paths from root, as the files are named."
                return f"There is {found}: set root to {os.path.normpath(folder)}."
    return "Set root to the folder that the paths start from."


def _stems(name: str) -> set[str]:
    return {name, os.path.splitext(name)[0]}
