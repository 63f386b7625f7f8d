"""Draws the pictures of the README and of docs/transforms.md: python scripts/draw_gallery.py"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxaug as ja
from jaxaug.pipeline.augment_list import TYPES

OUT = Path(__file__).resolve().parents[1] / "docs" / "images"
KEY = jax.random.key(3)
PHOTOS = ja.sample_photos()
ASTRONAUT, CAT, CUP, _ = PHOTOS

# Stronger than the defaults, so that a small picture shows what each does.
GEOMETRY = [
    *(ja.HorizontalFlip(1), ja.VerticalFlip(1), ja.Rotate90(1), ja.Rotate((25, 25))),
    *(
        ja.Translate((40, 40), (20, 20)),
        ja.RandomAffine(20, 0.1, (0.6, 0.8), (15, 15), interpolation="bilinear", fill=128),
    ),
    *(ja.Warp(8, 48), ja.GridShuffle(), ja.Crop(0, 40, 150, 150), ja.CenterCrop(150)),
    *(ja.RandomCrop(224, padding=60), ja.Resize(224, 130), ja.RandomResizedCrop(224)),
    *(ja.RandomBoxCrop(224), ja.Chain(ja.Resize(160, 160), ja.Pad(32, fill="reflect"))),
    ja.Resize(130, 224, mode="letterbox"),
    *(ja.Transpose(1), ja.RandomPerspective(0.7, p=1), ja.GridDistortion(4, 0.7, p=1)),
    *(
        ja.RandomZoomOut(keep_size=True, side_range=(1.5, 2), p=1),
        ja.ScaleJitter(224),
        ja.RandomMaskCrop(120),
    ),
    *(ja.Affine(scale_x=0.8, degrees=20, shear_x=15, p=1), ja.Perspective(0.2, p=1)),
    *(ja.OpticalDistortion((0.6, 0.6), p=1), ja.ElasticField(200, 8)),
    ja.RandomScaleCrop(224, short_side=(300, 400)),
    ja.Chain(ja.CenterCrop(150), ja.PadIfNeeded(224, 200)),
    ja.Chain(ja.RandomResizedCrop(224, area=(0.6, 1)), ja.HorizontalFlip(1), ja.Rotate()),
]
COLOR = [
    *(
        ja.ColorJitter(0.5, 0.5, 0.8, 0.1, random_order=False),
        ja.HSVJitter((0.3, 0.3)),
        ja.RandomGamma(2),
    ),
    *(ja.RandomBrightness((1.5, 1.5)), ja.RandomContrast((0.4, 0.4)), ja.RandomGrayscale(1)),
    *(
        ja.ChannelShuffle(1),
        ja.ChannelDrop(1),
        ja.Solarize(p=1),
        ja.Blur(9),
        ja.GaussianBlur(sigma=3.0),
    ),
    *(ja.MedianBlur(5), ja.CLAHE(4), ja.RandomErasing(1), ja.CoarseDropout(5, p=1)),
    *(ja.Cutout(80), ja.MotionBlur(21, 30, 0, p=1), ja.GaussianNoise(0, 0.15), ja.JPEG(4)),
    *(ja.Grayscale(3), ja.RandomInvert(1), ja.RandomPosterize(2, 1), ja.RandomEqualize(1)),
    *(ja.RandomAutocontrast(1), ja.RandomAdjustSharpness(6, 1), ja.RandomPhotometricDistort(p=1)),
    *(ja.RandomBrightnessContrast((0.3, 0.3), p=1), ja.HueSaturationValue((40, 40), p=1)),
    *(ja.RGBShift(0, 0, (70, 70), p=1), ja.Sharpen(1, 1, p=1), ja.Downscale(0.15, p=1)),
    ja.SomeOf(ja.RandomInvert(1), ja.Blur(9), ja.Cutout(80), n=2),
    ja.RandomOrder(ja.Solarize(p=1), ja.RandomBrightness((1.6, 1.6))),
    ja.Identity(),
]
VIEWS = [
    *(ja.DINO(224, 96, 8), ja.FiveCrop(130), ja.TenCrop(130), ja.SimCLR(), ja.BYOL()),
    *(ja.FixMatch(224), ja.Views(ja.Identity(), (ja.RandAugment(), 3))),
]
MIXES = [ja.MixUp(8), ja.CutMix(), ja.Mosaic(), ja.DetectionMixUp()]
POLICIES = [
    *(ja.RandomLayers(), ja.RandAugment(), ja.TrivialAugmentWide()),
    *(ja.AutoAugment(), ja.AugMix(), ja.ThreeAugment()),
]


def annotated() -> dict[str, np.ndarray]:
    """The astronaut, with rough targets for show: two boxes, the helmet's mask, and the eyes."""
    rows, columns = np.indices((224, 224))
    return {
        "image": ASTRONAUT,
        "mask": np.uint8(2 * (np.hypot(rows - 200, columns - 171) < 49)),
        "boxes": np.float32([[67, 6, 132, 83], [155, 0, 207, 124]]),
        "keypoints": np.float32([[89, 45], [109, 46]]),
    }


