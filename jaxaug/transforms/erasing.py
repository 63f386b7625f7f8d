"""Random erasing (Zhong et al. 2020), as timm does it."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxaug.core.context import Context
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.transform import Named, SampledTransform, checked
from jaxaug.errors import InputError, check_choice
from jaxaug.ops.checks import Scalar, check_range, check_scalar
from jaxaug.ops.erase import box_mask
from jaxaug.ops.indexing import entry, varying_like
from jaxaug.ops.pixels import Pixels
from jaxaug.resizing import window_sides

_TRIES = 10


@dataclasses.dataclass(frozen=True)
class RandomErasing(SampledTransform):
    """Overwrites one box of the image. Put it after `Normalize`.

    Args:
        p: the probability, 0 to 1, that an image gets it.
        area: (lowest, highest) of the box's share of the image.
        aspect: (lowest, highest) of its height over its width, sampled log-uniformly. That is
            timm's meaning, and the inverse of a crop's `aspect`.
        fill: "zero", or "normal" for N(0, 1) at each value (timm's "pixel" mode).

    Example:
        >>> erase = jaxaug.RandomErasing(p=1, area=(0.25, 0.25), aspect=(1, 1))
        >>> float(erase(jax.random.key(0), np.ones((8, 8, 3), np.float32)).mean())
        0.75
    """

    p: Scalar = checked(0.5, check_scalar, 0, 1)
    _: dataclasses.KW_ONLY
    area: Sequence[float] = checked((0.02, 1 / 3), check_range, 0, 1)
    aspect: Sequence[float] = checked((0.3, 1 / 0.3), check_range, 1e-6)
    fill: str = checked("zero", check_choice, ("zero", "normal"))
    _traits = Trait.NONE

    def sample(self, rng: Rng) -> Named:
        tries = Rng(None, rng.uniform(shape=(_TRIES, 2)).T.ravel())  # all areas, then all aspects
        area = tries.between(self.area, _TRIES)
        aspect = tries.between(self.aspect, _TRIES, log=True)
        place, erased = rng.uniform(shape=2), rng.uniform(shape=2)[0] < self.p
        return {"area": area, "aspect": aspect, "place": place, "erased": erased, "key": rng.key()}

    def _apply(self, params: Named, image: Pixels, context: Context) -> Pixels:
        if self.fill == "normal" and image.max_value is not None:
            raise InputError("RandomErasing(fill='normal') must come after Normalize.")
        box = self._box(params, image.size)
        data = varying_like(image.data, box)

        def erase() -> jax.Array:
            patch = jnp.zeros_like(data)
            if self.fill == "normal":
                patch = jax.random.normal(params["key"], data.shape, jnp.float32).astype(data.dtype)
            return image.with_data(patch).where(box_mask(image.size, box), image).data

        return image.with_data(jax.lax.cond(box[2] > box[0], erase, lambda: data))

    def _describe(self, params: Named, size: tuple[int, int]) -> list[Step]:
        top, left, bottom, right = self._box(params, size).tolist()
        box = {"top": top, "left": left, "height": bottom - top, "width": right - left}
        return [Step(self.name, box)] if bottom > top else []

    def _box(self, params: Named, size: tuple[int, int]) -> jax.Array:
        """The first try that fits, as (top, left, bottom, right). Empty if nothing is erased."""
        widths, heights = window_sides(size, params["area"], params["aspect"], jnp)
        fits = (heights < size[0]) & (widths < size[1])
        first = entry(jnp.stack([heights, widths], axis=1), jnp.argmax(fits))
        sides = first * (fits.any() & params["erased"])
        corner = jnp.floor(params["place"] * (jnp.array(size, jnp.float32) - sides + 1))
        return jnp.concatenate([corner, corner + sides])
