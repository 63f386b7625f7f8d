"""A captioned picture of what the model sees at one step."""

import jax
import numpy as np
from PIL import Image

import jaxaug
from jaxaug.errors import check_count
from jaxaug.pipeline.grid import grid, viewable
from jaxaug.train.config import Config


def preview(config: Config, step: int, count: int) -> Image.Image:
    """The first `count` images that the first device trains on once `step` steps are done."""
    check_count("--count", count, 1)
    batch_size = config.train.batch_size
    loader = config.data.loader(
        True, batch_size=batch_size, seed=config.seed, start_step=step, shard_index=0, shard_count=1
    )
    share = max(1, batch_size // jax.device_count())
    batch = {k: v[:share] for k, v in next(iter(loader)).items() if k in ("image", "label")}
    names = loader.class_names
    progress = min(1, step / max(config.total_steps(loader.num_examples) - 1, 1))
    transform, key = config.transform(len(names) if names else None, progress), config.key(step)
    images = jaxaug.augment_batch(key, batch, transform, policy=config.policy)["image"][:count]

    captions = []
    for i, record in enumerate(jaxaug.explain(key, batch, transform)[:count]):
        title = (
            [names[batch["label"][i]] if names else str(batch["label"][i])]
            if "label" in batch
            else []
        )
        done = [str(each) for each in record.steps if each.name != "Normalize"]
        captions.append([*title, *(done or ["unchanged"])])
    return grid(viewable(np.asarray(images), config.normalize), captions)
