"""Takes a batch apart into one for each view, and puts the results together."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxaug.core.arguments import has_clips, pixels_of
from jaxaug.core.node import Node, Trait
from jaxaug.core.targets import FLAGS, Targets
from jaxaug.errors import InputError
from jaxaug.ops.checks import summary

Batch = Mapping[str, Any]


def is_cropped(batch: Any) -> bool:
    """Whether the batch has its views already."""
    return isinstance(batch, Mapping) and "views" in batch and not batch.keys() & {"image", "video"}


def has_views(batch: Any, transform: Node) -> bool:
    return Trait.MAKES_VIEWS in transform._traits or is_cropped(batch)


def view_key(key: jax.Array, view: Any) -> jax.Array:
    """Images count up from 0, so a view's key is no image's."""
    return jax.random.fold_in(key, np.uint32(2**31) + view)


def planned(batch: Any, transform: Node) -> tuple[Node | None, list[Node]]:
    """What the image gets before there are views, if anything, and each view's transform."""
    cropped = is_cropped(batch)
    if cropped and (not isinstance(batch["views"], tuple | list) or not batch["views"]):
        raise InputError(f"'views' must be a tuple of arrays, got {summary(batch['views'])}.")
    if Trait.MAKES_VIEWS not in transform._traits:
        return None, [transform] * len(batch["views"])
    first, groups = transform._as_views(cropped)
    each = [member for member, count in groups for _ in range(count)]
    if cropped and len(each) != len(batch["views"]):
        raise InputError(
            f"The batch has {len(batch['views'])} views, but the transform is for {len(each)}."
        )
    return first, each


def each_view(
    batch: Any,
    transform: Node,
    targets: Targets,
    once: Callable[[Node, Batch], Batch],
    several: Callable[[Node, Sequence[int], Sequence[Batch]], Sequence[Batch]],
) -> Any:
    """`several` takes neighbouring views with one transform and shape, and their numbers."""
    first, transforms = planned(batch, transform)
    given = batch if isinstance(batch, Mapping) else {"image": batch}
    moving = {*targets.kinds, *targets.images, *FLAGS.values(), "box_labels"}
    if "instances" not in targets.named and not _has_instances(given):
        moving.discard("instances")
    if is_cropped(given):
        parts = [_one_view(given, view, moving) for view in range(len(transforms))]
    else:
        parts = [once(first, given) if first else given] * len(transforms)
    pixels, results = "video" if has_clips(given) else "image", list[Batch]()

    def form(view: int) -> tuple[Any, ...]:
        return id(transforms[view]), jax.tree.map(np.shape, dict(parts[view]))

    for _, group in itertools.groupby(range(len(parts)), form):
        views = list(group)
        results += several(transforms[views[0]], views, [parts[view] for view in views])
    for name, flag in FLAGS.items():  # a view that moves nothing has not got its flags
        if any(flag in result for result in results):
            results = [{flag: np.ones(x[name].shape[:-1], bool), **x} for x in results]
    joined = {}
    for name in dict.fromkeys(name for result in results for name in result):
        values = tuple(result.get(name) for result in results)
        shared = name not in moving | _one_for_each_view(given) and all(
            value is parts[0].get(name) for value in values
        )
        joined["views" if name == pixels else name] = values[0] if shared else values
    return joined if isinstance(batch, Mapping) else joined["views"]


def _has_instances(batch: Batch) -> bool:
    """Whether it has "instances" with a value at each pixel, and not a count or the like."""
    pixels, instances = (jax.tree.leaves(x) for x in (pixels_of(batch), batch.get("instances")))
    return bool(pixels and instances) and np.ndim(instances[0]) == np.ndim(pixels[0]) - 1


def _one_for_each_view(batch: Batch) -> set[str]:
    """The other fields that are tuples as long as the views."""
    count = len(batch["views"]) if is_cropped(batch) else -1
    return {k for k, x in batch.items() if isinstance(x, tuple) and len(x) == count} - {"views"}


def _one_view(batch: Batch, view: int, moving: set[str]) -> Batch:
    one, count = {name: x for name, x in batch.items() if name != "views"}, len(batch["views"])
    for name in moving & batch.keys():
        if not isinstance(batch[name], tuple | list) or len(batch[name]) != count:
            raise InputError(
                f"Each of the {count} views shows another part of the photo, so {name!r} must be "
                f"a tuple of {count} arrays too; got {summary(batch[name])}."
            )
    for name in moving & batch.keys() | _one_for_each_view(batch):
        one[name] = batch[name][view]
    return {**one, "image": batch["views"][view]}
