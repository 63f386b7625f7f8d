"""Pairs each image with its mask in a folder of them."""

import itertools
import os

import numpy as np

from jaxaug.data.findings import Findings
from jaxaug.data.sources.common import listing
from jaxaug.data.sources.common.finding_files import TRIED
from jaxaug.data.sources.options import MaskRoot
from jaxaug.data.storage.paths import Paths

_HINTS = 20  # of the images without a mask, for which a near name is looked for


def mask_files(images: Paths, options: MaskRoot, findings: Findings) -> Paths:
    """A mask has its image's path under `mask_root`, with the other suffix and any extension."""
    root, by_stem = _root(options), dict[str, list[str]]()
    for path in (os.path.relpath(path, root) for path in listing.images_under(root)):
        by_stem.setdefault(os.path.splitext(path)[0], []).append(path)

    def stem_of(image: str, start: str) -> str:
        stem = os.path.splitext(os.path.relpath(image, start or "."))[0]
        return stem.removesuffix(options.image_suffix) + options.mask_suffix

    def pairs_from(start: str) -> bool:
        return any(stem_of(x, start) in by_stem for x in itertools.islice(images, TRIED))

    start = images.root
    if not pairs_from(start):  # a list may name its images' folder in each path
        shared = _shared_folder(images)
        start = shared if pairs_from(shared) or not start else start

    def mask_for(image: str) -> str:
        own = os.path.abspath(image)
        named = by_stem.get(stem := stem_of(image, start), [])
        fitting = [path for path in named if os.path.join(root, path) != own]
        fitting = [path for path in fitting if path.lower().endswith(".png")] or fitting
        if len(fitting) > 1:
            findings.refuse(image, f"its mask could be {' or '.join(fitting)}.")
        elif not fitting:
            hint = _hint(stem, options, by_stem) if len(findings.broken) < _HINTS else ""
            findings.broken[image] = f"it has no mask {os.path.join(root, stem)}.*.{hint}"
        return fitting[0] if fitting else f"{stem}.*"

    masks = Paths(root, map(mask_for, images))
    used = {*masks, *map(os.path.abspath, images)}
    found = (os.path.join(root, path) for paths in by_stem.values() for path in paths)
    findings.pass_over("are the mask of no image here", [x for x in found if x not in used])
    return masks


def examples_among(pictures: Paths, options: MaskRoot, findings: Findings) -> np.ndarray:
    """The indices of those that are no masks, where a folder may hold both."""
    inside = os.path.join(_root(options), "")
    stems, endings = zip(*map(os.path.splitext, map(os.path.abspath, pictures)), strict=True)
    apart = not os.path.join(os.path.abspath(pictures.root), "").startswith(inside)
    not_png = {stem for stem, end in zip(stems, endings, strict=True) if end.lower() != ".png"}

    def is_mask(stem: str, ending: str) -> bool:
        if apart:  # the masks' folder may lie inside the images'
            return stem.startswith(inside)
        if options.mask_suffix:
            return stem.endswith(options.mask_suffix)
        if options.image_suffix:
            return not stem.endswith(options.image_suffix)
        return stem in not_png and ending.lower() == ".png"

    masks = np.array(list(map(is_mask, stems, endings)))
    unnamed = ~masks & [not stem.endswith(options.image_suffix) for stem in stems]
    findings.pass_over("lack the image_suffix", [*itertools.compress(pictures, unnamed)])
    return np.flatnonzero(~masks & ~unnamed)


def _root(options: MaskRoot) -> str:
    return os.path.abspath(os.path.expanduser(options.mask_root or ""))


def _hint(wanted: str, options: MaskRoot, by_stem: dict[str, list[str]]) -> str:
    """The suffixes that would pair an image with the mask whose name shares most with its own."""
    stem = wanted.removesuffix(options.mask_suffix) + options.image_suffix
    cuts = [place for place, letter in enumerate(stem) if letter in "_-. "][-2:]
    for cut in (len(stem), *reversed(cuts)):
        ends = [x[cut:] for x in by_stem if x.startswith(stem[:cut]) and x != stem]
        ends = [end for end in ends if not end[:1].isdigit() and not end[1:].isdigit()]
        if near := [end for end in ends if end == options.mask_suffix] or ends[:4]:
            own = f"image_suffix to {stem[cut:]!r}, and " if stem[cut:] else ""
            return f" Set {own}mask_suffix to {' or '.join(map(repr, near))}?"
    return ""


def _shared_folder(paths: Paths) -> str:
    return os.path.commonpath({os.path.dirname(os.path.abspath(path)) for path in paths} or [""])
