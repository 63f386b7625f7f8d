"""`check`: finds the files that would stop a run, before it starts."""

import collections
import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import Example
from jaxaug.data.sources.opening import open_source
from jaxaug.data.survey import labels_of, survey
from jaxaug.progress import progress

_LISTED = 20


@dataclasses.dataclass(frozen=True)
class Report:
    """What a source holds. Its `str` is what `jaxaug check` prints."""

    class_counts: dict[str, int]
    sizes: np.ndarray
    """(N, 2): the height and width of each usable image."""
    broken: dict[str, str]
    """The reason for each unusable example, by its name."""
    ignored: Sequence[str]

    def __str__(self) -> str:
        lines = [f"{len(self.sizes)} usable images, {len(self.broken)} broken."]
        for title, sides in zip(("Height", "Width"), self.sizes.T, strict=True):
            if len(sides):
                lines.append(
                    f"{title}: {sides.min()} to {sides.max()}, median {np.median(sides):g}."
                )
        lines.append(f"{len(self.class_counts)} classes:")
        lines += [f"{count:9}  {name}" for name, count in self.class_counts.items()]
        if self.ignored:
            lines.append(f"{len(self.ignored)} files are ignored, as no images or in no class:")
            lines += [f"  {name}" for name in self.ignored[:_LISTED]]
            lines += ["  ..."] * (len(self.ignored) > _LISTED)
        lines += [f"Broken: {name}: {reason}" for name, reason in self.broken.items()]
        return "\n".join(lines)


def check(
    source: str | os.PathLike[str], *, class_names: Sequence[str] | None = None, **options: Any
) -> Report:
    """Decodes every image in full, and reports the broken ones, classes and sizes.

    Args:
        source: as for `load`.
        class_names: the classes in label order, as for `load`.
        **options: those of `load` from `num_classes` to `threads`, which say how to read a source.

    Example:
        >>> jaxaug.data.check("imagenet/train").broken
        {}
    """
    checked = SourceOptions.parse(options, "check")
    opened = open_source(source, checked, class_names)

    def describe(index: int, example: Example, pixels: np.ndarray) -> tuple[Any, list[int]]:
        return pixels.shape[:2], labels_of(opened, example)

    sizes, broken, counts = [], {}, collections.Counter[int]()
    with progress("Checking", len(opened), "images") as advance:
        for index, result in survey(opened, range(len(opened)), checked, describe):
            advance()
            if isinstance(result, Exception):
                broken[opened.name(index)] = str(result).removeprefix(f"{opened.name(index)} ")
            else:
                sizes.append(result[0])
                counts.update(result[1])
    names = dict(enumerate(opened.class_names or ())) or {n: str(n) for n in sorted(counts)}
    by_name = collections.Counter[str]()
    for label, name in names.items():
        by_name[name] += counts[label]
    return Report(dict(by_name), np.array(sizes, int).reshape(-1, 2), broken, opened.ignored)
