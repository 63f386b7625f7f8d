"""Each transform of torchvision that `convert` takes, and the presets of its recipes."""

import collections
import dataclasses

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import AutoAugmentPolicy, InterpolationMode, v2

BILINEAR, BICUBIC = InterpolationMode.BILINEAR, InterpolationMode.BICUBIC
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
CASES = {
    "RandomHorizontalFlip": ({}, {"p": 0.8}),
    "RandomVerticalFlip": ({}, {"p": 0.2}),
    "Resize": ({"size": 30}, {"size": (70, 40), "interpolation": BICUBIC}),
    "CenterCrop": ({"size": 33}, {"size": (20, 41)}),
    "RandomCrop": (
        {"size": 40},
        {"size": (60, 50), "padding": (1, 2, 9, 4), "fill": 200},
        {"size": (60, 50), "pad_if_needed": True, "padding_mode": "reflect"},
    ),
    "RandomResizedCrop": ({"size": 32}, {"size": (40, 30), "scale": (0.5, 1), "ratio": (1, 2)}),
    "Pad": ({"padding": 3}, {"padding": (1, 9), "padding_mode": "symmetric"}),
    "RandomRotation": (
        {"degrees": 30},
        {"degrees": (0, 50), "interpolation": BILINEAR, "center": (20, 25), "fill": 255},
    ),
    "RandomAffine": (
        {"degrees": 20},
        {"degrees": (0, 20), "translate": (0.1, 0.2), "scale": (0.6, 1), "shear": (0, 20)}
        | {"interpolation": BILINEAR, "fill": 99},
        {"degrees": 0, "shear": (0, 0, 0, 25), "center": (9, 20)},
    ),
    "RandomPerspective": ({}, {"distortion_scale": 0.3, "p": 1, "fill": 255}),
    "ElasticTransform": ({}, {"alpha": 120.0, "sigma": 4.0, "fill": 200}),
    "ColorJitter": ({}, {"brightness": 0.4, "contrast": 0.4, "saturation": (1, 2), "hue": 0.1}),
    "Grayscale": ({}, {"num_output_channels": 3}),
    "RandomGrayscale": ({}, {"p": 0.7}),
    "RandomInvert": ({}, {"p": 0.2}),
    "RandomEqualize": ({}, {"p": 1}),
    "RandomAutocontrast": ({}, {"p": 1}),
    "RandomPosterize": ({"bits": 4}, {"bits": 2, "p": 1}),
    "RandomAdjustSharpness": ({"sharpness_factor": 2}, {"sharpness_factor": 0, "p": 1}),
    "RandomSolarize": ({"threshold": 128}, {"threshold": 60, "p": 1}),
    "GaussianBlur": ({"kernel_size": 5}, {"kernel_size": (3, 11), "sigma": (1, 4)}),
    "RandAugment": ({}, {"num_ops": 1, "magnitude": 20, "interpolation": BILINEAR, "fill": 99}),
    "TrivialAugmentWide": ({}, {"interpolation": BILINEAR, "fill": (9, 99, 199)}),
    "AutoAugment": ({}, {"policy": AutoAugmentPolicy.SVHN}),
    "AugMix": ({}, {"severity": 8, "mixture_width": 2, "chain_depth": 1, "alpha": 0.5}),
    "ToTensor": ({},),
}
ONLY_IN_V2 = {
    "RandomPhotometricDistort": ({}, {"hue": (0, 0.2), "p": 0.9}),
    "RandomChannelPermutation": ({},),
    "JPEG": ({"quality": (5, 90)}, {"quality": 30}),
}
ON_FLOATS = {
    "Normalize": (IMAGENET, {"mean": [0.5], "std": [0.5]}),
    "RandomErasing": ({}, {"p": 1, "scale": (0.1, 0.2), "ratio": (1, 3), "value": 0.8}),
    "RandomSolarize": ({"threshold": 0.3},),
    "Resize": ({"size": 25, "antialias": False, "interpolation": BICUBIC},),
    "Pad": ({"padding": 4, "fill": 0.5},),
    "GaussianNoise": ({}, {"mean": 0.1, "sigma": 0.3}),
}


