"""Evaluation that counts every image once, whatever the batch size and the number of devices."""

import collections
import contextlib
import itertools
from typing import Any, TextIO

import jax
import jax.numpy as jnp
import numpy as np

import jaxaug
from jaxaug._util.progress import progress
from jaxaug.data.loader import Loader
from jaxaug.train import metrics
from jaxaug.train.config import Config
from jaxaug.train.losses import with_rows
from jaxaug.train.models.model import AXIS, Model, Weights
from jaxaug.train.run import devices, hosts
from jaxaug.train.run.feed import feed
from jaxaug.train.run.stopping import Stop


def logits_of(config: Config, model: Model, weights: Weights, images: jax.Array) -> jax.Array:
    """For images that the host stage has cropped for evaluation."""
    normalize = config.normalize.transform()
    images = jaxaug.augment_batch(config.key(0), images, normalize, policy=config.policy)
    return model.apply(weights, images, False)[0]


class Evaluator:
    """Holds the validation split and the compiled step."""

    def __init__(self, config: Config, model: Model, loader: Loader) -> None:
        self.loader, self._max_skipped_share = loader, config.train.max_skipped_share

        def eval_step(weights: Weights, batch: dict[str, Any], stop: jax.Array) -> Any:
            logits = logits_of(config, model, weights, batch["image"])
            batch = with_rows(batch, loader.label_type)
            values = metrics.of_each_image(config.train, logits, batch, loader.label_type)
            sums = {k: jnp.where(batch["valid"], x.T, 0).sum(axis=-1) for k, x in values.items()}
            return jax.lax.psum({**sums, "count": batch["valid"].sum(), "stop": stop}, AXIS)

        self._step = jax.pmap(eval_step, AXIS)

    def __call__(
        self, weights: Weights, stop: Stop, log: TextIO | None = None
    ) -> dict[str, Any] | None:
        """The metrics of replicated `weights`, or None if any host's `stop` cut the pass short.

        `log` takes the lines of progress.
        """
        totals: dict[str, Any] = collections.defaultdict(int)
        steps, shown = self.loader.steps_per_epoch, hosts.is_leader()
        with (
            contextlib.closing(feed(self.loader, stop, self._max_skipped_share)) as batches,
            progress("Evaluating", steps, "batches", log=log, shown=shown) as advance,
        ):
            for batch in itertools.islice(batches, steps):
                sums = self._step(weights, batch, devices.replicate(np.int32(bool(stop))))
                for name, value in devices.first_copy(sums).items():
                    totals[name] += value.astype(np.float64)
                advance()
                if totals["stop"]:
                    return None
        count = int(totals["count"])
        counts = {"val_count": count, "val_skipped": self.loader.num_examples - count}
        worst = metrics.worst_classes(totals, self.loader.class_names)
        return metrics.from_sums(totals, count) | counts | worst
