"""The project's own policy, and the one call that runs it on a batch."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jmp

from jaxaug._util import limits
from jaxaug.core.arguments import check_key
from jaxaug.core.devices import AxisName
from jaxaug.core.rng import pick
from jaxaug.core.run import augment_batch
from jaxaug.core.switch import Choice, Switch
from jaxaug.core.targets import Targets
from jaxaug.core.transform import Transform, checked
from jaxaug.errors import InputError, check_count
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.policies.base import look_up_layers
from jaxaug.transforms.default_ops import BY_NAME, randomLayers


@dataclasses.dataclass(frozen=True)
class RandomLayers(Switch):
    """In each of several rounds, an image gets one of `layers`, all equally likely.

    Args:
        layers: members of `jaxaug.layers`, their names, or any other transforms.
        augmentations_per_image: the number of rounds.
        rate: the probability, 0 to 1, that a round is applied.
        magnitude: 0 to 1: how strong the members of `jaxaug.layers` are.
        magnitude_stddev: the standard deviation about that, for the layers that use one.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandomLayers(["flipX"], 2, rate=1))[0])
        flipX, flipX
    """

    layers: Sequence[Transform | str] = randomLayers
    augmentations_per_image: int = checked(3, check_count, 0, limits.ROUNDS)
    rate: Scalar = checked(10 / 11, check_scalar, 0, 1)
    magnitude: Scalar = checked(0.5, check_scalar, 0, 1)
    magnitude_stddev: Scalar = checked(0.15, check_scalar, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        layers = look_up_layers(self.name, self.layers, BY_NAME)
        self._store(layers=layers, _options=layers, _rounds=self.augmentations_per_image)

    def _choose(self, uniforms: jax.Array) -> Choice:
        option = pick(uniforms[0], len(self.layers))
        return Choice(option, uniforms[1] < self.rate, self.magnitude, self.magnitude_stddev)


def randomAugmentJax(
    images: Any,
    rng: jax.Array,
    policy: jmp.Policy | None = None,
    augmentations_per_image: int = 3,
    rate: Scalar = 10 / 11,
    thruLayer: int = -1,
    onlyLayer: int = -1,
    *,
    axis_name: AxisName = None,
    value_range: tuple[float, float] | None = None,
    targets: Targets | None = None,
) -> Any:
    """Applies `RandomLayers` to a batch. Note that the images come first.

    Args:
        images: (B, H, W, C) of 0..255, uint8 or float.
        rng: a JAX key. Under pmap one serves all devices, and each makes its own draws.
        policy: a jmp policy. The result has its compute dtype.
        augmentations_per_image: the number of rounds.
        rate: the probability, 0 to 1, that a round is applied.
        thruLayer: keeps layers 0 to this one of `jaxaug.randomLayers`, to find one that hurts
            training. -1 keeps all.
        onlyLayer: keeps this layer alone. -1 keeps all.
        axis_name: the mapped axis that the batch is split over, as for `augment_batch`.
        value_range: the values of black and white, for images that are not of 0..255.
        targets: how to read and move the other fields, if `images` is a dict.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> flipped = jaxaug.randomAugmentJax(images, key, rate=1, onlyLayer=0)
        >>> bool((flipped == images[:, :, ::-1]).all())
        True
    """
    key = check_key(rng, "randomAugmentJax(images, rng)")
    check_count("thruLayer", thruLayer, -1, len(randomLayers) - 1)
    check_count("onlyLayer", onlyLayer, -1, len(randomLayers) - 1)
    if thruLayer >= 0 and onlyLayer >= 0:
        raise InputError(f"Give thruLayer or onlyLayer, not both; got {thruLayer} and {onlyLayer}.")
    layers = randomLayers[: thruLayer + 1] if thruLayer >= 0 else randomLayers
    layers = (randomLayers[onlyLayer],) if onlyLayer >= 0 else layers
    transform = RandomLayers(layers, augmentations_per_image, rate)
    options: Any = {"axis_name": axis_name, "value_range": value_range, "targets": targets}
    return augment_batch(key, images, transform, policy=policy, **options)
