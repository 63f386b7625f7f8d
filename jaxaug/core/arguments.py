"""Checks on what callers pass to a transform: the key, the batch, the policy and the range."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jmp
import numpy as np

from jaxaug.core.context import Context
from jaxaug.core.node import Node, Trait
from jaxaug.core.scales import scale_of
from jaxaug.core.targets import FLAGS, Fields, Targets, check_mask_fill
from jaxaug.core.unnamed_fields import check_unnamed
from jaxaug.errors import InputError, InputTypeError, brief
from jaxaug.ops.checks import check_fits, check_images, check_scalar, summary

_NEAR_MISSES = {
    "image": ("images", "img"),
    "label": ("labels",),
    "mask": ("masks", "segmentation_mask"),
    "boxes": ("box", "bbox", "bboxes", "bounding_boxes"),
    "box_labels": ("box_label",),
    "keypoints": ("keypoint",),
    "contours": ("contour",),
    "keypoint_visible": ("keypoints_visible",),
}


def check_key(key: Any, call: str) -> jax.Array:
    """Returns one typed key, from a typed or an old-style one. `call` shows the right order."""
    if isinstance(key, jax.Array | np.ndarray):
        typed = key
        if key.dtype == np.uint32 and key.shape in ((2,), (4,)):
            typed = jax.random.wrap_key_data(jnp.asarray(key))
        if jnp.issubdtype(typed.dtype, jax.dtypes.prng_key) and typed.shape == ():
            return jnp.asarray(typed)
    swapped = isinstance(key, Mapping) or getattr(key, "ndim", 0) >= 3
    hint = f"Are the key and the images swapped? The order is {call}." if swapped else ""
    raise InputTypeError(
        f"Expected one key, as from jax.random.key(0), got {summary(key)}. {hint}".strip()
    )


def check_names(batch: Mapping[str, Any], named: Sequence[str] = ()) -> None:
    for right, misses in _NEAR_MISSES.items():
        for name in (batch.keys() & misses) - set(named):
            raise InputError(f"The batch has a key {name!r}: name it {right!r}.")


def has_clips(batch: Any) -> bool:
    return isinstance(batch, Mapping) and "video" in batch and "image" not in batch


def images_of(batch: Any, *, batched: bool, named: Sequence[str] = ()) -> jax.Array:
    """The checked images or clips of an array or a dict. `named` keys are no slips."""
    clips = has_clips(batch)
    if isinstance(batch, Mapping):
        check_names(batch, named)
        if "image" not in batch and not clips:
            raise InputError(
                f"The batch needs the key 'image', but has only {list(batch)}. For pictures under "
                "other names, give augment_batch a dict with a transform for each."
            )
        batch = batch["video" if clips else "image"]
    check_images(batch, batched=batched, clips=clips, deep=True)
    return batch


def pixels_of(batch: Any) -> Any:
    """The unchecked images, clips or views of an array or a dict."""
    if not isinstance(batch, Mapping):
        return batch
    return next((batch[name] for name in ("image", "video", "views") if name in batch), None)


def in_form_of(given: Any, fields: Fields) -> Any:
    """The changed `fields` as the caller gave them: in the same dict, or as the images alone."""
    if has_clips(given):
        fields = {"video" if name == "image" else name: x for name, x in fields.items()}
    return {**given, **fields} if isinstance(given, Mapping) else fields["image"]


def fields_of(
    batch: Any, transform: Node, batched: bool, policy: Any, value_range: Any, targets: Any
) -> tuple[Fields, Context]:
    """All that `transform` may change, checked. Clips, too, are under "image"."""
    options = check_targets(targets)
    images = images_of(batch, batched=batched, named=(*options.named, *options.still))
    if value_range is None and images.dtype in (jnp.uint16, jnp.int16):
        value_range = _whole_range(images.dtype, transform)
    context = context_of(images, policy, value_range, options)
    given = batch if isinstance(batch, Mapping) else {"image": batch}
    for name in options.named:
        if name not in given:
            raise InputError(f"targets names {name!r}, but the batch has only {list(given)}.")
    fields = {"image": images, **targets_of(batch, transform, images.shape[:-1], options)}
    for name in options.images:
        fields[name] = _checked_image(name, given[name], images)
        for step in transform._steps:
            _check_step(step, name, fields[name].shape[:-1] != images.shape[:-1], options)
    if Trait.MOVES_PIXELS in transform._traits:
        check_unnamed(given, fields, images.shape[:-1], options)
    return fields | (labels_of(batch, transform, fields, options) if batched else {}), context


def _checked_image(name: str, given: Any, images: jax.Array) -> jax.Array:
    fits = isinstance(given, jax.Array | np.ndarray) and given.ndim == images.ndim
    if not fits or given.dtype != images.dtype or not scale_of(given.shape, images.shape[:-1]):
        raise InputError(
            f"{name!r} must be like the image, {summary(images)}, but for its number of channels "
            f"and one whole factor on its height and width; got {summary(given)}."
        )
    return given


def _check_step(step: Node, name: str, scaled: bool, options: Targets) -> None:
    """Refuses a step that a further image cannot get. A `scaled` one has another size."""
    if Trait.MIXES in step._traits:
        if scaled and not step._at_any_scale:
            raise InputError(f"{step.name} cannot mix {name!r}, which has another size.")
    elif not options.same_colours:
        if not step._carries("dense"):
            raise InputError(f"{step.name} cannot move {name!r} without changing its colours.")
    elif scaled and not (step._at_any_scale or step._fuses_as == "geometry"):
        cure = " Pass same_colours=False in Targets, so that it gets only the geometry."
        raise InputError(
            f"{step.name} cannot do the same to {name!r}, which has another size than the image."
            + cure * step._carries("dense")
        )


def _whole_range(dtype: Any, transform: Node) -> tuple[int, int]:
    """For steps that only copy values, any range that holds them all will do."""
    ends = jnp.iinfo(dtype).min, jnp.iinfo(dtype).max
    if Trait.NEEDS_RANGE in transform._traits:
        raise InputError(
            f"{dtype} images need the values of black and white. Pass value_range={ends} if they "
            "use all 16 bits, or value_range=(0, 4095) for 12."
        )
    return ends


def check_targets(targets: Any, transform: Node | None = None) -> Targets:
    """The transform's own `Targets`, with every option that the caller's state."""
    if targets is not None and not isinstance(targets, Targets):
        raise InputTypeError(f"targets must be a jaxaug.Targets or None, got {summary(targets)}.")
    own = transform and transform._targets
    if own and targets:
        stated = {name: getattr(targets, name) for name in targets._written[1]}
        return dataclasses.replace(own, **stated)
    return own or targets or Targets()


def targets_of(batch: Any, transform: Node, shape: tuple[int, ...], options: Targets) -> Fields:
    """The checked targets that `transform` moves, each with its flags.

    `shape` is the images' without their channels, such as (H, W) or (B, H, W).
    """
    if not isinstance(batch, Mapping) or Trait.MOVES_PIXELS not in transform._traits:
        return {}
    fields = {}
    for name in (name for name in options.kinds if name in batch):
        if options.kinds[name] == "instances" and getattr(batch[name], "shape", ()) != shape:
            continue  # something else by that name, such as a count
        for step in transform._steps:
            if not step._carries(options.kinds[name]):
                raise InputError(f"{step.name} moves pixels and cannot carry {name!r} along.")
        values = fields[name] = _checked_target(name, batch[name], shape, options)
        if name in FLAGS:
            flags = batch.get(FLAGS[name], np.ones(values.shape[:-1], bool))
            fields[FLAGS[name]] = _beside(name, values, FLAGS[name], flags, exactly=True)
        if name == "boxes" and "box_labels" in batch:
            fields["box_labels"] = _beside(name, values, "box_labels", batch["box_labels"])
    return fields


def _checked_target(name: str, given: Any, shape: tuple[int, ...], options: Targets) -> jax.Array:
    if not isinstance(given, jax.Array | np.ndarray):
        raise InputTypeError(f"{name!r} must be an array, got {summary(given)}.")
    values, lead = jnp.asarray(check_fits(name, given)), shape[:-2]
    if name in FLAGS:
        rank, last = values.ndim - len(lead), 4 if name == "boxes" else 2
        fits = values.shape[: len(lead)] == lead and values.shape[-1:] == (last,)
        if not fits or not (rank == 2 or (rank > 2 and name != "boxes")):
            inner = "boxes, 4" if name == "boxes" else "..., points, 2"
            wanted = ", ".join([*map(str, lead), inner])
            raise InputError(f"{name!r} must have shape ({wanted}), got {values.shape}.")
        highest = max(map(max, options.flip_pairs), default=-1)
        if name == "keypoints" and highest >= values.shape[-2]:
            raise InputError(f"flip_pairs names keypoint {highest}, but they are {values.shape}.")
        return values.astype(jnp.float32)
    scale = scale_of(values.shape, shape)
    if not (scale if name in options.named else scale == 1) or values.ndim > len(shape) + 1:
        raise InputError(
            f"{name!r} must have the image's shape {shape}, with or without channels after it; "
            f"got {values.shape}. A field that Targets names may differ by one whole factor."
        )
    if options.maps[name] == "instances" and not jnp.issubdtype(values.dtype, jnp.signedinteger):
        raise InputError(
            f"'instances' must be signed integers, since empty areas get -1; got {summary(values)}."
        )
    if name in (*options.flow, *options.disparity):
        rest = [(2,)] if name in options.flow else [(), (1,)]
        if values.shape[len(shape) :] not in rest or not jnp.issubdtype(values.dtype, jnp.floating):
            raise InputError(
                f"{name!r} must be floats of shape {(*shape, *rest[0])}, got {summary(values)}."
            )
    if options.maps[name] == "mask":
        check_mask_fill(options.mask_fill, values.dtype)
    return values


def _beside(name: str, values: jax.Array, key: str, given: Any, exactly: bool = False) -> jax.Array:
    """An array with an entry for each of a target's boxes or points."""
    array, wanted = jnp.asarray(check_fits(key, given)), values.shape[:-1]
    if (array.shape if exactly else array.shape[: len(wanted)]) != wanted:
        raise InputError(f"{key!r} must have shape {wanted}, to match {name!r}; got {array.shape}.")
    return array


