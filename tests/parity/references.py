"""torchvision's policies and timm's RandAugment, taken apart into single layers and draws."""

import random
from unittest import mock

import numpy as np
import torch
from PIL import Image
from timm.data import auto_augment as timm
from torchvision.transforms import v2

BINS = {"RandAugment": 31, "TrivialAugmentWide": 31, "AutoAugment": 10, "AugMix": 10}
BLENDS = ("Brightness", "Color", "Contrast", "Sharpness")
FILL = (124, 116, 104)


def torchvision_layers(name):
    return list(getattr(v2, name)._AUGMENTATION_SPACE)


def torchvision_pixels(name, layer, level, sign, photo, interpolation):
    policy = getattr(v2, name)(interpolation=v2.InterpolationMode(interpolation))
    magnitudes, signed = policy._AUGMENTATION_SPACE[layer]
    values = magnitudes(BINS[name], *photo.shape[:2])
    value = 0.0 if values is None else float(values[level]) * (sign if signed else 1)
    image = Image.fromarray(photo)
    # AugMix turns Pillow images into tensors first. With "nearest", which is not its default,
    # torchvision's two backends break ties differently, and ours follows Pillow's.
    as_tensor = name == "AugMix" and (interpolation == "bilinear" or not layer.startswith("Shear"))
    if as_tensor:
        image = v2.functional.pil_to_tensor(image)
    result = policy._apply_image_or_video_transform(
        image, layer, value, policy.interpolation, policy._fill
    )
    return result.permute(1, 2, 0).numpy() if as_tensor else np.asarray(result)


def timm_policy(spec, interpolation=None):
    options = {"img_mean": FILL}
    if interpolation:
        options["interpolation"] = Image.Resampling[interpolation.upper()]
    return timm.rand_augment_transform(spec, options)


def our_name(op):
    return op.name.removesuffix("Increasing").removesuffix("Rel")


def timm_pixels(spec, layer, level, sign, photo, interpolation):
    [op] = [op for op in timm_policy(spec, interpolation).ops if our_name(op) == layer]
    op.prob, op.magnitude = 1.0, level
    with mock.patch.object(timm, "_randomly_negate", lambda value: value * sign):
        return np.asarray(op(Image.fromarray(photo)))


def torchvision_draws(name, count, side, **options):
    """For each of `count` images, its (layer, strength) in our units."""
    policy, image, drawn = getattr(v2, name)(**options), torch.zeros(3, 2, 2, dtype=torch.uint8), []

    def note(image, layer, value, **_):
        if layer.startswith("Translate"):
            value = int(value)
        drawn[-1].append((layer, value + (layer in BLENDS)))
        return image

    torch.manual_seed(0)
    with (
        mock.patch.object(policy, "_apply_image_or_video_transform", note),
        mock.patch(f"{v2.AugMix.__module__}.get_size", lambda _: [side, side]),
    ):
        for _ in range(count):
            drawn.append([])
            policy(image)
    return drawn


def timm_draws(spec, count):
    policy, drawn = timm_policy(spec), []
    for op in policy.ops:

        def note(image, value=0.0, name=our_name(op), **_):  # noqa: B008
            if name == "Posterize":  # past magnitude 10 it asks for -1 bits, and keeps 0
                value = max(value, 0)
            drawn[-1].append((name, 1 - value if name == "Desaturate" else value))

        op.aug_fn = note
    random.seed(0)
    np.random.seed(0)
    for _ in range(count):
        drawn.append([])
        policy(None)
    return drawn
