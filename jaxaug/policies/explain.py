"""What each image of a batch gets for a key, in words, and again on another image."""

import dataclasses
from typing import Any

import jax
import jmp

from jaxaug.errors import InputError, check_count
from jaxaug.policies.random_layers import RandomLayers
from jaxaug.transforms.arguments import check_key, images_of
from jaxaug.transforms.base import Draw, Step, Trait, Transform, check_transform
from jaxaug.transforms.compiled import compiled
from jaxaug.transforms.compose import Chain
from jaxaug.transforms.run import draw_share, on_sample, replay_sample
from jaxaug.transforms.targets import Targets


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """What one image got. Its `str` reads like "Rotate(degrees=-9), Equalize"."""

    steps: list[Step]
    """Each has a `name`, and a `strength` dict in the op's own units."""
    _chain: Chain = dataclasses.field(repr=False)
    _draw: tuple[Draw, ...] = dataclasses.field(repr=False)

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
        """Gives one (H, W, C) image of any size, or a sample, the same layers and strengths."""
        if Trait.MIXES in self._chain.traits:
            raise InputError(
                "A batch mix cannot be replayed on one image: explain a chain without it."
            )
        return on_sample(
            replay_sample, self._draw, image, self._chain, policy, value_range, targets
        )


def explain(
    key: jax.Array, batch: Any, transform: Transform | None = None, *, devices: int = 1
) -> list[Record]:
    """A record for each image of what `augment_batch(key, batch, transform)` does. Not for jit.

    For a run with `axis_name`, pass the global batch. `devices` matters to batch mixes only.
    """
    key = check_key(key, "explain(key, batch)")
    transform = check_transform("explain", RandomLayers() if transform is None else transform)
    count, height, width, _ = images_of(batch, batched=True).shape
    check_count("devices", devices, 1)
    if count % devices:
        raise InputError(f"A batch of {count} does not split over {devices} devices.")
    chain, share, records = Chain(transform), count // devices, []
    for device in range(devices):
        draws = compiled(_draws, transform, share)(key, device * share)
        draws = jax.tree.map(lambda x: x if _is_key(x) else jax.device_get(x), draws)
        for i in range(share):
            draw = jax.tree.map(lambda x, i=i: x[i], draws)
            records.append(Record(chain.describe(draw, (height, width)), chain, draw))
    return records


def _draws(transform: Transform, count: int, key: jax.Array, first: int) -> tuple[Draw, ...]:
    return tuple(draw_share(transform, key, first, count))


def _is_key(array: jax.Array) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
