"""A run's checkpoints: orbax's files, whole or absent, with a checksum for each array."""

import collections
import contextlib
import errno
import functools
import itertools
import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxaug.data.storage import buckets
from jaxaug.errors import InputError, reason_of
from jaxaug.train import metrics
from jaxaug.train.run import store

_METADATA = "_CHECKPOINT_METADATA"  # in a bucket, a checkpoint counts once it has this file
_MISPLACED = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR)
_SCORE = "metrics/metrics"
_UNFINISHED = ".orbax-checkpoint-tmp"  # orbax, too, passes over a folder that is named so


class Damaged(InputError):
    """A checkpoint's files are not as they were written."""


class Checkpoints:
    """For one process to use."""

    def __init__(self, workdir: store.Place) -> None:
        self._remote = store.is_remote(workdir)
        self._folder = (workdir if self._remote else workdir.resolve()) / "checkpoints"

    def steps(self) -> list[int]:
        numbered = [place for place in store.children(self._folder) if place.name.isdigit()]
        return sorted(int(place.name) for place in numbered if self._is_whole(place))

    def best_step(self) -> int | None:
        """Of those that were evaluated; the later of two that are as good."""
        scores = [(score, step) for step in self.steps() if (score := self.score(step)) is not None]
        return max(scores)[1] if scores else None

    def chosen(self, step: int | str) -> int:
        """The step that "best", "last" or a number stands for."""
        if not (steps := self.steps()):
            raise InputError(f"{self._folder.parent} has no checkpoint yet.")
        by_name = {"best": self.best_step() or steps[-1], "last": steps[-1]}
        by_name |= {str(each): each for each in steps}
        if str(step) not in by_name:
            valid = ", ".join(by_name)
            raise InputError(f"{self._folder.parent} has no checkpoint {step!r}. Valid: {valid}.")
        return by_name[str(step)]

    def score(self, step: int) -> float | None:
        text = store.read(self._folder / str(step) / _SCORE)
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            return metrics.score(json.loads(text))
        return None

    def set_score(self, step: int, measured: dict[str, Any]) -> None:
        text = json.dumps(metrics.deciding(measured)).encode()
        store.write(self._folder / str(step) / _SCORE, text)

    def save(self, step: int, state: Any) -> None:
        """`state` is a tree of NumPy arrays."""
        where, arrays = self._folder / str(step), by_path(state)
        checksums = {"crc32c": {name: _checksum(array) for name, array in arrays.items()}}
        contents = ocp.args.StandardSave(arrays)
        options = ocp.CheckpointManagerOptions(
            create=False, enable_async_checkpointing=False, multiprocessing_options=_alone()
        )
        with (
            store.failing_as(f"Cannot write the checkpoint {where}"),
            self._scratch() as scratch,
            _without_logs(),
        ):
            try:
                with ocp.CheckpointManager(scratch, options=options) as manager:
                    manager.save(step, args=contents, custom_metadata=checksums)
            except ValueError as error:  # tensorstore has the system's reason deep in its text
                code = re.search(r"os.error\D{1,8}(\d+)", str(error), re.IGNORECASE)
                raise (OSError(0, os.strerror(int(code[1]))) if code else error) from None
            if self._remote:
                store.copy_folder(scratch / str(step), where, last=_METADATA)
            else:
                (scratch / str(step)).rename(where)

    def arrays(self, step: int) -> dict[str, Any]:
        """All that is stored, as `by_path` names it."""
        where = self._folder / str(step)
        if not self._remote:
            return _checked_arrays(where, where)
        with store.failing_as(f"Cannot read the checkpoint {where}"), self._scratch() as copy:
            store.copy_folder(where, copy, last=_METADATA)
            return _checked_arrays(copy, where)

    def restore(self, step: int, template: Any) -> Any:
        """Fills `template`: a state, or a dict of some of its fields. Needs shapes only."""
        where, stored, wanted = self._folder / str(step), self.arrays(step), by_path(template)
        for name, leaf in wanted.items():  # orbax checks none of this
            if name not in stored or np.shape(stored[name]) != leaf.shape:
                raise InputError(f"The checkpoint {where} has no {name} of shape {leaf.shape}.")
        leaves = [np.asarray(stored[name], leaf.dtype) for name, leaf in wanted.items()]
        return jax.tree.unflatten(jax.tree.structure(template), leaves)

    def set_aside(self, step: int, why: str) -> str:
        """Gives a checkpoint a name that is no step's, and returns that."""
        where, taken = self._folder / str(step), {x.name for x in store.children(self._folder)}
        names = (f"{why}-{step}{f'-{n}' if n else ''}" for n in itertools.count())
        aside = self._folder / next(name for name in names if name not in taken)
        with store.failing_as(f"Cannot move {where}"):
            if self._remote:
                store.copy_folder(where, aside, last=_METADATA)
                self._remove(where)
            else:
                where.rename(aside)
        return aside.name

    def keep(self, count: int, sound_before: int) -> None:
        """Removes all but the last `count`, the best, and the last before `sound_before`."""
        steps = self.steps()
        sound = max((step for step in steps if step < sound_before), default=None)
        with store.failing_as(f"Cannot remove an old checkpoint in {self._folder}"):
            for step in set(steps[:-count]) - {self.best_step(), sound}:
                self._remove(self._folder / str(step))

    def remove_unfinished(self) -> None:
        """Removes what a kill left of a checkpoint that was being written or removed."""
        with store.failing_as(f"Cannot tidy {self._folder}"):
            for place in store.children(self._folder):
                cut_off = place.name.isdigit() and not self._is_whole(place)
                if cut_off or _UNFINISHED in place.name or place.name == ".trash":
                    store.remove_folder(place)

    def _is_whole(self, place: store.Place) -> bool:
        return not self._remote or buckets.exists(place / _METADATA)

    def _remove(self, where: store.Place) -> None:
        if self._remote:
            buckets.remove(where / _METADATA)
        else:
            where = where.rename(where.with_name(f"old-{where.name}{_UNFINISHED}"))
        store.remove_folder(where)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        parent = None if self._remote else self._folder
        if parent:
            parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(_UNFINISHED, "new-", parent, True) as folder:
            yield Path(folder)


