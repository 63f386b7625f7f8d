"""What each image of a batch gets for a key, in words, and again on another image."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jmp

from jaxaug.core import views
from jaxaug.core.arguments import check_key, check_targets, images_of
from jaxaug.core.cameras import each_camera
from jaxaug.core.compiled import compiled
from jaxaug.core.node import Node, Params, Step, Trait, check_transform
from jaxaug.core.run import on_one_image, params_of_share
from jaxaug.core.scales import grid_of, on_grid, scale_of, scales_of
from jaxaug.core.switch import unstacked
from jaxaug.core.targets import FLAGS, Targets
from jaxaug.core.transform import Transform, is_key
from jaxaug.core.unnamed_fields import check_unnamed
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
    views: tuple["Record", ...] = ()
    """With several views, a record for each. `steps` are then those that all of them share."""

    def __str__(self) -> str:
        shared = ", ".join(map(str, self.steps))
        own = [f"view {number}: {view}" for number, view in enumerate(self.views)]
        return "\n".join(filter(None, [shared, *own])) or "unchanged"

    def replay(
        self,
        image: Any,
        *,
        policy: jmp.Policy | None = None,
        value_range: tuple[float, float] | None = None,
        targets: Targets | None = None,
    ) -> Any:
        """Gives another image the same layers and params. For views, the result is a tuple.

        Args:
            image: (H, W, C) of any size, or a dict with it under "image" or a clip under "video".
            policy: a jmp policy. The result has its compute dtype.
            value_range: the values of black and white, as for `augment_batch`.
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
        if not self.views:
            return on_one_image(
                self._chain, None, self._params, image, policy, value_range, targets
            )
        if self._chain.transforms:
            image = on_one_image(self._chain, None, self._params, image, None, value_range, targets)
        options: Any = {"policy": policy, "value_range": value_range, "targets": targets}
        return tuple(view.replay(image, **options) for view in self.views)


def explain(
    key: jax.Array,
    batch: Any,
    transform: Transform | Mapping[Any, Any] | None = None,
    *,
    devices: int = 1,
    targets: Targets | None = None,
) -> Any:
    """Says what `augment_batch` does to each image or clip, as records. Call it outside jit.

    Args:
        key: the key that `augment_batch` gets.
        batch: (B, H, W, C) images, or a dict with them. If devices share the key, the global one.
        transform: `RandomLayers()` if None. A dict of transforms gives a dict of such lists.
        devices: how many devices share the batch. It matters to batch mixes only.
        targets: those that `augment_batch` gets. They matter if a field is smaller than the image.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.Rotate((9, 9)))[0])
        Rotate(degrees=9)
    """
    key = check_key(key, "explain(key, batch)")
    if isinstance(transform, Mapping):
        each = functools.partial(explain, devices=devices, targets=targets)
        return each_camera(each, key, batch, transform)
    transform = check_transform("explain", RandomLayers() if transform is None else transform)
    check_count("devices", devices, 1)
    grid = _grid_of(batch, transform, check_targets(targets, transform))
    if not views.has_views(batch, transform):
        return _records(key, transform, _shape_of(batch), devices, grid)
    first, transforms = views.planned(batch, transform)
    first = Chain() if first is None else first
    if views.is_cropped(batch):
        shapes = list(map(_shape_of, batch["views"]))
    else:
        count, height, width = _shape_of(batch)
        shapes = [(count, *first.output_size((height, width)))] * len(transforms)
    own = (
        _records(views.view_key(key, number), each, shape, devices, grid)
        for number, (each, shape) in enumerate(zip(transforms, shapes, strict=True))
    )
    shape = shapes[0] if views.is_cropped(batch) else _shape_of(batch)
    rows = zip(_records(key, first, shape, devices, grid), *own, strict=True)
    return [dataclasses.replace(x, views=tuple(rest)) for x, *rest in rows]


def _shape_of(batch: Any) -> tuple[int, int, int]:
    """The number of images or clips, their height and their width."""
    named = list(batch) if isinstance(batch, Mapping) else []  # `Targets` may know any of them
    count, *_, height, width, _ = images_of(batch, batched=True, named=named).shape
    return count, height, width


def _grid_of(batch: Any, transform: Node, targets: Targets) -> int:
    """Refuses a smaller field that `targets` says nothing of, as `augment_batch` does."""
    if not isinstance(batch, Mapping) or Trait.CUTS_ON_GRID not in transform._traits:
        return 1
    if views.is_cropped(batch):
        first = {name: x[0] for name, x in batch.items() if isinstance(x, tuple | list) and x}
        batch = first | {"image": batch["views"][0]}
    shape = images_of(batch, batched=True, named=list(batch)).shape[:-1]
    scales = {name: scale_of(getattr(x, "shape", ()), shape) for name, x in batch.items()}
    smaller = {name: batch[name] for name, scale in scales.items() if scale and scale < 1}
    check_unnamed(smaller, (*targets.named, *FLAGS), shape, targets)
    return grid_of(scales_of(batch, targets, shape))


def _records(
    key: jax.Array, transform: Any, shape: tuple[int, ...], devices: int, grid: int
) -> list[Record]:
    count, height, width = shape
    if count % devices:
        raise InputError(f"A batch of {count} does not split over {devices} devices.")
    chain, share, records = Chain(transform), count // devices, []
    for device in range(devices):
        batched = compiled(params_of_share, transform, share)(key, device * share)
        batched = jax.tree.map(lambda x: x if is_key(x) else jax.device_get(x), batched)
        for params in unstacked(on_grid(batched, grid), share):
            records.append(Record(chain._describe(params, (height, width)), chain, params))
    return records
