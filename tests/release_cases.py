"""The calls whose results tests/release_v1 holds, through public names only.

`recorded_*` gave the fixture's arrays at commit 4b445a8. Never regenerate them: when an argument
changes its meaning, change the call so that it asks for the same pixels.
"""

import itertools
import json

import dm_pix
import jax
import jmp
import numpy as np
from support import ROOT

import jaxaug as ja
from jaxaug import layers

FOLDER = ROOT / "tests" / "release_v1"
TARGETS = ja.Targets(flip_pairs=[(0, 1)])
BFLOAT16 = jmp.get_policy("params=float32,compute=bfloat16,output=float32")


def _speckle(image, key, policy):
    return image + 9 * jax.random.normal(key, image.shape)


POLICIES = {
    "RandomLayers": ja.RandomLayers(),
    "RandomLayers-all": ja.RandomLayers(layers.__all__, 2),
    "RandAugment": ja.RandAugment(),
    "RandAugment-timm": ja.RandAugment.from_timm("rand-m9-mstd0.5-inc1-p1"),
    "RandAugment-big_vision": ja.RandAugment(magnitude=2, preset="big_vision"),
    "RandAugment-keras_cv": ja.RandAugment(preset="keras_cv"),
    "TrivialAugmentWide": ja.TrivialAugmentWide(),
    **{f"AutoAugment-{name}": ja.AutoAugment(name) for name in ("imagenet", "cifar10", "svhn")},
    "AugMix": ja.AugMix(),
    "ThreeAugment": ja.ThreeAugment(),
}
GEOMETRY = {
    "CenterCrop": ja.CenterCrop(12, 17),
    "Crop": ja.Crop(2, 5, 14, 18),
    "Pad": ja.Pad((3, 1, 4, 2), fill="reflect"),
    "RandomCrop": ja.RandomCrop((17, 22), padding=4, fill=(9, 99, 199)),
    "Resize": ja.Resize(14, mode="letterbox", interpolation="bicubic"),
    "RandomResizedCrop": ja.RandomResizedCrop(13, 16),
    "RandomBoxCrop": ja.RandomBoxCrop(21),
    "HorizontalFlip": ja.HorizontalFlip(),
    "VerticalFlip": ja.VerticalFlip(),
    "Rotate90": ja.Rotate90((1, 3)),
    "Rotate": ja.Rotate(interpolation="nearest"),
    "Translate": ja.Translate(5, 3, p=0.7),
    "RandomAffine": ja.RandomAffine(
        40, 0.1, 0.3, 9, shear_y=9, interpolation="bicubic", fill="reflect"
    ),
    "Warp": ja.Warp(1.3, 8),
    "fused": ja.Chain(ja.RandomResizedCrop(11), ja.HorizontalFlip(), ja.Rotate(), layers.shear),
    "OneOf": ja.OneOf(layers.rotate, ja.RandomApply(ja.VerticalFlip(1)), layers.equalize),
    "Mosaic": ja.Mosaic(p=0.8),
}
"""These and the policies, but for AugMix, carry every target."""
PIXELS_ONLY = {
    "GridShuffle": ja.GridShuffle(),
    "ColorJitter": ja.ColorJitter(0.2, 0.2, 0.2, 0.05, random_order=False),
    "shades": ja.Chain(ja.HSVJitter(), ja.RandomBrightness(), ja.RandomContrast(), ja.Solarize()),
    "channels": ja.Chain(
        ja.RandomGamma(), ja.ChannelShuffle(), ja.RandomGrayscale(0.3), ja.ChannelDrop()
    ),
    "blurs": ja.Chain(ja.Blur(p=0.5), ja.GaussianBlur(p=0.5), ja.MedianBlur(p=0.5)),
    "CLAHE": ja.CLAHE(tiles=(2, 3)),
    "own": ja.Chain(ja.Layer(_speckle), ja.from_pix(dm_pix.random_gamma, 0.5, 2)),
    "RandomErasing": ja.Chain(
        ja.ByteToFloat(),
        ja.Normalize(),
        ja.RandomErasing(area=(0.02, 1 / 3), aspect=(0.3, 1 / 0.3), fill="normal"),
    ),
    "MixUp": ja.MixUp(num_classes=4, label_smoothing=0.1),
    "CutMix": ja.CutMix(labels="pair"),
    "MixUpCutMix": ja.MixUpCutMix(num_classes=4, per_image=True),
    "DetectionMixUp": ja.DetectionMixUp(),
    "bfloat16": ja.Chain(ja.HorizontalFlip(), ja.RandAugment(1), ja.Normalize()),
    "float32": ja.RandomLayers(layers.__all__, 1),
}
TRANSFORMS = POLICIES | GEOMETRY | PIXELS_ONLY

