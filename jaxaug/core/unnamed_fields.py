"""Refuses a field that lies on the image, and that would stay put while the image moves."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import jax

from jaxaug.core.targets import FLAGS, Targets
from jaxaug.errors import InputError

_POSITION_WORDS = re.compile(
    r"(box(es)?|points?|landmarks?|contours?|polygons?|segmentations?|joints|corners|vertices"
    r"|coord(inate)?s|cent(er|re)s?|kpt?s|\b(pts|rois?|rects?|quads?|xy|xyxy|xywh))( ?\d+d?)?$"
)
_SMALLEST_MAP, _SMALLEST_PICTURE = 4, 8  # pixels on a side


def check_unnamed(
    batch: Mapping[str, Any], moved: Collection[str], shape: tuple[int, ...], targets: Targets
) -> None:
    """`shape` is the images' without their channels. Nested fields are named as "outer.inner"."""
    clips = "video" in batch and "image" not in batch
    known = {*moved, *targets.still, *FLAGS.values(), *["video"] * clips}
    lead = len(shape) - 2 - clips  # a field of a clip need not have the axis of frames
    for field in (field for field in batch if field not in known):
        for path, leaf in jax.tree.leaves_with_path(batch[field], _is_other_mapping):
            inner = jax.tree_util.keystr(path, simple=True, separator=".")
            name = f"{field}.{inner}" if path else str(field)
            if _is_other_mapping(leaf):
                nested = {f"{name}.{key}": value for key, value in leaf.items()}
                check_unnamed(nested, (), (*shape[:lead], *shape[-2:]), targets)
            elif name not in known:
                _check_field(name, tuple(getattr(leaf, "shape", ())), lead, shape[-2:], bool(path))


def _is_other_mapping(value: Any) -> bool:
    """JAX takes a mapping of a class that it does not know for a single value."""
    return isinstance(value, Mapping) and jax.tree_util.all_leaves([value])


def _check_field(
    name: str, shape: tuple[int, ...], lead: int, size: tuple[int, ...], nested: bool
) -> None:
    own = shape[lead:]
    # The last two axes, or the two ahead of the channels.
    sizes = [own[i : i + 2] for i in range(max(len(own) - 3, 0), len(own) - 1)]
    if size in sizes:
        problem = "has the image's height and width"
        cure = "name it in jaxaug.Targets under masks=, dense=, flow= or images="
        cure = "call it 'mask' or 'dense'" if name == "label" else cure
    elif any(_is_scaled(other, size) for other in sizes) or _is_picture(own):
        problem = "looks like a picture or map of another size"
        cure = "name it in jaxaug.Targets, at the image's size times or over a whole number"
    elif _holds_positions(name, own):
        problem, cure = "looks like positions", "call it 'keypoints', 'contours' or 'boxes'"
    else:
        return
    raise InputError(
        f"{name!r} of shape {shape} {problem}, but would stay put while the image moves. To move "
        f"it, {'put it at the top of the batch and ' * nested}{cure}; to leave it, pass "
        f"targets=jaxaug.Targets(still=[{name!r}])."
    )


def _is_scaled(other: tuple[int, ...], size: tuple[int, ...]) -> bool:
    """Whether one is the other times a whole factor, as a model's stride makes it."""
    small, large = sorted((other, size))
    if min(small) < _SMALLEST_MAP:
        return False
    factor = round(large[0] / small[0])
    return all(a in (b // factor, -(-b // factor)) for a, b in zip(small, large, strict=True))


def _is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 3 and shape[-1] in (1, 3, 4) and min(shape[-3:-1]) >= _SMALLEST_PICTURE


def _holds_positions(name: str, shape: tuple[int, ...]) -> bool:
    """A list of pairs or of fours does. Other shapes, such as one box, need a telling name."""
    if len(shape) >= 2 and shape[-1] in (2, 4):
        return True
    words = re.sub(r"[\W_]+", " ", re.sub(r"\.\d+$", "", name).lower())
    return bool(shape) and shape[-1] >= 2 and bool(_POSITION_WORDS.search(words))
