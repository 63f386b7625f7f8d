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


def has(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except ModuleNotFoundError:  # its parent is missing
        return False


def rand_augment_peers(batch: np.ndarray, interpolation: str) -> dict[str, Contender]:
    """Each with two layers at magnitude 9 of 30, always applied."""
    peers, images = {}, list(map(Image.fromarray, batch))
    if has("torchvision"):
        import torch
        from torchvision.transforms import InterpolationMode, v2

        torch.set_num_threads(1)  # as in a DataLoader's worker
        transform = v2.RandAugment(interpolation=InterpolationMode(interpolation))
        tensors = [torch.from_numpy(image).permute(2, 0, 1).contiguous() for image in batch]
        peers["torchvision on Pillow"] = _each(transform, images)
        peers["torchvision on tensors"] = _each(transform, tensors)
    if has("timm"):
        from timm.data import rand_augment_transform

        style = {"interpolation": Image.Resampling[interpolation.upper()]}
        peers["timm"] = _each(rand_augment_transform("rand-m3-n2-p1-inc1", style), images)
    if has("nvidia.dali"):
        peers["DALI on the CPU"] = _dali(batch, interpolation)
    return peers


def _dali(batch: np.ndarray, interpolation: str) -> Contender:
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.auto_aug.rand_augment import rand_augment

    kind = types.INTERP_NN if interpolation == "nearest" else types.INTERP_LINEAR

    @pipeline_def(enable_conditionals=True, exec_async=False, exec_pipelined=False)
    def graph() -> Any:
        images = fn.external_source(lambda: batch, layout="HWC", no_copy=True)
        return rand_augment(images, 2, 9, shape=images.shape(), interp_type=kind, fill_value=0)

    pipeline = graph(batch_size=len(batch), num_threads=1, device_id=None, prefetch_queue_depth=1)
    return lambda: len(pipeline.run()[0])


def albumentations() -> Any:
    """The module, with OpenCV on one thread."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask PyPI for its latest version
    importlib.import_module("cv2").setNumThreads(0)
    return importlib.import_module("albumentations")


def albumentations_chain(batch: np.ndarray) -> dict[str, Contender]:
    if not has("albumentations"):
        return {}
    al = albumentations()
    jitter = al.ColorJitter(0.2, 0.2, 0.2, 0.05, p=1)
    chain = al.Compose([al.RandomCrop(224, 224), al.HorizontalFlip(), al.Rotate(30, p=1), jitter])
    return {"Albumentations": _each(lambda image: chain(image=image), list(batch))}


def policy_peers(batch: np.ndarray) -> dict[str, tuple[str, Contender]]:
    """By the policy's name in device_stage.py: the peer's name, and the peer."""
    peers, images = {}, list(map(Image.fromarray, batch))
    if has("torchvision"):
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
    if has("timm"):
        from timm.data import rand_augment_transform

        peers["RandAugment timm"] = "timm", _each(rand_augment_transform(TIMM_SPEC), images)
    if has("keras_cv"):
        os.environ["NO_GCE_CHECK"] = "true"
        import keras_cv

        from jaxaug.data.batching.tf_setup import tf

        graph, floats = tf.function(keras_cv.layers.RandAugment((0, 255))), np.float32(batch)
        peers["RandAugment keras_cv"] = "KerasCV in tf.function", lambda: len(graph(floats))
    return peers
