"""A run's loaders, and the check that they share no example."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxaug.core.node import Trait
from jaxaug.data import inventory
from jaxaug.data.check import check_apart
from jaxaug.data.inventory import Inventory
from jaxaug.data.loader import Loader
from jaxaug.data.sources.options import ALL
from jaxaug.errors import InputError
from jaxaug.train.config import Config


def training_loader(config: Config, class_names: Sequence[str] | None) -> Loader:
    others = {"data.views": config.data.views, "data.keep_pixels": config.data.keep_pixels}
    for key in [key for key, value in others.items() if value] + list(config.range_option):
        raise InputError(
            f"{key} is for jaxaug.pipeline.load and a loop of your own. The trainer takes one "
            "8-bit image of each example."
        )
    if Trait.MAKES_VIEWS in config.transform(None)._traits:
        raise InputError("augment makes several views, but the trainer takes one of each example.")
    source = config.data.open(True, class_names)
    loader = config.data.loader(True, source, batch_size=config.train.batch_size, seed=config.seed)
    _check_labels(loader, f"data.train: {source.title}")
    if loader.class_names is None:
        raise InputError("data.num_classes is required where a source does not name its classes.")
    return loader


def validation_loader(config: Config, class_names: Sequence[str] | None) -> Loader:
    count = jax.device_count()
    batch_size = -(-config.train.batch_size // (count * config.train.accumulate)) * count
    loader = config.data.loader(False, config.data.open(False, class_names), batch_size=batch_size)
    _check_labels(loader, f"data.val: {loader.source.title}")
    return loader


def _check_labels(loader: Loader, source: str) -> None:
    if loader.source.clip_lengths:
        raise InputError(f"{source} has clips. The trainer takes still images.")
    if loader.label_type in ("none", "text"):
        found = "text as its labels" if loader.has_labels else "no label for each image"
        raise InputError(f"{source} has {found}. The trainer learns classes or numbers.")


def check_validation(config: Config, training: Loader, validation: Loader) -> None:
    """For a `data.val` that is new to the run."""
    data = config.data
    try:
        check_apart(training.source, validation.source)
    except InputError as error:
        raise InputError(f"data.val: {error}") from None
    if data.val != data.train or training.source.file_ids() is not None:
        return
    if (  # one source that does not know its files is apart from itself only by a split column
        not training.source.takes_split
        or ALL in (data.split, data.val_split)
        or training.fingerprint() == validation.fingerprint()
    ):
        raise InputError(
            f"data.val is {data.val}, as data.train is, so validation would score training "
            "images. Hold a part out with data.val_fraction instead."
        )


def inventory_of(loader: Loader) -> Inventory:
    options, source = loader.options, loader.source
    taken = inventory.take(source, options)
    if not options.val_fraction:
        return taken
    if loader.training:
        everything = np.arange(len(source), dtype=np.int32)
        return taken._replace(held_out=np.delete(everything, loader.indices))
    return taken._replace(held_out=loader.indices, stamps=inventory.stamps_of(source))


def some(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")
