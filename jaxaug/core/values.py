"""Checks that a batch's values fit their range, their box units and a mix's classes.

What the caller left unstated is always checked: inside jit, as the step runs. What was stated is
checked only where the values can be read at no cost to a compiled step.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxaug._util.versions import device_axes
from jaxaug.core.alarm import raise_if
from jaxaug.core.context import Context
from jaxaug.core.node import Node, Trait
from jaxaug.core.targets import Fields, Targets
from jaxaug.core.tracing import is_in_a_branch
from jaxaug.errors import InputError
from jaxaug.ops.checks import OVERSHOOT, UNIT_PEAK, unlike_levels

Faults = dict[str, Any]
"""For each message, whether it applies: a boolean that may be traced."""

_looked_at: set[Any] = set()


def check_values(
    fields: Fields, transform: Node, context: Context, range_stated: bool
) -> Callable[[Fields], Fields]:
    """Refuses values that contradict the options. The function returned must get the result."""
    images, targets = fields["image"], context.targets
    readable = _worth_reading(fields, transform, context)
    faults: Faults = {}
    plain_bytes = images.dtype == np.uint8 and context.black is None
    if not plain_bytes and Trait.NEEDS_RANGE in transform._traits and images.size:
        for name in ("image", *targets.images):
            if not range_stated:
                faults |= _unstated_range(name, fields[name])
            elif readable:
                faults |= _stated_range(name, fields[name], context)
    if "boxes" in fields and fields["boxes"].size and (readable or targets.box_units is None):
        faults |= _box_faults(fields["boxes"], fields["box_valid"], targets)
    if readable and targets.numbers_boxes(fields) and "boxes" in fields:
        rows, highest = fields["boxes"].shape[-2], _on_host(fields["instances"]).max(initial=0)
        rule = "Box k's pixels must be k + 1. For other ids, pass Targets(masks=['instances'])."
        faults[f"'instances' reaches {highest}, but 'boxes' has {rows} rows. {rule}"] = (
            highest > rows
        )
    if "label" in fields and readable:
        check_labels(fields["label"], transform)

    traced = {text: x for text, x in faults.items() if isinstance(x, jax.core.Tracer)}
    for message, applies in faults.items():
        if message not in traced and applies:
            raise InputError(message)
    if not traced:
        return lambda result: result
    failed = raise_if(list(traced.values()), list(traced))
    return lambda result: {name: _spoilt(x, failed) for name, x in result.items()}


def _spoilt(values: jax.Array, failed: jax.Array) -> jax.Array:
    """NaN, or else zeros, where a check has failed. Only an exported program gets that far."""
    blank = np.nan if jnp.issubdtype(values.dtype, jnp.floating) else 0
    return jnp.where(failed, np.array(blank, values.dtype), values)


def _worth_reading(fields: Fields, transform: Node, context: Context) -> bool:
    """To read an accelerator's array makes the host wait, so only a form's first batch is read."""
    if any(isinstance(values, jax.core.Tracer) for values in fields.values()):
        return False
    images = fields["image"]
    if not isinstance(images, jax.Array) or next(iter(images.devices())).platform == "cpu":
        return True
    form = tuple(step.name for step in transform._steps), images.shape, images.dtype, context
    first = form not in _looked_at
    _looked_at.add(form)
    return first


def check_labels(labels: Any, transform: Node) -> None:
    """Refuses a class number that a mix has no class for. Inside jit, the mix gives it NaN."""
    if labels.ndim != 1 or not labels.size or not np.issubdtype(labels.dtype, np.integer):
        return
    for step in transform._steps:
        if Trait.MIXES in step._traits and (count := getattr(step, "num_classes", None)):
            lowest, highest = _on_host(labels).min(), _on_host(labels).max()
            wanted = f"{step.name} has num_classes={count}, so labels must be 0 to {count - 1}"
            if highest >= count:
                hint = " Do they count from 1?" if lowest > 0 and highest == count else ""
                raise InputError(f"{wanted}; the batch has the label {highest}.{hint}")
            if lowest < 0 and getattr(step, "labels", None) != "pair":
                raise InputError(
                    f"{wanted}; the batch has the label {lowest}. For images without a label, "
                    "pass labels='pair', or give (B, classes) weights with rows of zeros."
                )


def _on_host(values: Any) -> np.ndarray:
    """All of an array or, where other hosts have part of it, one device's share."""
    whole = getattr(values, "is_fully_addressable", True)
    return np.asarray(values if whole else values.addressable_data(0))


