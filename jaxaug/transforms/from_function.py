"""A user's function as a transform."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import jmp

from jaxaug.core.context import Context
from jaxaug.core.node import Trait
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Transform
from jaxaug.errors import InputError, InputTypeError
from jaxaug.ops.checks import summary
from jaxaug.ops.pixels import Pixels


@dataclasses.dataclass(frozen=True)
class Layer(Transform):
    """Makes a transform of your own `f(image, key, policy) -> image`.

    It is a pass of its own, and moves no targets. A `GeometricTransform` or a `ColorTransform`
    does better where one fits.

    Args:
        f: gets one float32 (H, W, C) image of 0..255, a key, and a jmp policy (all float32 if none
            was given). Its result is clipped to 0..255, and rounded if the image was uint8.
        moves_pixels: False if `f` leaves every pixel in its place, so that masks and boxes may
            stand beside the image.

    Example:
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.Layer(lambda image, key, policy: image + 300)(key, image)[0, 0].tolist()
        [255, 255, 255]
    """

    f: Callable[[jax.Array, jax.Array, jmp.Policy], jax.Array]
    moves_pixels: bool = dataclasses.field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.f) or isinstance(self.f, Transform):
            raise InputTypeError(
                f"Layer takes a function f(image, key, policy), got {summary(self.f)}."
            )

    @property
    def name(self) -> str:
        return getattr(self.f, "__name__", "Layer")

    @property
    def _traits(self) -> Trait:
        return Trait.NEEDS_RANGE | (Trait.MOVES_PIXELS if self.moves_pixels else Trait.NONE)

    def _sample(self, rng: Rng) -> jax.Array:
        return rng._key

    def _apply(self, key: jax.Array, image: Pixels, context: Context) -> Pixels:
        values = jnp.stack(image.planes(), axis=-1)
        result = self.f(values, key, context.policy or jmp.get_policy("float32"))
        if not self._fits(getattr(result, "shape", ()), values.shape):
            raise InputError(
                f"Layer({self.name}) must return an image of shape {values.shape}, "
                f"but returned {summary(result)}."
            )
        result = image.rounded(jnp.nan_to_num(jnp.asarray(result, jnp.float32)))
        return image.with_planes([result[..., c] for c in range(image.channels)])

    def _fits(self, returned: tuple[int, ...], given: tuple[int, ...]) -> bool:
        return returned == given
