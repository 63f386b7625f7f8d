"""A run's loaders, and the check that they hold the data that the run, or host 0, began with."""

import io
import math
import zipfile
import zlib
from collections.abc import Sequence

import jax
import numpy as np

from jaxaug.core.node import Trait
from jaxaug.data import inventory
from jaxaug.data.inventory import Inventory
from jaxaug.data.loader import Loader
from jaxaug.errors import InputError
from jaxaug.train.config import Config

INVENTORY = "inventory.npz"


def training_loader(config: Config) -> Loader:
    others = {"data.views": config.data.views, "data.keep_pixels": config.data.keep_pixels}
    for key in [key for key, value in others.items() if value] + list(config.range_option):
        raise InputError(
            f"{key} is for jaxaug.pipeline.load and a loop of your own. The trainer takes one "
            "8-bit image of each example."
        )
    if Trait.MAKES_VIEWS in config.transform(None)._traits:
        raise InputError("augment makes several views, but the trainer takes one of each example.")
    loader = config.data.loader(True, batch_size=config.train.batch_size, seed=config.seed)
    _check_labels(loader, f"data.train: {config.data.train}")
    if loader.class_names is None:
        raise InputError(
            "data.num_classes is required for a source that does not name its classes."
        )
    return loader


def validation_loader(config: Config, class_names: Sequence[str] | None) -> Loader:
    count = jax.device_count()
    batch_size = -(-config.train.batch_size // (count * config.train.accumulate)) * count
    loader = config.data.loader(False, batch_size=batch_size, class_names=class_names)
    _check_labels(loader, f"data.val: {config.data.val}")
    return loader


def _check_labels(loader: Loader, source: str) -> None:
    if loader._source.clip_lengths:
        raise InputError(f"{source} has clips. The trainer takes still images.")
    if loader.label_type in ("none", "text"):
        found = "text as its labels" if loader.has_labels else "no label for each image"
        raise InputError(f"{source} has {found}. The trainer learns classes or numbers.")


def inventory_of(loader: Loader) -> Inventory:
    return inventory.take(loader._source, loader._plan.options)


def packed(inventories: dict[str, Inventory]) -> bytes:
    arrays = {
        f"{split}.{field}": array
        for split, each in inventories.items()
        for field, array in each._asdict().items()
    }
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def unpacked(data: bytes) -> dict[str, Inventory]:
    try:
        arrays = np.load(io.BytesIO(data)) if data else {}
        splits = {name.partition(".")[0] for name in arrays}
        return {s: Inventory(*(arrays[f"{s}.{f}"] for f in Inventory._fields)) for s in splits}
    except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"The run's {INVENTORY} is damaged. Remove it.") from None


def realigned(
    loader: Loader, before: Inventory, broken: set[str], max_gone_share: float
) -> tuple[Loader, list[str]]:
    """A loader with the order that `before` had, and a few words on each kind of change."""
    found = inventory.match(loader._source, loader._plan.options, before, broken)
    changes = []
    if found.gone:
        changes.append(f"lacks {some(found.gone)}")
        if len(found.gone) > math.ceil(max_gone_share * len(found.source)):
            raise InputError(f"it {changes[0]}, over train.max_skipped_share={max_gone_share:g}")
    if found.replaced:
        changes.append(f"has another {some(found.replaced)}")
    if found.source is not loader._source:
        loader = Loader(found.source, loader._plan, 0)
    return loader, changes


def some(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")
