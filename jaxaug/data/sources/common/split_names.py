"""How people spell a split, in a table's column and in a path."""

import difflib
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from jaxaug.data.findings import OTHER_SPLITS, Findings
from jaxaug.data.sources.options import ALL, Splits
from jaxaug.data.storage import filesystem
from jaxaug.errors import InputError, brief, suggest

SPELLINGS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev", "eval"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {word: split for split, words in SPELLINGS.items() for word in words}
_FLAG = re.compile(rf"is_?({'|'.join(_SPLIT_OF)})(_image|_img)?")  # as fastai's is_valid
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_OTHER_SPLIT = re.compile(
    rf"(?<![a-z])({'|'.join(SPELLINGS['val'] + SPELLINGS['test'])})(?![a-z])", re.IGNORECASE
)
_ANY_SPLIT = re.compile(rf"(?<![a-z])({'|'.join(_SPLIT_OF)})(?![a-z])", re.IGNORECASE)
_PARTS_SEARCHED = 3  # as in val/*/*.jpg


def usual_spelling(name: object) -> str:
    """Gives "val" for "Validation". A name that is no known split only loses its capitals."""
    text = unicodedata.normalize("NFKC", str(name)).strip(" .").casefold()
    return _SPLIT_OF.get(text, text)


def is_split_name(name: object) -> bool:
    return usual_spelling(name) in SPELLINGS


def may_be_split_column(title: str, first_values: Collection[Any]) -> bool:
    """Whether `is_split_column` is worth asking, which needs the whole column."""
    return is_split_column(title, ()) or any(map(is_split_name, first_values))


def is_split_column(title: str, values: Collection[Any]) -> bool:
    """By its title, or else by its values. Ask only of a column that is not the label."""
    if _plain(title) in ("split", "data_split", "partition") or _FLAG.fullmatch(_plain(title)):
        return True
    if not all(isinstance(value, str) for value in values):
        return False
    found = {usual_spelling(value) for value in set(values)}
    return "train" in found and bool(found & {"val", "test"}) and len(found - {*SPELLINGS}) < 2


def rows_in_split(source: str, title: str, values: Sequence[Any], options: Splits) -> np.ndarray:
    """The numbers of the rows that the split column `title` puts in the wanted split."""
    names = {value: split_of(title, value) for value in set(values)}
    present, wanted = sorted(set(names.values())), usual_spelling(options.wanted_split)
    # A file with one split in it was chosen for that split.
    if wanted == ALL or (len(present) == 1 and not options.split):
        return np.arange(len(values))
    if wanted not in present:
        raise InputError(
            f"{source} has no row with {options.wanted_split!r} in its column {title!r}. Set split "
            f"(in a config, val_split for validation). {suggest(wanted, [*present, ALL])}"
        )
    words = [name for name in present if name.isalpha() and name != wanted]
    misspelt = difflib.get_close_matches(wanted, words, cutoff=0.8)  # but not "trainval"
    for odd in [name for name in present if not name] + misspelt:
        row = next(row for row, value in enumerate(values) if names[value] == odd)
        raise InputError(
            f"{source} has {brief(values[row])} in its column {title!r}, in data row {row + 1}. "
            f"Give that row a split, or set split to {ALL!r}."
        )
    return np.flatnonzero([names[value] == wanted for value in values])


def split_of(title: str, value: Any) -> str:
    """Empty where the row has none."""
    name = "" if value is None else usual_spelling(value)
    if not (flag := _FLAG.fullmatch(_plain(title))):
        return name
    if name not in _TRUTH:
        return ""
    own = usual_spelling(flag[1])
    return own if _TRUTH[name] else "val" if own == "train" else "train"


def _plain(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def training_twin(source: str) -> str | None:
    """Gives data/train for data/val, and instances_train2017.json for instances_val2017.json.

    A split numbers only the classes that it has, so without training's, one gap shifts the labels.
    """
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


def shards_in_split(
    pattern: str, paths: Sequence[str], options: Splits, findings: Findings
) -> tuple[list[str], bool]:
    """Those of a glob's files whose names have the wanted split, and whether they have splits.

    A pattern that spells out each of the splits, such as {train,val}-*, asks for them all.
    """
    shared = len(os.path.commonprefix([os.path.dirname(path) + os.sep for path in paths]))  # noqa: RUF071
    found = (_ANY_SPLIT.findall(path[path.rfind(os.sep, 0, shared) + 1 :]) for path in paths)
    splits = [usual_spelling(words[-1]) if words else "" for words in found]
    present, wanted = set(splits), usual_spelling(options.wanted_split)
    spelt_out = present <= set(map(usual_spelling, _ANY_SPLIT.findall(os.path.basename(pattern))))
    if len(present - {""}) < 2 or wanted == ALL or (spelt_out and not options.split):
        return list(paths), bool(options.split) and present == {wanted}
    if wanted not in present or "" in present:
        raise InputError(
            f"{pattern} takes in the files of several splits ({', '.join(sorted(present - {''}))})"
            f"{', and of none' * ('' in present)}. Set split to one, or to {ALL!r}."
        )
    pairs = list(zip(paths, splits, strict=True))
    findings.pass_over(OTHER_SPLITS, [path for path, split in pairs if split != wanted])
    return [path for path, split in pairs if split == wanted], True
