"""Models, a loss and data sets as a user would write them, outside the package."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class Net(nn.Module):
    num_classes: int
    dtype: object
    width: int
    rate: float

    @nn.compact
    def __call__(self, x, training):
        x = nn.Dense(self.width, dtype=self.dtype, name="body")(x.mean(axis=2))
        x = nn.relu(nn.BatchNorm(not training, momentum=0.5, dtype=self.dtype)(x))
        x = nn.Dropout(self.rate, deterministic=not training)(x.reshape(len(x), -1))
        return nn.Dense(self.num_classes, dtype=self.dtype, name="top")(x)


def linen(num_classes, dtype, width=8, rate=0.2):
    return Net(num_classes, dtype, width, rate)


def nnx(num_classes, dtype, rngs, rate=0.2):
    from flax import nnx

    class Model(nnx.Module):
        def __init__(self):
            self.body = nnx.Linear(3, 8, dtype=dtype, rngs=rngs)
            self.norm = nnx.BatchNorm(8, momentum=0.5, dtype=dtype, rngs=rngs)
            self.dropout = nnx.Dropout(rate, rngs=rngs)
            self.top = nnx.Linear(8, num_classes, dtype=dtype, rngs=rngs)

        def __call__(self, x):
            return self.top(self.dropout(nnx.relu(self.norm(self.body(x)))).mean(axis=(1, 2)))

    return Model()


def haiku(num_classes, dtype, rate=0.2):
    import haiku as hk

    def forward(x, training):
        x = jax.nn.relu(hk.BatchNorm(True, True, 0.5)(hk.Linear(8)(x), training))
        x = hk.dropout(hk.next_rng_key(), rate, x) if training else x
        return hk.Linear(num_classes)(x.mean(axis=(1, 2)))

    return forward


def haiku_module(num_classes, dtype, rate=0.2):
    import haiku as hk

    class Model(hk.Module):
        def __call__(self, x, training):
            return haiku(num_classes, dtype, rate)(x, training)

    return Model()


class Plain(nn.Module):
    """A matrix under PyTorch's name for it, behind a scale that starts at 0."""

    num_classes: int

    @nn.compact
    def __call__(self, x):
        x = x.reshape(len(x), -1)
        weight = self.param("weight", nn.initializers.normal(0.1), (x.shape[1], self.num_classes))
        return (1 + self.param("scale", nn.initializers.zeros, (self.num_classes,))) * (x @ weight)


def plain(num_classes, dtype):
    return Plain(num_classes)


class Deep(nn.Module):
    """Layers whose names sort against their order. The first three are inside `nn.remat`."""

    num_classes: int

    @nn.compact
    def __call__(self, x, training):
        x = nn.remat(Net, static_argnums=2)(3, jnp.float32, 3, 0, name="z")(x, training)
        for name in "yxwvu":
            x = nn.Dense(3, name=name)(x)
        x = nn.BatchNorm(name="t")(x, use_running_average=not training)
        return nn.Dense(self.num_classes, name="head")(x)


def deep(num_classes, dtype):
    return Deep(num_classes)


def nnx_told(num_classes, dtype, rngs):
    """Its BatchNorm is told its mode in the call, which overrides `train()` and `eval()`."""
    from flax import nnx

    class Model(nnx.Module):
        def __init__(self):
            self.body = nnx.Sequential(nnx.Linear(3, 3, rngs=rngs))
            self.norm, self.top = nnx.BatchNorm(3, rngs=rngs), nnx.Linear(3, num_classes, rngs=rngs)

        def __call__(self, x, training):
            return self.top(self.norm(self.body(x), not training).mean(axis=(1, 2)))

    return Model()


class Centred(nn.Module):
    """Keeps a mean of the batches by itself, with no BatchNorm."""

    num_classes: int

    @nn.compact
    def __call__(self, x, training):
        x, centre = x.mean(axis=(1, 2)), self.variable("stats", "centre", jnp.zeros, 3)
        if training:
            centre.value = x.mean(axis=0)
        return nn.Dense(self.num_classes)(x - centre.value)


def centred(num_classes, dtype):
    return Centred(num_classes)


def always_three(num_classes, dtype):
    return linen(3, dtype)


def small_resnet(num_classes, dtype):
    from small_models import RESNETS, resnet

    return resnet.ResNet(RESNETS["resnet_small"], num_classes, dtype)


def too_wide(num_classes, dtype):
    return linen(num_classes + 1, dtype)


def weighted_loss(logits, batch):
    return batch["weight"] * jnp.square(logits - batch["label"]).sum(axis=1)


def brightness_data():
    levels = np.linspace(0, 1, 37, dtype=np.float32)
    images = np.broadcast_to(np.uint8(255 * levels)[:, None, None, None], (37, 8, 8, 3))
    notes = [f"note {n}" for n in range(37)]
    return {"image": images, "label": levels, "weight": 1 + levels, "note": notes}


def brightness_val():
    return brightness_data()


def masked_data():
    images = np.full((12, 4, 16, 3), 255, np.uint8)
    return {"image": images, "label": np.arange(12) % 2, "mask": np.ones((12, 4, 16), np.uint8)}


class Failing:
    classes = ("a", "b")

    def __len__(self):
        return 40

    def __getitem__(self, index):
        if index == 33:
            raise KeyError("no such patient")
        return np.full((8, 8, 3), index, np.uint8), index % 2


def clips():
    return [(np.full((3, 10, 12, 3), 9 * number, np.uint8), number) for number in range(4)]
