"""What may differ in a run's config when it resumes, and between its hosts."""

from collections.abc import Sequence
from typing import Any

from jaxaug.config.config_file import merged
from jaxaug.errors import InputError
from jaxaug.train.config import Config
from jaxaug.train.run import migration, store
from jaxaug.train.run.run_info import RunInfo, another_run, code_in

# What describes a host and its disks, and so comes from the command alone. The data may lie
# anywhere, since it is known by its inventory.
_OF_THE_HOST = (
    *("data.train", "data.val", "data.root", "data.val_root", "data.data_dir", "data.download"),
    *("data.mask_root", "data.val_mask_root", "data.threads", "data.prefetch", "data.cache"),
    *("train.profile_step", "train.compilation_cache", "distributed"),
)
# What each host may set for itself.
_LOCAL = (
    *(*_OF_THE_HOST, "data.on_error", "data.max_pixels", "data.decoder"),
    *("train.keep_checkpoints", "train.checkpoint_minutes", "train.max_skipped_share"),
)
# What a resumed run may change besides: in silence, and with a note.
_FREE = (
    *("train.log_every", "train.eval_every", "train.checkpoint_every", "train.max_bad_steps"),
    "data.val_split",
)
_ANNOUNCED = ("train.steps", "train.epochs", "train.accumulate", "optimizer.learning_rate")
_SECTIONS = ("data", "normalize", "model", "optimizer", "train")


def resumed(config: Config, run: RunInfo, workdir: store.Place) -> tuple[Config, list[str]]:
    """The config to go on with, and notes on what has changed. Refuses any other run's.

    A key that `config` does not set keeps the run's value, whatever its default is now.
    """
    stored, given = run.config.model_dump(), config.model_dump(exclude_unset=True)
    old, asked = _flat(stored), _flat(config.model_dump())
    # `merged` drops the stored `epochs` where `steps` is given, and the like.
    kept = {key: old[key] for key in _flat(merged(stored, given)).keys() & old.keys()}
    new = asked | {k: v for k, v in kept.items() if k not in (*_flat(given), *_OF_THE_HOST)}
    announced = list(_ANNOUNCED)
    if run.began_in_an_old_format:  # the command that began it meant what it meant then
        meant = _flat(migration.config(given, run.label_type))
        for key, value in meant.items():
            unstated = key in migration.MAY_BE_STATED_LATER and not old[key]
            if unstated and new[key]:
                announced.append(key)
            elif key in _OF_THE_HOST or value == old[key]:
                new[key] = value
    final = Config.parse(_nested(new), str(workdir), trusted=False)
    unasked = sorted(code_in(final) - code_in(config))
    reasons = [f"it names the code {name}, and this config does not" for name in unasked]
    changed = _differing(old, new, (*_LOCAL, *_FREE))
    texts = {key: f"{key} was {old[key]!r} and is now {new[key]!r}" for key in changed}
    notes = [texts.pop(key) for key in announced if key in texts]
    if reasons := [*texts.values(), *reasons]:
        raise another_run(workdir, reasons, "leave out --config to go on with its own")
    if taken := _differing(new, asked, ()):
        notes.insert(0, f"the run keeps what it began with for {', '.join(taken)}")
    return final, notes


def check_same_on_hosts(configs: Sequence[dict[str, Any]]) -> None:
    first, *others = map(_flat, configs)
    for host, other in enumerate(others, 1):
        keys = _differing(first, other, (*_LOCAL, "model.weights"))
        if texts := [f"{key} is {other[key]!r}, not {first[key]!r}" for key in keys]:
            raise InputError(f"Host {host} has another config than host 0: {'; '.join(texts)}.")


def _differing(first: dict[str, Any], second: dict[str, Any], free: Sequence[str]) -> list[str]:
    return [key for key in first if key not in free and first[key] != second[key]]


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in values.items() if key not in _SECTIONS}
    for section in _SECTIONS:
        flat |= {f"{section}.{key}": value for key, value in values.get(section, {}).items()}
    return flat


def _nested(flat: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {section: {} for section in _SECTIONS}
    for key, value in flat.items():
        section, _, name = key.rpartition(".")
        (values[section] if section else values)[name] = value
    return values
