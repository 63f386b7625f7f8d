"""A run's predictions for a source of any size, written as a CSV while they are made."""

import csv
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import numpy as np

import jaxaug
from jaxaug._util.progress import progress
from jaxaug.data.loader import Loader
from jaxaug.data.sources.kinds import open_unchecked, source_options
from jaxaug.data.sources.options import ALL
from jaxaug.data.sources.source import check_followed
from jaxaug.errors import printable
from jaxaug.train.inference.trained_model import Run

_FORMULA_STARTS = ("=", "+", "-", "@")
_YOLO = (".yaml", ".yml")
_BATCH_SIZE = 64


def loader_for(run: Run, source: Any, changed: Sequence[str] = ()) -> Loader:
    """Crops as the run's evaluation does. Of how its own data was read, only `changed` counts."""
    data = run.config.data
    stated = {name: value for name, value in source_options(data).items() if name in changed}
    offered = {"label_type": "none", "fields": [], "data_dir": data.data_dir}
    if not (isinstance(source, str) and source.lower().endswith(_YOLO)):  # that has no "all"
        offered["split"] = ALL  # every row of a table gets a prediction
    (source := open_unchecked(source, offered | stated, "val")).findings.enforce()
    check_followed(stated, [source], "data.")
    options = data.options(training=False)
    options.update(with_index=True, on_error="skip", val_fraction=None, split_seed=0, cache=False)
    options["decoder"] = "cpu"  # which every machine has
    options["crop"] = options["crop"] or "resize_center"  # even if this source has boxes
    options.update(batch_size=min(run.config.train.batch_size, _BATCH_SIZE))
    return jaxaug.data.load(source, training=False, shard_index=0, shard_count=1, **options)


def write_predictions(run: Run, loader: Loader, file: TextIO, top: int) -> None:
    names = run.class_names or []
    top = min(top, len(names))
    titles = [f"{kind}_{rank}" for rank in range(1, top + 1) for kind in ("class", "probability")]
    titles = names if run.label_type == "float" else titles
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_as_text, ["name", *titles, "error"]))
    for index, values in _outputs(run, loader):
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


def _outputs(run: Run, loader: Loader) -> Iterator[tuple[int, np.ndarray | None]]:
    """Each example's index, and what the run predicts for it unless it is broken."""
    with progress("Predicting", len(loader), "batches") as advance:
        for batch in loader:
            rows = zip(batch["index"], batch["valid"], run._outputs(batch["image"]), strict=True)
            yield from ((index, x if valid else None) for index, valid, x in rows if index >= 0)
            advance()


def _rounded(value: np.floating) -> float:
    return float(f"{value:.6g}")


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(name)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
