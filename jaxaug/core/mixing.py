"""The base of the transforms that use the other images of the batch."""

import dataclasses
from fractions import Fraction
from typing import Self

import jax

from jaxaug.core.context import Context
from jaxaug.core.node import Params, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.scales import Grid, grid_of, off_grid, on_grid, scales_of
from jaxaug.core.targets import Fields
from jaxaug.core.transform import Named, SampledTransform
from jaxaug.errors import InputError
from jaxaug.ops.moves import Size
from jaxaug.ops.pixels import Pixels


@dataclasses.dataclass(frozen=True)
class BatchTransform(SampledTransform):
    """The base class of transforms that combine a device's images. Define `sample` and `mix`.

    Example:
        >>> class Ghost(jaxaug.BatchTransform):
        ...     def sample(self, rng):
        ...         return {"share": rng.uniform(0, 0.2)}
        ...     def mix(self, params, batch, context):
        ...         images, share = batch["image"], params["share"][:, None, None, None]
        ...         blend = (1 - share) * images + share * images[::-1]
        ...         return {"image": blend.astype(images.dtype)}
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> jaxaug.augment_batch(key, images, Ghost()).shape
        (4, 32, 32, 3)
    """

    _traits = Trait.MIXES | Trait.MOVES_PIXELS
    _labels = "optional"
    """Whether a "label" in the batch is that, or "needed", or "refused"."""

    def mix(self, params: Named, batch: Fields, context: Context) -> Fields:
        """Gives the fields that change. Each param and field has a leading axis over the images.

        `batch` has "image", in the dtype and range that it has by then, and any "label".
        `context.max_value` is the value of full brightness, or None after `Normalize`.
        """
        raise self._lacks("mix(self, params, batch, context)")

    def _sample(self, rng: Rng) -> Params:
        params = super()._sample(rng)
        return params | {"_grid": Grid(1)} if self._at_any_scale else params

    def _for_scale(self, scale: Fraction, size: Size) -> Self:
        """Itself, for pictures of `scale` times the image's `size`."""
        return self

    def _for_batch(self, params: Params) -> Params:
        """Takes the params of a device's images, and makes equal what they must share."""
        return params

    def _mix(self, params: Params, batch: Fields, context: Context) -> Fields:
        """Any further images are mixed as if each were the "image"."""
        more, (count, height, width, _) = context.targets.images, batch["image"].shape
        scales = scales_of(batch, context.targets, (count, height, width))
        after = self.output_size((height, width))
        for name, scale in scales.items():
            if any(side % scale.denominator for side in after):
                raise off_grid(self, f"gives the size {after}", name, scale)
        rest = {name: values for name, values in batch.items() if name not in more}

        def further(name: str) -> jax.Array:
            if name not in scales:
                return self._mixed(params, rest | {"image": batch[name]}, context)["image"]
            own = on_grid(params, int(grid_of(scales) * scales[name]))
            mix = self._for_scale(scales[name], (height, width))
            return mix._mixed(own, {"image": batch[name]}, context)["image"]

        mixed = {name: further(name) for name in more}
        return self._mixed(params, rest, context) | mixed

    def _mixed(self, params: Params, batch: Fields, context: Context) -> Fields:
        changed = self._call("mix", params, batch, context)
        if not isinstance(changed, dict):
            raise InputError(f"{self.name}.mix must return a dict of the fields that it changes.")
        batch, (count, height, width, channels) = batch | changed, batch["image"].shape
        self._array("mix", batch["image"], (count, *self.output_size((height, width)), channels))
        return batch

    def _apply(self, params: Params, image: Pixels, context: Context) -> Pixels:
        raise InputError(f"{self.name} mixes images, so it needs a batch: use augment_batch.")
