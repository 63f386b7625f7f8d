"""A captioned picture of what the model sees at one step."""

import dataclasses
from typing import Any

import jax
import numpy as np
from PIL import Image

import jaxaug
from jaxaug.pipeline.config import PipelineConfig
from jaxaug.viz.grid import grid


def preview(config: PipelineConfig, step: int, count: int) -> Image.Image:
    """The first `count` images that the first device trains on once `step` steps are done."""
    batch_size = config.train.batch_size
    order = {"batch_size": batch_size, "seed": config.seed, "start_step": step}
    loader = config.data.loader(True, config.data.open(True), shard_index=0, shard_count=1, **order)
    share = max(1, batch_size // jax.device_count())
    batch = jax.tree.map(lambda values: values[:share], next(iter(loader)))
    names, key = loader.class_names, config.key(step)
    total = config.total_steps(loader.num_examples)
    transform = config.transform_at(step, total, len(names) if names else None)
    targets = dataclasses.replace(config.targets_for(loader), box_format="xyxy", box_units="pixels")
    if loader.label_type == "float":  # as a mix takes it
        batch["label"] = batch["label"].reshape(share, -1)
    options = {"policy": config.policy, "targets": targets, **config.range_option}
    seen = jaxaug.augment_batch(key, batch, transform, **options)
    seen = jax.tree.map(lambda values: np.asarray(values[:count]), seen)

    captions = []
    frames = batch["video"].shape[1] if "video" in batch else 1
    for i, record in enumerate(jaxaug.explain(key, batch, transform, targets=targets)[:count]):
        title = [_caption(batch["label"][i], loader.label_type, names)] if loader.has_labels else []
        for steps in [record.steps + view.steps for view in record.views] or [record.steps]:
            done = [str(each) for each in steps if each.name != "Normalize"]
            captions += [[*title, *(done or ["unchanged"])]] + [[]] * (frames - 1)
    normalize = config.normalize.transform()
    return grid(seen, captions, class_names=names, mask_fill=targets.mask_fill, normalize=normalize)


def _caption(label: Any, label_type: str, names: list[str] | None) -> str:
    if label_type == "multi" and names:
        return ", ".join(names[index] for index in np.flatnonzero(label))
    return names[label] if label_type == "class" and names else str(label)[:200]