LOADS = {
    "random_resized": ("photos", {}),
    "distorted_box": ("photos", {"crop": "distorted_box", "interpolation": "bicubic"}),
    "letterbox": ("photos", {"crop": "letterbox"}),
    "evaluation": ("photos", {"training": False}),
    "fixed": ("fashion_mnist/test", {"crop": "fixed", "size": 28, "padding": 2}),
    "resumed-shard": (
        "fashion_mnist/test",
        {"start_step": 249, "shard_index": 1, "shard_count": 2},
    ),
}


def batch_for(name):
    """Small photos of an odd, non-square size, with whatever the case can carry."""
    photos = np.load(FOLDER / "photos.npy")
    count = 24 if name in POLICIES or name in ("bfloat16", "float32") else 4
    images = np.tile(photos, (count // 4, 1, 1, 1))
    y, x = np.indices(images.shape[1:3])
    maps = {"mask": np.uint8(y // 3 * 9 + x // 4), "dense": np.float32(x - 2 * y)}
    boxes = {
        "boxes": np.float32([[3, 2, 15, 12], [20, 11, 26, 18]]),
        "box_labels": np.int32([5, 7]),
        "keypoints": np.float32([[[4.5, 6.5], [21.5, 9.5], [1, 1]]]),
        "contours": np.float32([[[6, 4], [18, 5], [12, 15]]]),
    }
    fields = {}
    if name in GEOMETRY:
        fields = maps | boxes
    elif name in POLICIES and name != "AugMix":
        fields = {"mask": maps["mask"], **boxes}
    elif name == "DetectionMixUp":
        fields = boxes
    batch = {field: np.stack([value] * count) for field, value in fields.items()}
    if name in ("MixUp", "CutMix", "MixUpCutMix"):
        batch["label"] = np.arange(count, dtype=np.int32)
    return {"image": np.float32(images[:12]) if name == "float32" else images, **batch}


def augmenting(name, strategy):
    """The case as a function of its batch."""
    options = {"policy": BFLOAT16 if name == "bfloat16" else None, "targets": TARGETS}
    key, transform = jax.random.key(2026), TRANSFORMS[name]
    return lambda batch: ja.augment_batch(key, batch, transform, strategy=strategy, **options)


def maps_for(name):
    """The batch without boxes and points, which move in the same way under every strategy."""
    batch = batch_for(name)
    if name == "RandomBoxCrop":  # whose window depends on them
        return {field: batch[field] for field in batch.keys() - {"keypoints", "contours"}}
    return {field: batch[field] for field in batch.keys() & {"image", "mask", "dense", "label"}}


def recorded_batch(name, strategy, batch):
    result = augmenting(name, strategy)(batch)
    return {k: np.float32(v) if v.dtype == "bfloat16" else np.asarray(v) for k, v in result.items()}


def recorded_draws(name):
    """For each image, its steps as [name, strength]."""
    records = ja.explain(jax.random.key(2026), batch_for(name), TRANSFORMS[name])
    if name == "RandomAffine":  # the fixture has its angle counter-clockwise
        for record in records:
            record.steps[0].strength["degrees"] *= -1
    return json.loads(json.dumps([[[s.name, s.strength] for s in r.steps] for r in records]))


def recorded_calls():
    """The entry points other than `augment_batch`."""
    key, batch, rotate = jax.random.key(2026), batch_for("Rotate"), ja.Rotate()
    images = batch["image"]
    return {
        "randomAugmentJax": np.asarray(ja.randomAugmentJax(images, key, None, 1)),
        "one image": np.asarray(rotate(key, images[0])),
        "invert_batch": np.asarray(ja.invert_batch(key, images, rotate, images.shape[1:3])),
    }


def recorded_load(name):
    """The first two batches, or all if there are fewer."""
    source, options = LOADS[name]
    options = {"batch_size": 4, "size": (14, 18), "training": True, "seed": 7, **options}
    options |= {"flat": True} if source == "photos" else {}
    batches = list(itertools.islice(ja.data.load(ROOT / "configs" / source, **options), 2))
    return {field: np.stack([batch[field] for batch in batches]) for field in batches[0]}
