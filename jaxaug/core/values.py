"""Checks on a batch's values, where those can be read: outside jit and pmap."""

import math
import warnings
from typing import Any

import jax
import numpy as np

from jaxaug.core.context import Context
from jaxaug.core.node import Node, Trait
from jaxaug.core.targets import Fields, Targets
from jaxaug.errors import InputError

_IMAGES_READ = 8
_OVERSHOOT = 0.25  # of the range: bicubic resizing without clipping may go that far
_DARKEST_PEAK = 8  # levels. Normalised pixels, too, stay under it.

_looked_at: set[Any] = set()


def check_values(fields: Fields, transform: Node, context: Context) -> None:
    """Refuses or warns of values that contradict the options.

    To read an accelerator's array makes the host wait, so that is done only for the first batch
    of each form.
    """
    if any(isinstance(values, jax.core.Tracer) for values in fields.values()):
        return
    images = fields["image"]
    if isinstance(images, jax.Array) and next(iter(images.devices())).platform != "cpu":
        form = tuple(step.name for step in transform._steps), images.shape, images.dtype, context
        if form in _looked_at:
            return
        _looked_at.add(form)
    plain_bytes = images.dtype == np.uint8 and context.black is None
    if not plain_bytes and Trait.NEEDS_RANGE in transform._traits:
        read = _on_host(images)
        _check_pixels(read[:_IMAGES_READ] if read.ndim > 3 else read, context)
    if "label" in fields:
        check_labels(fields["label"], transform)
    if "boxes" in fields:
        valid = _on_host(fields["box_valid"]).astype(bool)
        if (boxes := _on_host(fields["boxes"])).shape[:-1] == valid.shape:  # or placed unlike
            _check_boxes(boxes[valid], context.targets)


def check_labels(labels: Any, transform: Node) -> None:
    """A class number that a mix has no class for would become a label of zeros."""
    if labels.ndim != 1 or not labels.size or not np.issubdtype(labels.dtype, np.integer):
        return
    for step in transform._steps:
        if Trait.MIXES in step._traits and (count := getattr(step, "num_classes", None)):
            lowest, highest = _on_host(labels).min(), _on_host(labels).max()
            wanted = f"{step.name} has num_classes={count}, so labels must be 0 to {count - 1}"
            if highest >= count:
                hint = " Do they count from 1?" if lowest > 0 and highest == count else ""
                raise InputError(f"{wanted}; the batch has the label {highest}.{hint}")
            if lowest < 0:  # some use -1 on purpose, for an image without a label
                warnings.warn(f"{wanted}; the label {lowest} counts for no class.", stacklevel=5)


def _on_host(values: Any) -> np.ndarray:
    """All of an array or, where other hosts have part of it, one device's share."""
    whole = getattr(values, "is_fully_addressable", True)
    return np.asarray(values if whole else values.addressable_data(0))


def _check_pixels(pixels: np.ndarray, context: Context) -> None:
    if not pixels.size:
        return
    lowest, highest = float(pixels.min()), float(pixels.max())
    black, span, whole = context.black or 0, context.max_value or 255, pixels.dtype.kind in "iu"
    stated, slack = f"value_range=({black:g}, {black + span:g})", 0 if whole else _OVERSHOOT * span
    peak = max(-lowest, highest) if lowest < highest else math.inf
    if not whole and (black, span) == (0, 255) and peak <= _DARKEST_PEAK:
        _warn(
            "These float images are all but black in the default value_range=(0, 255). Pass "
            "value_range=(0, 1) for floats of 0..1, and leave normalising to jaxaug.Normalize."
        )
    elif whole and span == 2**16 - 1 and peak < 2**12:
        _warn(
            f"These {pixels.dtype} images have no value over 4095, but are taken to have {stated}. "
            "Pass the values of black and white, such as value_range=(0, 4095)."
        )
    elif not black - slack <= lowest <= highest <= black + span + slack:
        _warn(f"These {pixels.dtype if whole else 'float'} images have values outside {stated}.")


def _check_boxes(boxes: np.ndarray, targets: Targets) -> None:
    given = f"box_format={targets.box_format!r}"
    sides = boxes[:, 2:] - boxes[:, :2] * (targets.box_format == "xyxy")
    if not np.isfinite(boxes).all():
        _warn("A box has a value that is not finite, and is dropped. Mark padding in 'box_valid'.")
    elif np.any(sides < 0):
        _warn(
            f"A box has a negative width or height, read as {given}. Its corners are put in "
            "order. If the boxes have another format, say so in jaxaug.Targets."
        )
    elif targets.box_units == "pixels" and 0 < boxes.max(initial=0) <= 1 and np.any(boxes % 1):
        _warn("All boxes lie within one pixel. Set box_units='fractions' in jaxaug.Targets.")
    elif targets.box_units == "fractions" and boxes.max(initial=0) > 2:
        _warn("A box is over twice the image's size, read as box_units='fractions'.")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=6)  # the caller of augment_batch