def labels_of(batch: Any, transform: Node, fields: Fields, options: Targets) -> Fields:
    """The batch's labels, if `transform` may change them."""
    mixes = {step._labels: step for step in transform._steps if Trait.MIXES in step._traits}
    labelled = isinstance(batch, Mapping) and "label" in batch
    if labelled and "refused" in mixes:
        name = mixes["refused"].name
        raise InputError(
            f"{name} joins images and cannot carry 'label', which is about one whole image."
        )
    if not (mix := mixes.get("needed")):
        label = labelled and mixes
        return {"label": jnp.asarray(check_fits("label", batch["label"]))} if label else {}
    if not labelled and fields.keys() & options.maps.keys():  # they stand in for labels
        return {}
    if not labelled:
        given = f"the keys {list(batch)}" if isinstance(batch, Mapping) else "images alone"
        raise InputError(
            f"{mix.name} mixes labels too, but got {given}. Valid: a dict with 'image' and "
            "'label', of (B,) class numbers or (B, classes) weights."
        )
    labels, count = jnp.asarray(check_fits("label", batch["label"])), len(fields["image"])
    numbers = labels.ndim == 1 and jnp.issubdtype(labels.dtype, jnp.integer)
    if not (numbers or labels.ndim == 2) or len(labels) != count:
        raise InputError(
            f"{mix.name} needs labels of ({count},) class numbers or ({count}, classes) weights, "
            f"got {summary(labels)}."
        )
    return {"label": labels}


