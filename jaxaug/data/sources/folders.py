"""A folder with a sub-folder for each class."""

import os
import unicodedata
from collections.abc import Iterator, Sequence

from PIL import Image

from jaxaug.data.sources.base import Files, Paths
from jaxaug.errors import InputError, suggest
from jaxaug.progress import progress

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found", "$recycle.bin"}
_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif", ".heic"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".jp2"),
)
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test"}


def open_folder(root: str, class_names: Sequence[str] | None, flat: bool) -> Files:
    """Classes are numbered by `class_names`, or else in the sorted order of their folders."""
    top = _entries(root)
    if flat and any(not entry.is_dir() and _counts(root, entry.name) for entry in top):
        with progress("Listing"):
            found = [path for path in _walk(root, os.curdir, set()) if _counts(root, path)]
        return Files(
            Paths(root, found), [0] * len(found), [os.path.basename(os.path.abspath(root))]
        )
    folders = {class_name(entry.name): entry for entry in top if entry.is_dir()}
    if not folders:
        raise InputError(
            f"{root} has no class folders. For a flat folder, give a list of paths and labels; "
            "for TFRecords, a glob such as 'train-*'."
        )
    if class_names is None and set(map(str.lower, folders)) <= _SPLIT_NAMES:
        raise InputError(f"{root} holds splits ({', '.join(folders)}): give the folder of one.")
    names = sorted(folders) if class_names is None else list(class_names)
    label_of = {class_name(name): label for label, name in enumerate(names)}
    paths, labels = [], []
    ignored = [entry.path for entry in top if not entry.is_dir()]
    with progress("Listing", len(folders), "class folders") as advance:
        for name, folder in sorted(folders.items()):
            if name not in label_of:
                raise InputError(f"{folder.path} is not one of the classes. {suggest(name, names)}")
            for path in _walk(root, folder.name, {os.path.realpath(root)}):
                if _counts(root, path):
                    paths.append(path)
                    labels.append(label_of[name])
                else:
                    ignored.append(os.path.join(root, path))
            advance()
    source = Files(Paths(root, paths), labels, names)
    source.ignored = ignored
    return source


def class_name(text: str) -> str:
    """One spelling for accented letters, which macOS stores in two parts."""
    return unicodedata.normalize("NFC", text)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [e for e in entries if e.name[0] != "." and e.name.lower() not in _CLUTTER]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from None
    return sorted(kept, key=lambda entry: entry.name)


def _walk(root: str, folder: str, above: set[str]) -> Iterator[str]:
    """The files under `folder`, relative to `root`. Links are followed, but not in circles."""
    real = os.path.realpath(os.path.join(root, folder))
    if real not in above:
        for entry in _entries(os.path.join(root, folder)):
            path = f"{folder}{os.sep}{entry.name}"
            if entry.is_dir():
                yield from _walk(root, path, above | {real})
            else:
                yield path


def _counts(root: str, path: str) -> bool:
    """A file that is named as an image counts even if it is broken, so that it is reported."""
    return path.lower().endswith(_IMAGE_SUFFIXES) or _is_image(os.path.join(root, path))


def _is_image(path: str) -> bool:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        return False
    try:
        with Image.open(path):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:  # whatever a decoder makes of a file that is no image
        return False
