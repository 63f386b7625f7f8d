"""Undoes a transform's geometry for the same key, as test-time augmentation needs."""

from collections.abc import Hashable, Mapping
from typing import Any

import jax
import numpy as np

from jaxaug.errors import InputError
from jaxaug.ops.checks import check_images, check_size
from jaxaug.ops.moves import Size
from jaxaug.ops.resample import move_dense
from jaxaug.transforms import arguments
from jaxaug.transforms.base import Trait, Transform, check_transform
from jaxaug.transforms.compiled import compiled
from jaxaug.transforms.run import first_index, image_keys
from jaxaug.transforms.targets import TARGETS, Fields, Targets


def invert(
    key: jax.Array,
    sample: Any,
    transform: Transform,
    size: int | Size,
    *,
    targets: Targets | None = None,
) -> Any:
    """Takes what `transform(key, ...)` gave, or predictions on it, back to an image of `size`.

    `sample` is an image, or a dict with any of "image" and the targets. Colours stay as they are.
    What the transform cut away comes back as 0, and in a mask as its fill.
    """
    key = arguments.check_key(key, "invert(key, sample, transform, size)")
    fields, settings = _checked(sample, transform, size, targets, batched=False)
    return arguments.in_form_of(sample, compiled(_undo, transform, *settings)(key, fields))


def invert_batch(
    key: jax.Array,
    batch: Any,
    transform: Transform,
    size: int | Size,
    *,
    axis_name: Hashable | None = None,
    targets: Targets | None = None,
) -> Any:
    """`invert` for what `augment_batch` gave with the same `key` and `axis_name`."""
    key = arguments.check_key(key, "invert_batch(key, batch, transform, size)")
    fields, settings = _checked(batch, transform, size, targets, batched=True)
    count = len(next(iter(fields.values())))
    keys = image_keys(key, 0 if axis_name is None else first_index(axis_name, count), count)
    return arguments.in_form_of(
        batch, jax.vmap(compiled(_undo, transform, *settings))(keys, fields)
    )


def _checked(
    given: Any, transform: Transform, size: Any, targets: Any, batched: bool
) -> tuple[Fields, tuple[Size, Targets]]:
    size, options = check_size("size", size), arguments.check_targets(targets)
    for step in check_transform("invert", transform).steps:
        if step.traits & (Trait.MIXES | Trait.AIMS) or not step.carries("dense"):
            raise InputError(f"{step.name} cannot be inverted.")
    sample = given if isinstance(given, Mapping) else {"image": given}
    arguments.check_names(sample)
    names = [name for name in ("image", *TARGETS) if name in sample]
    if not names:
        raise InputError(
            f"There is nothing to invert in {list(sample)}. Valid: image, {', '.join(TARGETS)}."
        )
    shape = (*np.shape(sample[names[0]])[:batched], *transform.size_after(size))
    fields = arguments.targets_of(sample, transform, shape, options)
    if "image" in sample:
        check_images(sample["image"], batched=batched)
        if sample["image"].shape[:-1] != shape:
            raise InputError(
                f"From the size {size} the transform gives {shape[-2:]}, but the image to invert "
                f"has shape {sample['image'].shape}."
            )
        fields["image"] = sample["image"]
    return fields or {names[0]: sample[names[0]]}, (size, options)


def _undo(
    transform: Transform, size: Size, targets: Targets, key: jax.Array, fields: Fields
) -> Fields:
    moves = [move.undone() for move in reversed(transform.moves(transform.draw(key), size))]
    result = targets.moved(fields, moves)
    if moves and "image" in fields:  # as a dense map, since it may have been normalised
        result["image"] = move_dense(fields["image"], moves)
    return result
