"""Finds the training split that lies beside a validation or test split, for its classes.

A folder or a list numbers only the classes that it has. Without training's, one missing class
would shift the labels of all that follow it.
"""

import os
import re
from collections.abc import Iterator

from jaxaug.data.sources.common.split_names import SPELLINGS
from jaxaug.data.storage import filesystem

_OTHER_SPLIT = re.compile(
    rf"(?<![a-z])({'|'.join(SPELLINGS['val'] + SPELLINGS['test'])})(?![a-z])", re.IGNORECASE
)
_PARTS_SEARCHED = 3  # as in val/*/*.jpg


def training_twin(source: str) -> str | None:
    """Gives data/train for data/val, and instances_train2017.json for instances_val2017.json."""
    if filesystem.is_remote(source):
        return None
    for path in _candidates(os.path.abspath(source)):
        if os.path.isdir(path) if os.path.isdir(source) else filesystem.matching(path, True):
            return path
    return None


def _candidates(path: str) -> Iterator[str]:
    """The last word that names a split decides. It may stand twice, as in val/val.csv."""
    parts = path.split(os.sep)
    searched = 2 if os.path.exists(path) else _PARTS_SEARCHED
    head, tail = parts[:-searched], os.sep.join(parts[-searched:])
    for last in list(_OTHER_SPLIT.finditer(tail))[-1:]:
        for word in SPELLINGS["train"]:
            for spelled in (word, word.title(), word.upper()):
                once = tail[: last.start()] + spelled + tail[last.end() :]
                for changed in (once, _OTHER_SPLIT.sub(spelled, tail)):
                    yield os.sep.join([*head, changed])
