"""Image files in a folder with a sub-folder for each class, in any folder, or by a glob."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from jaxaug._util.progress import progress
from jaxaug.data.findings import NO_IMAGES, Findings
from jaxaug.data.sources.common import listing
from jaxaug.data.sources.common.class_names import class_name, in_order
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.common.mask_files import examples_among
from jaxaug.data.sources.image_folder import layouts
from jaxaug.data.sources.options import ClassOrder, MaskRoot
from jaxaug.data.sources.place import Place
from jaxaug.data.storage.paths import Paths
from jaxaug.errors import InputError, suggest


class FolderOptions(ClassOrder, MaskRoot):
    flat: bool = False
    """Takes a folder that has images directly in it as one class."""


class ImageFolder(Files):
    """Image files whose class is the name of their folder.

    Args:
        source: A folder with a sub-folder for each class, or a glob such as "photos/*/*.jpg".

    Example:
        >>> jaxaug.data.ImageFolder("imagenet/train").class_names
        ['class0', 'class1', 'class2']
    """

    options: FolderOptions

    @classmethod
    def recognizes(cls, place: Place, options: Mapping[str, Any]) -> bool:
        """A glob. It also gets every folder that is no other kind of source."""
        return bool(listing.pictures_among(place.matches()))

    @classmethod
    def classes_at(cls, path: str, options: FolderOptions) -> list[str] | None:
        if not os.path.isdir(path):
            return super().classes_at(path, options)
        names = [class_name(entry.name) for entry in listing.entries_in(path) if entry.is_dir()]
        return None if options.flat else in_order(names, path, options, Findings())

    def find_files(self, place: Place) -> None:
        if place.is_folder:
            self._list_folder(place.path)
        elif found := listing.pictures_among(place.shards()):
            self._take_matches(place.path, found)
            self.findings.pass_over(NO_IMAGES, place.others(found))
        else:
            raise InputError(f"{place.path} is no folder, and matches no image.")
        if self.options.mask_root and len(self.paths):
            kept = examples_among(self.paths, self.options, self.findings)
            labels = self._labels[kept] if self.has_labels else None
            self.take_files(self.paths.only(kept), labels, self.class_names)

    def _list_folder(self, root: str) -> None:
        options, findings, top = self.options, self.findings, listing.entries_in(root)
        loose = (not entry.is_dir() and listing.is_picture(root, entry.name) for entry in top)
        if options.label_type == "none" or (options.mask_root and any(loose)):
            return self.take_files(listing.images_under(root, findings))
        if options.flat and any(loose):
            found, name = (
                listing.images_under(root, findings),
                os.path.basename(os.path.abspath(root)),
            )
            return self.take_files(found, [0] * len(found), [name])
        top = listing.entries_in(root, findings)  # again, now that no walk of `root` notes them
        folders = {class_name(entry.name): entry for entry in top if entry.is_dir()}
        if not folders:
            raise InputError(
                f"{root} has no class folders. For a flat folder, give a list of paths and labels, "
                "or set label_type to 'none'; for shards, give a glob such as 'train-*'."
            )
        for entry in top:
            if entry.is_dir() and folders[class_name(entry.name)] is not entry:
                findings.refuse(entry.path, "another folder has this name, with its accents apart.")
        questioned = not options.class_names and options.label_type != "class"
        if questioned:
            layouts.check_folder_names(root, list(folders))
        names = list(options.class_names or in_order(folders, root, options, findings))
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
                files = listing.walk(root, folder.name, {os.path.realpath(root)}, findings)
                images, others = listing.sorted_out(root, files)
                paths += images
                labels += [label_of[name]] * len(images)
                ignored += [os.path.join(root, path) for path in others]
                if images:
                    parents = {path.rpartition(os.sep)[0] for path in images}
                    inside[name] = {f"{parent}{os.sep}".split(os.sep)[1] for parent in parents}
                advance()
        if questioned:
            layouts.check_contents(root, inside, beside, findings)
        self._note_lost(beside, listing.unreadable(ignored, root, paths))
        self.take_files(Paths(root, paths), labels, names)
        findings.pass_over(NO_IMAGES, ignored)

    def _note_lost(self, beside: Sequence[str], unreadable: Sequence[str]) -> None:
        loose = [path for path in beside if listing.is_picture("", path)]
        for lost, cause in (
            (loose, "in no class folder. Move it into one, or out"),
            (unreadable, "in a format that Pillow does not read. Convert it to JPEG or PNG"),
        ):
            if lost:
                more = f" (like {len(lost) - 1} more pictures)" * (len(lost) > 1)
                self.findings.lost[lost[0]] = f"it{more} is {cause}."

    def _take_matches(self, pattern: str, found: Sequence[str]) -> None:
        """Each file's class is the name of the folder that it is in."""
        options, findings, given = self.options, self.findings, self.options.class_names
        root = os.sep.join(os.path.commonprefix([path.split(os.sep)[:-1] for path in found]))  # noqa: RUF071
        found = sorted(found, key=lambda path: path.split(os.sep))  # as a folder's walk has them
        paths = Paths(root, (path.removeprefix(root + os.sep) if root else path for path in found))
        folders = [class_name(os.path.basename(os.path.dirname(os.path.abspath(x)))) for x in found]
        alone = len(set(folders)) == 1 and folders[0] not in (given or ())
        if alone or options.label_type == "none":
            return self.take_files(paths)
        if options.label_type != "class":
            if not given:
                layouts.check_folder_names(pattern, sorted(set(folders)))
            layouts.check_one_split(pattern, paths, findings)
        names = list(given or in_order(set(folders), pattern, options, findings))
        label_of = {class_name(name): label for label, name in enumerate(names)}
        for name in sorted(set(folders) - label_of.keys()):
            place = os.path.dirname(found[folders.index(name)])
            findings.refuse(place, f"it is not one of the classes. {suggest(name, names)}")
        self.take_files(paths, [label_of.get(name, 0) for name in folders], names)
