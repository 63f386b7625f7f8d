"""Takes any batch apart into single images that can be shown, each with its targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxaug.core.targets import FLAGS
from jaxaug.errors import InputError
from jaxaug.ops.checks import summary
from jaxaug.transforms.normalize import Normalize

Cell = dict[str, np.ndarray]

_DRAWN = ("mask", "instances", "box_labels", *FLAGS, *FLAGS.values())
_SLACK = 0.05  # the share of the range by which a resize may overshoot it


def cells_of(batch: Any, normalize: Normalize | None, value_range: Any) -> list[list[Cell]]:
    """For each photo or clip, its views and their frames. The images are uint8."""
    fields = batch if isinstance(batch, Mapping) else {"image": batch}
    pixels: Any = next((fields[x] for x in ("image", "video", "views") if x in fields), None)
    several = isinstance(pixels, tuple) or "views" in fields
    views = [np.asarray(view) for view in (pixels if several else [pixels])]
    for view in views:
        if view.ndim not in (4, 5) or not view.size or len(view) != len(views[0]):
            raise InputError(f"grid takes (N, H, W, C) images, or clips; got {summary(view)}.")
    photos: list[list[Cell]] = [[] for _ in views[0]]
    for number, levels in enumerate(_levels(views, normalize, value_range)):
        own = {k: fields[k][number] if several else fields[k] for k in _DRAWN if k in fields}
        own = {name: np.asarray(values) for name, values in own.items()} | {"image": levels}
        for place in np.ndindex(levels.shape[:-3]):
            photos[place[0]].append({name: values[place] for name, values in own.items()})
    return photos


def _levels(views: list[np.ndarray], normalize: Normalize | None, ends: Any) -> list[np.ndarray]:
    dtype, values = views[0].dtype, [view.astype(np.float32) for view in views]
    if dtype.kind in "iu":
        ends = ends or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif not normalize and not ends:
        lowest, highest = min(map(np.nanmin, values)), max(map(np.nanmax, values))
        ends = (0, 1) if highest <= 1 + _SLACK else (0, 255)
        if lowest < -_SLACK and highest < 16:  # which is past any normalised value
            normalize = Normalize()
    if normalize:
        if not {np.size(normalize.mean), np.size(normalize.std)} <= {1, views[0].shape[-1]}:
            raise InputError(f"For {summary(views[0])}, give grid a normalize or a value_range.")
        values = [x * np.array(normalize.std) + np.array(normalize.mean) for x in values]
        ends = (0, 1)
    shown = (x[..., :3] if x.shape[-1] > 2 else x[..., :1] for x in values)
    shares = (np.nan_to_num((x - ends[0]) / (ends[1] - ends[0])) for x in shown)
    return [(255 * share).round().clip(0, 255).astype(np.uint8) for share in shares]
