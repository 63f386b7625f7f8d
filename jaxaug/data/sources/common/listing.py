"""Lists the pictures in a folder, and passes over what systems leave there."""

import os
from collections.abc import Iterable, Iterator, Sequence

from PIL import Image

from jaxaug._util.progress import progress
from jaxaug.data.example import IMAGE_SUFFIXES
from jaxaug.data.findings import HIDDEN, NO_IMAGES, Findings
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found", "$recycle.bin"}
_OTHER_PICTURES = (
    *(".heif", ".hif", ".jxl", ".dcm", ".dicom", ".exr", ".hdr", ".svg"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
)


def images_under(root: str, findings: Findings | None = None) -> Paths:
    """At any depth, in the order of their names, with those that Pillow cannot read."""
    with progress("Listing"):
        found = [x.removeprefix(f".{os.sep}") for x in walk(root, os.curdir, set(), findings)]
        images, others = sorted_out(root, found)
        left_out = set(others).difference(unreadable(others, "", images))
        if findings:
            findings.pass_over(NO_IMAGES, [os.path.join(root, x) for x in others if x in left_out])
        return Paths(root, (path for path in found if path not in left_out))


def pictures_among(paths: Sequence[str]) -> list[str]:
    """By their names alone. Pictures that Pillow cannot read are among them."""
    images = [path for path in paths if path.lower().endswith(IMAGE_SUFFIXES)]
    return images and images + unreadable(paths, "", images)


def sorted_out(root: str, paths: Iterable[str]) -> tuple[list[str], list[str]]:
    """The images, and the other files."""
    images, others = list[str](), list[str]()
    for path in paths:
        (images if is_picture(root, path) else others).append(path)
    return images, others


def unreadable(files: Sequence[str], root: str, images: Sequence[str]) -> list[str]:
    """Pictures in a format that Pillow lacks, but for a raw file that has its JPEG beside it."""
    found = [path for path in files if path.lower().endswith(_OTHER_PICTURES)]
    stems = found and {os.path.splitext(os.path.join(root, path))[0] for path in images}
    return [path for path in found if os.path.splitext(path)[0] not in stems]


def entries_in(folder: str, findings: Findings | None = None) -> list[os.DirEntry[str]]:
    kept, hidden = list[os.DirEntry[str]](), list[os.DirEntry[str]]()
    try:
        with os.scandir(folder) as entries:
            for x in entries:
                (hidden if x.name[0] == "." or x.name.lower() in _CLUTTER else kept).append(x)
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from None
    if findings and hidden:
        findings.pass_over(HIDDEN, sorted(os.path.normpath(entry.path) for entry in hidden))
    return sorted(kept, key=lambda entry: entry.name)


def walk(root: str, folder: str, above: set[str], findings: Findings | None) -> Iterator[str]:
    """The files under `folder`, relative to `root`. Links are followed, but not in circles."""
    real = os.path.realpath(os.path.join(root, folder))
    if real not in above:
        for entry in entries_in(os.path.join(root, folder), findings):
            path = f"{folder}{os.sep}{entry.name}"
            if entry.is_dir():
                yield from walk(root, path, above | {real}, findings)
            else:
                yield path


def is_picture(root: str, path: str) -> bool:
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
