"""ResNet v1.5 (He et al. 2016), padded as PyTorch pads, so that timm's weights fit."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax


class Layout(NamedTuple):
    depths: tuple[int, ...]
    bottleneck: bool = False
    width: int = 64
    small_stem: bool = False
    """A 3x3 stem without pooling, for images of about 32 to 64 pixels."""


LAYOUTS = {
    "resnet_small": Layout((1, 1, 1), width=16, small_stem=True),
    "resnet18": Layout((2, 2, 2, 2)),
    "resnet34": Layout((3, 4, 6, 3)),
    "resnet50": Layout((3, 4, 6, 3), bottleneck=True),
    "resnet101": Layout((3, 4, 23, 3), bottleneck=True),
}


class ResNet(nn.Module):
    """Its layers have torchvision's names, such as "layer1.0.conv1"."""

    layout: Layout
    num_classes: int
    dtype: Any
    axis_name: str | None = None
    """BatchNorm takes its statistics over this axis's devices too."""

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        norm = functools.partial(
            nn.BatchNorm, not training, momentum=0.9, dtype=self.dtype, axis_name=self.axis_name
        )

        def conv(name: str, width: int, size: int, stride: int = 1) -> nn.Conv:
            init = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
            options = {"use_bias": False, "dtype": self.dtype, "kernel_init": init, "name": name}
            return nn.Conv(width, (size, size), stride, size // 2, **options)

        def block(x: jax.Array, name: str, width: int, stride: int) -> jax.Array:
            shapes = [(width, 3, stride), (width, 3, 1)]
            if self.layout.bottleneck:
                shapes = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            y = x
            for i, shape in enumerate(shapes[:-1], 1):
                y = nn.relu(norm(name=f"{name}.bn{i}")(conv(f"{name}.conv{i}", *shape)(y)))
            y = conv(f"{name}.conv{len(shapes)}", *shapes[-1])(y)
            # A zero scale starts each block as the identity (Goyal et al. 2017).
            y = norm(name=f"{name}.bn{len(shapes)}", scale_init=nn.initializers.zeros)(y)
            if stride > 1 or x.shape[-1] != y.shape[-1]:
                x = conv(f"{name}.downsample.0", y.shape[-1], 1, stride)(x)
                x = norm(name=f"{name}.downsample.1")(x)
            return nn.relu(x + y)

        x = conv("conv1", self.layout.width, 3 if self.layout.small_stem else 7, 2)(x)
        x = nn.relu(norm(name="bn1")(x))
        if not self.layout.small_stem:
            x = nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, depth in enumerate(self.layout.depths):
            for i in range(depth):
                stride = 2 if stage and not i else 1
                x = block(x, f"layer{stage + 1}.{i}", self.layout.width << stage, stride)
        return nn.Dense(self.num_classes, dtype=self.dtype, name="fc")(x.mean(axis=(1, 2)))
