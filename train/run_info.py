"""run.json: what a run is, and what may differ when it resumes or between its hosts."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from jaxaug.errors import InputError
from jaxaug.schema import Schema
from jaxaug.train import store
from jaxaug.train.config import Config

FORMAT_VERSION = 2
RUN, METRICS = "run.json", "metrics.jsonl"

# What each host may set for itself. The data may lie anywhere, since it is known by its inventory.
_LOCAL = (
    *("data.train", "data.val", "data.root", "data.val_root", "data.data_dir", "data.download"),
    *("data.mask_root", "data.val_mask_root"),
    *("data.threads", "data.prefetch", "data.cache", "data.on_error", "data.max_pixels"),
    *("train.keep_checkpoints", "train.checkpoint_minutes", "train.max_skipped_share"),
    *("train.profile_step", "train.compilation_cache", "distributed"),
)
# What a resumed run may change besides: in silence, and with a note.
_FREE = ("train.log_every", "train.eval_every", "train.checkpoint_every", "train.max_bad_steps")
_ANNOUNCED = ("train.steps", "train.epochs", "train.accumulate", "optimizer.learning_rate")
# What the shipped recipes set now, and did not in format 1. The command that began such a run
# now gives these values, and the run must go on without them.
_REVISED = {
    "data.crop": "distorted_box",
    "data.interpolation": "bicubic",
    "data.eval_interpolation": "area",
    "data.antialias": False,
    "data.crop_first": True,
    "data.aspect": (0.75, 1.33),
    "data.min_object_covered": 0,
    "data.max_attempts": 100,
    "data.fallback": "whole",
    "optimizer.schedule": "timm_cosine",
    "optimizer.first_learning_rate": 1e-4,
    "optimizer.last_learning_rate": 1e-6,
    "optimizer.momentum_dtype": "bfloat16",
    "optimizer.trust_ratio": "decayed",
    "train.bce_threshold": 0.2,
}
_REVISED_IN_AUGMENT = [("interpolation", "bicubic"), ("solarize_bug", True)]


class RunInfo(Schema):
    format_version: int = FORMAT_VERSION
    first_format_version: int = 1
    class_names: list[str]
    label_type: Literal["class", "multi", "float"] = "class"
    fingerprints: dict[str, str]
    """Of each split. They are compared only where there is no inventory, as in format 1."""
    config: Config


def read_run(workdir: store.Place) -> RunInfo:
    text = store.read(workdir / RUN)
    if not text:
        raise InputError(f"{workdir} holds no run: it has no {RUN}.")
    return RunInfo.parse_stored(text, str(workdir / RUN), FORMAT_VERSION)


def read_begun_run(workdir: store.Place) -> RunInfo | None:
    """None unless the workdir has results, which only the same run may add to."""
    saved = any(place.name[0].isdigit() for place in store.children(workdir / "checkpoints"))
    if not saved and not store.read(workdir / METRICS):
        return None
    if not store.read(workdir / RUN):
        raise InputError(f"{workdir} has results that jaxaug did not write. Use a new workdir.")
    return read_run(workdir)


def write_run(workdir: store.Place, run: RunInfo) -> None:
    text = json.dumps(run.model_dump(), indent=1).encode() + b"\n"
    if text != store.read(workdir / RUN):
        store.write(workdir / RUN, text)


def another_run(workdir: store.Place, reasons: Sequence[str]) -> InputError:
    return InputError(f"{workdir} holds another run: {'; '.join(reasons)}. Use a new workdir.")


def resumed(config: Config, run: RunInfo, workdir: store.Place) -> tuple[Config, list[str]]:
    """The config to go on with, and notes on what has changed. Refuses any other run's."""
    old, new, notes = _flat(run.config.model_dump()), _flat(config.model_dump()), []
    changed = _differing(old, new, (*_LOCAL, *_FREE))
    revised = [key for key in changed if _was_revised(key, old.get(key), new.get(key))]
    if revised and run.first_format_version == 1:
        values = config.model_dump()
        for key in revised:
            section, _, name = key.rpartition(".")
            (values[section] if section else values)[name] = old[key]
            changed.remove(key)
        config = Config.parse(values, str(workdir))
        notes.append(f"the run keeps what it began with for {', '.join(revised)}")
    texts = {key: f"{key} was {old.get(key)!r} and is now {new.get(key)!r}" for key in changed}
    notes += [texts.pop(key) for key in _ANNOUNCED if key in texts]
    if texts:
        raise another_run(workdir, list(texts.values()))
    return config, notes


def check_same_on_hosts(configs: Sequence[dict[str, Any]]) -> None:
    first, *others = map(_flat, configs)
    for host, other in enumerate(others, 1):
        keys = _differing(first, other, (*_LOCAL, "model.weights"))
        if texts := [f"{key} is {other.get(key)!r}, not {first.get(key)!r}" for key in keys]:
            raise InputError(f"Host {host} has another config than host 0: {'; '.join(texts)}.")


def _was_revised(key: str, old: Any, new: Any) -> bool:
    def unrevised(step: Any) -> Any:
        if not isinstance(step, dict) or not str(step.get("type")).startswith("RandAugment"):
            return step
        return {name: x for name, x in step.items() if (name, x) not in _REVISED_IN_AUGMENT}

    if key == "augment":
        return old == [unrevised(step) for step in new]
    return key in _REVISED and new == _REVISED[key]


def _differing(first: dict[str, Any], second: dict[str, Any], free: Sequence[str]) -> list[str]:
    prefixes = tuple(f"{key}." for key in free)
    keys = [key for key in first | second if not f"{key}.".startswith(prefixes)]
    return [key for key in keys if first.get(key) != second.get(key)]


def _flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
