"""How a transform is being run: what the caller said of the batch, and the platform's strategy."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jmp

from jaxaug.core.targets import Targets
from jaxaug.ops.indexing import varying_like
from jaxaug.ops.op import Strategy
from jaxaug.ops.passes import apart
from jaxaug.ops.pixels import Pixels


@dataclasses.dataclass(frozen=True)
class Context:
    policy: jmp.Policy | None
    max_value: float | None
    """The stored value of full brightness, such as 255 or 1. None once normalised."""
    targets: Targets
    strategy: Strategy = "single"
    black: float | None = None
    """For 16-bit pixels and unusual ranges, which travel as float32 with this taken off."""

    @property
    def branches(self) -> bool:
        """Whether heavy work runs one image at a time, with real branches and cheap loops."""
        return self.strategy in ("map", "tpu")

    def pixels(self, image: jax.Array, pack: bool = True) -> Pixels:
        return Pixels.of(image, self.max_value, pack, self.black or 0)

    def unpacked(self, image: Pixels) -> jax.Array:
        """The (H, W, C) array, in the quickest way that is safe."""
        return image.array(cast=self.strategy != "single")

    def float_dtype(self, given: Any) -> Any:
        """The dtype that float pixels have between layers, for an input of dtype `given`."""
        if self.policy is not None:
            return self.policy.compute_dtype
        return given if jnp.issubdtype(given, jnp.floating) else jnp.float32

    def unfused(self, work: Callable[[Pixels], Pixels], image: Pixels, params: Any) -> Pixels:
        """`work(image)`, kept from fusing with the passes around it. `work` reads `params`."""
        image = varying_like(image, params) if self.strategy == "map" else image
        return apart(lambda: work(image), self.strategy, image.data)
