"""The libraries that define each policy, as contenders. Those not installed are left out."""

import importlib.util
import os
import random
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from timing import Contender

TIMM_SPEC = "rand-m9-mstd0.5-inc1"


def _each(transform: Callable[[Any], Any], images: list[Any]) -> Contender:
    return lambda: len([transform(image) for image in images])


def rand_augment_peers(batch: np.ndarray, interpolation: str) -> dict[str, Contender]:
    if not importlib.util.find_spec("torchvision"):
        return {}
    import torch
    from torchvision.transforms import InterpolationMode, v2

    torch.set_num_threads(1)  # as in a DataLoader's worker
    transform = v2.RandAugment(interpolation=InterpolationMode(interpolation))
    tensors = [torch.from_numpy(image).permute(2, 0, 1).contiguous() for image in batch]
    return {
        "torchvision on Pillow": _each(transform, list(map(Image.fromarray, batch))),
        "torchvision on tensors": _each(transform, tensors),
    }


def policy_peers(batch: np.ndarray) -> dict[str, tuple[str, Contender]]:
    """By the policy's name in device_stage.py: the peer's name, and the peer."""
    peers, images = {}, list(map(Image.fromarray, batch))
    if importlib.util.find_spec("torchvision"):
        from torchvision.transforms import v2

        for name in ("TrivialAugmentWide", "AutoAugment", "AugMix"):
            peers[name] = "torchvision on Pillow", _each(getattr(v2, name)(), images)
        peers["RandAugment torchvision"] = "torchvision on Pillow", _each(v2.RandAugment(), images)
        jitter = v2.ColorJitter(0.3, 0.3, 0.3)
        three: list[Callable[[Image.Image], Image.Image]] = [
            v2.Grayscale(3),
            ImageOps.solarize,
            lambda image: image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2))),
        ]
        recipe = _each(lambda image: jitter(random.choice(three)(image)), images)
        peers["ThreeAugment"] = "its recipe in torchvision and Pillow", recipe
    if importlib.util.find_spec("timm"):
        from timm.data import rand_augment_transform

        peers["RandAugment timm"] = "timm", _each(rand_augment_transform(TIMM_SPEC), images)
    if importlib.util.find_spec("keras_cv"):
        os.environ["NO_GCE_CHECK"] = "true"
        import keras_cv

        from jaxaug.data.tf_setup import tf

        graph, floats = tf.function(keras_cv.layers.RandAugment((0, 255))), np.float32(batch)
        peers["RandAugment keras_cv"] = "KerasCV in tf.function", lambda: len(graph(floats))
    return peers
