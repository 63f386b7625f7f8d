"""Trace-time checks on images and numbers."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug._util import limits
from jaxaug.errors import InputError, InputTypeError, brief, check_count
from jaxaug.ops.pixels import Pixels

Scalar = float | jax.Array
"""A number that may be traced."""
Range = Scalar | Sequence[Scalar]
"""(lowest, highest), or one number that stands for both: see `check_range`."""

OVERSHOOT = 0.25
"""The share of its range by which a bicubic resize without clipping may leave it."""
UNIT_PEAK = 1.5
"""Shares of 0..1 stay under this, with any overshoot."""
_NORMALISED_PEAK = 8

# By whether a batch is wanted, and the number of axes that came.
_CURES = {
    (True, 3): "For one image, pass image[None] or call transform(key, image); "
    "for a batch of grey ones, pass images[..., None].",
    (True, 5): "A batch from prefetch is for pmap; for jit, give prefetch sharding=. "
    "For clips, pass {'video': clips}.",
    (False, 2): "For a grey image, pass image[..., None].",
    (False, 4): "For a batch, call jaxaug.augment_batch(key, images, transform).",
}


def summary(value: Any) -> str:
    """How an argument is named in an error."""
    if type(value).__module__.startswith("torch") and hasattr(value, "numpy"):
        return f"a torch tensor of shape {tuple(value.shape)}: call .numpy() on it"
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"a {value.dtype} array of shape {tuple(value.shape)}"
    return f"a value of type {type(value).__name__}"


def check_images(images: Any, *, batched: bool, clips: bool = False, deep: bool = False) -> None:
    """Refuses all but uint8, float and, with `deep`, 16-bit pixels, with the channels last."""
    layout = f"({'batch, ' * batched}{'frames, ' * clips}height, width, channels)"
    if not isinstance(images, jax.Array | np.ndarray):
        raise InputTypeError(f"Expected an array of shape {layout}, got {summary(images)}.")
    shape = tuple(images.shape)
    if len(shape) != 3 + batched + clips or 0 in shape[-3 - clips :]:
        cure = _CURES.get((batched, len(shape)), "") if 0 not in shape and not clips else ""
        raise InputError(f"Expected an array of shape {layout}, got shape {shape}. {cure}".strip())
    if shape[-3] in (1, 3) and shape[-1] > 4:
        raise InputError(f"Shape {shape} looks channels-first; expected channels last: {layout}.")
    whole = ("uint8", "uint16", "int16") if deep else ("uint8",)
    if images.dtype.name not in whole and not jnp.issubdtype(images.dtype, jnp.floating):
        raise InputTypeError(f"Images must be {', '.join(whole)} or float, got {images.dtype}.")


def unlike_levels(lowest: Any, highest: Any) -> tuple[Any, Any, Any]:
    """Whether floats with these ends, which may be traced, are too wide, signed or too faint to be
    levels of 0..255."""
    within = (lowest >= -255 * OVERSHOOT) & (highest <= 255 * (1 + OVERSHOOT))
    signed = (lowest < -OVERSHOOT * highest) | ((lowest < 0) & (highest <= _NORMALISED_PEAK))
    # A batch of ones, such as a model is initialised with, says no more than a black one.
    faint = (highest > 0) & (highest <= UNIT_PEAK) & (lowest != 1)
    return within ^ True, signed, faint


def check_fits(name: str, values: Any) -> Any:
    """Returns `values`, unless they are 64-bit whole numbers that JAX would wrap round."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.size:
        kept = np.iinfo(jax.dtypes.canonicalize_dtype(values.dtype))
        for value in (values.min(), values.max()) if kept.dtype != values.dtype else ():
            if not kept.min <= value <= kept.max:
                raise InputError(
                    f"{name!r} has the value {value}, which does not fit in JAX's {kept.dtype}. "
                    "Set JAX_ENABLE_X64=1, or leave the field out, or make it text."
                )
    return values


def check_scalar(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Scalar:
    """Returns one finite number in `low..high` as a float. A traced one passes unread."""
    is_number = isinstance(value, int | float | np.number | np.ndarray | jax.Array)
    if not is_number or np.ndim(value) != 0:
        raise InputTypeError(f"{what} must be one number, got {summary(value)}.")
    if isinstance(value, jax.core.Tracer):
        return jnp.asarray(value, jnp.float32)
    number = math.inf if isinstance(value, int) and value.bit_length() > 1000 else float(value)
    if not math.isfinite(number):
        raise InputError(f"{what} must be finite, got {number}.")
    if not low <= number <= high:
        wanted = f"at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
        raise InputError(f"{what} must be {wanted}, got {number:g}.")
    return number


def is_certain(p: Scalar) -> bool:
    """Whether a probability is known to be 1 while tracing."""
    return isinstance(p, int | float) and p == 1


def check_range(
    what: str, ends: Any, low: float = -math.inf, high: float = math.inf, about: float | None = None
) -> tuple[Scalar, Scalar]:
    """Returns (lowest, highest). One number n means `about` +- n or, with no `about`, just n."""
    if not isinstance(ends, tuple | list):
        if about is None:
            return (check_scalar(what, ends, low, high),) * 2
        reach = check_scalar(what, ends, 0, high - about)
        clamp = max if isinstance(reach, float) else jnp.maximum
        return clamp(about - reach, low), about + reach
    if len(ends) != 2:
        raise InputError(f"{what} must be (lowest, highest), got {ends!r}.")
    start = check_scalar(f"The lowest {what}", ends[0], low, high)
    least = start if isinstance(start, float) else low
    return start, check_scalar(f"The highest {what}", ends[1], least, high)


def check_counts(what: str, ends: Any, low: int, high: int) -> tuple[int, int]:
    """Returns whole (lowest, highest), from a pair or from one number for both."""
    pair = ends if isinstance(ends, tuple | list) else (ends, ends)
    if len(pair) != 2:
        raise InputError(f"{what} must be one number or (lowest, highest), got {brief(ends)}.")
    lowest = int(check_count(what, pair[0], low, high))
    return lowest, int(check_count(f"The highest {what}", pair[1], lowest, high))


def check_size(what: str, value: Any, longest: int = limits.SIDE) -> tuple[int, int]:
    """Returns (height, width), from a pair or from one number for both."""
    pair = value if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2:
        raise InputError(f"{what} must be one number or (height, width), got {brief(value)}.")
    height, width = (int(check_count(what, side, 1, longest)) for side in pair)
    if height * width > limits.OUTPUT_PIXELS:
        raise InputError(f"{what} is {height, width}: over {limits.OUTPUT_PIXELS} pixels.")
    return height, width


def check_color(image: Pixels, owner: str = "A colour op") -> None:
    if not image.is_color:
        raise InputError(
            f"{owner} takes 1 or 3 channels, with the channels last; got an image of shape "
            f"{(*image.size, image.channels)}. Leave it out. In a policy, choose with layers=."
        )
