"""Image files in a folder with a sub-folder for each class, in any folder, or by a glob."""

import os
from collections.abc import Iterator, Sequence

from PIL import Image

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import layouts
from jaxaug.data.sources.base import IMAGE_SUFFIXES, Files, Paths, unlabelled
from jaxaug.data.sources.class_names import class_name, in_order
from jaxaug.errors import InputError, suggest
from jaxaug.progress import progress

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found", "$recycle.bin"}


def open_folder(
    root: str, options: SourceOptions, class_names: Sequence[str] | None, findings: Findings
) -> Files:
    """Classes are numbered by `class_names`, or else in the sorted order of their folders."""
    top = _entries(root)
    loose = (not entry.is_dir() and _counts(root, entry.name) for entry in top)
    if options.label_type == "none" or (options.mask_root and any(loose)):
        return unlabelled(images_under(root))
    if options.flat and any(loose):
        found = images_under(root)
        return Files(found, [0] * len(found), [os.path.basename(os.path.abspath(root))])
    folders = {class_name(entry.name): entry for entry in top if entry.is_dir()}
    if not folders:
        raise InputError(
            f"{root} has no class folders. For a flat folder, give a list of paths and labels, or "
            "set label_type to 'none'; for shards, give a glob such as 'train-*'."
        )
    for entry in top:
        if entry.is_dir() and folders[class_name(entry.name)] is not entry:
            findings.refuse(entry.path, "another folder has this name, with its accents apart.")
    if class_names is None:
        layouts.check_folder_names(root, list(folders), findings)
    names = list(class_names or in_order(folders, root, options, findings))
    label_of = {class_name(name): label for label, name in enumerate(names)}
    paths, labels = [], []
    beside = [entry.path for entry in top if not entry.is_dir()]
    ignored = beside.copy()
    with progress("Listing", len(folders), "class folders") as advance:
        for name, folder in sorted(folders.items()):
            if name not in label_of:
                findings.refuse(
                    folder.path, f"it is not one of the classes. {suggest(name, names)}"
                )
                continue
            for path in _walk(root, folder.name, {os.path.realpath(root)}):
                if _counts(root, path):
                    paths.append(path)
                    labels.append(label_of[name])
                else:
                    ignored.append(os.path.join(root, path))
            advance()
    if class_names is None and len(set(labels)) == 1:
        layouts.check_only_class(root, names[labels[0]], paths[-1], beside, findings)
    layouts.check_ignored(ignored, findings)
    source = Files(Paths(root, paths), labels, names)
    source.ignored = ignored
    return source


def images_under(root: str) -> Paths:
    """At any depth, in the order of their names."""
    with progress("Listing"):
        found = (path.removeprefix(f".{os.sep}") for path in _walk(root, os.curdir, set()))
        return Paths(root, (path for path in found if _counts(root, path)))


def open_matches(
    pattern: str,
    found: Sequence[str],
    options: SourceOptions,
    class_names: Sequence[str] | None,
    findings: Findings,
) -> Files:
    """The files that a glob has `found`. Each one's class is the name of the folder it is in."""
    root = os.sep.join(os.path.commonprefix([path.split(os.sep)[:-1] for path in found]))  # noqa: RUF071
    found = sorted(found, key=lambda path: path.split(os.sep))  # as a folder's walk has them
    paths = Paths(root, (path.removeprefix(root + os.sep) if root else path for path in found))
    if options.label_type == "none":
        return unlabelled(paths)
    folders = [class_name(os.path.basename(os.path.dirname(os.path.abspath(x)))) for x in found]
    if len(set(folders)) == 1 and folders[0] not in (class_names or ()):
        return unlabelled(paths)
    names = list(class_names or in_order(set(folders), pattern, options, findings))
    label_of = {class_name(name): label for label, name in enumerate(names)}
    for name in sorted(set(folders) - label_of.keys()):
        place = os.path.dirname(found[folders.index(name)])
        findings.refuse(place, f"it is not one of the classes. {suggest(name, names)}")
    return Files(paths, [label_of.get(name, 0) for name in folders], names)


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
    return path.lower().endswith(IMAGE_SUFFIXES) or _is_image(os.path.join(root, path))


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
