"""Undoes a transform's geometry for the same key, as test-time augmentation needs."""

from collections.abc import Hashable, Mapping
from typing import Any

import jax
import numpy as np

from jaxaug.core import arguments
from jaxaug.core.compiled import compiled
from jaxaug.core.node import Trait, check_transform
from jaxaug.core.run import first_index, image_keys
from jaxaug.core.targets import TARGETS, Fields, Targets
from jaxaug.core.transform import Transform
from jaxaug.errors import InputError
from jaxaug.ops.checks import check_images, check_size
from jaxaug.ops.moves import Size
from jaxaug.ops.resample import move_dense


def invert(
    key: jax.Array,
    sample: Any,
    transform: Transform,
    size: int | Size,
    *,
    targets: Targets | None = None,
) -> Any:
    """Undoes the geometry of `transform(key, ...)`, on its result or on predictions for that.

    Colours stay as they are. What the transform cut away comes back as 0, and in a mask as its
    fill. For the negative of an image, see `jaxaug.ops.invert`.

    Args:
        key: the one that the transform was given.
        sample: an (H, W, C) image, or a dict with any of "image" and the targets.
        transform: any but a mix, `RandomBoxCrop`, or a `Layer` that moves pixels.
        size: the original (height, width) in pixels, or one number for both.
        targets: how to read and move the masks, boxes and keypoints.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> turn = jaxaug.Rotate90()
        >>> bool((jaxaug.invert(key, turn(key, image), turn, 32) == image).all())
        True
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
    """Undoes the geometry of `augment_batch`, as `invert` does for one image.

    Args:
        key: the one that `augment_batch` was given.
        batch: (B, H, W, C) images, or a dict with any of "image" and the targets.
        transform: any but a mix, `RandomBoxCrop`, or a `Layer` that moves pixels.
        size: the original (height, width) in pixels, or one number for both.
        axis_name: the one that `augment_batch` was given.
        targets: how to read and move the masks, boxes and keypoints.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> scores = {"dense": np.zeros((4, 16, 16, 10), np.float32)}
        >>> jaxaug.invert_batch(key, scores, jaxaug.Resize(16), 32)["dense"].shape
        (4, 32, 32, 10)
    """
    key = arguments.check_key(key, "invert_batch(key, batch, transform, size)")
    fields, settings = _checked(batch, transform, size, targets, batched=True)
    count = len(next(iter(fields.values())))
    keys = image_keys(key, 0 if axis_name is None else first_index(axis_name, count), count)
    undo = jax.vmap(compiled(_undo, transform, *settings))
    return arguments.in_form_of(batch, undo(keys, fields))


def _checked(
    given: Any, transform: Transform, size: Any, targets: Any, batched: bool
) -> tuple[Fields, tuple[Size, Targets]]:
    size, options = check_size("size", size), arguments.check_targets(targets)
    for step in check_transform("invert", transform)._steps:
        if step._traits & (Trait.MIXES | Trait.READS_BOXES) or not step._carries("dense"):
            raise InputError(f"{step.name} cannot be inverted.")
    sample = given if isinstance(given, Mapping) else {"image": given}
    arguments.check_names(sample)
    names = [name for name in ("image", *TARGETS) if name in sample]
    if not names:
        raise InputError(
            f"There is nothing to invert in {list(sample)}. Valid: image, {', '.join(TARGETS)}."
        )
    shape = (*np.shape(sample[names[0]])[:batched], *transform.output_size(size))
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
    moves = [move.undone() for move in reversed(transform._moves(transform._params_for(key), size))]
    result = targets.moved(fields, moves)
    if moves and "image" in fields:  # as a dense map, since it may have been normalised
        result["image"] = move_dense(fields["image"], moves)
    return result
