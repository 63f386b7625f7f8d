"""Undoes a transform's geometry for the same key, as test-time augmentation needs."""

import functools
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxaug._util.versions import mesh_of, reshard, shard_map
from jaxaug.core import arguments
from jaxaug.core.compiled import compiled
from jaxaug.core.devices import AxisName, split_of
from jaxaug.core.node import Trait, check_transform
from jaxaug.core.run import image_keys
from jaxaug.core.scales import check_moves, grid_of, on_grid, scale_of, scales_of
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.transform import Transform
from jaxaug.core.unnamed_fields import check_unnamed
from jaxaug.errors import InputError
from jaxaug.ops.checks import check_images, check_size
from jaxaug.ops.moves import Size
from jaxaug.ops.resample import move_dense
from jaxaug.ops.rescaling import rescaled


def invert(
    key: jax.Array,
    sample: Any,
    transform: Transform,
    size: int | Size,
    *,
    axis_name: AxisName = None,
    targets: Targets | None = None,
) -> Any:
    """Undoes the geometry of `transform(key, ...)`, on its result or on predictions for that.

    Colours stay as they are. What the transform cut away comes back as 0, and in a mask as its
    fill. For the negative of an image, see `jaxaug.ops.invert`. `RandomCrop` cuts on the grid of
    the smallest field, so with that, `sample` needs every field that `targets` names.

    Args:
        key: the key that the transform was given.
        sample: an (H, W, C) image, or a dict with any of "image" and the targets.
        transform: any but a mix, views, a crop that reads targets, or a `Layer` that moves pixels.
        size: the original (height, width) in pixels, or one number for both.
        axis_name: the axis name that the transform was given.
        targets: how to read and move the masks, boxes and keypoints.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> turn = jaxaug.Rotate90()
        >>> bool((jaxaug.invert(key, turn(key, image), turn, 32) == image).all())
        True
    """
    key = arguments.check_key(key, "invert(key, sample, transform, size)")
    fields, settings = _checked(sample, transform, size, targets, batched=False)
    key = split_of(axis_name, key, fields, transform).key_of_one(key)
    return arguments.in_form_of(sample, compiled(_undo, transform, *settings)(key, fields))


def invert_batch(
    key: jax.Array,
    batch: Any,
    transform: Transform,
    size: int | Size,
    *,
    axis_name: AxisName = None,
    targets: Targets | None = None,
) -> Any:
    """Undoes the geometry of `augment_batch`, as `invert` does for one image.

    Args:
        key: the key that `augment_batch` was given.
        batch: (B, H, W, C) images, or a dict with any of "image" and the targets.
        transform: any but a mix, views, a crop that reads targets, or a `Layer` that moves pixels.
        size: the original (height, width) in pixels, or one number for both.
        axis_name: the axis name that `augment_batch` was given.
        targets: how to read and move the masks, boxes and keypoints.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> scores = {"dense": np.zeros((4, 16, 16, 10), np.float32)}
        >>> jaxaug.invert_batch(key, scores, jaxaug.Resize(16), 32)["dense"].shape
        (4, 32, 32, 10)
    """
    key = arguments.check_key(key, "invert_batch(key, batch, transform, size)")
    fields, settings = _checked(batch, transform, size, targets, batched=True)
    leading = next(iter(fields.values()))
    first = split_of(axis_name, key, fields, transform).first_index(key, len(leading))
    keys = image_keys(key, first, len(leading))
    return arguments.in_form_of(batch, compiled(_undo_each, (transform, *settings))(keys, fields))


def _undo_each(settings: Any, keys: jax.Array, fields: Fields) -> Fields:
    transform, size, targets, clips = settings
    undo = jax.vmap(functools.partial(_undo, transform, size, targets, clips))
    leading = next(iter(fields.values()))
    if not any(axes := jax.typeof(leading).sharding.spec[:1]):
        return undo(keys, fields)
    mesh, split = mesh_of(leading), PartitionSpec(*axes)  # an Explicit mesh
    shares = reshard((keys, fields), NamedSharding(mesh, split))
    return shard_map(undo, mesh, split, split, mesh.axis_names)(*shares)


def _checked(
    given: Any, transform: Transform, size: Any, targets: Any, batched: bool
) -> tuple[Fields, tuple[Size, Targets, bool]]:
    size = check_size("size", size)
    options = arguments.check_targets(targets, check_transform("invert", transform))
    for step in transform._steps:
        lost = Trait.MIXES | Trait.READS_TARGETS | Trait.MAKES_VIEWS
        if step._traits & lost or not step._carries("dense"):
            raise InputError(f"{step.name} cannot be inverted.")
    sample = dict(given) if isinstance(given, Mapping) else {"image": given}
    arguments.check_names(sample, (*options.named, *options.still))
    if clips := arguments.has_clips(sample):
        sample["image"] = sample.pop("video")
    images = [name for name in ("image", *options.images) if name in sample]
    names = images + [name for name in options.kinds if name in sample]
    if not names:
        valid = ", ".join(["image", *options.kinds])
        raise InputError(f"There is nothing to invert in {list(sample)}. Valid: {valid}.")
    absent = [name for name in options.named if name not in sample]
    if absent and Trait.CUTS_ON_GRID in transform._traits:
        raise InputError(
            f"Where RandomCrop cuts depends on the size of {absent[0]!r}, which targets names and "
            "the sample lacks. Include it or, if it is not smaller than the image, leave it out of "
            "targets."
        )
    shape = (*np.shape(sample[names[0]])[: batched + clips], *transform.output_size(size))
    fields = arguments.targets_of(sample, transform, shape, options)
    for name in images:
        check_images(sample[name], batched=batched, clips=clips, deep=True)
        scale = scale_of(sample[name].shape, shape)
        if not scale or (name == "image" and scale != 1):
            raise InputError(
                f"From the size {size} the transform gives {shape[-2:]}, but {name!r} "
                f"has shape {sample[name].shape}."
            )
        fields[name] = sample[name]
    if isinstance(given, Mapping) and Trait.MOVES_PIXELS in transform._traits:
        check_unnamed(given, fields, shape, options)
    return fields or {names[0]: sample[names[0]]}, (size, options, clips)


def _undo(
    transform: Transform, size: Size, targets: Targets, clips: bool, key: jax.Array, fields: Fields
) -> Fields:
    frames = next(iter(fields.values())).shape[:clips]
    scales = scales_of(fields, targets, (*frames, *transform.output_size(size)))
    params = on_grid(transform._params_for(key), grid_of(scales))
    check_moves(transform._steps, transform._by_step(params), size, scales)
    moves = [move.undone() for move in reversed(transform._moves(params, size))]

    def image(name: str, values: jax.Array) -> jax.Array:
        """As a dense map, since it may have been normalised."""
        return move_dense(values, [rescaled(move, scales.get(name, Fraction(1))) for move in moves])

    def one(fields: Fields) -> Fields:
        images = fields.keys() & {"image", *targets.images} if moves else ()
        return targets.moved(fields, moves) | {k: image(k, fields[k]) for k in images}

    return jax.vmap(one)(fields) if clips else one(fields)
