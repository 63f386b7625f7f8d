"""A run's predictions for a source of any size, written as a CSV while they are made."""

import csv
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import numpy as np

import jaxaug
from jaxaug._util.progress import progress
from jaxaug.config.imports import data_set
from jaxaug.data.loader import Loader
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.common.listing import is_picture
from jaxaug.data.sources.kinds import open_unchecked, source_options
from jaxaug.data.sources.options import ALL, MaskRoot
from jaxaug.data.sources.source import Source, check_followed
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import printable
from jaxaug.train.inference.trained_model import Run

_FORMULA_STARTS = ("=", "+", "-", "@")
_YOLO = (".yaml", ".yml")
_BATCH_SIZE = 64


class _NamedFiles(Files):
    """Image files that were named one by one, in that order."""

    options: MaskRoot
    takes_path = False

    def open(self, source: Any) -> None:
        self.take_files(Paths("", source))


def loaders_for(run: Run, names: Sequence[str], changed: Sequence[str] = ()) -> list[Loader]:
    """Crops as the run's evaluation does. Of how its own data was read, only `changed` counts.

    If any name is an image file, every file counts as an image, so a stray file among a shell's
    matches gets a row with its error. Any other name is a source of its own.
    """
    data, sources = run.config.data, list[Source]()
    stated = {name: value for name, value in source_options(data).items() if name in changed}
    files = {name for name in names if os.path.isfile(name)} if len(names) > 1 else set()
    has_images = any(is_picture("", name) for name in files)
    for are_images, group in itertools.groupby(names, lambda name: has_images and name in files):
        if are_images:
            sources.append(_NamedFiles(list(group)))
        else:
            sources += [_opened(data_set(name), stated, data.data_dir) for name in group]
    check_followed(stated, sources, "data.")
    return [_loader(run, source) for source in sources]


def _opened(given: Any, stated: dict[str, Any], data_dir: str | None) -> Source:
    offered: dict[str, Any] = {"label_type": "none", "fields": [], "data_dir": data_dir}
    if not (isinstance(given, str) and given.lower().endswith(_YOLO)):  # that has no "all"
        offered["split"] = ALL  # every row of a table gets a prediction
    (source := open_unchecked(given, offered | stated, "val")).findings.enforce()
    return source


def _loader(run: Run, source: Source) -> Loader:
    options = run.config.data.options(training=False)
    options.update(with_index=True, on_error="skip", val_fraction=None, split_seed=0, cache=False)
    options["decoder"] = "cpu"  # which every machine has
    options["crop"] = options["crop"] or "resize_center"  # even if this source has boxes
    options.update(batch_size=min(run.config.train.batch_size, _BATCH_SIZE))
    return jaxaug.data.load(source, training=False, shard_index=0, shard_count=1, **options)


def write_predictions(run: Run, loaders: Sequence[Loader], file: TextIO, top: int) -> None:
    names = run.class_names or []
    top = min(top, len(names))
    titles = [f"{kind}_{rank}" for rank in range(1, top + 1) for kind in ("class", "probability")]
    titles = names if run.label_type == "float" else titles
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_as_text, ["name", *titles, "error"]))
    for loader, index, values in _outputs(run, loaders):
        name, cells = loader.name(index), list[Any]()
        error = loader.skipped.get(name, "") if values is None else ""
        if values is not None and not np.isfinite(values).all():
            error = "the model's output is not finite"
        elif values is not None and run.label_type == "float":
            cells = list(map(_rounded, values))
        elif values is not None:
            for label in np.argsort(-values, kind="stable")[:top]:
                cells += _as_text(names[label]), _rounded(values[label])
        writer.writerow([_as_text(name), *(cells or [""] * len(titles)), _as_text(error)])


def _outputs(run: Run, loaders: Sequence[Loader]) -> Iterator[tuple[Loader, int, Any]]:
    """Each example's loader and index, and what the run predicts for it, or None if broken."""
    with progress("Predicting", sum(map(len, loaders)), "batches") as advance:
        for loader, batch in ((each, batch) for each in loaders for batch in each):
            rows = zip(batch["index"], batch["valid"], run._outputs(batch["image"]), strict=True)
            yield from ((loader, i, x if valid else None) for i, valid, x in rows if i >= 0)
            advance()


def _rounded(value: np.floating) -> float:
    return float(f"{value:.6g}")


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(name)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
