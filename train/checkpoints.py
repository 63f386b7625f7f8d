"""Checkpoints with orbax: written in the background, and whole or absent."""

import contextlib
import logging
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxaug.errors import InputError

_TRASH = ".trash"  # an old checkpoint is renamed before it is deleted, so none is left half there

# orbax warns that a folder is read only when it was asked only to read, that the devices may have
# changed when the arrays are NumPy's, and that a step without an evaluation has no metrics.
_NO_CONCERN = ("directory is read only", "expects a target tree", "did not provide metrics")
logging.getLogger("absl").addFilter(lambda log: not any(x in str(log.msg) for x in _NO_CONCERN))


class Checkpoints:
    """Keeps the last `keep` and the best. With no `keep`, only reads. For one process to use."""

    def __init__(self, workdir: Path, keep: int | None = None) -> None:
        self._folder = workdir.resolve() / "checkpoints"
        self._writes = keep is not None
        kinds = ocp.checkpoint_managers
        best = kinds.BestN(get_metric_fn=_top1, n=1, keep_checkpoints_without_metrics=False)
        if keep:
            self._folder.mkdir(exist_ok=True)
            for unfinished in self._folder.glob("*.orbax-checkpoint-tmp*"):
                shutil.rmtree(unfinished)
        options = ocp.CheckpointManagerOptions(
            read_only=not keep,
            save_interval_steps=int(self._writes),
            create=False,
            best_fn=_top1,
            preservation_policy=kinds.AnyPreservationPolicy([kinds.LatestN(keep or 1), best]),
            todelete_subdir=_TRASH if keep else None,
            multiprocessing_options=ocp.options.MultiprocessingOptions(
                jax.process_index(), {jax.process_index()}, "leader"
            ),
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def steps(self) -> list[int]:
        return sorted(self._manager.all_steps())

    def best_step(self) -> int | None:
        return self._manager.best_step()

    def save(self, step: int, state: Any, top1: float | None) -> None:
        """`state` is a tree of NumPy arrays. Returns before they are on the disk."""
        self._settle()
        metrics = None if top1 is None else {"val_top1": top1}
        self._manager.save(step, args=ocp.args.StandardSave(_by_path(state)), metrics=metrics)

    def restore(self, step: int, template: Any) -> Any:
        """Fills `template`: a state, or a dict of some of its fields. Needs shapes only."""
        where = self._folder / str(step)
        try:
            stored = self._manager.restore(step, args=ocp.args.StandardRestore())
        except Exception as error:  # orbax and tensorstore raise many kinds
            reason = str(error).partition("\n")[0][:200]
            raise InputError(
                f"The checkpoint {where} is damaged ({reason}). Move it away to use the one before."
            ) from None
        wanted = _by_path(template)
        for name, leaf in wanted.items():  # orbax checks none of this
            if name not in stored or np.shape(stored[name]) != leaf.shape:
                raise InputError(f"The checkpoint {where} has no {name} of shape {leaf.shape}.")
        leaves = [np.asarray(stored[name], leaf.dtype) for name, leaf in wanted.items()]
        return jax.tree.unflatten(jax.tree.structure(template), leaves)

    def close(self) -> None:
        self._settle()
        self._manager.close()

    def _settle(self) -> None:
        self._manager.wait_until_finished()
        if self._writes:
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(self._folder / _TRASH)


def _top1(metrics: Any) -> float:
    return metrics["val_top1"]


def _by_path(tree: Any) -> dict[str, Any]:
    """A flat dict, so that the stored form depends on no library's container classes."""
    pairs = jax.tree.leaves_with_path(tree)
    return {
        jax.tree_util.keystr(path, simple=True, separator=":").replace("/", ":"): leaf
        for path, leaf in pairs
    }
