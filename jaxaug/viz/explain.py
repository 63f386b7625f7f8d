"""What each image of a batch gets for a key, in words, and again on another image."""

import dataclasses
from typing import Any

import jax
import jmp

from jaxaug.core.arguments import check_key, images_of
from jaxaug.core.compiled import compiled
from jaxaug.core.node import Params, Step, Trait, check_transform
from jaxaug.core.run import on_one_image, params_of_share
from jaxaug.core.switch import unstacked
from jaxaug.core.targets import Targets
from jaxaug.core.transform import Transform, is_key
from jaxaug.errors import InputError, check_count
from jaxaug.policies.random_layers import RandomLayers
from jaxaug.transforms.compose import Chain


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """What one image got. Its `str` reads like "Rotate(degrees=-9), Equalize"."""

    steps: list[Step]
    """Each has a `name`, and its params as the dict `strength`."""
    _chain: Chain = dataclasses.field(repr=False)
    _params: Params = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return ", ".join(map(str, self.steps)) or "unchanged"

    def replay(
        self,
        image: Any,
        *,
        policy: jmp.Policy | None = None,
        value_range: tuple[float, float] = (0, 255),
        targets: Targets | None = None,
    ) -> Any:
        """Gives another image the same layers and params.

        Args:
            image: (H, W, C) of any size, or a dict that has it under "image".
            policy: a jmp policy. The result has its compute dtype.
            value_range: (0, 255) or, for floats, (0, 1).
            targets: how to read and move the masks, boxes and keypoints beside the image.

        Example:
            >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
            >>> record = jaxaug.explain(key, images, jaxaug.HorizontalFlip(p=1))[0]
            >>> record.replay(np.uint8([[[1], [2]]])).tolist()
            [[[2], [1]]]
        """
        if Trait.MIXES in self._chain._traits:
            raise InputError(
                "A batch mix cannot be replayed on one image: explain a chain without it."
            )
        return on_one_image(self._chain, None, self._params, image, policy, value_range, targets)


def explain(
    key: jax.Array, batch: Any, transform: Transform | None = None, *, devices: int = 1
) -> list[Record]:
    """A record for each image of what `augment_batch(key, batch, transform)` does. Not for jit.

    Args:
        key: the one that `augment_batch` gets.
        batch: (B, H, W, C) images, or a dict with them. For a run with `axis_name`, the global one.
        transform: `RandomLayers()` if None.
        devices: how many share the batch. It matters to batch mixes only.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.Rotate((9, 9)))[0])
        Rotate(degrees=9)
    """
    key = check_key(key, "explain(key, batch)")
    transform = check_transform("explain", RandomLayers() if transform is None else transform)
    count, height, width, _ = images_of(batch, batched=True).shape
    check_count("devices", devices, 1)
    if count % devices:
        raise InputError(f"A batch of {count} does not split over {devices} devices.")
    chain, share, records = Chain(transform), count // devices, []
    for device in range(devices):
        batched = compiled(params_of_share, transform, share)(key, device * share)
        batched = jax.tree.map(lambda x: x if is_key(x) else jax.device_get(x), batched)
        for params in unstacked(batched, share):
            records.append(Record(chain._describe(params, (height, width)), chain, params))
    return records