def save(name: str, samples: Sequence[Any], captions: Sequence[Any], columns: int = 6) -> None:
    """Results of another size lie on white, at the top left of their cell."""
    samples = [sample if isinstance(sample, dict) else {"image": sample} for sample in samples]
    batch = {}
    for field in (field for field in samples[0] if all(field in s for s in samples)):
        values = [np.asarray(sample[field]) for sample in samples]
        if field in ("image", "mask"):
            sides = [[(0, 224 - side) for side in x.shape[:2]] for x in values]
            values = [
                np.pad(x, pads + [(0, 0)] * (x.ndim - 2), constant_values=255)
                for x, pads in zip(values, sides, strict=True)
            ]
        batch[field] = np.stack(values)
    ja.grid(batch, captions, columns=columns).save(OUT / f"{name}.jpg", quality=80, optimize=True)


def named(transform: ja.Transform) -> str:
    return " + ".join(step.name for step in transform._steps)


def main() -> None:
    shown = {step.name for t in (*GEOMETRY, *COLOR, *MIXES, *POLICIES, *VIEWS) for step in t._steps}
    without_a_look = {"Chain", "OneOf", "RandomApply", "ByteToFloat", "MixUpCutMix", "from_pix"}
    if missing := set(TYPES).intersection(dir(ja)) - shown - without_a_look:
        raise SystemExit(f"The gallery lacks {', '.join(sorted(missing))}.")
    OUT.mkdir(exist_ok=True)

    batch = PHOTOS[[0, 1, 2, 3, 1, 0]]
    records = ja.explain(KEY, batch)
    names = [", ".join(step.name for step in record.steps) for record in records]
    save("readme", list(ja.augment_batch(KEY, batch)), names)

    layers = [getattr(ja.layers, name) for name in ja.layers.__all__]
    save("layers", [CUP, *(t(KEY, CUP) for t in layers)], ["original", *map(named, layers)], 5)
    eyes, sample = ja.Targets(flip_pairs=[(0, 1)]), annotated()
    moved = [t(KEY, sample, targets=eyes) if t._carries("boxes") else None for t in GEOMETRY]
    shuffled = ja.GridShuffle()(KEY, {k: v for k, v in sample.items() if k != "boxes"})
    moved = [
        each or {**shuffled, "boxes": sample["boxes"], "box_valid": np.zeros(2, bool)}
        for each in moved
    ]
    flags = {"box_valid": np.ones(2, bool), "keypoint_visible": np.ones(2, bool)}
    save("geometry", [sample | flags, *moved], ["original", *map(named, GEOMETRY)])
    save("colour", [CAT, *(t(KEY, CAT) for t in COLOR)], ["original", *map(named, COLOR)])
    made = {t.name: t(jax.random.key(seed), ASTRONAUT) for seed, t in enumerate(VIEWS)}
    views = [(name, i, view) for name, own in made.items() for i, view in enumerate(own)]
    views = [each for each in views if (each[1] >= 5) == (each[0] == "TenCrop")]
    save("views", [view for *_, view in views], [f"{name}, view {i}" for name, i, _ in views], 5)

    labelled = {"image": PHOTOS, "label": np.eye(4, dtype=np.float32)}
    mixed = [
        ja.augment_batch(KEY, labelled if t.name in ("MixUp", "CutMix") else {"image": PHOTOS}, t)
        for t in MIXES
    ]
    save("mixes", [each["image"][0] for each in mixed], list(map(named, MIXES)), 4)
    columns = [ja.augment_batch(jax.random.key(1), PHOTOS[:3], policy) for policy in POLICIES]
    save("policies", [c[row] for row in range(3) for c in columns], [*map(named, POLICIES)] * 3)


if __name__ == "__main__":
    main()
