"""Vision transformers: the plain one of Beyer et al. 2022, and the original as timm has it."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxaug.errors import InputError

PATCH = 16


class Layout(NamedTuple):
    width: int
    heads: int
    depth: int = 12
    plain: bool = True
    """Sin-cos positions, mean pooling and a hidden head layer; or learnt ones and a token."""


LAYOUTS = {
    "vit_s16": Layout(384, 6),
    "vit_b16": Layout(768, 12),
    "timm_vit_ti16": Layout(192, 3, plain=False),
    "timm_vit_s16": Layout(384, 6, plain=False),
    "timm_vit_b16": Layout(768, 12, plain=False),
}


class ViT(nn.Module):
    layout: Layout
    num_classes: int
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        width, heads, depth, plain = self.layout
        if x.shape[1] % PATCH or x.shape[2] % PATCH:
            raise InputError(
                f"A ViT needs sides that are multiples of {PATCH}, got {x.shape[1:3]}."
            )
        xavier = nn.initializers.xavier_uniform()
        norm = functools.partial(nn.LayerNorm, dtype=self.dtype)
        dense = functools.partial(nn.Dense, dtype=self.dtype)

        x = nn.Conv(width, (PATCH, PATCH), PATCH, "VALID", dtype=self.dtype, name="embedding")(x)
        grid, x = x.shape[1:3], x.reshape(len(x), -1, width)
        if plain:
            x += _positions(grid[0], grid[1], width).astype(self.dtype)[None]
        else:
            token = self.param("cls_token", nn.initializers.zeros, (1, 1, width))
            x = jnp.concatenate([token.repeat(len(x), 0).astype(self.dtype), x], axis=1)
            learnt = self.param("pos_embed", nn.initializers.normal(0.02), (1, *x.shape[1:]))
            x += learnt.astype(self.dtype)
        for i in range(depth):
            attention = nn.MultiHeadDotProductAttention(
                heads, dtype=self.dtype, kernel_init=xavier, name=f"block{i}.attention"
            )
            x += attention(norm(name=f"block{i}.norm1")(x))
            y = norm(name=f"block{i}.norm2")(x)
            y = dense(4 * width, kernel_init=xavier, name=f"block{i}.fc1")(y)
            y = nn.gelu(y, approximate=plain)
            x += dense(width, kernel_init=xavier, name=f"block{i}.fc2")(y)
        x = norm(name="norm")(x)
        x = nn.tanh(dense(width, name="pre_logits")(x.mean(axis=1))) if plain else x[:, 0]
        return dense(self.num_classes, kernel_init=nn.initializers.zeros, name="fc")(x)


def _positions(rows: int, columns: int, width: int) -> np.ndarray:
    """(rows * columns, width): the sine and cosine of x, then of y, at falling frequencies."""
    frequencies = np.geomspace(1, 1e-4, width // 4)
    y, x = (np.outer(index, frequencies) for index in np.indices((rows, columns)))
    return np.hstack([np.sin(x), np.cos(x), np.sin(y), np.cos(y)])
