"""The tensors of timm's ViT, under the names that ours has."""

import math
import re
from collections.abc import Mapping

import jax
import numpy as np

from jaxaug.errors import InputError
from jaxaug.train.models.vit import LAYOUTS, PATCH, Layout

_RENAMED = {
    r"^blocks\.": "block",
    r"\.mlp\.": ".",
    r"\.attn\.proj\.": ".attention.out.",
    r"^patch_embed\.proj\.": "embedding.",
    r"^head\.": "fc.",
}


def model_name(name: str, tensors: Mapping[str, np.ndarray]) -> str:
    width = tensors["cls_token"].shape[-1]
    depth = len({key.split(".")[1] for key in tensors if key.startswith("blocks.")})
    ours = {key: layout for key, layout in LAYOUTS.items() if not layout.plain}
    for key, layout in ours.items():
        if layout == Layout(width, layout.heads, depth, plain=False):
            return key
    raise InputError(f"{name} has {depth} blocks of width {width}, as none of {', '.join(ours)}.")


def renamed(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Also splits each block's one matrix of queries, keys and values."""
    result = {}
    for key, tensor in tensors.items():
        for theirs, ours in _RENAMED.items():
            key = re.sub(theirs, ours, key)
        if ".attn.qkv." in key:
            for part, own in zip(("query", "key", "value"), np.array_split(tensor, 3), strict=True):
                result[key.replace(".attn.qkv.", f".attention.{part}.")] = own
        else:
            result[key] = tensor
    return result


def positions_for(learnt: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The square grid of learnt positions, resized for images of `size` as timm does it."""
    side, width = math.isqrt(learnt.shape[1] - 1), learnt.shape[2]
    if side * side + 1 != learnt.shape[1]:
        return learnt
    grid, wanted = (
        learnt[0, 1:].reshape(side, side, width),
        (size[0] // PATCH, size[1] // PATCH, width),
    )
    grid = np.asarray(jax.image.resize(grid.astype(np.float32), wanted, "cubic"))
    return np.concatenate([learnt[:, :1], grid.reshape(1, -1, width)], axis=1)
