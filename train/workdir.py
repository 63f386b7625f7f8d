"""A run's folder: who may use it, what the run is, and its lines of metrics."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxaug.errors import InputError
from jaxaug.files import read_text, write_atomically
from jaxaug.schema import Schema
from jaxaug.train.config import Config

FORMAT_VERSION = 1
RUN, METRICS = "run.json", "metrics.jsonl"

# What a resumed run may change. The data may move, since it is known by its fingerprint.
_FREE = (
    *("data.train", "data.val", "data.root", "data.val_root", "data.data_dir", "data.download"),
    *("data.threads", "data.prefetch", "data.cache", "data.on_error", "data.max_pixels"),
    *("train.log_every", "train.eval_every", "train.checkpoint_every", "train.keep_checkpoints"),
    *("train.max_bad_steps", "train.profile_step", "train.compilation_cache", "distributed"),
)
_ANNOUNCED = ("train.steps", "train.epochs", "train.accumulate", "optimizer.learning_rate")


class RunInfo(Schema):
    """The content of run.json."""

    format_version: int = FORMAT_VERSION
    class_names: list[str]
    fingerprints: dict[str, str]
    config: Config


def read_run(workdir: Path) -> RunInfo:
    path = workdir / RUN
    if not path.is_file():
        raise InputError(f"{workdir} holds no run: it has no {RUN}.")
    return RunInfo.parse_stored(read_text(path), str(path), FORMAT_VERSION)


@contextlib.contextmanager
def claimed(workdir: Path) -> Iterator[None]:
    """Holds the folder for this run. The system drops the lock however the process ends."""
    lock = filelock.FileLock(workdir / ".lock", blocking=False)
    try:
        workdir.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{workdir} is busy: another run is using it.") from None
    except OSError as error:
        raise InputError(f"Cannot use {workdir} as the workdir: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def register(workdir: Path, run: RunInfo) -> list[str]:
    """Stores what the run is, unless the folder holds a different one. Returns what changed."""
    changes = []
    if _bytes_or_nothing(workdir / METRICS) or any(workdir.glob("checkpoints/[0-9]*")):
        if not (workdir / RUN).exists():
            raise InputError(f"{workdir} has results that jaxaug did not write. Use a new workdir.")
        stored = read_run(workdir)
        old, new = _flat(stored.config.model_dump()), _flat(run.config.model_dump())
        changed = {
            key: f"{key} was {old.get(key)!r} and is now {new.get(key)!r}"
            for key in old | new
            if old.get(key) != new.get(key)
            and not any(f"{key}.".startswith(f"{k}.") for k in _FREE)
        }
        changes = [changed.pop(key) for key in _ANNOUNCED if key in changed]
        reasons = [*_data_changes(stored, run), *changed.values()]
        if reasons:
            raise InputError(
                f"{workdir} holds another run: {'; '.join(reasons)}. Use a new workdir."
            )
    write_atomically(workdir / RUN, json.dumps(run.model_dump(), indent=1).encode() + b"\n")
    return changes


def _data_changes(old: RunInfo, new: RunInfo) -> Iterator[str]:
    if old.class_names != new.class_names:
        yield f"its {len(old.class_names)} classes are not these {len(new.class_names)}"
    for split, fingerprint in new.fingerprints.items():
        if old.fingerprints.get(split, fingerprint) != fingerprint:
            yield f"data.{split} is not the data set it was ({getattr(old.config.data, split)})"


def _flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _bytes_or_nothing(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


class MetricsFile:
    """metrics.jsonl. Lines after `step`, which the resumed run will write again, are dropped."""

    def __init__(self, workdir: Path, step: int) -> None:
        self._path = workdir / METRICS
        self.lines: list[dict[str, Any]] = []
        *whole, _ = _bytes_or_nothing(self._path).split(b"\n")  # a kill may have cut the last
        for number, text in enumerate(filter(bytes.strip, whole), 1):
            try:
                if (line := json.loads(text))["step"] <= step:
                    self.lines.append(line)
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{self._path}, line {number}, is damaged. Remove it.") from None
        write_atomically(self._path, "".join(f"{json.dumps(x)}\n" for x in self.lines).encode())

    def add(self, line: dict[str, Any]) -> None:
        """On the disk when this returns, and so ahead of the step's checkpoint."""
        self.lines.append({k: v if math.isfinite(v) else None for k, v in line.items()})
        with self._path.open("a") as file:
            file.write(f"{json.dumps(self.lines[-1])}\n")
            file.flush()
            os.fsync(file.fileno())
