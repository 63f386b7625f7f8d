"""The plain ViT of Beyer et al. 2022: sin-cos positions, mean pooling, a hidden head layer."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from jaxaug.errors import InputError


class Layout(NamedTuple):
    width: int
    heads: int
    depth: int = 12
    patch: int = 16


LAYOUTS = {"vit_s16": Layout(384, 6), "vit_b16": Layout(768, 12)}


class ViT(nn.Module):
    layout: Layout
    num_classes: int
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        width, heads, depth, patch = self.layout
        if x.shape[1] % patch or x.shape[2] % patch:
            raise InputError(
                f"A ViT needs sides that are multiples of {patch}, got {x.shape[1:3]}."
            )
        xavier = nn.initializers.xavier_uniform()
        norm = functools.partial(nn.LayerNorm, dtype=self.dtype)
        dense = functools.partial(nn.Dense, dtype=self.dtype)

        x = nn.Conv(width, (patch, patch), patch, "VALID", dtype=self.dtype, name="embedding")(x)
        positions = _positions(x.shape[1], x.shape[2], width).astype(self.dtype)
        x = x.reshape(len(x), -1, width) + positions[None]
        for i in range(depth):
            attention = nn.MultiHeadDotProductAttention(
                heads, dtype=self.dtype, kernel_init=xavier, name=f"block{i}.attention"
            )
            x += attention(norm(name=f"block{i}.norm1")(x))
            y = norm(name=f"block{i}.norm2")(x)
            y = nn.gelu(dense(4 * width, kernel_init=xavier, name=f"block{i}.fc1")(y))
            x += dense(width, kernel_init=xavier, name=f"block{i}.fc2")(y)
        x = nn.tanh(dense(width, name="pre_logits")(norm(name="norm")(x).mean(axis=1)))
        return dense(self.num_classes, kernel_init=nn.initializers.zeros, name="fc")(x)


def _positions(rows: int, columns: int, width: int) -> np.ndarray:
    """(rows * columns, width): the sine and cosine of x, then of y, at falling frequencies."""
    frequencies = np.geomspace(1, 1e-4, width // 4)
    y, x = (np.outer(index, frequencies) for index in np.indices((rows, columns)))
    return np.hstack([np.sin(x), np.cos(x), np.sin(y), np.cos(y)])
