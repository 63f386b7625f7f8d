"""Trace-time checks on images and numbers."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.errors import InputError, InputTypeError

Scalar = float | jax.Array
"""A number that may be traced."""


def summary(value: Any) -> str:
    """How an argument is named in an error."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"a {value.dtype} array of shape {tuple(value.shape)}"
    return f"a value of type {type(value).__name__}"


def check_images(images: Any, *, batched: bool) -> None:
    """Refuses all but uint8 or float pixels with the channels last."""
    layout = "(batch, height, width, channels)" if batched else "(height, width, channels)"
    if not isinstance(images, jax.Array | np.ndarray):
        raise InputTypeError(f"Expected an array of shape {layout}, got {summary(images)}.")
    shape = tuple(images.shape)
    if len(shape) != 3 + batched or 0 in shape[-3:]:
        raise InputError(f"Expected an array of shape {layout}, got shape {shape}.")
    if shape[-3] in (1, 3) and shape[-1] > 4:
        raise InputError(f"Shape {shape} looks channels-first; expected channels last: {layout}.")
    if images.dtype != jnp.uint8 and not jnp.issubdtype(images.dtype, jnp.floating):
        raise InputTypeError(f"Images must be uint8 or float, got {images.dtype}.")


def check_scalar(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Scalar:
    """Returns one finite number in `low..high` as a float. A traced one passes unread."""
    is_number = isinstance(value, int | float | np.number | np.ndarray | jax.Array)
    if not is_number or np.ndim(value) != 0:
        raise InputTypeError(f"{what} must be one number, got {summary(value)}.")
    if isinstance(value, jax.core.Tracer):
        return jnp.asarray(value, jnp.float32)
    number = float(value)
    if not math.isfinite(number):
        raise InputError(f"{what} must be finite, got {number}.")
    if not low <= number <= high:
        wanted = f"at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
        raise InputError(f"{what} must be {wanted}, got {number:g}.")
    return number
