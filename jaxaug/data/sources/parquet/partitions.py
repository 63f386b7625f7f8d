"""Columns that are stored in the names of folders, such as label=cat/, as Hive and Spark do."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import unquote

_PART = re.compile(r"([^/=]+)=([^/]*)/")
_NULL = "__HIVE_DEFAULT_PARTITION__"
_ALWAYS = ("label", "labels", "class", "split")


def partitions(paths: Sequence[str], stored: Collection[str]) -> dict[str, dict[str, Any]]:
    """Each file's values. A folder that all files share, such as version=2/, is only a name."""
    texts = [{unquote(k): unquote(x) for k, x in _PART.findall(path)} for path in paths]
    columns: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for own in texts for key in own if key not in stored):
        values = [None if own.get(key, _NULL) == _NULL else own[key] for own in texts]
        if key in _ALWAYS or len(set(values)) > 1:
            whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", x) for x in values if x is not None)
            columns[key] = [int(x) if whole and x else x for x in values]
    return {path: {k: x[i] for k, x in columns.items()} for i, path in enumerate(paths)}
