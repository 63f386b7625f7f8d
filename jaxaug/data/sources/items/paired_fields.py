"""The fields of an item that `images`, `dense` and `nearest` name."""

import collections
import contextlib
import functools
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, get_args

from jaxaug.data.decoding.dense_maps import dense_map
from jaxaug.data.decoding.item_images import Pictures, size_of
from jaxaug.data.example import OWN_FIELDS, BrokenImage, Example
from jaxaug.data.options import ReadOptions
from jaxaug.data.paired import Kind, Paired, in_field
from jaxaug.data.sources.items.rows import Item
from jaxaug.data.sources.options import ItemOptions
from jaxaug.errors import InputError, check_choice


def named_by(options: ItemOptions, keys: Sequence[str], title: str) -> dict[str, Kind]:
    """The option of each field. As in `Targets`, a dense field may also be in `nearest`."""
    others = ("image_feature", "path_column", "mask_feature", "label_feature", "label_column")
    kinds: dict[str, Kind] = {}
    for kind in get_args(Kind):
        for name in getattr(options, kind) or ():
            check_choice(f"field of {title} in {kind}:", name, keys)
            if name in (*OWN_FIELDS, "instances", "original_size", "placement"):
                raise InputError(
                    f"{kind} cannot have {name!r}: the loader has a field of that name."
                )
            rivals = [option for option in others if getattr(options, option) == name]
            rivals += ["fields"] * (name in (options.fields or ()))
            rivals += ["images"] * (kind != "images" and kinds.get(name) == "images")
            if rivals:
                raise InputError(f"{name!r} cannot be in both {kind} and {rivals[0]}.")
            kinds[name] = kind
    return kinds


def measured(
    name: str, kind: Kind, tried: Sequence[Item], image: str, root: str | None, title: str
) -> Paired:
    """The scale and the channels that most of the first items have."""
    found, problem = collections.Counter[Paired](), "none of them can be read"
    for item in tried:
        own, channels, size = None, 0, size_of(item.get(image), root)
        if kind == "images":
            own = size_of(item.get(name), root)
        else:
            try:
                with contextlib.suppress(BrokenImage), in_field(name):
                    shape = dense_map(item.get(name), ReadOptions(), root).shape
                    own, channels = shape[:2], shape[2]
            except InputError as error:
                raise InputError(f"In {title}, {error}") from None
        if own and size:  # sorted, since EXIF may turn one of them
            scale, other = map(Fraction, sorted(own), sorted(size))
            if scale == other and 1 in (scale.numerator, scale.denominator):
                found[Paired(kind, scale, channels)] += 1
            problem = f"one is {own[1]}x{own[0]}, with an image of {size[1]}x{size[0]}"
    if not found:
        raise InputError(
            f"{title} has {name!r}, which must have the image's size, or be larger or smaller by "
            f"one whole factor on both sides. It is not so in the first items: {problem}."
        )
    return found.most_common(1)[0][0]


def added_to(example: Example, item: Item, paired: Mapping[str, Paired], read: Pictures) -> Example:
    """Maps are decoded when they are needed, so that `cache` keeps only their files."""
    pictures: dict[str, Any] = {name: b"" for name, x in paired.items() if x.kind == "images"}
    maps = {
        name: functools.partial(dense_map, item.get(name), read.options, read.root)
        for name in paired.keys() - pictures.keys()
    }
    example = example._replace(pictures=pictures, maps=maps)  # first, since EXIF asks for them
    for name in paired:
        if item.get(name) is None:
            raise BrokenImage(f"its {name!r} is missing")
        if name in pictures:
            with in_field(name):
                pictures[name] = read.image_of(item[name], example)
    return example
