"""The reference train step with and without augmentation: python benchmarks/train_step.py

On an accelerator it is ResNet-50 in bfloat16, and on a CPU ResNet-18 in float32 at batch 8.
"""

import functools
from argparse import Namespace

import jax
import numpy as np
import optax
from programs import clock, ours, photos
from timing import Contender, arguments, print_setting, print_table, race

from jaxaug.train.config import Config
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import AXIS
from jaxaug.train.run import devices
from jaxaug.train.step import Trainer


def _stepping(config: Config, images: np.ndarray) -> Contender:
    model = build_model(config.model, 1000, config.policy)
    trainer = Trainer(config, model, optax.constant_schedule(0.01), 1000, 10**6)
    state = devices.replicate(jax.jit(lambda: trainer.first_state(trainer.first_weights()))())
    batch = devices.replicate({"image": images, "label": np.arange(len(images), dtype=np.int32)})
    step = jax.pmap(trainer.train_step, AXIS, donate_argnums=0)
    stop, ahead = devices.replicate(np.int32(0)), 1 if clock() == "cpu" else 8

    def contender() -> int:
        nonlocal state
        for _ in range(ahead):
            state, _report = step(state, batch, stop)
        jax.block_until_ready(state)
        return ahead * len(images)

    return contender


def train_step(options: Namespace) -> None:
    on_cpu = clock() == "cpu"
    images = photos(options.images, 8 if on_cpu else options.batch_size, 224)
    name, precision = ("resnet18", "float32") if on_cpu else ("resnet50", "bfloat16")
    config = functools.partial(Config, precision=precision, model={"name": name})
    plain, augmented = config(), config(augment=["HorizontalFlip", "RandAugment"])
    contenders = {
        "Normalize alone": _stepping(plain, images),
        "with flip and RandAugment": _stepping(augmented, images),
        # The difference of two steps is noisy, so the device stage is timed by itself too.
        "the device stage by itself": ours(
            augmented.transform(1000), images, policy=augmented.policy
        ).contender,
    }
    rates = race(contenders, options.rounds, options.seconds)
    base = rates["Normalize alone"]
    rows = [
        [title, *rate.cells(), f"{base.ratio(rate, clock()):.2%}"] for title, rate in rates.items()
    ]
    title = f"{name} step, {precision}, batch {len(images)}"
    print_table([title, "per CPU-second", "per second", "time"], rows)


if __name__ == "__main__":
    chosen = arguments(__doc__).parse_args()
    print_setting("jax", "flax")
    train_step(chosen)
