"""Reads a YAML config: its bases, then `dotted.key=value` overrides."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxaug._util import limits
from jaxaug._util.files import read_text
from jaxaug._util.shipped import shipped_folder
from jaxaug.config.yaml_text import NotYaml, parse_yaml
from jaxaug.errors import InputError, brief, suggest

# Two ways to say one thing: setting either drops what a base said with the other.
_RIVALS = {"steps": "epochs", "warmup_steps": "warmup_epochs", "val": "val_fraction"}
_RIVALS |= {second: first for first, second in _RIVALS.items()}
# Paths and names. `jaxaug check` and `pack` take the keys of `data` without that prefix.
_TEXT_KEYS = re.compile(
    r"extends|model\.weights|data\.(train|val)(\.\d+)?(\.source)?|(data\.((train|val)(\.\d+)?\.)?)?"
    r"(\w*root|\w*split|data_dir|class_names|fields|\w+_(columns?|feature|suffix|separator))"
)


def read_config(name: str | Path, above: Sequence[Path] = ()) -> dict[str, Any]:
    """A file, or a shipped config by its name, merged over the one that it `extends`."""
    path = _locate(str(name), above[-1].parent if above else Path())
    if path.resolve() in above:
        raise InputError(f"{path} extends itself.")
    if len(above) > limits.CONFIG_DEPTH:
        raise InputError(f"{path} extends more than {limits.CONFIG_DEPTH} files in a row.")
    if path.stat().st_size > 4 * limits.CONFIG_CHARACTERS:
        raise InputError(f"{path} has over {limits.CONFIG_CHARACTERS} characters: is it a config?")
    content = parse_yaml(read_text(path), str(path), _TEXT_KEYS)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and values, such as 'data:' and 'train:'.")
    base = content.pop("extends", None)
    return merged(read_config(base, (*above, path.resolve())), content) if base else content


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Sections are merged key by key. Anything else, lists too, is replaced whole."""
    result = {k: x for k, x in base.items() if changes.get(_RIVALS.get(k, "")) is None}
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


def overridden(config: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """Applies `dotted.key=value`. The value is YAML; a number in the key indexes a list."""
    for override in overrides:
        key, equals, text = override.partition("=")
        if not key or not equals:
            raise InputError(f"Cannot read {override!r}: an override is written dotted.key=value.")
        if key.count(".") >= limits.CONFIG_DEPTH:
            raise InputError(f"The key {brief(key)} has over {limits.CONFIG_DEPTH} parts.")
        try:
            value = parse_yaml(text, key, _TEXT_KEYS, key)
        except NotYaml:  # such as a glob that starts with a star
            value = text
        # In a path, " #" starts no comment and ": " no mapping.
        plain = isinstance(value, str | dict) and not text.lstrip().startswith(("{", '"', "'"))
        config = _with(config, key.split("."), text if plain else value, key)
    return config


def _with(node: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return value
    head, *rest = path
    if isinstance(node, list):
        if not head.isdecimal() or len(head) > 9 or int(head) >= len(node):
            raise InputError(f"{key}: {head!r} is not a place in a list of {len(node)}, from 0.")
        bare = "source" if key.startswith("data.") else "type"  # what a name alone stands for
        entry = {bare: x} if isinstance(x := node[int(head)], str) and rest else x
        return [*node[: int(head)], _with(entry, rest, value, key), *node[int(head) + 1 :]]
    section = node if isinstance(node, dict) else {}
    changed = _with(section.get(head), rest, value, key)
    return merged({k: v for k, v in section.items() if k != head}, {head: changed})


def _locate(name: str, folder: Path) -> Path:
    path = folder / os.path.expanduser(name)
    shipped = {file.stem: file for file in sorted(shipped_folder().glob("*.yaml"))}
    if os.path.isfile(path):
        return path
    if name.removesuffix(".yaml") in shipped:
        return shipped[name.removesuffix(".yaml")]
    raise InputError(
        f"There is no config file {path}, nor a shipped one. {suggest(Path(name).stem, shipped)}"
    )
