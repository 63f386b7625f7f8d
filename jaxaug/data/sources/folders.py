"""Image files in a folder with a sub-folder for each class, in any folder, or by a glob."""

import os
from collections.abc import Iterable, Iterator, Sequence

from PIL import Image

from jaxaug.data.findings import Findings
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources import layouts
from jaxaug.data.sources.base import IMAGE_SUFFIXES, Files, Paths, unlabelled
from jaxaug.data.sources.class_names import class_name, in_order
from jaxaug.errors import InputError, suggest, warn
from jaxaug.progress import progress

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found", "$recycle.bin"}
_OTHER_PICTURES = (
    *(".heif", ".hif", ".jxl", ".dcm", ".dicom", ".exr", ".hdr", ".svg"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
)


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
    questioned = class_names is None and options.label_type != "class"
    if questioned:
        layouts.check_folder_names(root, list(folders))
    names = list(class_names or in_order(folders, root, options, findings))
    label_of = {class_name(name): label for label, name in enumerate(names)}
    paths, labels, inside = [], [], dict[str, set[str]]()
    beside = [entry.path for entry in top if not entry.is_dir()]
    ignored = beside.copy()
    with progress("Listing", len(folders), "class folders") as advance:
        for name, folder in sorted(folders.items()):
            if name not in label_of:
                hint = suggest(name, names)
                if options.mask_root:
                    hint = "If the masks are the only labels, set label_type to 'none'."
                findings.refuse(folder.path, f"it is not one of the classes. {hint}")
                continue
            images, others = _sorted_out(root, _walk(root, folder.name, {os.path.realpath(root)}))
            paths += images
            labels += [label_of[name]] * len(images)
            ignored += [os.path.join(root, path) for path in others]
            if images:
                parents = {path.rpartition(os.sep)[0] for path in images}
                inside[name] = {f"{parent}{os.sep}".split(os.sep)[1] for parent in parents}
            advance()
    if questioned:
        layouts.check_contents(root, inside, beside, findings)
    _check_none_is_lost(beside, _unreadable(ignored, root, paths), options, findings)
    source = Files(Paths(root, paths), labels, names)
    source.ignored = ignored
    return source


def class_folders(root: str) -> list[str]:
    return [class_name(entry.name) for entry in _entries(root) if entry.is_dir()]


def images_under(root: str) -> Paths:
    """At any depth, in the order of their names, with those that Pillow cannot read."""
    with progress("Listing"):
        found = [path.removeprefix(f".{os.sep}") for path in _walk(root, os.curdir, set())]
        images, others = _sorted_out(root, found)
        left_out = set(others).difference(_unreadable(others, "", images))
        return Paths(root, (path for path in found if path not in left_out))


def pictures_among(paths: Sequence[str]) -> list[str]:
    """By their names alone. Pictures that Pillow cannot read are among them."""
    images = [path for path in paths if path.lower().endswith(IMAGE_SUFFIXES)]
    return images and images + _unreadable(paths, "", images)


def _sorted_out(root: str, paths: Iterable[str]) -> tuple[list[str], list[str]]:
    """The images, and the other files."""
    images, others = list[str](), list[str]()
    for path in paths:
        (images if _counts(root, path) else others).append(path)
    return images, others


def _unreadable(files: Sequence[str], root: str, images: Sequence[str]) -> list[str]:
    """Pictures in a format that Pillow lacks, but for a raw file that has its JPEG beside it."""
    found = [path for path in files if path.lower().endswith(_OTHER_PICTURES)]
    stems = found and {os.path.splitext(os.path.join(root, path))[0] for path in images}
    return [path for path in found if os.path.splitext(path)[0] not in stems]


def _check_none_is_lost(
    beside: Sequence[str], unreadable: Sequence[str], options: SourceOptions, findings: Findings
) -> None:
    loose = [path for path in beside if _counts("", path)]
    for lost, cause in (
        (loose, "in no class folder. Move it into one, or out"),
        (unreadable, "in a format that Pillow does not read. Convert it to JPEG or PNG"),
    ):
        more = f" (like {len(lost) - 1} more pictures)" * (len(lost) > 1)
        if lost and options.on_error == "skip":
            warn(f"Skipped {lost[0]}{more}: it is {cause}.")
        elif lost:
            findings.refuse(lost[0], f"it{more} is {cause}; or set on_error to 'skip'.")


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
    if class_names is None and options.label_type != "class":
        layouts.check_folder_names(pattern, sorted(set(folders)))
    if not options.split:
        layouts.check_one_split(pattern, paths, findings)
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