def context_of(images: jax.Array, policy: Any, value_range: Any, targets: Targets) -> Context:
    if not isinstance(policy, jmp.Policy | None):
        raise InputTypeError(
            "policy must be a jmp.Policy, as from jmp.get_policy('params=float32,"
            f"compute=bfloat16,output=float32'), or None; got {summary(policy)}."
        )
    if policy and not jnp.issubdtype(policy.compute_dtype, jnp.floating):
        raise InputTypeError(f"The policy must compute in a float dtype, got {policy}.")
    value_range = (0, 255) if value_range is None else value_range
    if not isinstance(value_range, tuple | list) or len(value_range) != 2:
        raise InputError(f"value_range must be (black, white), got {brief(value_range)}.")
    low, high = (check_scalar("An end of value_range", end, -1e30, 1e30) for end in value_range)
    if not (isinstance(low, float) and isinstance(high, float) and high - low > 1e-30):
        raise InputError(f"value_range must be two fixed numbers that rise, got {value_range}.")
    floats = jnp.issubdtype(images.dtype, jnp.floating)
    if not floats:
        limits = jnp.iinfo(images.dtype)
        if high - low <= 1 or low < limits.min or high > limits.max:
            raise InputError(
                f"value_range=({low:g}, {high:g}) is for float images; {images.dtype} ones are "
                f"{limits.min} to {limits.max}."
            )
    usual = (low, high) in ((0, 255), (0, 1)) and (floats or images.dtype == jnp.uint8)
    return Context(policy, high - low, targets, black=None if usual else low)