def _checked_arrays(folder: Path, name: store.Place) -> dict[str, Any]:
    """orbax's errors do not tell damage from a disk that fails, for good or for a moment."""
    with contextlib.suppress(Damaged):
        return _arrays_in(folder, name)
    for file in store.files_under(folder):
        collections.deque(store.parts_of(folder / file), 0)  # which raises if it cannot be read
    return _arrays_in(folder, name)


def _arrays_in(folder: Path, name: store.Place) -> dict[str, Any]:
    try:
        own = json.loads((folder / _METADATA).read_bytes()).get("custom_metadata") or {}
        handler = ocp.StandardCheckpointHandler(multiprocessing_options=_alone())
        with _without_logs():
            reader = ocp.Checkpointer(handler, multiprocessing_options=_alone())
            arrays = reader.restore(folder / "default")
    except MemoryError:
        raise
    except Exception as error:  # orbax and tensorstore raise many kinds
        if isinstance(error, OSError) and error.errno not in (None, *_MISPLACED):
            raise InputError(f"Cannot read the checkpoint {name}: {reason_of(error)}.") from None
        raise Damaged(f"The checkpoint {name} is damaged ({reason_of(error)[:120]}).") from None
    for key, checksum in own.get("crc32c", {}).items():  # run format 1 has none
        if key not in arrays or _checksum(arrays[key]) != checksum:
            raise Damaged(f"The checkpoint {name} is damaged (the checksum of {key} is wrong).")
    return arrays


def _checksum(array: Any) -> int:
    return google_crc32c.value(np.asarray(array).tobytes())


def _alone() -> Any:
    """Keeps orbax from waiting for the other processes."""
    return ocp.options.MultiprocessingOptions(jax.process_index(), {jax.process_index()}, "leader")


@contextlib.contextmanager
def _without_logs() -> Iterator[None]:
    """orbax logs a failure with a traceback for each array, and warns of what is no concern."""
    logs = [logging.getLogger(name) for name in ("absl", "asyncio")]

    def drop(record: logging.LogRecord) -> bool:
        return False

    _drop_late_callbacks()
    for log in logs:
        log.addFilter(drop)
    try:
        yield
    finally:
        for log in logs:
            log.removeFilter(drop)


@functools.cache
def _drop_late_callbacks() -> None:
    """After one array has failed, orbax closes the event loop that the others report to."""
    earlier = sys.unraisablehook

    def hook(ignored: Any) -> None:
        if str(ignored.exc_value) != "Event loop is closed":
            earlier(ignored)

    def is_no_late_failure(record: logging.LogRecord) -> bool:
        message = record.getMessage()  # logged whenever the garbage collector gets to it
        return not (message.startswith("Future exception was never") and "OCDBT" in message)

    sys.unraisablehook = hook
    logging.getLogger("asyncio").addFilter(is_no_late_failure)


def by_path(tree: Any) -> dict[str, Any]:
    """A flat dict, so that the stored form depends on no library's container classes."""
    name = functools.partial(jax.tree_util.keystr, simple=True, separator=":")
    return {name(path).replace("/", ":"): leaf for path, leaf in jax.tree.leaves_with_path(tree)}
