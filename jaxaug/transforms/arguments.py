"""Checks on what callers pass to a transform: the key, the batch, the policy and the range."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import jmp
import numpy as np

from jaxaug.errors import InputError, InputTypeError
from jaxaug.ops.checks import check_images, summary
from jaxaug.transforms.base import Trait, Transform

_SPATIAL_TARGETS = ("mask", "dense", "boxes", "keypoints")
_NEAR_MISSES = {
    "images": "image",
    "img": "image",
    "labels": "label",
    "masks": "mask",
    "segmentation_mask": "mask",
    "box": "boxes",
    "bbox": "boxes",
    "bboxes": "boxes",
    "bounding_boxes": "boxes",
    "box_label": "box_labels",
    "keypoint": "keypoints",
    "keypoints_visible": "keypoint_visible",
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


def images_of(batch: Any, transform: Transform, *, batched: bool) -> jax.Array:
    """The checked images of an array or a dict, if `transform` can carry all else in the dict."""
    if isinstance(batch, Mapping):
        for name in batch:
            if name in _NEAR_MISSES:
                raise InputError(f"The batch has a key {name!r}: name it {_NEAR_MISSES[name]!r}.")
        if "image" not in batch:
            raise InputError(f"The batch needs the key 'image', but has only {list(batch)}.")
        targets = [name for name in _SPATIAL_TARGETS if name in batch]
        for step in transform.steps:
            if targets and Trait.MOVES_PIXELS in step.traits:
                raise InputError(
                    f"{step.name} moves pixels and cannot carry {targets[0]!r} along with them."
                )
        batch = batch["image"]
    check_images(batch, batched=batched)
    return batch


def labels_of(batch: Any, transform: Transform) -> dict[str, jax.Array]:
    """The batch's labels, if `transform` changes them."""
    mix = next((step for step in transform.steps if Trait.MIXES in step.traits), None)
    if mix is None:
        return {}
    if not isinstance(batch, Mapping) or "label" not in batch:
        given = f"the keys {list(batch)}" if isinstance(batch, Mapping) else "images alone"
        raise InputError(
            f"{mix.name} mixes labels too, but got {given}. Valid: a dict with 'image' and "
            "'label', of (B,) class numbers or (B, classes) weights."
        )
    labels, count = jnp.asarray(batch["label"]), len(batch["image"])
    numbers = labels.ndim == 1 and jnp.issubdtype(labels.dtype, jnp.integer)
    if not (numbers or labels.ndim == 2) or len(labels) != count:
        raise InputError(
            f"{mix.name} needs labels of ({count},) class numbers or ({count}, classes) weights, "
            f"got {summary(labels)}."
        )
    return {"label": labels}


def check_policy(policy: Any) -> None:
    if policy is None:
        return
    if not isinstance(policy, jmp.Policy):
        raise InputTypeError(
            "policy must be a jmp.Policy, as from jmp.get_policy('params=float32,"
            f"compute=bfloat16,output=float32'), or None; got {summary(policy)}."
        )
    if not jnp.issubdtype(policy.compute_dtype, jnp.floating):
        raise InputTypeError(f"The policy must compute in a float dtype, got {policy}.")


def white_of(value_range: Any, images: jax.Array) -> float:
    """The value of full brightness."""
    if not isinstance(value_range, tuple | list) or tuple(value_range) not in ((0, 255), (0, 1)):
        raise InputError(f"value_range must be (0, 255) or (0, 1), got {value_range!r}.")
    if value_range[1] == 1 and images.dtype == jnp.uint8:
        raise InputError("value_range=(0, 1) is for float images; uint8 ones are 0 to 255.")
    return float(value_range[1])