def _readable(values: Any) -> Any:
    return lax.stop_gradient(values) if isinstance(values, jax.core.Tracer) else _on_host(values)


def _highest(*arrays: Any) -> Any:
    """The highest value of each array, over all the devices of a pmap or shard_map.

    So one dark share is no fault, and no device fails alone while the others wait for it.
    """
    if not any(isinstance(values, jax.core.Tracer) for values in arrays):
        return [float(values.max()) for values in arrays]
    highest = jnp.stack([values.max().astype(jnp.float32) for values in arrays])
    highest = jnp.where(jnp.isnan(highest), jnp.inf, highest)  # a collective may drop a NaN
    if (axes := tuple(device_axes())) and not is_in_a_branch():
        highest = lax.pmax(highest, axes)
    return list(highest)


def _extremes(pixels: Any) -> tuple[Any, Any]:
    pixels = _readable(pixels)
    below, highest = _highest(-pixels.min().astype(np.float32), pixels)
    return -below, highest


def _unstated_range(name: str, pixels: Any) -> Faults:
    outside, signed, faint = unlike_levels(*_extremes(pixels))
    start = f"The floats of {name!r}"
    return {
        f"{start} are not finite, or lie far outside 0..255. Pass the values of black and white "
        "as value_range=.": outside,
        f"{start} go below 0, but are read as 0..255. Pass their range, such as "
        "value_range=(-1, 1), and leave normalising to jaxaug.Normalize.": signed,
        f"{start} are all but black when read as 0..255. Pass value_range=(0, 1) for floats of "
        "0..1, or value_range=(0, 255) if they are that dark.": faint,
    }


def _stated_range(name: str, pixels: Any, context: Context) -> Faults:
    lowest, highest = _extremes(pixels)
    black, span = context.black or 0, context.max_value or 255
    slack = OVERSHOOT * span if jnp.issubdtype(pixels.dtype, jnp.floating) else 0
    return {
        f"{name!r} has values from {lowest:g} to {highest:g}, outside value_range=({black:g}, "
        f"{black + span:g}). Pass their true range, or clip them to this one.": not (
            black - slack <= lowest <= highest <= black + span + slack
        )
    }


def _box_faults(boxes: Any, valid: Any, targets: Targets) -> Faults:
    boxes, valid = _readable(boxes), _readable(valid).astype(bool)
    if boxes.shape[:-1] != valid.shape:  # two hosts' arrays that are placed unlike
        return {}
    xp = np if isinstance(boxes, np.ndarray) and isinstance(valid, np.ndarray) else jnp
    boxes = xp.where(valid[..., None], boxes, 0)
    finite = xp.isfinite(boxes)
    boxes = xp.where(finite, boxes, 0)
    sides = boxes[..., 2:] - boxes[..., :2] * (targets.box_format == "xyxy")
    with_area = xp.where((sides > 0).all(axis=-1, keepdims=True), boxes, 0)
    broken, shortest, reach = _highest(~finite, -sides, with_area)
    faults = {
        "'boxes' has a value that is not finite. Mark padding as false in 'box_valid'.": broken > 0,
        f"'boxes' has a negative width or height, read as box_format={targets.box_format!r}. Give "
        "their format in jaxaug.Targets, or mark padding as false in 'box_valid'.": shortest > 0,
    }
    if targets.box_units is None:
        faults[
            "All 'boxes' lie within a pixel or so of the corner. Pass targets=jaxaug.Targets("
            "box_units='fractions') for shares of the image, or box_units='pixels'."
        ] = (reach > 0) & (reach <= UNIT_PEAK)
    elif targets.box_units == "fractions":
        faults[
            "'boxes' reach over twice the image's size, read as box_units='fractions'. For pixels, "
            "set box_units='pixels' in jaxaug.Targets."
        ] = reach > 2
    return faults
