"""A captioned picture of what the model sees at one step."""

import dataclasses

import jax
import numpy as np
from PIL import Image

import jaxaug
from jaxaug.core.targets import Targets
from jaxaug.pipeline.sections import PipelineConfig
from jaxaug.viz.grid import grid, viewable


def preview(config: PipelineConfig, step: int, count: int) -> Image.Image:
    """The first `count` images that the first device trains on once `step` steps are done."""
    batch_size = config.train.batch_size
    loader = config.data.loader(
        True, batch_size=batch_size, seed=config.seed, start_step=step, shard_index=0, shard_count=1
    )
    share = max(1, batch_size // jax.device_count())
    batch = {name: values[:share] for name, values in next(iter(loader)).items()}
    names, key = loader.class_names, config.key(step)
    total = config.total_steps(loader.num_examples)
    transform = config.transform_at(step, total, len(names) if names else None)
    targets = dataclasses.replace(Targets(**config.targets), box_format="xyxy", box_units="pixels")
    seen = jaxaug.augment_batch(key, batch, transform, policy=config.policy, targets=targets)
    seen = {name: np.asarray(values[:count]) for name, values in seen.items()}

    captions = []
    for i, record in enumerate(jaxaug.explain(key, batch, transform)[:count]):
        label = batch["label"][i] if "label" in batch else None
        title = [] if label is None else [names[label] if names else str(label)]
        done = [str(each) for each in record.steps if each.name != "Normalize"]
        captions.append([*title, *(done or ["unchanged"])])
    seen["image"] = viewable(seen["image"], config.normalize)
    return grid(seen, captions, class_names=names, mask_fill=targets.mask_fill)