def pipelines(module):
    """By name, each case as a pipeline that takes a Pillow image."""
    made = {}
    for table in (CASES, ONLY_IN_V2, ON_FLOATS):
        for name, calls in table.items():
            for number, options in enumerate(calls if hasattr(module, name) else ()):
                first = [module.ToTensor()] * (table is ON_FLOATS)
                steps = [*first, getattr(module, name)(**options)]
                made[f"{name}-{number}{'-floats' * len(first)}"] = module.Compose(steps)
    choice = [module.RandomInvert(1), module.RandomHorizontalFlip(0.3), module.Grayscale(3)]
    made["RandomChoice"] = module.RandomChoice(choice[:2], p=[0.25, 0.75])
    made["RandomApply"] = module.RandomApply(choice[:2], p=0.7)
    made["RandomOrder"] = module.RandomOrder([choice[0], module.RandomPosterize(2, 1)])
    return made


# These two stand in for classes that torchvision keeps beside its recipes, and does not install.
@dataclasses.dataclass
class PadIfSmaller:
    size: int
    fill: dict

    def __call__(self, *sample):
        rows, columns = (max(self.size - side, 0) for side in v2.query_size(sample))
        return v2.Pad((0, 0, columns, rows), self.fill)(*sample)


@dataclasses.dataclass
class FixedSizeCrop:
    crop_height: int
    crop_width: int
    fill: tuple
    padding_mode: str = "constant"

    def __call__(self, *sample):
        size, share = np.array(v2.query_size(sample)), float(torch.rand(()))
        spare = size - (self.crop_height, self.crop_width)
        (top, left), (rows, columns) = np.int32(spare.clip(0) * share), np.int32((-spare).clip(0))
        kept = [int(x) for x in (top, left, *(size - spare.clip(0)))]
        cut = [v2.functional.crop(x, *kept) for x in sample]
        fill = {tv_tensors.Mask: 0, "others": self.fill}
        return v2.Pad((0, 0, int(columns), int(rows)), fill)(*cut)


@dataclasses.dataclass
class ClassificationPresetTrain:
    transforms: object

    def __call__(self, *sample):
        return self.transforms(*sample)


def presets():
    """The steps of torchvision's references/, at smaller sizes."""
    floats, flip = [v2.ToImage(), v2.ToDtype(torch.float, scale=True)], v2.RandomHorizontalFlip()
    normalize = v2.Normalize(**IMAGENET)
    boxes = [v2.ConvertBoundingBoxFormat("XYXY"), v2.SanitizeBoundingBoxes(labels_getter=None)]
    fill = collections.defaultdict(int, {tv_tensors.Mask: 255})
    dtypes = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
    steps = {
        "classification": [
            *(v2.RandomResizedCrop(32), flip, v2.TrivialAugmentWide(interpolation=BILINEAR)),
            *(*floats, normalize, v2.RandomErasing(0.1), v2.ToPureTensor()),
        ],
        "classification, evaluation": [v2.Resize(40), v2.CenterCrop(32), *floats, normalize],
        "detection, hflip": [flip, *floats, *boxes],
        "detection, lsj": [
            *(v2.ScaleJitter((64, 64)), FixedSizeCrop(64, 64, (123, 117, 104)), flip),
            *(*floats, *boxes),
        ],
        "segmentation": [
            *(v2.RandomResize(26, 104), flip, PadIfSmaller(48, fill), v2.RandomCrop(48)),
            *(v2.ToImage(), v2.ToDtype(dtypes, scale=True), normalize),
        ],
        "segmentation, evaluation": [v2.Resize((52, 52)), *floats, normalize],
    }
    made = {name: v2.Compose(each) for name, each in steps.items()}
    return made | {"classification": ClassificationPresetTrain(made["classification"])}
