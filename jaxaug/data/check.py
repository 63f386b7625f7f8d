"""`check`: finds the files that would stop a run, before it starts."""

import collections
import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxaug._util.progress import progress
from jaxaug.data.batching import keep_pixels
from jaxaug.data.example import Example, is_dropped
from jaxaug.data.findings import NO_IMAGES
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.kinds import open_unchecked, source_options, with_source_options
from jaxaug.data.sources.source import Reading, Source, check_followed
from jaxaug.data.survey import labels_of, survey
from jaxaug.errors import InputError, printable

_LISTED = 20
_MOST_CLASSES_LISTED = 30_000


@dataclasses.dataclass(frozen=True)
class Report:
    """What a source holds. Its `str` is what `jaxaug check` prints."""

    class_counts: dict[str, int]
    sizes: np.ndarray
    """(N, 2): the height and width of each usable image."""
    broken: dict[str, str]
    """The reason for each unusable image, row, entry or shard, by its name."""
    harmless: dict[str, list[str]]
    """The files, rows and members that are rightly left out, by the reason."""
    dropped_boxes: int = 0
    """Those with no area inside their image."""
    val: "Report | None" = None

    @property
    def ignored(self) -> list[str]:
        """The files that are no images, or in no class."""
        return self.harmless.get(NO_IMAGES, [])

    @property
    def empty_classes(self) -> list[str]:
        return [name for name, count in self.class_counts.items() if not count]

    @property
    def only_here(self) -> list[str]:
        """The classes that have examples here, and none in `val`."""
        return _only_in(self, self.val) if self.val else []

    @property
    def only_in_val(self) -> list[str]:
        return _only_in(self.val, self) if self.val else []

    @property
    def would_stop_a_run(self) -> bool:
        unknown = any(name not in self.class_counts for name in self.only_in_val)
        return bool(self.broken or unknown or (self.val and self.val.broken))

    def __str__(self) -> str:
        lines = self._lines()
        if self.val:
            lines += ["", "Validation:", *self.val._lines()]
            lines += _listing("classes have no example in validation", self.only_here)
            lines += _listing("classes are only in validation", self.only_in_val)
        return "\n".join(map(printable, lines))

    def _lines(self) -> list[str]:
        lines = [f"{len(self.sizes)} usable images, {len(self.broken)} broken."]
        if count := sum(map(len, self.harmless.values())):
            lines.append(f"{count} files, rows or members are left out, for the reasons below.")
        for title, sides in zip(("Height", "Width"), self.sizes.T, strict=True):
            if len(sides):
                lines += [f"{title}: {sides.min()} to {sides.max()}, median {np.median(sides):g}."]
        lines.append(f"{len(self.class_counts)} classes:")
        few = len(self.class_counts) <= _MOST_CLASSES_LISTED
        lines += [f"{count:9}  {name}" for name, count in self.class_counts.items() if count or few]
        lines += _listing("classes are empty", self.empty_classes)
        if self.dropped_boxes:
            lines.append(f"{self.dropped_boxes} boxes are dropped, with no area in their image.")
        for reason, names in self.harmless.items():
            title, *shown = _listing(reason, names)
            lines += [f"Left out: {title}", *shown]
        return lines + [f"Broken: {name}: {reason}" for name, reason in self.broken.items()]


def _only_in(one: Report, other: Report) -> list[str]:
    counts = one.class_counts.items()
    return [name for name, count in counts if count and not other.class_counts.get(name)]


def _listing(what: str, names: Sequence[str]) -> list[str]:
    shown = [f"  {name}" for name in names[:_LISTED]] + ["  ..."] * (len(names) > _LISTED)
    return [f"{len(names)} {what}:", *shown] if names else []


def check(
    source: Any,
    *,
    val: Any = None,
    val_root: str | os.PathLike[str] | None = None,
    val_mask_root: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Report:
    """Decodes every image and mask in full, and reports every problem, the classes and the sizes.

    Args:
        source: Anything that `load` takes.
        val: A second split, to check too and to compare with the first.
        val_root: The `root` of that split, if it has another.
        val_mask_root: The `mask_root` of that split, if it has another.
        **options: The source's own options, `threads`, and those of `load` for decoding.

    Example:
        >>> report = jaxaug.data.check("imagenet/train", val="imagenet/val")
        >>> report.broken, report.only_in_val
        ({}, [])
    """
    checked = with_source_options(ReadOptions).parse(options, "check")
    sources = [open_unchecked(source, stated := source_options(checked))]
    if val is not None:
        own = {"root": val_root or checked.root, "mask_root": val_mask_root or checked.mask_root}
        sources.append(open_unchecked(val, stated | own | {"split": None}, "val"))
    if not any(each.findings.refused for each in sources):
        check_followed(stated, sources)
    report, *held_out = (_report(each.reader(Reading(checked)), checked) for each in sources)
    if not held_out:
        return report
    try:
        check_apart(*sources)
    except InputError as error:
        held_out[0].broken[sources[1].title] = str(error)
    return dataclasses.replace(report, val=held_out[0])


def _report(opened: Source, options: ReadOptions) -> Report:
    usual = None
    if options.keep_pixels:
        with contextlib.suppress(InputError):  # each is reported below
            usual = np.empty(*keep_pixels.pixel_form(opened, options))

    def describe(index: int, example: Example, pixels: np.ndarray) -> tuple[Any, list[int], int]:
        if usual is not None:
            keep_pixels.check_form(pixels, usual)
        if example.mask:
            example.drawn_mask(*pixels.shape[:2])
        return pixels.shape[:2], labels_of(opened, example), int(is_dropped(example.boxes).sum())

    sizes, counts, dropped = [], collections.Counter[int](), 0
    broken = opened.findings.unforgiven(options.on_error)
    with progress("Checking", len(opened), "images") as advance:
        for index, result in survey(opened, range(len(opened)), options, describe):
            advance()
            if isinstance(result, Exception):
                broken.setdefault(name := opened.name(index), str(result).removeprefix(f"{name} "))
            else:
                sizes.append(result[0])
                counts.update(result[1])
                dropped += result[2]
    names = dict(enumerate(opened.class_names or ())) or {n: str(n) for n in sorted(counts)}
    if opened.label_type == "float":  # its names are those of the numbers
        names = {}
    by_name = collections.Counter[str]()
    for label, name in names.items():
        by_name[name] += counts[label]
    sides = np.array(sizes, int).reshape(-1, 2)
    return Report(dict(by_name), sides, broken, opened.findings.harmless(), dropped)


def check_apart(training: Source, validation: Source) -> None:
    """Refuses a file or record that both have. Sources that cannot tell their files pass."""
    if shared := _shared(validation.file_ids(), training.file_ids):
        raise InputError(
            f"{len(shared)} of the {len(validation)} validation images are training images too, "
            f"such as {validation.name(shared[0])}. Keep them apart, with val_root if "
            "validation's paths start elsewhere; or hold a part out with val_fraction."
        )
    if shared := _shared(validation.mask_ids(), training.mask_ids):
        raise InputError(
            f"{len(shared)} validation images, such as {validation.name(shared[0])}, get the masks "
            "of training images. Set val_mask_root to the folder of their own."
        )


def _shared(ids: np.ndarray | None, other_ids: Callable[[], np.ndarray | None]) -> list[int]:
    if ids is None or (others := other_ids()) is None:
        return []
    return np.flatnonzero(np.isin(ids, others)).tolist()
