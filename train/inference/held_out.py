"""The images on which a stored run is evaluated: none of those that it was trained on."""

import contextlib

import numpy as np

from jaxaug.config.imports import names_a_data_set
from jaxaug.data import inventory
from jaxaug.data.check import check_apart
from jaxaug.data.loader import Loader
from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError
from jaxaug.train.config import Config
from jaxaug.train.run import data_loaders, migration, store
from jaxaug.train.run.data_changes import Begun, read_inventories
from jaxaug.train.run.logs import SkippedFiles
from jaxaug.train.run.run_info import RunInfo

# Training's options that cost a pass over the data or a download, and choose no example.
_ONLY_TO_LIST = {"sampling": None, "repeats": 1, "download": False}


def unseen_loader(config: Config, run: RunInfo, workdir: store.Place, allow_code: bool) -> Loader:
    """`config` is the run's, with the user's overrides."""
    loader = data_loaders.validation_loader(config, run.class_names)
    begun, was, now = Begun(run, read_inventories(workdir, run)), run.config.data, config.data
    changed = [name for name, value in now if value != getattr(was, name)]
    now.check_followed({"val": loader.source}, changed)
    as_stored = run.began_in_an_old_format and now.val == was.val
    if as_stored and (scaled := migration.with_pixel_range(config, loader)):
        loader = data_loaders.validation_loader(scaled, run.class_names)
    same_share = now.val_fraction == was.val_fraction and now.split_seed == was.split_seed
    if was.val_fraction and same_share:
        return _held_out(loader, begun, set(SkippedFiles(workdir).reasons))
    same_place = bool(now.val) and now.val == was.val
    if was.val and now.val and _is_own_validation(loader, begun, same_place):
        return loader
    if shared := _by_files(loader, begun, run, allow_code) or (
        not same_place and _by_content(loader, begun)
    ):
        raise InputError(
            f"The run was trained on images that it would now be scored on: {shared}. "
            "Give --data, or data.val, other images."
        )
    return loader


def _held_out(loader: Loader, begun: Begun, broken: set[str]) -> Loader:
    try:
        loader, found = begun.realigned("val", loader, broken, lenient=True)
    except InputError as error:
        raise InputError(
            f"data.train is not the data set it was ({error}), so the images that val_fraction "
            "held out cannot be found. Set data.train to the run's data, or data.val to other "
            "images."
        ) from None
    gone = set(found.gone if found else ()) - broken
    lacking = [name for i in loader.indices if gone and (name := loader.name(i)) in gone]
    if lacking and loader.options.on_error == "raise":
        raise InputError(
            f"data.train lacks {data_loaders.some(lacking)}, which val_fraction held out. "
            "To score the rest, set data.on_error=skip."
        )
    return loader


def _is_own_validation(loader: Loader, begun: Begun, same_place: bool) -> bool:
    """What the run itself was scored on stays open to it, wherever that lies now."""
    try:
        found = begun.realigned("val", loader, set())[1]
    except InputError:
        return False
    return same_place or not (found and (found.gone or found.replaced))


def _by_files(loader: Loader, begun: Begun, run: RunInfo, allow_code: bool) -> str:
    """What is shared with the training data, if that is still where it was."""
    if (trained := _trained(begun, run, allow_code)) is not None:
        try:
            check_apart(trained, inventory.part_of(loader.source, loader.indices))
        except InputError as error:
            return str(error).partition(". ")[0]  # its advice is for a run that has not begun
    return ""


def _trained(begun: Begun, run: RunInfo, allow_code: bool) -> Source | None:
    data = run.config.data.model_copy(update=_ONLY_TO_LIST)
    if any(map(names_a_data_set, data.names("train"))) and not allow_code:
        return None
    try:
        source = data.open(True, run.class_names)
        loader = data.loader(True, source, batch_size=1, shard_index=0, shard_count=1)
    except InputError:
        return None
    with contextlib.suppress(InputError):
        loader = begun.realigned("train", loader, set(), lenient=True)[0]
        return inventory.part_of(loader.source, loader.indices)
    return loader.source  # it has changed, so any of it may have been trained on


def _by_content(loader: Loader, begun: Begun) -> str:
    """What is shared with the training data, if this is that data, moved or copied."""
    if before := begun.inventories.get("train"):
        seen = inventory.trained_on(loader.source, loader.options, before)
        for index in np.intersect1d(seen, loader.indices).astype(int):
            return f"{loader.name(index)} is one of them"
    return ""
